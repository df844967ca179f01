"""Paper 2's multilayer perceptron (eq. 4): two hidden layers, Adam, 18 epochs, balanced classes."""

import warnings
from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from neurogsp.arrays import Floats, Ints
from neurogsp.network import Layer, Network
from neurogsp.steps.base import Classifier, Task
from neurogsp.steps.svm import ABSENT

Width = Annotated[int, Field(ge=1, le=512)]


class Mlp(Classifier):
    method: Literal["mlp"] = "mlp"
    hidden: tuple[Width, Width] = (32, 16)
    """Units in the two hidden layers. The paper's text does not give its own."""
    epochs: int = Field(default=18, ge=1, le=1000)
    batch_size: int = Field(default=1, ge=1)
    learning_rate: float = Field(default=0.001, gt=0, le=1)

    def prepare(self, rows: Floats, task: Task) -> Callable[[Ints], Network]:
        def fit(labels: Ints) -> Network:
            sizes = [rows.shape[2], *self.hidden, task.n_classes]
            weights = [np.zeros((len(labels), sizes[i], sizes[i + 1])) for i in range(3)]
            biases = [np.zeros((len(labels), size)) for size in sizes[1:]]
            biases[2][:] = ABSENT
            for b, y in enumerate(labels):
                own, present = rows[min(b, len(rows) - 1)], np.unique(y)
                # Padding would change the random start, and with it the fit.
                used = own.any(axis=0)
                biases[2][b, present] = 0
                if len(present) > 1 and used.any():
                    w, bias = self._train(own[:, used], y, task.seed)
                    weights[0][b, used], weights[1][b], weights[2][b][:, present] = w
                    biases[0][b], biases[1][b], biases[2][b, present] = bias
            return Network.plain([Layer(*pair) for pair in zip(weights, biases, strict=True)])

        return fit

    def _train(self, rows: Floats, y: Ints, seed: int) -> tuple[list[Floats], list[Floats]]:
        from sklearn import config_context
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.neural_network import MLPClassifier

        balanced = balanced_rows(y, seed)
        mlp = MLPClassifier(
            self.hidden,
            batch_size=min(self.batch_size, len(balanced)),
            learning_rate_init=self.learning_rate,
            max_iter=self.epochs,
            n_iter_no_change=self.epochs,
            random_state=seed % 2**32,
        )
        with warnings.catch_warnings(), config_context(assume_finite=True):
            warnings.simplefilter("ignore", ConvergenceWarning)  # The epochs are fixed on purpose.
            mlp.fit(rows[balanced], y[balanced])
        # Two classes come as one logistic unit, which equals a softmax over -1/2 and 1/2 of it.
        units = np.array([-0.5, 0.5]) if mlp.n_outputs_ == 1 else 1.0
        weights, biases = mlp.coefs_, mlp.intercepts_
        return [*weights[:2], weights[2] * units], [*biases[:2], biases[2] * units]


def balanced_rows(y: Ints, seed: int) -> Ints:
    """Row numbers with the smaller classes repeated to the size of the largest.

    scikit-learn divides sample weights by their sum in each batch, so in the paper's batches of one
    they would have no effect.
    """
    shuffled, largest = np.random.default_rng(seed).permutation(len(y)), np.bincount(y).max()
    return np.concatenate([np.resize(shuffled[y[shuffled] == c], largest) for c in np.unique(y)])
