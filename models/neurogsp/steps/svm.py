"""Paper 2's linear support vector machine with balanced class weights (eq. 3).

Only the hyperplanes are kept, never the support vectors, which are training rows.
"""

from collections.abc import Callable
from itertools import combinations
from typing import Literal

import numpy as np
from pydantic import Field

from neurogsp.arrays import Floats, Ints
from neurogsp.network import Layer, Network
from neurogsp.steps.base import Classifier, Task

ABSENT = -10.0
"""The score of a class that an inner fold lacks."""
_MOST_ITERATIONS = 10_000_000
"""libsvm's own cap, which scikit-learn lifts. Unscaled features can otherwise run for hours."""


class Svm(Classifier):
    method: Literal["svm"] = "svm"
    C: float = Field(default=1.0, gt=0, le=1e4)
    """The cost of a margin violation."""

    def prepare(self, rows: Floats, task: Task) -> Callable[[Ints], Network]:
        rows = np.ascontiguousarray(rows, dtype=np.float64)
        gram = rows @ rows.mT if rows.shape[2] > rows.shape[1] else None

        def fit(labels: Ints) -> Network:
            weights = np.zeros((len(labels), rows.shape[2], task.n_classes))
            bias = np.full((len(labels), task.n_classes), ABSENT)
            for b, y in enumerate(labels):
                own, present = min(b, len(rows) - 1), np.flatnonzero(np.bincount(y))
                weights[b][:, present], bias[b, present] = self._class_scores(
                    rows[own], None if gram is None else gram[own], np.searchsorted(present, y)
                )
            return Network.plain([Layer(weights, bias)])

        return fit

    def _class_scores(self, rows: Floats, gram: Floats | None, y: Ints) -> tuple[Floats, Floats]:
        """Scores whose differences come closest to the machines of all pairs of classes."""
        # This is what `SVC.fit` calls. On a small fold its checks cost ten times the solver's time.
        from sklearn.svm import _libsvm

        counts = np.bincount(y)
        n_classes = len(counts)
        if n_classes == 1:
            return np.zeros((rows.shape[1], 1)), np.zeros(1)
        _libsvm.set_verbosity_wrap(0)
        support, _, _, dual, intercepts, *_ = _libsvm.fit(
            rows if gram is None else gram,
            y.astype(np.float64),
            kernel="linear" if gram is None else "precomputed",
            C=self.C,
            class_weight=len(y) / (n_classes * counts),
            max_iter=_MOST_ITERATIONS,
        )
        # A support vector has a multiplier, signed for the pair's first class, for each rival.
        own, rival = y[support], np.arange(n_classes - 1)[:, None]
        rival = rival + (rival >= own)
        pull, multipliers = np.abs(dual), np.zeros((len(y), n_classes))
        multipliers[support, rival] = -pull
        multipliers[support, own] = pull.sum(axis=0)
        bias = np.zeros(n_classes)
        for (c, d), intercept in zip(combinations(range(n_classes), 2), intercepts, strict=True):
            bias[c] += intercept
            bias[d] -= intercept
        return rows.T @ multipliers / n_classes, bias / n_classes
