"""RUB for a fitted recipe. The bound pays for every step that saw the labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurogsp.arrays import Arrays, Floats, Ints
from neurogsp.cohort import Cohort
from neurogsp.network import Network
from neurogsp.recipe import Recipe
from neurogsp.validation import bounds
from neurogsp.validation.results import METRIC_NAMES, Bound, BoundName, Estimate, Metrics
from neurogsp.validation.splits import has_groups

VACUOUS = 0.5
"""With this penalty even a perfect fit is not shown to beat a coin toss."""


@dataclass(frozen=True)
class Certifier:
    """Measures each fit that the bounds need, and then states the bounds over the repeats."""

    cohort: Cohort
    significance: float
    dropouts: Sequence[float]
    """The rates at which the PAC-Bayes bound is wanted."""

    def measure(self, recipe: Recipe, network: Network, rows: Floats, y: Ints, seed: int) -> Arrays:
        """Of one fit to the encoded `rows`. NaN stands for a bound that does not apply."""
        (n, m), network = rows.shape, network.compact()
        kept = m if network.columns is None else network.columns.shape[1]
        d, choices = _dimension(recipe, kept), _log_choices(recipe, m, kept)
        penalties = np.full(2, np.nan)
        randomised = np.full((len(self.dropouts), 2), np.nan)
        if (weights := _hyperplane(network, m)) is not None and not self._cohort_obstacle():
            penalties[0] = bounds.concentration_bound(n, d, self.significance, choices)
            penalties[1] = bounds.vapnik_bound(n, d, self.significance, choices)
            for i, rate in enumerate(self.dropouts):
                randomised[i] = bounds.randomised_bound(
                    rows, y, weights, rate, self.significance, seed
                )
        return {
            "accuracy": np.mean(network.posteriors(rows)[0].argmax(axis=1) == y),
            "sizes": np.array([n, np.bincount(y).max(), kept, d]),
            "penalties": penalties,
            "randomised": randomised,
        }

    def bound(self, recipe: Recipe, measured: Arrays, method: BoundName, dropout: float) -> Bound:
        """`measured` holds what `measure` returned, stacked over the repeats."""
        n, largest_class, kept, d = measured["sizes"].max(axis=0).tolist()
        accuracy = float(measured["accuracy"].mean())
        if method == "pac-bayes":
            error, penalty = measured["randomised"][:, self.dropouts.index(dropout)].mean(axis=0)
            accuracy = accuracy if np.isnan(error) else 1 - float(error)
            basis = (
                f"PAC-Bayes bounds a randomised classifier: the fitted hyperplane in all "
                f"{len(self.cohort.features):,} features, with noise added to its weights. The "
                "training accuracy is that classifier's."
            )
        else:
            penalty = measured["penalties"][:, int(method == "vapnik")].mean()
            basis = _paid_for(recipe, len(self.cohort.features), kept, d)
        obstacle = self._obstacle(float(penalty), accuracy, n, basis)
        return Bound(
            method=method,
            resubstitution=accuracy,
            penalty=None if obstacle else penalty,
            worst_case=None if obstacle else accuracy - penalty,
            reason=obstacle or basis,
            chance=largest_class / n,
            subjects=n,
            significance=self.significance,
            dropout=dropout if method == "pac-bayes" else None,
        )

    def _cohort_obstacle(self) -> str | None:
        classes, groups = self.cohort.classes, self.cohort.groups
        if len(classes) > 2:
            return (
                f"The bound is for two classes and the cohort has {len(classes)}. "
                "Name two with `classes`, or use k-fold."
            )
        if has_groups(groups):
            return "The bound is for independent subjects, and some rows are related. Use k-fold."
        return None

    def _obstacle(self, penalty: float, accuracy: float, n: int, basis: str) -> str | None:
        if math.isnan(penalty):
            return self._cohort_obstacle() or (
                "The bound is for a linear classifier, which `auto`, an MLP and a GSP with several "
                "subclasses are not. Use an SVM or a one-subclass GSP, or k-fold."
            )
        if penalty >= min(VACUOUS, accuracy):
            return (
                f"The bound is vacuous with {n:,} subjects: it could not show even a perfect fit "
                f"to be better than a coin toss. {basis} Use fewer dimensions, or k-fold."
            )
        return None


def bounded_metrics(bound: Bound) -> Metrics:
    """The true accuracy lies between the worst case and one. Nothing else is bounded."""
    undefined = dict.fromkeys(METRIC_NAMES, "RUB bounds only the accuracy. Use k-fold for this.")
    if (worst := bound.worst_case) is None:
        return Metrics(undefined=undefined | {"accuracy": bound.reason})
    del undefined["accuracy"]
    accuracy = Estimate(value=worst, low=worst, high=1.0, chance=bound.chance)
    return Metrics(accuracy=accuracy, undefined=undefined)


def _hyperplane(network: Network, n_features: int) -> Floats | None:
    """Every feature's weight for the second class, then the bias. None if it is not linear."""
    one_unit_a_class = len(network.layers) == 1 and network.unit_ends.tolist() == [[1, 2]]
    if not one_unit_a_class or network.usual_energy is not None:
        return None
    layer, weights = network.layers[0], np.zeros(n_features + 1)
    columns = slice(n_features) if network.columns is None else network.columns[0]
    weights[columns], weights[-1] = np.diff(layer.weights[0])[:, 0], np.diff(layer.bias[0])[0]
    weights *= network.sharpness[0, 0]
    weights[-1] += np.diff(network.offset[0, 0])[0]
    return weights


def _dimension(recipe: Recipe, kept: int) -> int:
    """A reduction that saw the labels could have turned to any direction, so it saves nothing."""
    if recipe.reduce is None or recipe.reduce.sees_labels:
        return kept
    return min(kept, int(np.max(recipe.reduce.components)))


def _log_choices(recipe: Recipe, n_features: int, kept: int) -> float:
    """The sets of that size and, unless the recipe fixed the size, the sizes too."""
    select = recipe.select
    if select is None or select.keeps_all(n_features):
        return 0.0
    fixed = kept == (select.k or getattr(select, "most", None))
    return bounds.log_choose(n_features, kept) + (0.0 if fixed else math.log(n_features))


def _paid_for(recipe: Recipe, n_features: int, kept: int, d: int) -> str:
    text = f"It pays for a linear classifier with d = {d:,}"
    if recipe.reduce is not None and recipe.reduce.sees_labels:
        text += f" (all that {recipe.reduce.method.upper()} was given, since it saw the labels)"
    if kept < n_features:
        text += f", and for choosing {kept:,} of {n_features:,} features by the labels"
    return text + "."
