"""The generalized softmax perceptron as a scikit-learn classifier."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted, validate_data

from neurogsp.arrays import Floats, Ints
from neurogsp.errors import InputError, quoted
from neurogsp.estimator import PosteriorClassifier
from neurogsp.gsp.kernel import descend
from neurogsp.gsp.learning import as_network
from neurogsp.steps.base import Task
from neurogsp.steps.gsp import Gsp, Learner, Machine, common_scale


class GSPClassifier(PosteriorClassifier):
    """Paper 1's network (eq. 4-6), trained on the cross-entropy (eq. 8) by eq. 11.

    The parameters are those of `neurogsp.steps.gsp.Gsp`. Inputs are centred and divided by one
    common scale first, so on standardised features the default equals multinomial logistic
    regression with C = 1. The posteriors are not calibrated: `RecipeClassifier` does that.

    After fitting, `subclasses_` has each class's count and `weights_` (C, M, d + 1) the weights on
    the scaled inputs, bias last.
    """

    def __init__(
        self,
        subclasses: Sequence[int] | None = None,
        *,
        machine: Machine = "fixed",
        max_subclasses: int = 4,
        complexity: float = 0.08,
        weight_decay: float | None = None,
        learning_rate: float | None = None,
        tau: float | None = None,
        epochs: int | None = None,
        prune: float = 0.09,
        split: float = 0.25,
        merge: float = 0.1,
        random_state: Any = 0,
    ) -> None:
        self.subclasses = subclasses
        self.machine = machine
        self.max_subclasses = max_subclasses
        self.complexity = complexity
        self.weight_decay = weight_decay
        self.learning_rate = learning_rate
        self.tau = tau
        self.epochs = epochs
        self.prune = prune
        self.split = split
        self.merge = merge
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Rows of one group stay on one side of the machines' validation split."""
        rows, y = validate_data(self, X, y, dtype=np.float64)
        labels = self._learn_classes(y)
        return self._fit(self._learner(rows, groups), labels)

    def _fit(self, learner: Learner, labels: Ints) -> Self:
        weights, counts = learner.fit(labels[None])
        self.weights_, self.subclasses_ = weights[0], counts[0]
        self.n_steps_, self.n_rows_ = len(learner.schedule.order), learner.n_seen
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """One more pass of eq. 11, over these rows in order, at the rate reached so far.

        The architecture and the inputs' scale stay as the first call found them. That call names
        all `classes`; with a machine other than `fixed`, it is a whole fit.
        """
        first = not hasattr(self, "weights_")
        rows, y = validate_data(self, X, y, dtype=np.float64, reset=first)
        if first:
            if classes is None:
                raise InputError("The first call to `partial_fit` must pass all `classes`.")
            self._learn_classes(classes)
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise InputError(f"`classes` must stay {quoted(self.classes_)}.")
        if len(unknown := np.setdiff1d(y, self.classes_)):
            raise InputError(f"Labels {quoted(unknown)} are not among {quoted(self.classes_)}.")
        labels = np.searchsorted(self.classes_, y)
        if first:
            learner = self._learner(rows, None)
            if self.machine != "fixed":
                return self._fit(learner, labels)
            weights, counts = learner.start(1)
            self.weights_, self.subclasses_ = weights[0, 0], counts[0, 0]
            self.n_steps_ = self.n_rows_ = 0
        self.n_rows_ += len(rows)
        schedule = self._spec().schedule(np.arange(len(rows)), self.n_steps_)
        weights = self.weights_[None, None].copy()
        descend(
            weights,
            self.subclasses_[None, None],
            self._scaled(rows),
            labels[None],
            schedule.order,
            schedule.rates,
            self._spec().decay(self.n_rows_),
        )
        self.weights_, self.n_steps_ = weights[0, 0], self.n_steps_ + len(rows)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        rows = self._scaled(validate_data(self, X, dtype=np.float64, reset=False))
        network = as_network(self.weights_[None], self.subclasses_[None])
        posteriors: Floats = network.posteriors(rows)[0]
        return posteriors

    def _spec(self) -> Gsp:
        return Gsp(**{k: v for k, v in self.get_params().items() if k != "random_state"})

    def _learner(self, rows: Floats, groups: ArrayLike | None) -> Learner:
        self.mean_ = rows.mean(axis=0)
        self.scale_ = float(common_scale((rows - self.mean_)[None]).item())
        codes = None if groups is None else np.unique(groups, return_inverse=True)[1]
        task = Task(len(self.classes_), codes, self._seed())
        return Learner(self._spec(), self._scaled(rows), task)

    def _scaled(self, rows: Floats) -> Floats:
        scaled: Floats = ((rows - self.mean_) / self.scale_)[None]
        return scaled
