"""The CV, AIC and MDL machines: train every architecture, keep the cheapest (eq. 9-10)."""

import itertools

import numpy as np

from neurogsp.arrays import Floats, Ints
from neurogsp.calibration import summed_loss
from neurogsp.gsp.learning import class_scores

MOST_ARCHITECTURES = 64


def architectures(n_classes: int, most: int, seed: int) -> Ints:
    """(A, C) subclass counts: all of them, or a bounded choice that favours small networks."""
    sizes = range(1, most + 1)
    if most**n_classes <= MOST_ARCHITECTURES:
        return np.array(list(itertools.product(sizes, repeat=n_classes)))
    chosen = {(size,) * n_classes for size in sizes}
    chosen |= {
        (1,) * c + (s,) + (1,) * (n_classes - c - 1) for c in range(n_classes) for s in sizes
    }
    rng = np.random.default_rng([seed, 2])
    while len(chosen) < MOST_ARCHITECTURES:
        chosen.add(tuple(np.minimum(rng.geometric(0.5, n_classes), most).tolist()))
    return np.array(sorted(chosen))


def cross_entropy(weights: Floats, counts: Ints, rows: Floats, labels: Ints) -> Floats:
    """Eq. 8, averaged over the rows, of (B, A) networks."""
    loss = summed_loss(class_scores(weights, counts, rows), labels[:, None])
    loss /= labels.shape[1]
    return loss


def complexity(machine: str, weights: Floats, counts: Ints, n_inputs: Ints, n_rows: int) -> Floats:
    """Eq. 10, of (B, A) networks with `n_inputs` (S,) inputs, trained on `n_rows` rows."""
    used = np.arange(weights.shape[3]) < counts[..., None]
    cost: Floats = (
        ((weights[..., :-1] ** 2).sum(axis=4) * used).sum(axis=(2, 3))
        if machine == "cv"
        else counts.sum(axis=2) * (n_inputs[:, None] + 1) / n_rows
    )
    if machine == "mdl":
        cost *= np.log(n_rows)
    return cost
