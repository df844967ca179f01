"""The default classifier: a small weighted set of calibrated GSPs."""

from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np

from neurogsp.arrays import Floats, Ints, one_hot
from neurogsp.auto.blend import LinearScores, weigh
from neurogsp.auto.centroids import Centroids
from neurogsp.auto.ridge import Ridge
from neurogsp.auto.spectrum import Spectrum
from neurogsp.auto.subclasses import Subclasses
from neurogsp.calibration import summed_loss
from neurogsp.gsp.learning import as_network
from neurogsp.network import Layer, Network, trust
from neurogsp.steps.base import Classifier, Task

_SUBCLASS_HANDICAP = 4.0
"""Summed log-loss by which a member with subclasses must lead to get an equal weight."""
_LEAST_SHARE = 0.03


class Auto(Classifier):
    """Needs no settings. It has subclasses where the data supports them."""

    calibrates_itself: ClassVar[bool] = True

    method: Literal["auto"] = "auto"

    def prepare(self, rows: Floats, task: Task) -> Callable[[Ints], Network]:
        if not task.rows_saw_labels:
            return _Members(rows[0], task).fit

        # Out-of-fold scores on such rows flatter every candidate, the flexible ones most. Ridge
        # alone is kept, and the pipeline calibrates it with the earlier steps fitted again.
        def fit(labels: Ints) -> Network:
            indicators = one_hot(labels, task.n_classes)
            fits = [
                Ridge(Spectrum(own), task.groups).fit(indicators[[b]], labels[[b]], np.ones(1))
                for b, own in enumerate(rows)
            ]
            weights, bias = zip(*((fit.weights[0], fit.bias[0]) for fit in fits), strict=True)
            return Network.plain([Layer(np.array(weights), np.array(bias))])

        return fit


class _Members:
    """One linear member, and one for each number of components that subclasses are sought in."""

    def __init__(self, rows: Floats, task: Task) -> None:
        held_out = task.inner_held_out(len(rows))
        self.n_classes, self.spectrum = task.n_classes, Spectrum(rows)
        self.ridge = Ridge(self.spectrum, task.groups)
        self.centroids = Centroids(rows, held_out, task.groups)
        self.subclasses = Subclasses(self.spectrum, held_out, task)
        energy = np.vecdot(rows, rows)
        self.usual_energy = energy.mean(keepdims=True) if task.rows_are_features else None
        self.trusts = (
            trust(energy, energy.mean())[:, None] if task.rows_are_features else np.ones(1)
        )

    def fit(self, labels: Ints) -> Network:
        (linear, linear_loss), mixtures = (
            self._linear(labels),
            self.subclasses.fit(labels, self.trusts),
        )
        calibration, (n_labels, n_mixtures, n_classes) = mixtures.calibration, mixtures.counts.shape
        share = weigh(np.column_stack([linear_loss, calibration.loss + _SUBCLASS_HANDICAP]))
        share[share < _LEAST_SHARE] = 0
        most, size = mixtures.weights.shape[3:]
        units = as_network(
            mixtures.weights.reshape(n_labels, -1, most, size),
            mixtures.counts.reshape(n_labels, -1),
        ).layers[0]
        layer = Layer(
            np.concatenate([linear.weights, self.spectrum.in_features(units.weights)], axis=2),
            np.concatenate([np.zeros_like(linear.bias), units.bias], axis=1),
        )
        return Network(
            (layer,),
            np.repeat([1] + [most] * n_mixtures, n_classes).cumsum().reshape(-1, n_classes),
            np.column_stack([np.ones(n_labels), calibration.sharpness]),
            np.concatenate([linear.bias[:, None], calibration.offset], axis=1),
            share / share.sum(axis=1, keepdims=True),
            usual_energy=self.usual_energy,
        )

    def _linear(self, labels: Ints) -> tuple[LinearScores, Floats]:
        indicators = one_hot(labels, self.n_classes)
        dense = self.ridge.fit(indicators, labels, self.trusts)
        sparse = self.centroids.fit(indicators, labels, self.trusts)
        losses = [summed_loss(part.out_of_fold, labels) for part in (dense, sparse)]
        share = weigh(np.column_stack(losses))[:, 1, None, None]
        linear = LinearScores(
            dense.weights + share * (sparse.weights - dense.weights),
            dense.bias + share[:, 0] * (sparse.bias - dense.bias),
            dense.out_of_fold + share * (sparse.out_of_fold - dense.out_of_fold),
        )
        return linear, summed_loss(linear.out_of_fold, labels)
