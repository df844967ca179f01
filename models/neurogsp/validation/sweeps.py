"""One setting varied over several values: paper 2's Figures 8 and 9."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from neurogsp.cohort import Cohort
from neurogsp.errors import InputError, quoted
from neurogsp.recipe import Recipe
from neurogsp.validation.parts import Outputs
from neurogsp.validation.results import SweepPoint, SweepResult
from neurogsp.validation.schemes import AnyScheme, Reshuffled, Rub
from neurogsp.validation.settings import AnySweep, ComponentSweep, DropoutSweep, SubjectSweep
from neurogsp.validation.trials import Trials


@dataclass(frozen=True)
class _Series:
    """Points that share their splits. Each has a bound and, unless under RUB, held-out scores."""

    points: list[tuple[str, float]]
    """The recipe's name and the value, for each recipe of the trials."""
    bounded: Trials
    held_out: Trials | None


@dataclass(frozen=True)
class Sweep:
    cohort: Cohort
    recipes: Mapping[str, Recipe]
    scheme: AnyScheme
    settings: AnySweep
    seed: int

    @property
    def trials(self) -> list[Trials]:
        return [t for series in self._series for t in (series.held_out, series.bounded) if t]

    @cached_property
    def _series(self) -> list[_Series]:
        settings, recipes = self.settings, list(self.recipes.values())
        if isinstance(settings, ComponentSweep):
            points = [(name, size) for name in self.recipes for size in settings.values]
            varied = [self._with_components(name, size) for name, size in points]
            return [self._one(list(points), varied, self.scheme)]
        if isinstance(settings, SubjectSweep):
            return [
                self._one([(name, size) for name in self.recipes], recipes, self._sampling(size))
                for size in settings.values
            ]
        rub = self._rub(self.scheme)
        bounded = Trials(self.cohort, recipes, rub, self.seed, settings.values, "sweeping")
        return [_Series([(name, 0) for name in self.recipes], bounded, None)]

    def _one(
        self, points: list[tuple[str, float]], recipes: list[Recipe], scheme: AnyScheme
    ) -> _Series:
        rub = self._rub(scheme)
        dropouts = [rub.dropout] if rub.bound == "pac-bayes" else []
        bounded = Trials(self.cohort, recipes, rub, self.seed, dropouts, "sweeping")
        if isinstance(scheme, Rub):
            return _Series(points, bounded, None)
        held_out = Trials(self.cohort, recipes, scheme, self.seed, stage="sweeping")
        return _Series(points, bounded, held_out)

    def _rub(self, scheme: AnyScheme) -> Rub:
        """On the same samples as the scheme's."""
        rub = scheme if isinstance(scheme, Rub) else Rub()
        if isinstance(scheme, Reshuffled) and (scheme.balanced or scheme.subjects):
            rub = rub.model_copy(update=scheme.model_dump(include=set(Reshuffled.model_fields)))
        bound = "pac-bayes" if isinstance(self.settings, DropoutSweep) else self.settings.bound
        return rub.model_copy(update={"bound": bound or rub.bound})

    def _with_components(self, name: str, size: int) -> Recipe:
        recipe, (n, m) = self.recipes[name], self.cohort.X.shape
        if recipe.reduce is None:
            raise InputError(
                f"Recipe {quoted([name])} has no `reduce` step, so it has no components to sweep. "
                "Add one, or leave the recipe out."
            )
        if size > (most := min(n - 1, m)):
            raise InputError(
                f"{n:,} subjects and {m:,} features have no {size:,} components. "
                f"Give `values` of at most {most:,}."
            )
        reduce = recipe.reduce.model_copy(update={"components": size})
        return recipe.model_copy(update={"reduce": reduce})

    def _sampling(self, size: int) -> AnyScheme:
        if not isinstance(self.scheme, Reshuffled):
            raise InputError("A sweep over `subjects` needs the scheme `k-fold` or `rub`.")
        return self.scheme.model_copy(update={"subjects": size})

    def finish(self, outputs: Outputs) -> SweepResult:
        points = [point for series in self._series for point in self._points(series, outputs)]
        order = list(self.recipes)
        points.sort(key=lambda point: (order.index(point.recipe), point.value))
        return SweepResult(over=self.settings.over, points=points)

    def _points(self, series: _Series, outputs: Outputs) -> list[SweepPoint]:
        rub, points = self._rub(series.bounded.scheme), []
        scored = series.held_out.finish(outputs) if series.held_out else []
        by_dropout = isinstance(self.settings, DropoutSweep)
        for (name, value), bounded in zip(
            series.points, series.bounded.finish(outputs), strict=True
        ):
            trial = scored.pop(0) if scored else None
            points += [
                SweepPoint(
                    recipe=name,
                    value=dropout if by_dropout else value,
                    metrics=trial.held_out.metrics() if trial else None,
                    split_accuracies=trial.split_accuracies() if trial else [],
                    bound=bounded.bound(rub.bound, dropout),
                )
                for dropout in (self.settings.values if by_dropout else [rub.dropout])
            ]
        return points
