"""The rows' singular value decomposition, from the smaller of their two squares."""

import numpy as np

from neurogsp.arrays import Floats


class Spectrum:
    """rows = left * sqrt(squares) @ axes.T, largest first, without the null space."""

    def __init__(self, rows: Floats) -> None:
        self.rows, self.wide = rows, rows.shape[0] < rows.shape[1]
        squares, vectors = np.linalg.eigh(rows @ rows.T if self.wide else rows.T @ rows)
        rank = max(int((squares > 1e-10 * squares[-1]).sum()), 1)
        self.squares = np.maximum(squares[: -rank - 1 : -1], 1e-20)
        self._vectors = np.ascontiguousarray(vectors[:, : -rank - 1 : -1])
        self.left = self._vectors if self.wide else rows @ self._vectors / np.sqrt(self.squares)

    def in_features(self, weights: Floats) -> Floats:
        """Weights (..., m, U) from weights (..., d, U) on the first d axes."""
        count = weights.shape[-2]
        vectors = self._vectors[:, :count]
        in_features: Floats = (
            self.rows.T @ (vectors / np.sqrt(self.squares[:count]) @ weights)
            if self.wide
            else vectors @ weights
        )
        return in_features
