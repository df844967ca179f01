"""Counts, means and variances of columns that may have missing values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from neurogsp.arrays import Floats, Ints


@dataclass(frozen=True)
class Moments:
    n: Ints
    mean: Floats
    variance: Floats
    """With n - 1 in the denominator. NaN, without a warning, where values are too few."""

    @classmethod
    def of(cls, X: Floats) -> Self:
        known = ~np.isnan(X)
        n = np.count_nonzero(known, axis=0)
        mean = X.sum(axis=0, where=known, dtype=np.float64) / np.where(n > 0, n, np.nan)
        squares = np.square(X - mean).sum(axis=0, where=known)
        return cls(n, mean, squares / np.where(n > 1, n - 1, np.nan))

    @classmethod
    def by_class(cls, X: Floats, y: Ints, n_classes: int) -> Self:
        """Each field has a row for each class."""
        parts = [cls.of(X[y == c]) for c in range(n_classes)]
        return cls(
            np.array([part.n for part in parts]),
            np.array([part.mean for part in parts]),
            np.array([part.variance for part in parts]),
        )

    def standardize(self, X: Floats) -> Floats:
        sd = np.sqrt(self.variance)
        return (X - self.mean) / np.where(sd > 0, sd, 1)

    def t_score(self, first: int, second: int) -> Floats:
        """Paper 1's eq. 1, which is Welch's t, between two classes' rows."""
        error = np.sqrt((self.variance / np.maximum(self.n, 1))[[first, second]].sum(axis=0))
        return np.asarray(
            (self.mean[first] - self.mean[second]) / np.where(error > 0, error, np.nan)
        )
