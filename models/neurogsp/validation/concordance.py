"""Counting the case-control pairs that are ranked correctly, which is all that AUC needs.

Only pairs within one fold count. Two folds are scored by different models, and a fold that is
short of a class was scored by a model that had more of it, so pairs across folds put AUC below
one half on noise.
"""

import numpy as np

from neurogsp.arrays import Bools, Floats, Ints
from neurogsp.compiled import kernel


@kernel
def _count(
    order: Ints, score: Floats, is_case: Bools, fold: Ints, weight: Floats
) -> tuple[float, float]:
    """Weighted (concordant pairs, all pairs). `order` sorts by fold, then score; ties are half."""
    concordant = pairs = cases = controls = tied_cases = tied_controls = 0.0
    for position in range(len(order)):
        i = order[position]
        if is_case[i]:
            tied_cases += weight[i]
        else:
            tied_controls += weight[i]
        following = order[min(position + 1, len(order) - 1)]
        fold_ends = following == i or fold[following] != fold[i]
        if fold_ends or score[following] != score[i]:
            concordant += tied_cases * (controls + tied_controls / 2)
            cases += tied_cases
            controls += tied_controls
            tied_cases = tied_controls = 0.0
        if fold_ends:
            pairs += cases * controls
            cases = controls = 0.0
    return concordant, pairs


@kernel
def _count_weighted(
    order: Ints, score: Floats, is_case: Bools, fold: Ints, unit: Ints, weights: Floats
) -> Floats:
    counts = np.empty((2, len(weights)))
    for r in range(len(weights)):
        counts[0, r], counts[1, r] = _count(order, score, is_case, fold, weights[r][unit])
    return counts


@kernel
def _count_batch(orders: Ints, scores: Floats, is_case: Bools) -> Floats:
    counts = np.empty((2, len(scores)))
    fold, weight = np.zeros(scores.shape[1], dtype=np.int64), np.ones(scores.shape[1])
    for b in range(len(scores)):
        counts[0, b], counts[1, b] = _count(orders[b], scores[b], is_case[b], fold, weight)
    return counts


def resampled_pairs(y: Ints, posteriors: Floats, fold: Ints, unit: Ints, weights: Floats) -> Floats:
    """(2, R, C) concordant and all pairs, when prediction i counts `weights[r, unit[i]]` times."""
    fold, unit = fold.astype(np.int64), unit.astype(np.int64)
    counts = [
        _count_weighted(np.lexsort((score, fold)), score, y == c, fold, unit, weights)
        for c, score in enumerate(np.array(posteriors.T, dtype=np.float64, order="C"))
    ]
    return np.stack(counts, axis=-1)


def batch_pairs(labels: Ints, posteriors: Floats) -> Floats:
    """(2, B, C) concordant and all pairs of one fold: labels (B, n), posteriors (B, n, C)."""
    by_class = np.array(np.moveaxis(posteriors, -1, 0), dtype=np.float64, order="C")
    counts = [
        _count_batch(scores.argsort(axis=1), scores, np.ascontiguousarray(labels == c))
        for c, scores in enumerate(by_class)
    ]
    return np.stack(counts, axis=-1)
