"""What the learning machines share: starting weights, the schedule, and the trained result."""

from dataclasses import dataclass

import numpy as np

from neurogsp.arrays import Floats, Ints
from neurogsp.network import UNUSED, Layer, Network, pool_subclasses


@dataclass(frozen=True)
class Schedule:
    order: Ints
    rates: Floats


def shuffled_epochs(rows: Ints, epochs: int, seed: int) -> Ints:
    return np.random.default_rng([seed, 0]).permuted(np.tile(rows, (epochs, 1)), axis=1).ravel()


def starting_weights(rows: Floats, n_classes: int, most: int, seed: int) -> Floats:
    """(S, 1, C, M, d + 1). They are random so that a class's subclasses can part."""
    # Drawn input by input, so that padding columns do not change the others' weights.
    drawn = np.random.default_rng([seed, 1]).normal(0, 0.1, (rows.shape[2], n_classes, most))
    weights = np.zeros((len(rows), 1, n_classes, most, rows.shape[2] + 1), np.float32)
    weights[..., :-1] = drawn.transpose(1, 2, 0) * rows[:, None, None, None].any(axis=4)
    return weights


def repeated(weights: Floats, n_labels: int, n_architectures: int = 1) -> Floats:
    return np.broadcast_to(weights, (n_labels, n_architectures, *weights.shape[2:])).copy()


def as_network(weights: Floats, counts: Ints) -> Network:
    """From (N, C, M, d + 1) weights and (N, C) subclass counts."""
    most = weights.shape[2]
    units = weights.reshape(len(weights), -1, weights.shape[-1]).astype(np.float64)
    used = (np.arange(most) < counts[..., None]).reshape(len(weights), -1)
    slopes = (units[..., :-1] * used[..., None]).transpose(0, 2, 1)
    return Network.plain([Layer(slopes, np.where(used, units[..., -1], UNUSED))], most)


def class_scores(weights: Floats, counts: Ints, rows: Floats) -> Floats:
    """(B, A, n, C) of (B, A) networks on (S, n, d) rows."""
    n_labels, n_networks, n_classes, most, size = weights.shape
    network = as_network(weights.reshape(-1, n_classes, most, size), counts.reshape(-1, n_classes))
    layer = network.layers[0]
    outputs = rows[:, None] @ layer.weights.reshape(n_labels, n_networks, size - 1, -1)
    outputs = outputs.reshape(len(layer.bias), rows.shape[1], -1) + layer.bias[:, None]
    return pool_subclasses(outputs, network.unit_ends[0]).reshape(*counts.shape[:2], -1, n_classes)
