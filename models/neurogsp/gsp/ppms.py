"""Posterior probability model selection: prune, split and merge subclasses while learning.

A reconstruction. Paper 1 gives the three thresholds and says that they rise after a split and
fall after a prune, but not what they are compared with. Here, over the training rows of a class:

- prune the subclass whose mean share y_ij / y_i is below the first threshold;
- else merge two subclasses whose shares differ by less than the third on average;
- else split the subclass whose share-weighted error 1 - y_i is above the second.
"""

from dataclasses import dataclass

import numpy as np

from neurogsp.arrays import Floats, Ints
from neurogsp.compiled import kernel
from neurogsp.gsp.kernel import descend
from neurogsp.gsp.learning import Schedule, as_network

MOST_SUBCLASSES = 8
_ROUNDS = 8
_THRESHOLD_GROWTH = 1.05


@dataclass(frozen=True)
class Thresholds:
    prune: float
    split: float
    merge: float


def learn(
    weights: Floats,
    counts: Ints,
    rows: Floats,
    labels: Ints,
    schedule: Schedule,
    decay: float,
    thresholds: Thresholds,
) -> None:
    """Like `descend` with one network a label vector; `counts` changes in place too."""
    limits = np.tile([thresholds.prune, thresholds.split, thresholds.merge], (len(labels), 1))
    nudges = weights[:, 0, :, :, :-1].copy()  # The starting weights are small and random.
    # The first half changes the architecture; the second lets the last one settle.
    edges = [
        *np.linspace(0, len(schedule.order) // 2, _ROUNDS + 1).astype(int),
        len(schedule.order),
    ]
    for turn in range(_ROUNDS + 1):
        part = slice(edges[turn], edges[turn + 1])
        descend(weights, counts, rows, labels, schedule.order[part], schedule.rates[part], decay)
        if turn < _ROUNDS:
            network = as_network(weights[:, 0], counts[:, 0])
            outputs = np.ascontiguousarray(network.outputs(rows))
            shaped = outputs.reshape(*labels.shape, *weights.shape[2:4])
            posteriors = network.read(outputs)
            restructure(weights, counts, shaped, posteriors, labels, limits, nudges)


@kernel
def restructure(
    weights: Floats,
    counts: Ints,
    outputs: Floats,
    posteriors: Floats,
    labels: Ints,
    limits: Floats,
    nudges: Floats,
) -> None:
    """At most one change to each class of each network."""
    for b in range(len(labels)):
        for c in range(counts.shape[2]):
            w, count = weights[b, 0, c], counts[b, 0, c]
            share, error, gap = _statistics(outputs[b], posteriors[b], labels[b], c, count)
            weakest, worst = share.argmin(), error.argmax()
            kept, merged = divmod(gap.argmin(), count)
            growth = 1.0
            if count > 1 and share[weakest] < limits[b, 0]:
                for k in range(w.shape[1]):
                    w[weakest, k] = w[count - 1, k]
                counts[b, 0, c], growth = count - 1, 1 / _THRESHOLD_GROWTH
            elif gap[kept, merged] < limits[b, 2]:
                for k in range(w.shape[1]):
                    w[kept, k], w[merged, k] = (w[kept, k] + w[merged, k]) / 2, w[count - 1, k]
                w[kept, -1] += np.log(2)
                counts[b, 0, c] = count - 1
            elif count < len(w) and error[worst] > limits[b, 1]:
                for k in range(w.shape[1] - 1):
                    nudge = nudges[b, c, count, k]
                    w[worst, k], w[count, k] = w[worst, k] + nudge, w[worst, k] - nudge
                w[worst, -1] = w[count, -1] = w[worst, -1] - np.log(2)
                counts[b, 0, c], growth = count + 1, _THRESHOLD_GROWTH
            for k in range(3):
                limits[b, k] *= growth


@kernel
def _statistics(
    outputs: Floats, posteriors: Floats, labels: Ints, c: int, count: int
) -> tuple[Floats, Floats, Floats]:
    """Class c's mean shares, share-weighted errors, and mean differences between shares."""
    share, error, gap = np.zeros(count), np.zeros(count), np.zeros((count, count))
    own, members = np.empty(count), 1e-9
    for i in range(len(labels)):
        if labels[i] == c:
            members += 1
            top = outputs[i, c, :count].max()
            for j in range(count):
                own[j] = np.exp(outputs[i, c, j] - top)
            total = own.sum()
            for j in range(count):
                share[j] += own[j] / total
                error[j] += own[j] / total * (1 - posteriors[i, c])
                for other in range(j):
                    gap[other, j] += abs(own[j] - own[other]) / total
    for j in range(count):
        error[j] /= share[j] + 1e-9
        share[j] /= members
        for other in range(count):
            gap[other, j] = gap[other, j] / members if other < j else np.inf
    return share, error, gap
