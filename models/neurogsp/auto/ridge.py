"""One-subclass candidates: ridge regression on the class indicators, at many penalties.

With the rows' singular vectors known, each penalty's fit and its leave-one-group-out scores are
matrix products. The decomposition has not seen the labels, so all label vectors share it.
"""

import numpy as np

from neurogsp.arrays import Floats, Ints
from neurogsp.auto.spectrum import Spectrum

PENALTIES = np.array([0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100])
"""In units of the mean squared singular value."""


class Ridge:
    def __init__(self, spectrum: Spectrum, groups: Ints | None) -> None:
        self.spectrum = spectrum
        left, squares = spectrum.left, spectrum.squares
        n = len(left)
        self.penalties = PENALTIES * squares.mean()
        self.passed = squares / (squares + self.penalties[:, None])
        self.leverage = self.passed @ (left**2).T + 1 / n
        self.families = [] if groups is None else _families(groups)
        self.inverses = [
            np.linalg.pinv(
                np.eye(len(rows)) - 1 / n - (left[rows] * self.passed[:, None]) @ left[rows].T,
                hermitian=True,
            )
            for rows in self.families
        ]

    def left_out_scores(self, targets: Floats) -> Floats:
        """(B, P, n, C) from centred (B, n, C) targets; the intercept is left out of a score."""
        left, n = self.spectrum.left, targets.shape[1]
        fitted = (left * self.passed[:, None])[None] @ (left.T @ targets)[:, None]
        residuals = targets[:, None] - fitted
        scores = targets[:, None] * (n / (n - 1)) - residuals / (1 - self.leverage)[..., None]
        for rows, inverse in zip(self.families, self.inverses, strict=True):
            others_mean = -targets[:, rows].sum(axis=1, keepdims=True) / max(n - len(rows), 1)
            centred = (targets[:, rows] - others_mean)[:, None]
            scores[:, :, rows] = centred - inverse @ residuals[:, :, rows]
        return scores

    def weights(self, targets: Floats, blend: Floats) -> Floats:
        """(B, r, C) on the principal axes: the sum of the penalties' fits, weighted by (B, P)."""
        gain = blend @ self.passed / np.sqrt(self.spectrum.squares)
        weights: Floats = gain[..., None] * (self.spectrum.left.T @ targets)
        return weights


def _families(groups: Ints) -> list[Ints]:
    order = np.argsort(groups, kind="stable")
    return [
        rows
        for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
        if len(rows) > 1
    ]
