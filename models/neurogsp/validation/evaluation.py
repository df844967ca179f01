"""A fitted model scored on a cohort that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from neurogsp.arrays import Floats
from neurogsp.cohort import Cohort
from neurogsp.errors import InputError, quoted
from neurogsp.model import DEFAULT_COVERAGE, Model
from neurogsp.validation import scores
from neurogsp.validation.checks import check_no_repeats, check_positive
from neurogsp.validation.metrics import HeldOut
from neurogsp.validation.outcomes import EvaluationResult
from neurogsp.validation.overview import overview
from neurogsp.validation.parts import Progress, runs_of
from neurogsp.validation.performance import performance, subject_results
from neurogsp.validation.permutation import (
    NOTHING_TO_SHUFFLE,
    permutation_count,
    permutation_result,
)
from neurogsp.validation.results import MetricName, Permutation
from neurogsp.validation.settings import EvaluationSettings, parse
from neurogsp.validation.shuffles import Shuffles, site_blocks
from neurogsp.validation.splits import group_codes

_SECONDS_A_LABEL = 3e-7


def evaluate(
    model: Model,
    cohort: Cohort,
    *,
    permutations: int | None = None,
    statistic: MetricName = "auc",
    within_site: bool = True,
    coverage: float = DEFAULT_COVERAGE,
    positive: str | None = None,
    seed: int = 0,
) -> EvaluationResult:
    """Score a model on new subjects. Features and classes are matched by name.

    A model keeps no training row, so it is for the caller to make sure that the subjects are new.
    """
    settings = parse(
        EvaluationSettings,
        permutations=permutations,
        statistic=statistic,
        within_site=within_site,
        coverage=coverage,
    )
    evaluation = Evaluation(model, aligned(cohort, model), settings, seed, positive)
    evaluation.check()
    return evaluation.finish()


def aligned(cohort: Cohort, model: Model) -> Cohort:
    """The cohort with the model's features and classes, in the model's order."""
    if unknown := [c for c, count in cohort.counts.items() if count and c not in model.classes]:
        raise InputError(
            f"The model knows the classes {quoted(model.classes)}, not {quoted(unknown)}. "
            "Rename them, or leave them out with `classes`."
        )
    position = np.array(
        [model.classes.index(c) if c in model.classes else 0 for c in cohort.classes]
    )
    cohort = replace(cohort, y=position[cohort.y], classes=model.classes)
    if cohort.features == model.features:
        return cohort
    column = {name: j for j, name in enumerate(cohort.features)}
    if missing := [name for name in model.features if name not in column]:
        raise InputError(
            f"The cohort lacks the model's features {quoted(missing)}. Add them; an empty cell "
            "stands for no value. If quality control excluded them, upload without it."
        )
    X = np.ascontiguousarray(cohort.X[:, [column[name] for name in model.features]])
    return replace(cohort, X=X, features=model.features)


@dataclass(frozen=True)
class Evaluation:
    model: Model
    cohort: Cohort
    """Aligned with the model."""
    settings: EvaluationSettings
    seed: int = 0
    positive: str | None = None

    @cached_property
    def _shuffles(self) -> Shuffles:
        cohort = self.cohort
        blocks = site_blocks(cohort, self.settings.within_site)
        return Shuffles(cohort.y, blocks, cohort.groups, self.seed)

    @property
    def _one_class(self) -> bool:
        return len(np.unique(self.cohort.y)) == 1

    @cached_property
    def _permutations(self) -> int:
        return 0 if self._one_class else permutation_count(self.settings, self._shuffles)

    def check(self) -> None:
        cohort = self.cohort
        check_positive(self.positive, cohort.classes)
        check_no_repeats(cohort)
        if self._one_class and self.settings.permutations:
            raise InputError("All subjects have one diagnosis. Set `permutations` to 0.")
        _ = self._permutations
        self.model.encode(cohort.X, cohort.context)

    def finish(
        self, notes: Sequence[str] = (), progress: Progress = lambda _: None
    ) -> EvaluationResult:
        model, cohort, n = self.model, self.cohort, len(self.cohort.y)
        answers = model.predict(cohort.X, cohort.context, coverage=self.settings.coverage)
        units, one_fold = group_codes(cohort.groups, n), np.zeros(n, dtype=np.int64)
        # The model is fixed, so its predictions are independent and need no wider interval.
        scored = (cohort.y, answers.probabilities, one_fold, units, cohort.classes, self.seed)
        held_out = HeldOut(*scored, inflation=1, may_lack_classes=True)
        if self.settings.permutations is None and not self._permutations:
            why = "All subjects have one diagnosis." if self._one_class else NOTHING_TO_SHUFFLE
            notes = [*notes, f"There is no permutation test. {why}"]
        covered = answers.prediction_set[np.arange(n), cohort.y]
        return EvaluationResult(
            **dict(overview(cohort, model.recipe.prepare, self.positive, self.seed, notes)),
            **dict(performance(held_out, model.prior, self.positive)),
            **dict(subject_results(held_out, cohort, np.arange(n))),
            recipe=model.recipe,
            permutation=self._test(answers.probabilities, progress) if self._permutations else None,
            coverage=self.settings.coverage,
            set_coverage={
                cohort.classes[c]: covered[cohort.y == c].mean() for c in np.unique(cohort.y)
            },
            mean_set_size=answers.prediction_set.sum(axis=1).mean(),
            out_of_distribution=answers.out_of_distribution.mean(),
        )

    def _test(self, posteriors: Floats, progress: Progress) -> Permutation:
        statistic, count, tallies = self.settings.statistic, 1 + self._permutations, []
        for run in runs_of(count, _SECONDS_A_LABEL * posteriors.size, 0.3, most=count):
            repeated = np.broadcast_to(posteriors, (len(run), *posteriors.shape))
            tallies.append(scores.fold_tally(statistic, self._shuffles.labels(run), repeated))
            progress(run.stop / count)
        within_site = bool(self._shuffles.blocks.any())
        method = (
            f"Labels were shuffled between {self._shuffles.unit}"
            f"{' within each site' if within_site else ''}, against the model's fixed answers."
        )
        return permutation_result(statistic, np.concatenate(tallies, 1), 1, within_site, method)
