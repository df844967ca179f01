"""Paper 2's tests of one feature at a time (section 3.1.1), for batches of label vectors.

A feature that passes Shapiro-Wilk gets Welch's test and any other a rank test. Normality is judged
on all subjects together, so that the work is shared by all label vectors. Classes that lie far
apart fail that by themselves, and a rank test cannot say how far. So a feature that the rank test
finds is judged again on its deviations from the class means, under shuffled labels too.

All four tests are stated as one: `score / (C - 1)` follows F(C - 1, dof). Welch's t and
Mann-Whitney are the two-class cases, and a rank test's dof is infinite.
"""

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc

from neurogsp.analysis.moments import Moments
from neurogsp.analysis.normality import shapiro_p
from neurogsp.arrays import Bools, Floats, Ints
from neurogsp.compiled import kernel

NORMALITY_LEVEL = 0.05
_SECOND_LOOK = 1e-3
_COLUMNS_IN_CACHE = 256
_VARIANCE_FLOOR = 1e-12


class UnivariateTests:
    """The label-free work on (n, m) columns. NaN is a missing value, left out of that test."""

    def __init__(self, X: Floats, n_classes: int, settled_p: Floats | None = None) -> None:
        self.n_classes, self._X, self._settled = n_classes, X, settled_p is not None
        self.shapiro_p = shapiro_p(X) if settled_p is None else settled_p
        self.normal = self.shapiro_p >= NORMALITY_LEVEL
        self.tested_values = X.astype(np.float64, order="C")
        """The values, or their ranks."""
        self.tested_values[:, ~self.normal] = _ranks(X[:, ~self.normal])
        moments = Moments.of(self.tested_values)
        self._standard = moments.standardize(self.tested_values)
        self._standard[:, np.isnan(self.shapiro_p)] = np.nan
        self._half_rank = 0.5 / np.sqrt(np.maximum(moments.variance, _VARIANCE_FLOOR))

    def scores(self, labels: Ints) -> tuple[Floats, Floats, Ints]:
        """(B, m) scores, NaN where there is no test; (B, m) dof; and (B,) classes compared."""
        labels = np.ascontiguousarray(labels, dtype=np.int64)
        compared = (labels[:, :, None] == np.arange(self.n_classes)).sum(axis=1) >= 2
        score, dof = _scores(self._standard, self.normal, self._half_rank, labels, compared)
        n_compared = compared.sum(axis=1)
        if not self._settled:
            found = self._found_by_ranks(score)
            for b in np.flatnonzero(found.any(axis=1)):
                X = self._X[:, found[b]]
                again = UnivariateTests(X, self.n_classes, self._shapiro_within(X, labels[b]))
                score[b, found[b]], dof[b, found[b]], _ = again.scores(labels[[b]])
        return score, dof, n_compared

    def settled(self, y: Ints) -> "UnivariateTests":
        """With each feature's test chosen as `scores` chooses it for these labels."""
        p = self.shapiro_p.copy()
        first_look = UnivariateTests(self._X, self.n_classes, p)
        found = self._found_by_ranks(first_look.scores(y[None])[0])[0]
        if not found.any():
            return first_look
        p[found] = self._shapiro_within(self._X[:, found], y)
        return UnivariateTests(self._X, self.n_classes, p)

    def _found_by_ranks(self, score: Floats) -> Bools:
        found: Bools = ~self.normal & (score > chdtri(self.n_classes - 1, _SECOND_LOOK))
        return found

    def _shapiro_within(self, X: Floats, y: Ints) -> Floats:
        """Zero where no class varies."""
        return np.nan_to_num(shapiro_p(X - Moments.by_class(X, y, self.n_classes).mean[y]))

    def p_values(self, labels: Ints, smallest: int | None = None) -> Floats:
        """(B, m), NaN where there is no test.

        Tail areas cost far more than scores. With `smallest`, a p-value that cannot be among that
        many of its row's smallest is given as 1.
        """
        score, dof, n_compared = self.scores(labels)
        between = np.broadcast_to(n_compared[:, None] - 1, score.shape)
        if smallest is None or smallest >= score.shape[1]:
            return tail_area(score, between, dof)
        leaders = np.arange(len(score))[:, None], _largest(score, smallest)
        leading_p = tail_area(score[leaders], between[leaders], dof[leaders])
        # Chi-square is the limit of F, with a thinner tail, so its quantile misses no rival.
        worst = np.nan_to_num(leading_p, nan=1).max(axis=1, keepdims=True)
        rivals = score >= chdtri(between[:, :1], worst)
        p = np.where(np.isnan(score), np.nan, 1.0)
        p[rivals] = tail_area(score[rivals], between[rivals], dof[rivals])
        p[leaders] = leading_p
        return p


def tail_area(score: Floats, between: Ints, dof: Floats) -> Floats:
    ranked = np.isinf(dof)
    p = np.empty(score.shape)
    p[ranked] = chdtrc(between[ranked], score[ranked])
    p[~ranked] = fdtrc(between[~ranked], dof[~ranked], score[~ranked] / between[~ranked])
    return p


def _largest(score: Floats, k: int) -> Ints:
    known = np.fmax(score, -1)
    if k == 1:
        return np.asarray(known.argmax(axis=1, keepdims=True))
    return np.argpartition(known, -k, axis=1)[:, -k:]


def _ranks(X: Floats) -> Floats:
    from scipy.stats import rankdata

    missing = np.isnan(X)
    return np.where(missing, np.nan, rankdata(np.where(missing, np.inf, X), axis=0))


@kernel
def _scores(
    values: Floats, normal: Bools, half_rank: Floats, labels: Ints, compared: Bools
) -> tuple[Floats, Floats]:
    n_features = values.shape[1]
    score = np.full((len(labels), n_features), np.nan)
    dof = np.full((len(labels), n_features), np.inf)
    sums = np.empty((compared.shape[1], 3, _COLUMNS_IN_CACHE))
    for start in range(0, n_features, _COLUMNS_IN_CACHE):
        block = np.ascontiguousarray(values[:, start : start + _COLUMNS_IN_CACHE])
        for b in range(len(labels)):
            classes = np.flatnonzero(compared[b])
            if len(classes) < 2:
                continue
            _sum_by_class(block, labels[b], sums)
            for j in range(block.shape[1]):
                at = start + j
                if normal[at]:
                    score[b, at], dof[b, at] = _welch(sums, classes, j)
                else:
                    score[b, at] = _kruskal(sums, classes, j, half_rank[at])
    return score, dof


@kernel
def _sum_by_class(block: Floats, labels: Ints, sums: Floats) -> None:
    """Fill `sums[c]` with the class's count, sum and sum of squares of each column."""
    sums[:] = 0
    for i in range(len(labels)):
        row = block[i]
        count, total, squares = sums[labels[i], 0], sums[labels[i], 1], sums[labels[i], 2]
        for j in range(len(row)):
            known = row[j] == row[j]
            value = row[j] if known else 0.0
            count[j] += 1.0 if known else 0.0
            total[j] += value
            squares[j] += value * value


@kernel
def _precision(n: float, total: float, squares: float) -> float:
    """The reciprocal of a class mean's squared standard error."""
    return n * n * (n - 1) / max(n * squares - total * total, _VARIANCE_FLOOR)


@kernel
def _welch(sums: Floats, classes: Ints, j: int) -> tuple[float, float]:
    weight = centre = 0.0
    for c in classes:
        n, total = sums[c, 0, j], sums[c, 1, j]
        if n < 2:
            return np.nan, np.nan
        w = _precision(n, total, sums[c, 2, j])
        weight += w
        centre += w * total / n
    centre /= weight
    between = imbalance = 0.0
    for c in classes:
        n, total = sums[c, 0, j], sums[c, 1, j]
        w = _precision(n, total, sums[c, 2, j])
        between += w * (total / n - centre) ** 2
        imbalance += (1 - w / weight) ** 2 / (n - 1)
    imbalance /= len(classes) ** 2 - 1
    return between / (1 + 2 * (len(classes) - 2) * imbalance), 1 / (3 * imbalance)


@kernel
def _kruskal(sums: Floats, classes: Ints, j: int, half_rank: float) -> float:
    """Standardised ranks carry the tie correction; two classes get the one for continuity."""
    continuity = half_rank if len(classes) == 2 else 0.0
    h = 0.0
    for c in classes:
        if sums[c, 0, j] < 2:
            return np.nan
        h += max(abs(sums[c, 1, j]) - continuity, 0.0) ** 2 / sums[c, 0, j]
    return h
