"""One recipe: its metrics, its permutation test and, on request, the leakage audit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from neurogsp.cohort import Cohort
from neurogsp.recipe import Recipe, resolve
from neurogsp.training import RecipeLike, check_adjustable, training_memory
from neurogsp.validation.audit import Audit, chosen_protocols
from neurogsp.validation.checks import check_cohort, check_trials, scheme_notes
from neurogsp.validation.outcomes import SubjectResults, ValidationResult
from neurogsp.validation.overview import overview
from neurogsp.validation.parts import Outputs, Part, Progress, Work
from neurogsp.validation.performance import subject_results
from neurogsp.validation.permutation import NOTHING_TO_SHUFFLE, PermutationTest
from neurogsp.validation.results import MetricName, ProtocolName
from neurogsp.validation.schemes import AnyScheme
from neurogsp.validation.settings import ValidationSettings, parse
from neurogsp.validation.trials import Trials

_BATCH_BYTES = 200 * 2**20


def validate(
    cohort: Cohort,
    recipe: RecipeLike = "auto",
    *,
    scheme: AnyScheme | Mapping[str, Any] | None = None,
    permutations: int | None = None,
    statistic: MetricName = "auc",
    within_site: bool = True,
    audit: bool | Sequence[ProtocolName] = False,
    positive: str | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress: Progress | None = None,
) -> ValidationResult:
    """Measure a recipe on held-out subjects, and test it against shuffled labels.

    The settings are those of `ValidationSettings`: by default 10 folds and 1,000 permutations.
    The result is the validation job's, and does not depend on `n_jobs`.
    """
    settings = parse(
        ValidationSettings,
        recipe=recipe,
        scheme=scheme,
        permutations=permutations,
        statistic=statistic,
        within_site=within_site,
        audit=audit,
    )
    return Validation(cohort, settings, seed, positive).run(n_jobs, progress)


@dataclass(frozen=True)
class Validation(Work[ValidationResult]):
    cohort: Cohort
    settings: ValidationSettings
    seed: int = 0
    positive: str | None = None

    @cached_property
    def _recipe(self) -> Recipe:
        return resolve(self.settings.recipe)

    @cached_property
    def _trials(self) -> Trials:
        return Trials(self.cohort, [self._recipe], self.settings.scheme, self.seed)

    @cached_property
    def _test(self) -> PermutationTest:
        settings = self.settings
        return PermutationTest(self.cohort, self._recipe, settings.scheme, settings, self.seed)

    @cached_property
    def _audits(self) -> list[Audit]:
        names = chosen_protocols(self.settings.audit, self.cohort)
        return [Audit(self.cohort, name, self.seed) for name in names]

    def check(self) -> None:
        check_cohort(self.cohort, self.positive)
        check_trials(self._trials)
        if self._test.count:
            check_adjustable(self.cohort, [self._recipe], self._test.splits)
        for audit in self._audits:
            check_trials(audit.leak_free)

    @cached_property
    def parts(self) -> list[Part]:
        # The short parts come last, to fill the time until the last long one ends.
        audits = [part for audit in self._audits for part in audit.parts]
        return [*self._test.parts, *audits, *self._trials.parts]

    @property
    def memory(self) -> int:
        n, m = self.cohort.X.shape
        return training_memory(n, m, self._recipe) + _BATCH_BYTES

    def finish(self, outputs: Outputs) -> ValidationResult:
        cohort, scheme = self.cohort, self.settings.scheme
        (trial,) = self._trials.finish(outputs)
        notes = scheme_notes(cohort, scheme)
        if self.settings.permutations is None and not self._test.count:
            notes.append(f"There is no permutation test. {NOTHING_TO_SHUFFLE}")
        subjects = SubjectResults()
        if not trial.is_resubstitution:
            subjects = subject_results(trial.held_out, cohort, trial.rows)
        return ValidationResult(
            **dict(overview(cohort, self._recipe.prepare, self.positive, self.seed, notes)),
            **dict(trial.result(self.positive)),
            **dict(subjects),
            recipe=self._recipe,
            scheme=scheme.settled(cohort),
            n_splits=trial.n_splits,
            permutation=self._test.finish(outputs),
            audit=[audit.finish(outputs) for audit in self._audits],
        )
