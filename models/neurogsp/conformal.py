"""Class-conditional conformal sets, and posteriors at another prevalence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neurogsp.arrays import Bools, Floats, Ints
from neurogsp.compiled import kernel
from neurogsp.errors import InputError, quoted


@dataclass(frozen=True)
class Conformal:
    scores: Floats
    """Out-of-fold posteriors of the true class: class by class, each in descending order."""
    counts: Ints

    @classmethod
    def fit(cls, posteriors: Floats, y: Ints) -> Self:
        own = posteriors[np.arange(len(y)), y]
        return cls(own[np.lexsort((-own, y))], np.bincount(y, minlength=posteriors.shape[1]))

    def thresholds(self, coverage: float) -> Floats:
        """A class is in the set from this posterior up; always, if it is too small to tell."""
        if not 0 < coverage < 1:
            raise InputError(f"`coverage` must be between 0 and 1, such as 0.9; got {coverage}.")
        thresholds, start = np.zeros(len(self.counts)), 0
        for c, count in enumerate(self.counts.tolist()):
            rank = max(math.ceil((count + 1) * coverage - 1e-9), 1)
            if rank <= count:
                thresholds[c] = self.scores[start + rank - 1]
            start += count
        return thresholds


@kernel
def decide(posteriors: Floats, thresholds: Floats) -> tuple[Ints, Bools]:
    """The most probable class, and the set. A set that would be empty gets that class."""
    labels, sets = np.zeros(len(posteriors), np.int64), np.empty(posteriors.shape, np.bool_)
    for i in range(len(posteriors)):
        empty = True
        for c in range(len(thresholds)):
            sets[i, c] = posteriors[i, c] >= thresholds[c]
            empty &= not sets[i, c]
            if posteriors[i, c] > posteriors[i, labels[i]]:
                labels[i] = c
        sets[i, labels[i]] |= empty
    return labels, sets


def prevalence_weights(
    prevalence: Mapping[str, float], classes: Sequence[str], prior: Floats
) -> Floats:
    """What multiplies each posterior to move it from the study's class mix to the caller's."""
    if set(prevalence) != set(classes):
        raise InputError(
            f"`prevalence` must give a share for each of {quoted(classes)} and no other; "
            f"it names {quoted(prevalence) or 'none'}."
        )
    shares = np.array([prevalence[name] for name in classes], dtype=float)
    if not (shares >= 0).all() or not abs(shares.sum() - 1) <= 0.011:
        raise InputError(
            "`prevalence` takes shares between 0 and 1 that add up to 1; "
            f"these add up to {shares.sum():g} and the least is {shares.min():g}."
        )
    weights: Floats = shares / prior
    return weights
