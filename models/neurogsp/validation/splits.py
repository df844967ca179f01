"""Dividing subjects so that classes are spread evenly and groups are never cut."""

from dataclasses import dataclass

import numpy as np

from neurogsp.arrays import Bools, Ints, Strings


@dataclass(frozen=True)
class Split:
    train: Ints
    test: Ints


def group_codes(groups: Ints | None, n: int) -> Ints:
    """Groups numbered from 0 without gaps. With none, each row is its own group."""
    return np.arange(n) if groups is None else np.unique(groups, return_inverse=True)[1]


def has_groups(groups: Ints | None) -> bool:
    """Whether any two rows are related."""
    return groups is not None and len(np.unique(groups)) < len(groups)


def rows_by_group_and_class(y: Ints, codes: Ints) -> Ints:
    table = np.zeros((codes.max() + 1, y.max() + 1), dtype=np.int64)
    np.add.at(table, (codes, y), 1)
    return table


def stratified_folds(
    y: Ints,
    n_folds: int,
    groups: Ints | None,
    rng: np.random.Generator,
    site: Strings | None = None,
) -> Ints:
    """Each row's fold. Without groups, sites are spread evenly within each class too.

    Without groups or sites, every assignment with the same class counts per fold is equally
    likely. The permutation test relies on that when it shuffles labels within folds.
    """
    n = len(y)
    codes = group_codes(groups, n)
    if codes.max() + 1 < n:
        return _fold_of_group(rows_by_group_and_class(y, codes), n_folds, rng)[codes]
    fold_of_row = np.empty(n, dtype=np.int64)
    fold_of_row[_shuffled_by_class(y, rng, site)] = np.arange(n) % n_folds
    return fold_of_row


def _shuffled_by_class(y: Ints, rng: np.random.Generator, site: Strings | None = None) -> Ints:
    keys = rng.random(len(y))
    return np.lexsort((keys, y) if site is None else (keys, site, y))


def _fold_of_group(table: Ints, n_folds: int, rng: np.random.Generator) -> Ints:
    """Largest groups first, each to the fold that is shortest of its classes."""
    shares = table / np.maximum(table.sum(axis=0), 1)
    sizes = table.sum(axis=1)
    held = np.zeros((n_folds, table.shape[1]))
    fold_sizes = np.zeros(n_folds)
    fold_of_group = np.empty(len(table), dtype=np.int64)
    for group in np.lexsort((rng.random(len(table)), -sizes)):
        fold = np.lexsort((fold_sizes, (held @ shares[group]).round(12)))[0]
        fold_of_group[group] = fold
        held[fold] += shares[group]
        fold_sizes[fold] += sizes[group]
    return fold_of_group


def stratified_holdout(
    y: Ints, share: float, groups: Ints | None, rng: np.random.Generator
) -> Bools:
    """Which rows are held out: `share` of the groups, every group with the same chance."""
    codes = group_codes(groups, len(y))
    order = _shuffled_by_class(rows_by_group_and_class(y, codes).argmax(axis=1), rng)
    size = max(1, round(share * len(order)))
    evenly_spaced = (np.arange(size) + rng.random()) * len(order) / size
    return np.isin(codes, order[evenly_spaced.astype(np.int64)])


def balanced_rows(y: Ints, per_class: int, groups: Ints | None, rng: np.random.Generator) -> Ints:
    """A random `per_class` rows of each class, from as few groups as will do."""
    codes = group_codes(groups, len(y))
    order = np.argsort(rng.random(codes.max() + 1)[codes], kind="stable")
    return np.sort(np.concatenate([order[y[order] == c][:per_class] for c in np.unique(y)]))


def splits_of(fold_of_row: Ints, rows: Ints | None = None) -> list[Split]:
    """Each fold held out in turn. `rows` are the cohort's rows, when the folds cover only some."""
    rows = np.arange(len(fold_of_row)) if rows is None else rows
    return [Split(rows[fold_of_row != f], rows[fold_of_row == f]) for f in np.unique(fold_of_row)]
