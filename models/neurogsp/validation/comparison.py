"""Several recipes on the same splits, with paired differences and sweeps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

from neurogsp.cohort import Cohort
from neurogsp.recipe import Recipe
from neurogsp.training import RecipeLike, training_memory
from neurogsp.validation import intervals
from neurogsp.validation.checks import check_cohort, check_trials, scheme_notes
from neurogsp.validation.outcomes import ComparedRecipe, ComparisonResult
from neurogsp.validation.overview import overview
from neurogsp.validation.parts import Outputs, Part, Progress, Work
from neurogsp.validation.results import METRIC_NAMES, Difference
from neurogsp.validation.schemes import AnyScheme
from neurogsp.validation.settings import AnySweep, ComparisonSettings, parse
from neurogsp.validation.sweeps import Sweep
from neurogsp.validation.trials import Trial, Trials


def compare(
    cohort: Cohort,
    recipes: Mapping[str, RecipeLike] | Sequence[RecipeLike],
    *,
    scheme: AnyScheme | Mapping[str, Any] | None = None,
    sweep: AnySweep | Mapping[str, Any] | None = None,
    positive: str | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> ComparisonResult:
    """Score recipes on the same splits. The result is the comparison job's."""
    settings = parse(ComparisonSettings, recipes=recipes, scheme=scheme, sweep=sweep)
    return Comparison(cohort, settings, seed, positive).run(n_jobs, progress)


@dataclass(frozen=True)
class Comparison(Work[ComparisonResult]):
    cohort: Cohort
    settings: ComparisonSettings
    seed: int = 0
    positive: str | None = None

    @cached_property
    def _recipes(self) -> dict[str, Recipe]:
        return self.settings.named_recipes()

    @cached_property
    def _trials(self) -> Trials:
        return Trials(self.cohort, list(self._recipes.values()), self.settings.scheme, self.seed)

    @cached_property
    def _sweep(self) -> Sweep | None:
        scheme, sweep = self.settings.scheme, self.settings.sweep
        return Sweep(self.cohort, self._recipes, scheme, sweep, self.seed) if sweep else None

    @property
    def _all_trials(self) -> list[Trials]:
        return [self._trials, *(self._sweep.trials if self._sweep else [])]

    def check(self) -> None:
        check_cohort(self.cohort, self.positive)
        for trials in self._all_trials:
            check_trials(trials)

    @cached_property
    def parts(self) -> list[Part]:
        return [part for trials in self._all_trials for part in trials.parts]

    @property
    def memory(self) -> int:
        """Recipes share a fold's rows unless they prepare them differently."""
        n, m = self.cohort.X.shape
        needs: dict[object, int] = {}
        for recipe in self._recipes.values():
            need = training_memory(n, m, recipe)
            needs[recipe.prepare] = max(need, needs.get(recipe.prepare, 0))
        return sum(needs.values())

    def finish(self, outputs: Outputs) -> ComparisonResult:
        cohort, scheme = self.cohort, self.settings.scheme
        trials = dict(zip(self._recipes, self._trials.finish(outputs), strict=True))
        first = next(iter(trials.values()))
        notes = scheme_notes(cohort, scheme)
        notes.append(
            "The best of several scores is optimistic. Confirm a recipe or a setting that was "
            "chosen here on other subjects."
        )
        prepares = {recipe.prepare for recipe in self._recipes.values()}
        shared = first.recipe.prepare if len(prepares) == 1 else None
        return ComparisonResult(
            **dict(overview(cohort, shared, self.positive, self.seed, notes)),
            scheme=scheme.settled(cohort),
            n_splits=first.n_splits,
            recipes=[
                ComparedRecipe(**dict(trial.result(self.positive)), name=name, recipe=trial.recipe)
                for name, trial in trials.items()
            ],
            differences=[] if first.is_resubstitution else _differences(trials),
            sweep=self._sweep.finish(outputs) if self._sweep else None,
        )


def _differences(trials: Mapping[str, Trial]) -> list[Difference]:
    """The recipes share their splits and seed, and so the bootstrap's resamples."""
    draws = {
        name: {m: t.held_out.draws(m) for m in METRIC_NAMES if not t.held_out.why_undefined(m)}
        for name, t in trials.items()
    }
    return [
        Difference(
            first=first,
            second=second,
            metrics={
                metric: intervals.difference(
                    own, draws[second][metric], trials[first].held_out.inflation
                )
                for metric, own in draws[first].items()
            },
        )
        for first, second in combinations(trials, 2)
    ]
