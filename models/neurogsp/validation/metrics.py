"""Metrics with intervals, from predictions on held-out subjects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from neurogsp.arrays import Bools, Floats, Ints
from neurogsp.errors import quoted
from neurogsp.validation import intervals, scores
from neurogsp.validation.concordance import resampled_pairs
from neurogsp.validation.results import METRIC_NAMES, Estimate, MetricName, Metrics
from neurogsp.validation.splits import group_codes

_AS_TEN_FOLDS = intervals.cross_validated()


@dataclass(frozen=True)
class HeldOut:
    """N predictions. A subject appears once for each time that it was tested."""

    y: Ints
    posteriors: Floats
    fold: Ints
    """Predictions of one fitted model share a number."""
    unit: Ints
    """What is resampled: the subject, or its group."""
    classes: tuple[str, ...]
    seed: int = 0
    inflation: float = _AS_TEN_FOLDS
    may_lack_classes: bool = False
    """Means over classes are then over those present, as for a model scored on another cohort."""

    def take(self, kept: Bools) -> Self:
        return replace(
            self,
            y=self.y[kept],
            posteriors=self.posteriors[kept],
            fold=self.fold[kept],
            unit=self.unit[kept],
        )

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.y, minlength=len(self.classes))

    @cached_property
    def _codes(self) -> Ints:
        return group_codes(self.unit, len(self.y))

    @cached_property
    def _weights(self) -> Floats:
        return intervals.resampling_weights(int(self._codes.max()) + 1, self.seed)

    def _by_unit(self, values: Floats) -> Floats:
        shape = (self._weights.shape[1], len(self.classes))
        cells = self._codes * shape[1] + self.y
        return np.bincount(cells, values, math.prod(shape)).astype(np.float64).reshape(shape)

    @cached_property
    def _members(self) -> Floats:
        return self._by_unit(np.ones(len(self.y)))

    @cached_property
    def units_per_class(self) -> Ints:
        counted: Ints = (self._members > 0).sum(axis=0)
        return counted

    @cached_property
    def pairs(self) -> Floats:
        return resampled_pairs(self.y, self.posteriors, self.fold, self._codes, self._weights)

    def tally(self, values: Floats) -> Floats:
        """(2, draws, C): the sums of one value per prediction, and their counts."""
        return np.stack([self._weights @ self._by_unit(values), self._weights @ self._members])

    def draws(self, metric: MetricName, label: Ints | None = None) -> Floats:
        if label is not None:
            return scores.score(metric, self.tally((label == self.y).astype(np.float64)))
        if metric == "auc":
            return scores.score(metric, self.pairs)
        values = scores.per_prediction(metric, self.y, self.posteriors)
        return scores.score(metric, self.tally(values))

    def why_undefined(self, metric: MetricName) -> str | None:
        if self._weights.shape[1] < 2:
            return "It needs at least two unrelated subjects."
        present = self.counts > 0
        needed = present if self.may_lack_classes and present.sum() > 1 else np.ones_like(present)
        if metric == "balanced_accuracy" and (needed & ~present).any():
            return f"No subject of class {self._named(~present)} was scored."
        if metric == "auc" and (unpaired := needed & (self.pairs[1, 0] == 0)).any():
            return (
                f"No test set holds both a subject of class {self._named(unpaired)} "
                "and one of another class."
            )
        return None

    def _named(self, which: Bools) -> str:
        return quoted(self.classes[c] for c in np.flatnonzero(which))

    def estimate(self, metric: MetricName, label: Ints | None = None) -> Estimate | None:
        """For the two accuracies, `label` can replace the class with the highest posterior."""
        if self.why_undefined(metric):
            return None
        draws, chance = self.draws(metric, label), scores.chance(metric, self.counts)
        n = float(self._weights.shape[1])
        if metric in scores.LOWER_IS_BETTER:
            ceiling = 2 * scores.brier_scale(len(self.classes)) if metric == "brier" else math.inf
            return intervals.loss(draws, chance, n, self.inflation, ceiling)
        if metric != "accuracy":
            n = _balanced_size(self.units_per_class[self.counts > 0])
        if metric == "auc":
            n = min(n, self.pairs[1, 0, self.counts > 0].min())
        return intervals.proportion(draws, chance, n, self.inflation)

    def class_auc(self, c: int) -> Estimate | None:
        """One class against the rest."""
        if not (pairs := self.pairs[1, 0, c]):
            return None
        own = self.units_per_class[c]
        n = min(_balanced_size(np.array([own, self.units_per_class.sum() - own])), pairs)
        return intervals.proportion(scores.ratio(*self.pairs[:, :, c]), 0.5, n, self.inflation)

    def metrics(self) -> Metrics:
        undefined = {name: why for name in METRIC_NAMES if (why := self.why_undefined(name))}
        return Metrics(**{name: self.estimate(name) for name in METRIC_NAMES}, undefined=undefined)


def _balanced_size(sizes: Ints) -> float:
    """The size of a cohort of equal classes in which a mean over classes is as uncertain."""
    return len(sizes) / float(np.mean(1 / sizes))


def summarize(
    y: Ints,
    posteriors: Floats,
    fold_of_row: Ints,
    classes: Sequence[str],
    groups: Ints | None = None,
    seed: int = 0,
) -> Metrics:
    """Metrics of one cross-validation, from each row's out-of-fold posteriors (n, C)."""
    units = group_codes(groups, len(y))
    inflation = intervals.cross_validated(1 - 1 / max(2, len(np.unique(fold_of_row))))
    return HeldOut(y, posteriors, fold_of_row, units, tuple(classes), seed, inflation).metrics()
