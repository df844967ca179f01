"""Fit a recipe to training rows, for a whole batch of label vectors at once.

A `Fold` is given the training rows and nothing else, so nothing in it can see a scored subject.
It does each step's label-free work once and keeps it for later batches and other recipes.
"""

import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeVar, cast

import numpy as np

from neurogsp.arrays import Bools, Floats, Ints, plain
from neurogsp.calibration import calibrate
from neurogsp.cohort import Cohort, Context
from neurogsp.network import PADDING, Layer, Network, take_columns
from neurogsp.recipe import Recipe
from neurogsp.steps.base import Task
from neurogsp.steps.prepare import Encoder, Prepare

T = TypeVar("T")
_CELLS_AT_ONCE = 8_000_000
_MOST_LABELS_AT_ONCE = 128


@dataclass(frozen=True)
class Fits:
    """One recipe fitted to each of B label vectors."""

    encoder: Encoder
    network: Network
    chosen: Sequence[Recipe]
    """Each fit's recipe, with the settings that inner cross-validation chose."""

    def posteriors(self, X: Floats, context: Context | None = None) -> Floats:
        """(B, n, C)"""
        return self.network.posteriors(self.encoder(X, context))


class Fold:
    def __init__(
        self,
        X: Floats,
        n_classes: int,
        *,
        context: Context | None = None,
        groups: Ints | None = None,
        seed: int = 0,
    ) -> None:
        self._X, self._context = X, context or Context()
        self._task = Task(n_classes, groups, seed)
        self._prepared: dict[Prepare, tuple[Encoder, _Rows]] = {}

    @classmethod
    def of(cls, cohort: Cohort, seed: int = 0) -> Self:
        """All of the cohort's subjects are training rows."""
        n_classes = len(cohort.classes)
        return cls(cohort.X, n_classes, context=cohort.context, groups=cohort.groups, seed=seed)

    def fit(self, recipe: Recipe, labels: Ints) -> Fits:
        """`labels` is (B, n)."""
        encoder, rows = self._prepare(recipe.prepare)
        return Fits(encoder, *rows.fit(recipe, plain(labels, np.int64)))

    def posteriors(
        self, recipe: Recipe, labels: Ints, X: Floats, context: Context | None = None
    ) -> Floats:
        """(B, len(X), C) for any number of label vectors, in bounded memory."""
        scored = self._prepare(recipe.prepare)[0](X, context)
        size = _batch_size(recipe, *self._X.shape)
        batches = (labels[first : first + size] for first in range(0, len(labels), size))
        return np.concatenate([self.fit(recipe, b).network.posteriors(scored) for b in batches])

    def training_rows(self, recipe: Recipe) -> Floats:
        """Encoded, as a fitted network takes them."""
        return self._prepare(recipe.prepare)[1].rows

    def _prepare(self, prepare: Prepare) -> tuple[Encoder, "_Rows"]:
        if prepare not in self._prepared:
            encoder, rows = prepare.fit(self._X, self._context)
            self._prepared[prepare] = encoder, _Rows(rows, self._task)
        return self._prepared[prepare]


def _batch_size(recipe: Recipe, n: int, m: int) -> int:
    """A selection copies the rows for each label vector; without one, only weights grow."""
    kept = min(m, getattr(recipe.select, "k", None) or max(m // 20, 1000))
    cells = n * kept if recipe.select else 30 * m + 300 * n
    return int(np.clip(_CELLS_AT_ONCE // cells, 1, _MOST_LABELS_AT_ONCE))


@dataclass(frozen=True)
class _Representation:
    rows: Floats
    columns: Ints | None
    projection: Floats | None
    shared: bool
    """Whether it was made without the labels."""


class _Rows:
    """Encoded, centred training rows, and the steps prepared on them."""

    def __init__(self, rows: Floats, task: Task) -> None:
        self.rows, self.task = rows, task
        self._prepared: dict[Hashable, Any] = {}
        self._last: tuple[Hashable, _Representation] | None = None

    def fit(self, recipe: Recipe, labels: Ints) -> tuple[Network, list[Recipe]]:
        recipes = _candidates(recipe)
        calibrating = recipe.needs_calibration(self.rows.shape[1])
        if len(recipes) == 1 and not calibrating:
            return self._fit_steps(recipes[0], labels)[0], recipes * len(labels)
        scores = np.stack([self._out_of_fold_scores(r, labels) for r in recipes], axis=1)
        calibration = calibrate(scores, labels, self.task.groups)
        best = calibration.loss.argmin(axis=1)
        parts = []
        for index in np.unique(best):
            own = best == index
            network, mean_score = self._fit_centred(recipes[index], labels[own])
            if calibrating:
                sharpness = calibration.sharpness[own, index, None]
                offset = calibration.offset[own, index, None] - sharpness[..., None] * mean_score
                share = np.ones_like(sharpness)
                network = replace(network, sharpness=sharpness, offset=offset, share=share)
            parts.append((own, network))
        return _merge(parts), [recipes[index] for index in best]

    def _out_of_fold_scores(self, recipe: Recipe, labels: Ints) -> Floats:
        scores = np.zeros((*labels.shape, self.task.n_classes))
        for held_out, inner, held_out_rows in self._inner_folds:
            network, mean_score = inner._fit_centred(recipe, labels[:, ~held_out].copy())
            scores[:, held_out] = _scores(network, held_out_rows) - mean_score
        return scores

    def _fit_centred(self, recipe: Recipe, labels: Ints) -> tuple[Network, Floats]:
        """Also the mean training score, which takes a fold's class mix out of its scores."""
        network, representation = self._fit_steps(recipe, labels)
        head = replace(network, columns=None, projection=None)
        return network, _scores(head, representation.rows).mean(axis=1, keepdims=True)

    @cached_property
    def _inner_folds(self) -> list[tuple[Bools, "_Rows", Floats]]:
        folds = []
        for held_out in self.task.inner_held_out(len(self.rows)):
            seen = self.rows[~held_out]
            centre = seen.mean(axis=0)
            seen -= centre
            groups = None if self.task.groups is None else self.task.groups[~held_out]
            inner = _Rows(seen, replace(self.task, groups=groups))
            folds.append((held_out, inner, self.rows[held_out] - centre))
        return folds

    def _fit_steps(self, recipe: Recipe, labels: Ints) -> tuple[Network, _Representation]:
        key = (recipe.select, recipe.reduce, labels.tobytes())
        if self._last is None or self._last[0] != key:
            self._last = key, self._represent(recipe, labels)
        found = self._last[1]
        whole = found.columns is None and found.projection is None
        task = replace(self.task, rows_saw_labels=not found.shared, rows_are_features=whole)
        fit = self._once(
            (recipe.reduce, recipe.classifier) if found.shared else None,
            lambda: recipe.classifier.prepare(found.rows, task),
        )
        return replace(fit(labels), columns=found.columns, projection=found.projection), found

    def _represent(self, recipe: Recipe, labels: Ints) -> _Representation:
        select, reduce = recipe.select, recipe.reduce
        rows, columns, projection = self.rows[None], None, None
        if select and not select.keeps_all(self.rows.shape[1]):
            chosen = self._once(select, lambda: select.prepare(self.rows, self.task))(labels)
            columns = np.full((len(chosen), max(map(len, chosen))), PADDING)
            for padded, own in zip(columns, chosen, strict=True):
                padded[: len(own)] = own
            rows = take_columns(self.rows, columns)
        shared = columns is None
        if reduce:
            fit = self._once(reduce if shared else None, lambda: reduce.prepare(rows, self.task))
            projection = fit(labels)
            rows, shared = rows @ projection, shared and not reduce.sees_labels
        return _Representation(rows, columns, projection, shared)

    def _once(self, key: Hashable | None, prepare: Callable[[], T]) -> T:
        """Work that depends on the labels has no key and is not kept."""
        if key is None:
            return prepare()
        if key not in self._prepared:
            self._prepared[key] = prepare()
        return cast(T, self._prepared[key])


def _scores(network: Network, rows: Floats) -> Floats:
    if network.share.shape[1] == 1:
        return network.class_scores(rows)
    scores: Floats = np.log(network.posteriors(rows) + 1e-300)
    return scores


def _candidates(recipe: Recipe) -> list[Recipe]:
    choices = [step.candidates() if step else [None] for step in (recipe.select, recipe.reduce)]
    return [
        recipe.model_copy(update={"select": select, "reduce": reduce})
        for select, reduce in itertools.product(*choices)
    ]


def _merge(parts: list[tuple[Bools, Network]]) -> Network:
    """One batch from networks that were fitted to some of its label vectors each."""
    if len(parts) == 1:
        return parts[0][1]
    masks, networks = [own for own, _ in parts], [network.folded() for _, network in parts]

    def join(arrays: Sequence[Any], fill: int = 0) -> Any:
        shape = np.max([array.shape[1:] for array in arrays], axis=0)
        joined = np.full((len(masks[0]), *shape), fill, arrays[0].dtype)
        for own, array in zip(masks, arrays, strict=True):
            joined[own, : array.shape[1]] = array
        return joined

    layers = zip(*(network.layers for network in networks), strict=True)
    columns = [network.columns for network in networks]
    return replace(
        networks[0],
        layers=tuple(
            Layer(join([x.weights for x in xs]), join([x.bias for x in xs])) for xs in layers
        ),
        sharpness=join([network.sharpness for network in networks]),
        offset=join([network.offset for network in networks]),
        share=join([network.share for network in networks]),
        columns=None if columns[0] is None else join(columns, PADDING),
    )
