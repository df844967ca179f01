"""Paper 1's learning rule (eq. 11), for many networks side by side in SIMD lanes.

    w_ij <- w_ij + rho (y_ij / y_i) (d_i - y_i) x - 2 rho lambda w_ij

The last term is the gradient of eq. 9's weight decay; it spares the bias. y_ij / y_i is taken
as a softmax within class i, which stays exact where y_i underflows.
"""

import numpy as np

from neurogsp.arrays import Floats, Ints, plain
from neurogsp.compiled import kernel
from neurogsp.lanes import WIDTH, exp, load, maximum, splat, store
from neurogsp.network import UNUSED


def descend(
    weights: Floats,
    counts: Ints,
    rows: Floats,
    labels: Ints,
    order: Ints,
    rates: Floats,
    decay: float,
) -> None:
    """Take a step on row `order[t]` at rate `rates[t]`, for every t, in place.

    weights: (B, A, C, M, d + 1) float32, bias last: A networks for each label vector.
    counts:  (B, A, C) subclasses in use, which are the first of the M.
    rows:    (S, n, d), where S is 1 or B.
    labels:  (B, n).
    """
    _descend(
        weights.reshape(-1, *weights.shape[2:]),
        plain(counts, np.int64).reshape(-1, counts.shape[-1]),
        plain(rows, np.float32),
        plain(labels, np.int64),
        order,
        rates.astype(np.float32),
        np.minimum(2 * decay * rates, 1).astype(np.float32),
    )


@kernel
def _descend(
    weights: Floats,
    counts: Ints,
    rows: Floats,
    labels: Ints,
    order: Ints,
    rates: Floats,
    shrinks: Floats,
) -> None:
    n_networks, n_classes, most, size = weights.shape
    n, per_labels = rows.shape[1], n_networks // len(labels)
    w = np.zeros((n_classes * most, size, WIDTH), np.float32)
    unused = np.zeros((n_classes * most, WIDTH), np.float32)
    d = np.zeros((n, n_classes, WIDTH), np.float32)
    own_rows = np.zeros((n if len(rows) > 1 else 1, size - 1, WIDTH), np.float32)
    ends = np.zeros(n_classes + 1, np.int64)
    for first in range(0, n_networks, WIDTH):
        lanes = min(WIDTH, n_networks - first)
        for c in range(n_classes):
            ends[c + 1] = ends[c] + counts[first : first + lanes, c].max()
        for lane in range(lanes):
            network, b = first + lane, (first + lane) // per_labels
            for c in range(n_classes):
                for j in range(ends[c + 1] - ends[c]):
                    unused[ends[c] + j, lane] = 0.0 if j < counts[network, c] else UNUSED
                    for k in range(size):
                        w[ends[c] + j, k, lane] = weights[network, c, j, k]
                for i in range(n):
                    d[i, c, lane] = labels[b, i] == c
            for i in range(n if len(rows) > 1 else 0):
                for k in range(size - 1):
                    own_rows[i, k, lane] = rows[b, i, k]
        _steps(w, unused, ends, rows, own_rows, d, order, rates, shrinks)
        for lane in range(lanes):
            for c in range(n_classes):
                for j in range(counts[first + lane, c]):
                    for k in range(size):
                        weights[first + lane, c, j, k] = w[ends[c] + j, k, lane]


@kernel
def _steps(
    w: Floats,
    unused: Floats,
    ends: Ints,
    rows: Floats,
    x: Floats,
    d: Floats,
    order: Ints,
    rates: Floats,
    shrinks: Floats,
) -> None:
    n_classes, n_inputs, shared = len(ends) - 1, w.shape[1] - 1, len(rows) == 1
    unit = np.empty_like(unused)
    peak = np.empty((n_classes, WIDTH), np.float32)
    within = np.empty_like(peak)
    for t in range(len(order)):
        i = order[t]
        row = 0 if shared else i * n_inputs
        for k in range(n_inputs if shared else 0):
            store(x, k, splat(rows[0, i, k]))

        top = splat(UNUSED)
        for c in range(n_classes):
            high = splat(UNUSED)
            for u in range(ends[c], ends[c + 1]):
                at = u * (n_inputs + 1)
                output = load(w, at + n_inputs) + load(unused, u)
                for k in range(n_inputs):
                    output += load(w, at + k) * load(x, row + k)  # eq. 6
                store(unit, u, output)
                high = maximum(high, output)
            store(peak, c, high)
            top = maximum(top, high)

        total = splat(0.0)
        for c in range(n_classes):
            high, class_sum = load(peak, c), splat(0.0)
            alone = ends[c + 1] - ends[c] == 1
            for u in range(ends[c], ends[c + 1]):
                term = splat(1.0) if alone else exp(load(unit, u) - high)
                store(unit, u, term)
                class_sum += term
            store(within, c, class_sum)
            store(peak, c, class_sum * exp(high - top))
            total += load(peak, c)

        for c in range(n_classes):
            error = load(d, i * n_classes + c) - load(peak, c) / total  # eq. 4-5
            step, shrink = rates[t] * error / load(within, c), splat(shrinks[t])
            for u in range(ends[c], ends[c + 1]):
                at, pull = u * (n_inputs + 1), step * load(unit, u)
                for k in range(n_inputs):
                    old = load(w, at + k)
                    store(w, at + k, old + (pull * load(x, row + k) - shrink * old))  # eq. 11
                store(w, at + n_inputs, load(w, at + n_inputs) + pull)
