"""The label-permutation test: the whole pipeline is fitted again for every shuffle.

The true and the shuffled labels must be treated alike. Folds that were stratified on the true
labels favour them, unless the shuffles keep each fold's class counts. So either labels are shuffled
within the folds, or the folds are drawn without looking at the labels. Either way all shuffles
share the folds, and so each fold's label-free work.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from neurogsp.arrays import Arrays, Floats, Ints
from neurogsp.cohort import Cohort
from neurogsp.errors import InputError
from neurogsp.pipeline import Fold
from neurogsp.recipe import Recipe
from neurogsp.validation import cost, scores
from neurogsp.validation.parts import PART_SECONDS, Outputs, Part, Progress, Stream, runs_of
from neurogsp.validation.results import MetricName, Permutation
from neurogsp.validation.schemes import AnyScheme, KFold, LeaveSiteOut
from neurogsp.validation.settings import USUAL_PERMUTATIONS, PermutationSettings
from neurogsp.validation.shuffles import Shuffles, site_blocks
from neurogsp.validation.splits import Split, has_groups, splits_of, stratified_folds
from neurogsp.validation.trials import fit_seed

_TIE = 1e-10
_STEP_SECONDS = 0.5
"""Between reports of progress, which is where a cancelled job stops."""
_MOST_LABELS_HELD = 2_000_000
NOTHING_TO_SHUFFLE = (
    "No label can be shuffled, because no site holds unrelated subjects of different diagnoses. "
    "Diagnosis cannot be told apart from site in this cohort."
)


def p_value(statistic: MetricName, observed: float, null_scores: Floats) -> float:
    """A tie counts against the observed score, even one that rounding has broken."""
    sign = -1 if statistic in scores.LOWER_IS_BETTER else 1
    as_good = int(np.count_nonzero(sign * (null_scores - observed) >= -_TIE))
    return (1 + as_good) / (1 + len(null_scores))


def permutation_count(settings: PermutationSettings, shuffles: Shuffles) -> int:
    if settings.permutations == 0:
        return 0
    if shuffles.change_anything():
        return settings.permutations or USUAL_PERMUTATIONS
    if settings.permutations is None:
        return 0
    raise InputError(
        f"{NOTHING_TO_SHUFFLE} Set `permutations` to 0, or `within_site` to false for a test "
        "that a difference between sites would also pass."
    )


def permutation_result(
    statistic: MetricName, tallies: Floats, folds: int, within_site: bool, method: str
) -> Permutation:
    """`tallies` is (2, 1 + permutations, C), with the true labels first."""
    # AUC is undefined for a shuffle that leaves no two classes in any fold.
    found = np.nan_to_num(scores.score(statistic, tallies), nan=0.5)
    return Permutation(
        statistic=statistic,
        observed=found[0],
        p_value=p_value(statistic, found[0], found[1:]),
        null_scores=found[1:].tolist(),
        permutations=len(found) - 1,
        folds=folds,
        within_site=within_site,
        method=method,
    )


@dataclass(frozen=True)
class PermutationTest:
    """One pass through the cohort for each shuffle, however many repeats the scheme has."""

    cohort: Cohort
    recipe: Recipe
    scheme: AnyScheme
    settings: PermutationSettings
    seed: int

    @cached_property
    def _sites(self) -> Ints:
        return site_blocks(self.cohort, self.settings.within_site)

    @cached_property
    def _within_folds(self) -> bool:
        """With sites or groups as well, too few labels would be left free to move."""
        several_sites = site_blocks(self.cohort, within_site=True).any()
        return not (several_sites or has_groups(self.cohort.groups))

    @cached_property
    def splits(self) -> list[Split]:
        cohort, scheme, rng = self.cohort, self.scheme, Stream.SPLITS.rng(self.seed)
        if isinstance(scheme, LeaveSiteOut):
            return scheme.draw(cohort, rng)
        folds = KFold(folds=scheme.folds if isinstance(scheme, KFold) else None).n_splits(cohort)
        strata = cohort.y if self._within_folds else np.zeros_like(cohort.y)
        return splits_of(stratified_folds(strata, folds, cohort.groups, rng, cohort.context.site))

    @cached_property
    def shuffles(self) -> Shuffles:
        blocks = self._sites.copy()
        for fold, split in enumerate(self.splits if self._within_folds else ()):
            blocks[split.test] = fold
        return Shuffles(self.cohort.y, blocks, self.cohort.groups, self.seed)

    @cached_property
    def count(self) -> int:
        if self.settings.permutations == 0:
            return 0
        return permutation_count(self.settings, self.shuffles)

    @cached_property
    def _fitted_recipe(self) -> Recipe:
        """Calibration keeps the order of two classes' posteriors, so it cannot change their AUC."""
        if self.settings.statistic == "auc" and len(self.cohort.classes) == 2:
            return self.recipe.model_copy(update={"calibrate": False})
        return self.recipe

    @cached_property
    def _seconds_each(self) -> float:
        return cost.fit_seconds(self._fitted_recipe, *self.cohort.X.shape)

    @cached_property
    def _batches(self) -> dict[Part, range]:
        """A part is one fold and a run of shuffles, long enough to repay the label-free work."""
        if not self.count:
            return {}
        each, shared = self._seconds_each, cost.shared_seconds(self.recipe, *self.cohort.X.shape)
        runs = runs_of(1 + self.count, each, min(max(PART_SECONDS, 15 * shared), 60))
        return {
            Part("permuting", shared + each * len(run), partial(self._run, fold, run)): run
            for run in runs
            for fold in range(len(self.splits))
        }

    @property
    def parts(self) -> list[Part]:
        return list(self._batches)

    def _run(self, number: int, run: range, progress: Progress) -> Arrays:
        split = self.splits[number]
        fold = Fold.of(self.cohort.take(split.train), fit_seed(self.seed, number))
        test, tallies = self.cohort.take(split.test), []
        each = max(self._seconds_each / _STEP_SECONDS, len(self.cohort.y) / _MOST_LABELS_HELD)
        for step in runs_of(len(run), each, target_seconds=1, most=len(run)):
            labels = self.shuffles.labels(run[step.start : step.stop])
            posteriors = fold.posteriors(
                self._fitted_recipe, labels[:, split.train], test.X, test.context
            )
            statistic = self.settings.statistic
            tallies.append(scores.fold_tally(statistic, labels[:, split.test], posteriors))
            progress(step.stop / len(run))
        return {"tallies": np.concatenate(tallies, axis=1)}

    def finish(self, outputs: Outputs) -> Permutation | None:
        if not self.count:
            return None
        tallies = np.zeros((2, 1 + self.count, len(self.cohort.classes)))
        for part, run in self._batches.items():
            tallies[:, run.start : run.stop] += outputs[part]["tallies"]
        within_site, folds = bool(self._sites.any()), len(self.splits)
        return permutation_result(
            self.settings.statistic, tallies, folds, within_site, self._method(within_site)
        )

    def _method(self, within_site: bool) -> str:
        folds = len(self.splits)
        shuffled = f"Labels were shuffled between {self.shuffles.unit}"
        refitted = "Every step was fitted again for each shuffle."
        if self._within_folds:
            return f"{shuffled} within each of {folds} stratified folds. {refitted}"
        splits = f"on {folds} folds drawn without the labels"
        if isinstance(self.scheme, LeaveSiteOut):
            splits = "with each site left out in turn"
        where = " within each site" if within_site else ""
        return f"{shuffled}{where}. True and shuffled labels were scored {splits}. {refitted}"
