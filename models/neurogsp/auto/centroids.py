"""Linear candidates for signal in a few features: class means, weighted toward the strongest."""

import numpy as np

from neurogsp.arrays import Bools, Floats, Ints
from neurogsp.auto.blend import LinearScores, blend


class Centroids:
    def __init__(self, rows: Floats, held_out: list[Bools], groups: Ints | None) -> None:
        self.rows, self.held_out, self.groups = rows, held_out, groups
        variance = np.einsum("ij,ij->j", rows, rows) / len(rows)
        self.precision = np.divide(1, variance, out=np.zeros_like(variance), where=variance > 0)

    def fit(self, indicators: Floats, labels: Ints, trusts: Floats) -> LinearScores:
        weights, scores = self._fit(indicators, np.ones(len(self.rows), bool))
        for held_out in self.held_out:
            scores[:, :, held_out] = self._fit(indicators, ~held_out)[1][:, :, held_out]
        if not self.held_out:
            scores[:] = 0
        blended = blend(scores * trusts, labels, self.groups)
        blended_weights = np.einsum("ba,bacm->bmc", blended.factors, weights)
        return LinearScores(blended_weights, blended.offset, blended.scores)

    def _fit(self, indicators: Floats, seen: Bools) -> tuple[Floats, Floats]:
        """Weights (B, 3, C, m) from the `seen` rows' labels, and all rows' scores (B, 3, n, C)."""
        (n_labels, n, n_classes), m = indicators.shape, self.rows.shape[1]
        prior = indicators[:, seen].mean(axis=1)[..., None]
        targets = (indicators.swapaxes(1, 2) - prior) * seen / (prior + 1e-3)
        shifts = (targets.reshape(-1, n) @ self.rows).reshape(n_labels, n_classes, m)
        strength = np.einsum("bc,bcm,bcm->bm", prior[..., 0], shifts, shifts) * self.precision
        strength /= strength.max(axis=1, keepdims=True) + 1e-100
        emphasis = np.stack([np.sqrt(strength), strength, strength**2], axis=1) * self.precision
        weights = shifts[:, None] * emphasis[:, :, None]
        scores = (weights.reshape(-1, m) @ self.rows.T).reshape(n_labels, -1, n_classes, n)
        scores -= scores[..., seen].mean(axis=3, keepdims=True)
        # One scale for every fold's scores, so that one temperature suits them all.
        spread = np.sqrt((scores[..., seen] ** 2).mean(axis=(2, 3), keepdims=True)) + 1e-100
        weights /= spread
        return weights, (scores / spread).swapaxes(2, 3).copy()
