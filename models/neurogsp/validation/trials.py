"""Recipes fitted to the training side of each split of a scheme, and scored on the other."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, get_args

import numpy as np

from neurogsp.arrays import Arrays, Floats, Ints, prefixed, section
from neurogsp.cohort import Cohort
from neurogsp.network import Network
from neurogsp.pipeline import Fold
from neurogsp.recipe import Recipe
from neurogsp.steps.prepare import Prepare
from neurogsp.validation import bounds, cost, intervals, scores
from neurogsp.validation.metrics import HeldOut
from neurogsp.validation.parts import Outputs, Part, Progress, Stream, runs_of
from neurogsp.validation.performance import performance
from neurogsp.validation.resubstitution import Certifier, bounded_metrics
from neurogsp.validation.results import (
    METRIC_NAMES,
    BayesRate,
    Bound,
    BoundName,
    RecipeResult,
    TrainingScores,
)
from neurogsp.validation.schemes import AnyScheme, Rub
from neurogsp.validation.splits import Split, group_codes

_MOST_NEIGHBOUR_TESTS = 256
_MOST_SPLIT_ACCURACIES = 1000


def fit_seed(seed: int, split_number: int) -> int:
    return int(Stream.FITS.rng(seed, split_number).integers(2**31))


@dataclass(frozen=True)
class Trials:
    cohort: Cohort
    recipes: Sequence[Recipe]
    scheme: AnyScheme
    seed: int
    dropouts: Sequence[float] | None = None
    """Under RUB, the rates at which the PAC-Bayes bound is wanted, if not just the scheme's."""
    stage: str = "validating"

    def draw(self, repeat: int) -> list[Split]:
        return self.scheme.draw(self.cohort, Stream.SPLITS.rng(self.seed, repeat))

    @cached_property
    def _per_repeat(self) -> int:
        return self.scheme.n_splits(self.cohort)

    @cached_property
    def parts(self) -> list[Part]:
        n, m = self.cohort.X.shape
        each = max(cost.shared_seconds(recipe, n, m) for recipe in self.recipes)
        each += sum(cost.fit_seconds(recipe, n, m) + 2e-3 for recipe in self.recipes)
        runs = runs_of(self.scheme.repeats * self._per_repeat, each, target_seconds=0.5)
        return [Part(self.stage, each * len(run), partial(self._run, run)) for run in runs]

    def _run(self, numbers: range, progress: Progress) -> Arrays:
        """Every array has a leading axis, of splits or of predictions, to concatenate along."""
        found: dict[str, list[Any]] = defaultdict(list)
        splits: list[Split] = []
        for done, number in enumerate(numbers):
            repeat, fold = divmod(number, self._per_repeat)
            if fold == 0 or not splits:
                splits = self.draw(repeat)
            if fold < len(splits):  # A small sample of large groups can have too few for all folds.
                step = partial(_share, progress, done, len(numbers))
                for name, array in self._try(splits[fold], number, step).items():
                    found[name].append(array)
        return {name: np.concatenate(arrays) for name, arrays in found.items()}

    def _try(self, split: Split, number: int, progress: Progress) -> Arrays:
        train, test = self.cohort.take(split.train), self.cohort.take(split.test)
        seed = fit_seed(self.seed, number)
        fold, counts = Fold.of(train, seed), np.array([list(train.counts.values())])
        found: Arrays = {"rows": split.test, "tested": np.array([len(test.y)]), "trained": counts}
        encoded: dict[Prepare, Floats] = {}
        for r, recipe in enumerate(self.recipes):
            fits, rows = fold.fit(recipe, train.y[None]), fold.training_rows(recipe)
            network = fits.network
            own: Arrays = {
                "training": _training_tallies(train.y, network.posteriors(rows)),
                "subclasses": network.subclass_counts[0],
            }
            if isinstance(self.scheme, Rub):
                own |= self.certifier.measure(recipe, network, rows, train.y, seed)
            else:
                if recipe.prepare not in encoded:
                    encoded[recipe.prepare] = fits.encoder(test.X, test.context)
                scored = encoded[recipe.prepare]
                found[f"posteriors{r}"] = network.posteriors(scored)[0]
                own["neighbour"] = _neighbour_hits(network, rows, train.y, scored, test.y)
            found |= prefixed({name: value[None] for name, value in own.items()}, f"recipe{r}")
            progress((r + 1) / len(self.recipes))
        return found

    @property
    def certifier(self) -> Certifier:
        assert isinstance(self.scheme, Rub)
        dropouts = [self.scheme.dropout] if self.dropouts is None else self.dropouts
        return Certifier(self.cohort, self.scheme.significance, dropouts)

    def finish(self, outputs: Outputs) -> list["Trial"]:
        """One for each recipe."""
        own = [outputs[part] for part in self.parts if outputs[part]]
        joined = {name: np.concatenate([arrays[name] for arrays in own]) for name in own[0]}
        return [Trial(self, r, joined) for r in range(len(self.recipes))]

    def run(self) -> list["Trial"]:
        return self.finish({part: part.run(lambda _: None) for part in self.parts})


@dataclass(frozen=True)
class Trial:
    """What one of the recipes did on all the splits."""

    trials: Trials
    position: int
    arrays: Arrays

    @property
    def recipe(self) -> Recipe:
        return self.trials.recipes[self.position]

    @property
    def n_splits(self) -> int:
        return len(self.arrays["tested"])

    @property
    def rows(self) -> Ints:
        """Each prediction's row of the cohort."""
        return self.arrays["rows"]

    @property
    def is_resubstitution(self) -> bool:
        return isinstance(self.trials.scheme, Rub)

    @cached_property
    def _own(self) -> Arrays:
        return section(self.arrays, f"recipe{self.position}")

    @cached_property
    def held_out(self) -> HeldOut:
        cohort = self.trials.cohort
        trained, tested = self.arrays["trained"].sum(), self.arrays["tested"].sum()
        return HeldOut(
            cohort.y[self.rows],
            self.arrays[f"posteriors{self.position}"],
            np.repeat(np.arange(self.n_splits), self.arrays["tested"]),
            group_codes(cohort.groups, len(cohort.y))[self.rows],
            cohort.classes,
            self.trials.seed,
            intervals.cross_validated(float(trained / (trained + tested))),
        )

    def split_accuracies(self) -> list[float]:
        held_out = self.held_out
        hits = scores.per_prediction("accuracy", held_out.y, held_out.posteriors)
        accuracies = np.bincount(held_out.fold, hits) / self.arrays["tested"]
        return [float(accuracy) for accuracy in accuracies[:_MOST_SPLIT_ACCURACIES]]

    def bound(self, method: BoundName, dropout: float) -> Bound:
        return self.trials.certifier.bound(self.recipe, self._own, method, dropout)

    def result(self, positive: str | None) -> RecipeResult:
        scheme, classes = self.trials.scheme, self.trials.cohort.classes
        tallies = zip(METRIC_NAMES, self._own["training"].sum(axis=0), strict=True)
        training = TrainingScores(**{name: float(scores.score(name, t)) for name, t in tallies})
        subclasses = None
        if self.recipe.classifier.method in ("gsp", "auto"):
            subclasses = dict(zip(classes, self._own["subclasses"].mean(axis=0), strict=True))
        if isinstance(scheme, Rub):
            bound = self.bound(scheme.bound, scheme.dropout)
            return RecipeResult(
                metrics=bounded_metrics(bound),
                training=training,
                subclass_counts=subclasses,
                bound=bound,
                bounds=[self.bound(method, scheme.dropout) for method in get_args(BoundName)],
            )
        neighbour = float(scores.ratio(*self._own["neighbour"].sum(axis=0)))
        low, high = bounds.bayes_rate_bounds(neighbour)
        prior = np.maximum(self.arrays["trained"], 1)[self.held_out.fold]
        return RecipeResult(
            **dict(performance(self.held_out, prior, positive)),
            training=training,
            subclass_counts=subclasses,
            bayes_rate=BayesRate(nearest_neighbour=neighbour, low=low, high=high),
            split_accuracies=self.split_accuracies(),
        )


def _share(progress: Progress, done: int, count: int, fraction: float) -> None:
    progress((done + fraction) / count)


def _training_tallies(y: Ints, posteriors: Floats) -> Floats:
    return np.stack([scores.fold_tally(name, y[None], posteriors)[:, 0] for name in METRIC_NAMES])


def _neighbour_hits(
    network: Network, known: Floats, known_y: Ints, scored: Floats, scored_y: Ints
) -> Floats:
    """(hits, tries) of 1-nearest-neighbour on what the classifier gets."""
    step = -(-len(scored) // _MOST_NEIGHBOUR_TESTS)
    known, scored = (
        network.inputs(rows).reshape(len(rows), -1) for rows in (known, scored[::step])
    )
    nearest = (np.einsum("nd,nd->n", known, known) - 2 * scored @ known.T).argmin(axis=1)
    return np.array([np.sum(known_y[nearest] == scored_y[::step]), len(scored)], dtype=np.float64)
