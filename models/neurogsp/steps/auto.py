"""The default classifier."""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np

from neurogsp.arrays import Floats, Ints, one_hot
from neurogsp.auto.ridge import Ridge
from neurogsp.auto.spectrum import Spectrum
from neurogsp.calibration import calibrate
from neurogsp.network import Layer, Network
from neurogsp.steps.base import Classifier, Task


class Auto(Classifier):
    """A small weighted set of calibrated GSPs that needs no settings."""

    calibrates_itself: ClassVar[bool] = True

    method: Literal["auto"] = "auto"

    def prepare(self, rows: Floats, task: Task) -> Callable[[Ints], Network]:
        ridges = [Ridge(Spectrum(own), task.groups) for own in rows]

        def fit(labels: Ints) -> Network:
            layers = []
            for b, own in enumerate(labels):
                ridge = ridges[min(b, len(ridges) - 1)]
                targets = one_hot(own[None], task.n_classes)
                targets -= targets.mean(axis=1, keepdims=True)
                fitted = calibrate(ridge.left_out_scores(targets), own[None])
                blend = np.eye(fitted.loss.shape[1])[fitted.loss.argmin(axis=1)]
                weights = ridge.spectrum.in_features(
                    ridge.weights(targets, blend * fitted.sharpness)
                )
                layers.append((weights[0], blend[0] @ fitted.offset[0]))
            return replace(Network.plain([Layer(*map(np.array, zip(*layers, strict=True)))]))

        return fit
