"""The arrays that every fitted recipe reduces to, and the one function that runs them.

    columns -> projection -> affine layers, with ReLU between -> output units -> posteriors

An output unit is a subclass of one class in one member. A member is a generalized softmax
perceptron (paper 1, eq. 4-6) with its own calibration, and the posterior is the members' weighted
mean. Most networks have one member. Arrays have a leading batch axis, of length 1 where shared.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, TypeVar

import numpy as np

from neurogsp.arrays import Arrays, Floats, Ints
from neurogsp.compiled import kernel, row_dot

Energy = TypeVar("Energy", float, Floats)

UNUSED = -1e30
"""The bias of a unit that one network of a batch does not have."""
PADDING = -1
"""In `columns`, fills up a selection that is shorter than the batch's longest."""


@dataclass(frozen=True)
class Layer:
    weights: Floats
    """(S, in, out)"""
    bias: Floats
    """(S, out)"""

    def __call__(self, rows: Floats) -> Floats:
        return rows @ self.weights + self.bias[:, None, :]


@dataclass(frozen=True)
class Network:
    layers: tuple[Layer, ...]
    unit_ends: Ints
    """(J, C) where each member's classes end among the output units, which are in that order."""
    sharpness: Floats
    """(S, J) multiplies a member's class scores: the inverse of a temperature."""
    offset: Floats
    """(S, J, C) is added to them."""
    share: Floats
    """(S, J) the members' weights, summing to one."""
    columns: Ints | None = None
    """(S, k)"""
    projection: Floats | None = None
    """(S, k, d)"""
    usual_energy: Floats | None = None
    """(1,) a training row's mean squared length. Given only for one layer on all features."""

    @classmethod
    def plain(cls, layers: Sequence[Layer], units_per_class: int = 1) -> Self:
        """One uncalibrated member."""
        n_classes = layers[-1].bias.shape[-1] // units_per_class
        ends = units_per_class * np.arange(1, n_classes + 1)[None]
        one = np.ones((1, 1))
        return cls(tuple(layers), ends, one, np.zeros((1, 1, n_classes)), one)

    def inputs(self, rows: Floats) -> Floats:
        """What the first layer gets from (n, m) rows. Without `columns` they may be (S, n, m)."""
        if self.columns is not None:
            rows = take_columns(rows, self.columns)
        return rows if self.projection is None else rows @ self.projection

    def outputs(self, rows: Floats) -> Floats:
        """Eq. 6: (S, n, U)."""
        if self.usual_energy is None:
            return self.later_layers(self.layers[0](self.inputs(rows)))
        layer, rows = self.layers[0], np.ascontiguousarray(rows[0] if rows.ndim == 3 else rows)
        return _damped(rows @ layer.weights, layer.bias, rows, self.usual_energy)

    def later_layers(self, activations: Floats) -> Floats:
        for layer in self.layers[1:]:
            activations = layer(np.maximum(activations, 0))
        return activations

    def read(self, outputs: Floats) -> Floats:
        """Posteriors (S, n, C) from the output units."""
        outputs = np.ascontiguousarray(outputs, dtype=np.float64)
        return _read(outputs, self.unit_ends, self.sharpness, self.offset, self.share)

    def posteriors(self, rows: Floats) -> Floats:
        return self.read(self.outputs(rows))

    def class_scores(self, rows: Floats) -> Floats:
        """The first member's log posteriors before calibration, up to a constant a row."""
        return pool_subclasses(self.outputs(rows), self.unit_ends[0])

    def unit_slices(self, member: int) -> list[slice]:
        edges = [0, *self.unit_ends.ravel().tolist()]
        first, last = member * self.unit_ends.shape[1], (member + 1) * self.unit_ends.shape[1]
        return [slice(edges[i], edges[i + 1]) for i in range(first, last)]

    @property
    def subclass_counts(self) -> Ints:
        """(S, C), in the member with the most weight."""
        used = np.cumsum(self.layers[-1].bias > UNUSED / 2, axis=1)[:, self.unit_ends.ravel() - 1]
        by_member = np.diff(used, prepend=0).reshape(len(used), *self.unit_ends.shape)
        counts: Ints = by_member[np.arange(len(used)), self.share.argmax(axis=1)]
        return counts

    def folded(self) -> Self:
        """The same function with the projection multiplied into the first layer."""
        if self.projection is None:
            return self
        first = Layer(self.projection @ self.layers[0].weights, self.layers[0].bias)
        return replace(self, layers=(first, *self.layers[1:]), projection=None)

    def compact(self) -> Self:
        """A batch of one, folded and without idle units or members: the form that is stored."""
        network = self.folded()
        last, members = network.layers[-1], self.share[0] > 0
        sizes = np.diff(self.unit_ends.ravel(), prepend=0).reshape(self.unit_ends.shape)
        used = (last.bias[0] > UNUSED / 2) & np.repeat(members, sizes.sum(axis=1))
        last = Layer(np.ascontiguousarray(last.weights[..., used]), last.bias[:, used])
        return replace(
            network,
            layers=(*network.layers[:-1], last),
            unit_ends=np.cumsum(used)[self.unit_ends[members] - 1],
            sharpness=self.sharpness[0][members][None],
            offset=self.offset[0][members][None],
            share=self.share[0][members][None],
        )

    def to_arrays(self) -> Arrays:
        """Of a compact network."""
        arrays: Arrays = {name: getattr(self, name) for name in _STORED}
        for i, layer in enumerate(self.layers):
            arrays |= {f"weights{i}": layer.weights, f"bias{i}": layer.bias}
        return {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        depth = sum(name.startswith("weights") for name in arrays)
        layers = tuple(Layer(arrays[f"weights{i}"], arrays[f"bias{i}"]) for i in range(depth))
        return cls(layers, **{name: arrays[name] for name in _STORED if name in arrays})


_STORED = ("unit_ends", "sharpness", "offset", "share", "columns", "usual_energy")


@kernel
def trust(energy: Energy, usual: float) -> Energy:
    """What multiplies a subject's outputs, from the squared length of its encoded features.

    A subject that is far from the mean in every feature is more likely noisy than clear-cut. The
    constant keeps the effect slight when features are few and length says little.
    """
    factor: Energy = ((energy + 10) / (usual + 10)) ** -0.35
    return factor


@kernel
def _damped(products: Floats, bias: Floats, rows: Floats, usual: Floats) -> Floats:
    for i in range(len(rows)):
        factor = trust(row_dot(rows, i, rows, i), usual[0])
        for s in range(len(products)):
            for u in range(products.shape[2]):
                products[s, i, u] = factor * (products[s, i, u] + bias[s, u])
    return products


def take_columns(rows: Floats, columns: Ints) -> Floats:
    """(n, m) rows and (S, k) columns give (S, n, k), with zeros for padding."""
    taken = np.empty((len(columns), len(rows), columns.shape[1]))
    _take_columns(np.ascontiguousarray(rows, dtype=np.float64), columns, taken)
    return taken


@kernel
def _take_columns(rows: Floats, columns: Ints, taken: Floats) -> None:
    for i in range(len(rows)):
        for s in range(len(columns)):
            for k in range(columns.shape[1]):
                taken[s, i, k] = 0.0 if columns[s, k] == PADDING else rows[i, columns[s, k]]


@kernel
def _log_sum_exp(outputs: Floats, s: int, i: int, start: int, end: int) -> float:
    top: float = outputs[s, i, start]
    if end - start == 1:
        return top
    for u in range(start + 1, end):
        top = max(top, outputs[s, i, u])
    total = 0.0
    for u in range(start, end):
        if outputs[s, i, u] > top - 40:
            total += np.exp(outputs[s, i, u] - top)
    return top + float(np.log(total))


@kernel
def pool_subclasses(outputs: Floats, ends: Ints) -> Floats:
    """The log of eq. 4's sum over subclasses, before eq. 5's division: (S, n, C)."""
    scores = np.empty((outputs.shape[0], outputs.shape[1], len(ends)))
    for s in range(outputs.shape[0]):
        for i in range(outputs.shape[1]):
            for c in range(len(ends)):
                scores[s, i, c] = _log_sum_exp(outputs, s, i, ends[c - 1] if c else 0, ends[c])
    return scores


@kernel
def _read(outputs: Floats, ends: Ints, sharpness: Floats, offset: Floats, share: Floats) -> Floats:
    n_members, n_classes = ends.shape
    posteriors = np.zeros((outputs.shape[0], outputs.shape[1], n_classes))
    scores = np.empty(n_classes)
    for s in range(outputs.shape[0]):
        own = min(s, len(share) - 1)
        for j in range(n_members):
            if share[own, j] == 0:
                continue
            for i in range(outputs.shape[1]):
                start, top, total = ends[j - 1, -1] if j else 0, -np.inf, 0.0
                for c in range(n_classes):
                    pooled = outputs[s, i, start]
                    if ends[j, c] - start > 1:
                        pooled = _log_sum_exp(outputs, s, i, start, ends[j, c])
                    scores[c] = sharpness[own, j] * pooled + offset[own, j, c]
                    start, top = ends[j, c], max(top, scores[c])
                for c in range(n_classes):
                    scores[c] = 1.0 if scores[c] == top else np.exp(scores[c] - top)
                    total += scores[c]
                weight = share[own, j] / total
                for c in range(n_classes):
                    posteriors[s, i, c] += weight * scores[c]
    return posteriors
