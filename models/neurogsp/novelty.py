"""How unlike the training cohort a subject is.

The cohort is described by a few principal components plus equal noise in all other directions.
Two things are measured. Mahalanobis' distance grows with other units or another scanner. The part
of a subject that the components do not explain, over the part that they do, grows when features
are mixed up. Their limits are set on subjects that the components were not fitted to.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from neurogsp.arrays import Floats
from neurogsp.compiled import kernel, row_dot

_MOST_COMPONENTS = 8
_FARTHEST = 10  # Standard deviations, so that no faulty cell takes a component.
_FALSE_ALARMS = np.array([0.003, 0.001])


@dataclass(frozen=True)
class Novelty:
    axes: Floats
    """(r, m) scaled so that the squared distance is proportional to |z|^2 - |axes @ z|^2."""
    units: Floats
    """(2,) what the two measures are divided by."""

    @classmethod
    def fit(cls, rows: Floats) -> Self:
        """Overwrites `rows`, since a copy of a large cohort costs as much as the rest."""
        np.clip(rows, -_FARTHEST, _FARTHEST, out=rows)
        n, m = rows.shape
        count = min(_MOST_COMPONENTS, n // 5, m // 2)
        total = float(np.einsum("ij,ij->", rows, rows)) / n
        if count == 0 or total == 0:
            return cls(np.zeros((0, m)), np.array([total or 1.0, 1.0]))
        axes = _leading_axes(rows, count)
        variances = ((rows @ axes) ** 2).mean(axis=0)
        noise = max((total - variances.sum()) / (m - count), 0.01 * total / m)
        discount = np.sqrt(1 - noise / np.maximum(variances, noise))
        return cls(np.ascontiguousarray((axes * discount).T), np.array([noise * m, 1.0]))

    def __call__(self, rows: Floats) -> Floats:
        """(n,) the larger measure."""
        larger: Floats = _measure(np.ascontiguousarray(rows), self.axes, self.units)[2]
        return larger

    def measures(self, rows: Floats) -> Floats:
        """(2, n)"""
        return _measure(np.ascontiguousarray(rows), self.axes, self.units)[:2]

    def limited_by(self, held_out_measures: Floats) -> Self:
        """In new units, so that a score above one is unusual for subjects like these."""
        from scipy.special import stdtrit

        logs = _without_wild_subjects(np.log(np.maximum(held_out_measures, 1e-6)))
        n = logs.shape[1]
        # A small cohort shows little of the tail, so a log-normal one is assumed as well.
        spread = np.maximum(logs.std(axis=1, ddof=1), 0.01) * np.sqrt(1 + 1 / n)
        assumed = logs.mean(axis=1) + stdtrit(n - 1, 1 - _FALSE_ALARMS) * spread
        seen = np.sort(logs, axis=1)[:, -1 - n // 200]
        return replace(self, units=self.units * np.exp(np.maximum(assumed, seen)))


def _without_wild_subjects(logs: Floats) -> Floats:
    """One faulty cell in the cohort must not raise the limits until nobody is flagged."""
    excess = logs[0] - np.median(logs[0])
    robust_deviation = 1.4826 * np.median(np.abs(excess))
    return logs[:, excess <= max(6 * robust_deviation, np.log(5))]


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
def _measure(rows: Floats, axes: Floats, units: Floats) -> Floats:
    """(3, n): the two measures and the larger."""
    measures = np.empty((3, len(rows)))
    for i in range(len(rows)):
        energy, explained = row_dot(rows, i, rows, i), 0.0
        for r in range(len(axes)):
            explained += row_dot(rows, i, axes, r) ** 2
        rest = max(energy - explained, 0.0)
        measures[0, i] = rest / units[0]
        # The second term bounds the ratio; the last keeps a subject at the mean ordinary.
        measures[1, i] = rest / (explained + 0.05 * energy + 1) / units[1]
        measures[2, i] = max(measures[0, i], measures[1, i])
    return measures
