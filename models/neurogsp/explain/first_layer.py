"""A network cut where it stops being a sum over features, which is where explanations work.

The sums are the first layer's outputs. A network that tempers them by the subject's squared length
has that length as one more sum. So a feature enters through T powers: itself, and maybe its square.
"""

import numpy as np

from neurogsp.arrays import Floats, Ints
from neurogsp.network import Network, trust


class FirstLayer:
    """Of a compact network. Features that cannot change its answer are left out."""

    def __init__(self, network: Network) -> None:
        self._network = network
        weights, bias = network.layers[0].weights, network.layers[0].bias[0]
        used = np.flatnonzero(weights[0].any(axis=1))
        if network.usual_energy is not None:
            self._unit = 1 + float(network.usual_energy[0])
            used, bias = np.arange(weights.shape[1]), np.append(bias, 0)
            weights = np.pad(weights, ((0, 1), (0, 0), (0, 1)))
            weights[1, :, -1] = 1 / self._unit
        self.columns: Ints = used if network.columns is None else network.columns[0, used]
        """(k,) positions among the model's features."""
        self.weights: Floats = np.ascontiguousarray(weights[:, used])
        """(T, k, U)"""
        self.bias: Floats = bias

    def powers(self, rows: Floats) -> Floats:
        """(T, n, k) from (n, m) encoded rows."""
        taken = rows.take(self.columns, axis=1)
        return taken[None] if len(self.weights) == 1 else np.stack([taken, taken * taken])

    def posteriors(self, sums: Floats) -> Floats:
        """(..., C) from (..., U)."""
        network, flat = self._network, sums.reshape(-1, sums.shape[-1])
        if network.usual_energy is not None:
            energy = np.maximum(flat[:, -1] * self._unit, 0)
            flat = flat[:, :-1] * trust(energy, network.usual_energy[0])[:, None]
        return network.read(network.later_layers(flat[None])).reshape(*sums.shape[:-1], -1)
