"""A network cut after its first affine layer, where explanations do their work."""

import numpy as np

from neurogsp.arrays import Floats, Ints
from neurogsp.network import Network


class FirstLayer:
    """Of a compact network. Features that cannot change its answer are left out."""

    def __init__(self, network: Network) -> None:
        self._network, layer = network, network.layers[0]
        reach = np.einsum("ju,ju->j", layer.weights[0], layer.weights[0])
        used = np.flatnonzero(reach)
        self.columns: Ints = used if network.columns is None else network.columns[0, used]
        """(k,) positions among the model's features."""
        self.weights: Floats = layer.weights[0, used]
        """(k, U)"""
        self.reach: Floats = reach[used]
        """(k,) the squared length of each feature's weights."""
        self.bias: Floats = layer.bias[0]

    def posteriors(self, outputs: Floats) -> Floats:
        """(..., C) from this layer's outputs (..., U)."""
        flat = outputs.reshape(1, -1, outputs.shape[-1])
        return self._network.read(self._network.later_layers(flat)).reshape(*outputs.shape[:-1], -1)
