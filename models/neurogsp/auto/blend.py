"""Weigh candidates by their out-of-fold loss. Averaging is steadier than picking a winner."""

from dataclasses import dataclass

import numpy as np

from neurogsp.arrays import Floats, Ints
from neurogsp.calibration import calibrate

_TOLERANCE = 0.5


@dataclass(frozen=True)
class LinearScores:
    """A calibrated GSP with one subclass a class, for each of B label vectors."""

    weights: Floats
    """(B, m, C)"""
    bias: Floats
    """(B, C)"""
    out_of_fold: Floats
    """(B, n, C)"""


@dataclass(frozen=True)
class Blend:
    """The sum of the candidates' scores times `factors`, plus `offset`, is calibrated."""

    factors: Floats
    offset: Floats
    scores: Floats


def weigh(loss: Floats) -> Floats:
    """Weights (B, A) from summed losses, whose chance differences grow as their square root."""
    best = loss.min(axis=1, keepdims=True)
    weights: Floats = np.exp((best - loss) / (_TOLERANCE * np.sqrt(best + 1e-9)))
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def blend(scores: Floats, labels: Ints, groups: Ints | None) -> Blend:
    """Of (B, A, n, C) out-of-fold scores."""
    calibration = calibrate(scores, labels, groups)
    weights = weigh(calibration.loss)
    factors = weights * calibration.sharpness
    offset = np.einsum("ba,bac->bc", weights, calibration.offset)
    return Blend(factors, offset, np.einsum("ba,banc->bnc", factors, scores) + offset[:, None])
