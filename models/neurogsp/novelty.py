"""How unlike the training cohort a subject is.

The distance is Mahalanobis', under a few principal components plus equal noise in all other
directions. It grows with changed units, a shifted scanner, and features that lost their
correlations. Its limit is set on subjects that the components were not fitted to.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from neurogsp.arrays import Floats
from neurogsp.compiled import kernel

_MOST_COMPONENTS = 8
_FALSE_ALARMS = 0.004


@dataclass(frozen=True)
class Novelty:
    axes: Floats
    """(r, m) scaled so that the squared distance is |z|^2 - |axes @ z|^2, times `scale`."""
    scale: float

    @classmethod
    def fit(cls, rows: Floats) -> Self:
        """Scaled so that a training row's mean score is about one."""
        n, m = rows.shape
        count = min(_MOST_COMPONENTS, n // 5, m - 1)
        total = float(np.einsum("ij,ij->", rows, rows)) / n
        if count == 0 or total == 0:
            return cls(np.zeros((0, m)), 1 / (total or 1))
        axes = _leading_axes(rows, count)
        variances = ((rows @ axes) ** 2).mean(axis=0)
        noise = max((total - variances.sum()) / (m - count), 0.01 * total / m)
        discount = np.sqrt(1 - noise / np.maximum(variances, noise))
        return cls(np.ascontiguousarray((axes * discount).T), 1 / (noise * m))

    def __call__(self, rows: Floats) -> Floats:
        return _distances(rows, np.dot(rows, self.axes.T), self.scale)

    def limited_by(self, held_out_scores: Floats) -> Self:
        """Rescaled so that a score above one is unusual for subjects like these."""
        from scipy.special import stdtrit

        logs, n = np.log(np.maximum(held_out_scores, 1e-12)), len(held_out_scores)
        # A small cohort shows little of the tail, so a log-normal one is assumed as well.
        spread = logs.std(ddof=1) * np.sqrt(1 + 1 / n)
        assumed = logs.mean() + stdtrit(n - 1, 1 - _FALSE_ALARMS) * spread
        seen = np.sort(logs)[-1 - n // 100]
        return type(self)(self.axes, self.scale / float(np.exp(max(assumed, seen))))


def _leading_axes(rows: Floats, count: int) -> Floats:
    """(m, count) by subspace iteration: rough axes serve, and cost no full decomposition."""
    left = np.random.default_rng(0).normal(size=(len(rows), count + 4))
    for _ in range(3):
        left = np.linalg.qr(rows @ (left.T @ rows).T)[0]
    across = left.T @ rows
    squares, vectors = np.linalg.eigh(across @ across.T)
    squares, vectors = squares[-count:], vectors[:, -count:]
    axes: Floats = across.T @ (vectors / np.sqrt(np.maximum(squares, 1e-10 * squares[-1])))
    return axes


@kernel
def _distances(rows: Floats, along_axes: Floats, scale: float) -> Floats:
    distances = np.empty(len(rows))
    for i in range(len(rows)):
        square = np.dot(rows[i], rows[i])
        for r in range(along_axes.shape[1]):
            square -= along_axes[i, r] ** 2
        distances[i] = max(square, 0.0) * scale
    return distances
