"""Partial least squares (paper 2, eq. 2) against the class indicators.

The projection is scikit-learn's `PLSRegression(scale=False).x_rotations_`. It is found by Dayal and
MacGregor's algorithm, which deflates X'Y instead of X, so a batch of labels shares the rows.
"""

from collections.abc import Callable
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from neurogsp.arrays import Floats, Ints, one_hot
from neurogsp.steps.base import Reducer, Task

_EXHAUSTED = 1e-9
"""Of the first component's covariance with the labels: what is left below this is rounding."""


class Pls(Reducer):
    method: Literal["pls"] = "pls"
    components: int = Field(default=4, ge=1, le=1000)
    """Fewer are used where the features or the subjects are fewer."""

    sees_labels: ClassVar[bool] = True

    def prepare(self, rows: Floats, task: Task) -> Callable[[Ints], Floats]:
        rows = rows.astype(np.float64, copy=False)
        components = max(1, min(self.components, rows.shape[1] - 1, rows.shape[2]))
        return lambda labels: _rotations(rows, one_hot(labels, task.n_classes), components)


def _rotations(rows: Floats, targets: Floats, components: int) -> Floats:
    """(S, n, k) rows and (B, n, C) targets give (B, k, d). Vectors are (B, 1, k) rows."""
    covariance = (targets - targets.mean(axis=1, keepdims=True)).mT @ rows
    floor = _EXHAUSTED * np.linalg.norm(covariance, axis=(1, 2), keepdims=True)
    rotations = np.zeros((len(targets), components, rows.shape[2]))
    loadings = np.zeros_like(rotations)
    for a in range(components):
        weights = _leading_direction(covariance, floor)
        rotation = weights - (weights @ loadings[:, :a].mT) @ rotations[:, :a]
        scores = rotation @ rows.mT
        loading = scores @ rows / np.maximum(scores @ scores.mT, 1e-300)
        covariance -= (covariance @ rotation.mT) * loading
        rotations[:, a], loadings[:, a] = rotation[:, 0], loading[:, 0]
    return np.ascontiguousarray(rotations.mT)


def _leading_direction(covariance: Floats, floor: Floats) -> Floats:
    """The first right singular vector, with its largest entry positive; zero once exhausted."""
    if covariance.shape[1] == 2:
        direction = covariance[:, :1]
    else:
        direction = np.linalg.eigh(covariance @ covariance.mT)[1][..., -1:].mT @ covariance
    length = np.linalg.norm(direction, axis=2, keepdims=True)
    largest = np.take_along_axis(direction, np.abs(direction).argmax(axis=2, keepdims=True), 2)
    return np.asarray(direction * (np.sign(largest) / np.where(length > floor, length, np.inf)))
