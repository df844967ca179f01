"""How strong the best of all features looks when the labels are shuffled.

Against this null a p-value is corrected for having searched every feature, however they correlate.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from neurogsp.analysis.sam import SingleFeatureSvms
from neurogsp.analysis.univariate import UnivariateTests
from neurogsp.arrays import Floats, Ints

_CELLS_IN_BLOCK = 2**17
_LABELS_AT_ONCE = 64
_TIE = 1e-9
"""Relative. Shuffles that tie with the observed labels must count, whatever the rounding."""

Progress: TypeAlias = Callable[[float], object]


class Null(NamedTuple):
    smallest_p: Floats
    """(B,) of the parametric tests."""
    greatest_strength: Floats
    """(B,) of SAM."""

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        """Of the same shuffles on different features."""
        p, strength = zip(*parts, strict=True)
        return cls(np.min(p, axis=0), np.max(strength, axis=0))

    def corrected_p(self, p: Floats) -> Floats:
        return _share_as_small(self.smallest_p, p)

    def corrected_sam_p(self, strength: Floats) -> Floats:
        return _share_as_small(-self.greatest_strength, -strength)


def null_of(X: Floats, labels: Ints, n_classes: int, progress: Progress) -> Null:
    """For (B, n) shuffled labels. `progress` may raise to stop the work."""
    null = Null(np.ones(len(labels)), np.full(len(labels), -np.inf))
    for start, block in column_blocks(X):
        tests, svms = UnivariateTests(block, n_classes), SingleFeatureSvms(block, n_classes)
        for first in range(0, len(labels), _LABELS_AT_ONCE):
            some = slice(first, first + _LABELS_AT_ONCE)
            smallest = np.fmin.reduce(tests.p_values(labels[some], smallest=1), axis=1)
            null.smallest_p[some] = np.fmin(null.smallest_p[some], smallest)
            svms.raise_to_strongest(labels[some], null.greatest_strength[some])
            progress((start + block.shape[1] * first / len(labels)) / X.shape[1])
    return null


def column_blocks(X: Floats) -> Iterator[tuple[int, Floats]]:
    """Each block's first column and its values, few enough for the work to stay in cache."""
    width = max(32, _CELLS_IN_BLOCK // len(X))
    for start in range(0, X.shape[1], width):
        yield start, np.ascontiguousarray(X[:, start : start + width], dtype=np.float64)


def _share_as_small(null: Floats, observed: Floats) -> Floats:
    as_small = np.searchsorted(np.sort(null), observed + _TIE * np.abs(observed), side="right")
    return np.where(np.isnan(observed), np.nan, (1 + as_small) / (1 + len(null)))
