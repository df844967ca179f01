"""The generalized softmax perceptron as a recipe's classifier."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from neurogsp.arrays import Floats, Ints
from neurogsp.errors import InputError
from neurogsp.gsp import ppms, search
from neurogsp.gsp.kernel import descend
from neurogsp.gsp.learning import Schedule, as_network, repeated, shuffled_epochs, starting_weights
from neurogsp.network import Layer, Network
from neurogsp.steps.base import Classifier, Task
from neurogsp.steps.svd import principal_axes

Machine = Literal["fixed", "cv", "aic", "mdl", "ppms"]


class _Pace(NamedTuple):
    rate: float
    tau: float
    steps: int
    fewest_epochs: int


_PAPERS_PACE = _Pace(0.995, 25, 8000, 10)
# Under a light penalty the paper's rate dies away before the weights reach the optimum.
_FIXED_PACE = _Pace(0.1, 1500, 30_000, 20)


class Gsp(Classifier):
    """Paper 1's classifier. The four machines default to the paper's constants."""

    method: Literal["gsp"] = "gsp"
    machine: Machine = "fixed"
    """How the subclass counts are found; `fixed` takes them from `subclasses`."""
    subclasses: tuple[Annotated[int, Field(ge=1, le=16)], ...] | None = None
    """A count for each class, in class order. One each by default."""
    max_subclasses: int = Field(4, ge=1, le=ppms.MOST_SUBCLASSES)
    """The largest count that a search tries, or that PPMS starts from."""
    complexity: float = Field(0.08, ge=0, le=1000)
    """Lambda of eq. 9."""
    weight_decay: float | None = Field(None, ge=0, le=1000)
    """By default 1 / 2n for `fixed`, `complexity` for `cv`, and none for the other machines."""
    learning_rate: float | None = Field(None, gt=0, le=100)
    """By default 0.995, or 0.1 for `fixed`."""
    tau: float | None = Field(None, gt=0)
    """The rate at step t is `learning_rate / (1 + t / tau)`. 25 by default, 1,500 for `fixed`."""
    epochs: int | None = Field(None, ge=1, le=10_000)
    """By default enough for 8,000 steps and at least 10, or 30,000 and 20 for `fixed`."""
    prune: float = Field(0.09, ge=0, le=1)
    split: float = Field(0.25, ge=0, le=1)
    merge: float = Field(0.1, ge=0, le=1)

    @model_validator(mode="after")
    def _counts_are_given_or_found(self) -> Self:
        if self.subclasses is not None and self.machine != "fixed":
            raise ValueError(
                f"machine '{self.machine}' finds the subclass counts; omit `subclasses`"
            )
        return self

    def check(self, n_classes: int) -> None:
        if self.subclasses is not None and len(self.subclasses) != n_classes:
            raise InputError(
                f"`subclasses` has {len(self.subclasses)} counts for {n_classes} classes. "
                "Give one count for each class."
            )

    def decay(self, n_rows: int) -> float:
        if self.weight_decay is not None:
            return self.weight_decay
        return {"fixed": 0.5 / n_rows, "cv": self.complexity}.get(self.machine, 0.0)

    @property
    def _pace(self) -> _Pace:
        return _FIXED_PACE if self.machine == "fixed" else _PAPERS_PACE

    def n_epochs(self, n_rows: int) -> int:
        return self.epochs or max(math.ceil(self._pace.steps / n_rows), self._pace.fewest_epochs)

    def schedule(self, order: Ints, steps_before: int = 0) -> Schedule:
        rate, tau = self.learning_rate or self._pace.rate, self.tau or self._pace.tau
        return Schedule(order, rate / (1 + (steps_before + np.arange(len(order))) / tau))

    def prepare(self, rows: Floats, task: Task) -> Callable[[Ints], Network]:
        scale = common_scale(rows)
        rows, basis = rows / scale, None
        if rows.shape[2] > rows.shape[1]:
            # Eq. 11 only ever adds rows to the weights, so it can run in the space they span.
            basis = principal_axes(rows, rows.shape[1])
            rows = rows @ basis
        learner = Learner(self, rows, task)

        def fit(labels: Ints) -> Network:
            network = as_network(*learner.fit(labels))
            layer = network.layers[0]
            weights = layer.weights if basis is None else basis @ layer.weights
            return replace(network, layers=(Layer(weights / scale, layer.bias),))

        return fit


def common_scale(rows: Floats) -> Floats:
    """(S, 1, 1) one divisor for all columns that makes their mean variance one."""
    varying = np.maximum(rows.any(axis=1).sum(axis=1), 1)
    scale = np.sqrt(np.einsum("snd,snd->s", rows, rows) / (rows.shape[1] * varying))
    return np.where(scale > 0, scale, 1.0)[:, None, None]


class Learner:
    """One of the machines on centred and scaled rows (S, n, d)."""

    def __init__(self, spec: Gsp, rows: Floats, task: Task) -> None:
        spec.check(task.n_classes)
        self.spec, self.rows, self.task = spec, rows, task
        n = rows.shape[1]
        # A search is judged on a fifth of the rows, as in the paper's 40 and 10.
        folds = task.inner_held_out(n) if spec.machine in ("cv", "aic", "mdl") else []
        self.held_out = folds[0] if folds else np.zeros(n, bool)
        seen = np.flatnonzero(~self.held_out)
        self.schedule = spec.schedule(shuffled_epochs(seen, spec.n_epochs(len(seen)), task.seed))
        self.n_seen = len(seen)

    def fit(self, labels: Ints) -> tuple[Floats, Ints]:
        """Weights (B, C, M, d + 1) and subclass counts (B, C)."""
        spec, schedule, decay = self.spec, self.schedule, self.spec.decay(self.n_seen)
        weights, counts = self.start(len(labels))
        if spec.machine == "ppms":
            thresholds = ppms.Thresholds(spec.prune, spec.split, spec.merge)
            ppms.learn(weights, counts, self.rows, labels, schedule, decay, thresholds)
        else:
            descend(weights, counts, self.rows, labels, schedule.order, schedule.rates, decay)
        best = self._cheapest(weights, counts, labels) if self.held_out.any() else 0
        each = np.arange(len(labels))
        return weights[each, best], counts[each, best]

    def start(self, n_labels: int) -> tuple[Floats, Ints]:
        spec, n_classes, seed = self.spec, self.task.n_classes, self.task.seed
        if spec.machine == "fixed":
            tried: Ints = np.array([spec.subclasses or (1,) * n_classes])
        elif spec.machine == "ppms":
            rng = np.random.default_rng([seed, 2])
            tried = rng.integers(1, spec.max_subclasses + 1, (1, n_classes))
        else:
            tried = search.architectures(n_classes, spec.max_subclasses, seed)
        most = ppms.MOST_SUBCLASSES if spec.machine == "ppms" else int(tried.max())
        weights = repeated(starting_weights(self.rows, n_classes, most, seed), n_labels, len(tried))
        return weights, np.tile(tried, (n_labels, 1, 1))

    def _cheapest(self, weights: Floats, counts: Ints, labels: Ints) -> Ints:
        """Eq. 9, with the error measured on the held-out rows."""
        held, n_inputs = self.held_out, self.rows.any(axis=1).sum(axis=1)
        error = search.cross_entropy(weights, counts, self.rows[:, held], labels[:, held])
        size = search.complexity(self.spec.machine, weights, counts, n_inputs, self.n_seen)
        cheapest: Ints = (error + self.spec.complexity * size).argmin(axis=1)
        return cheapest
