"""Candidates with subclasses, on a few principal components."""

from dataclasses import dataclass

import numpy as np

from neurogsp.arrays import Bools, Floats, Ints
from neurogsp.auto.mixture import fit_mixture, starting_count
from neurogsp.auto.spectrum import Spectrum
from neurogsp.calibration import Calibration, calibrate
from neurogsp.gsp.learning import class_scores
from neurogsp.steps.base import Task
from neurogsp.steps.svd import principal_axes

# Components, and whether the first split follows their variances. Subtypes that dominate the
# features are found by the one start, and those hidden behind stronger factors by the other.
_CANDIDATES = ((2, False), (4, True), (10, False), (20, False), (40, False))
_ROWS_A_COMPONENT = 6
_SEARCHED_COMPONENTS = 200


@dataclass(frozen=True)
class Mixtures:
    weights: Floats
    """(B, A, C, M, d + 1) on the first d principal components."""
    counts: Ints
    calibration: Calibration


class Subclasses:
    def __init__(self, spectrum: Spectrum, held_out: list[Bools], task: Task) -> None:
        kept = slice(_SEARCHED_COMPONENTS)
        scores = spectrum.left[:, kept] * np.sqrt(spectrum.squares[kept])
        most = max(len(scores) // _ROWS_A_COMPONENT, 2)
        self.candidates = [candidate for candidate in _CANDIDATES if candidate[0] <= most]
        size = min(self.candidates[-1][0], scores.shape[1])
        self.n_classes, self.groups = task.n_classes, task.groups
        self.scores, self.folds = scores[:, :size], []
        # Components fit their own rows too well when features are many, so each fold has its own.
        for rows in held_out:
            centred = scores - scores[~rows].mean(axis=0)
            own = centred @ principal_axes(centred[None, ~rows], size)[0]
            self.folds.append((rows, own[~rows], own[rows]))

    def fit(self, labels: Ints, trusts: Floats) -> Mixtures:
        scores = np.zeros((len(labels), len(self.candidates), labels.shape[1], self.n_classes))
        for rows, seen, held_out in self.folds:
            scores[:, :, rows] = class_scores(*self._fit(seen, labels[:, ~rows]), held_out[None])
        calibration = calibrate(scores * trusts, labels, self.groups)
        return Mixtures(*self._fit(self.scores, labels), calibration)

    def _fit(self, rows: Floats, labels: Ints) -> tuple[Floats, Ints]:
        spread = np.sqrt((rows**2).mean(axis=0))
        spread = np.where(spread > 1e-9, spread, 1)
        labels, most = np.ascontiguousarray(labels), starting_count(len(rows))
        counts = np.empty((len(labels), len(self.candidates), self.n_classes), np.int64)
        weights = np.zeros((*counts.shape, most, rows.shape[1] + 1))
        for a, (size, follow_variances) in enumerate(self.candidates):
            whitened = np.ascontiguousarray((rows / spread)[:, :size])
            size = whitened.shape[1]
            stretch = spread[:size] if follow_variances else np.ones(size)
            own = np.zeros((len(labels), self.n_classes, most, size + 1))
            for b in range(len(labels)):
                fit_mixture(whitened, stretch, labels[b], own[b], counts[b, a])
            weights[:, a, ..., :size] = own[..., :-1] / spread[:size]
            weights[:, a, ..., -1] = own[..., -1]
        return weights, counts
