"""What should make a reader slow to believe a result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from neurogsp.recipe import Recipe
from neurogsp.report.data import imbalance, left_out
from neurogsp.report.source import Source
from neurogsp.report.words import class_sizes, decimal, listed, p_value, percent, sentences
from neurogsp.validation.results import Confound, Performance

LEVEL = 0.05
SMALL_CLASS = 20
"""Below this, a class's sensitivity is known only to within about 20 points either way."""
MANY_EXCLUDED = 0.1
NEAR_PERFECT_AUC = 0.99


def confounded(source: Source, classes: Sequence[str]) -> dict[str, str]:
    """The covariates that differ between the diagnoses, each with how it does."""
    cohort = source.cohort_table(classes)
    return {
        row.name: f"{imbalance(row)} (p = {p_value(row.p_value)})"
        for row in (cohort.covariates if cohort else ())
        if row.p_value is not None and row.p_value <= LEVEL
    }


def unadjusted(confounds: Sequence[Confound]) -> list[str]:
    return [c.variables[0] for c in _associated(confounds) if not c.adjusted]


def caveat(names: Iterable[str]) -> str:
    return f"but {listed(_site_first(names))} may explain some or all of it"


def about_confounds(
    source: Source, classes: Sequence[str], confounds: Sequence[Confound]
) -> Iterator[str]:
    """From the job's own confound models where it has them, else from the cohort table."""
    gaps = confounded(source, classes)
    measured = {confound.variables[0]: confound for confound in _associated(confounds)}
    for name in _site_first(measured if confounds else gaps):
        confound = measured.get(name)
        auc = confound and confound.metrics.auc
        what = "Site (scanner)" if name == "site" else f"The covariate {name}"
        yield sentences(
            f"{what} is confounded with diagnosis{f': {gaps[name]}' if name in gaps else ''}.",
            auc and f"With no feature at all, {name} gives an AUC of {decimal(auc.value)}.",
            f"The recipe adjusts for {name}, which lessens the doubt but may not remove it."
            if confound and confound.adjusted
            else f"The features may be picking up {name} rather than illness.",
        )


def about_cohort(source: Source, counts: Mapping[str, int]) -> Iterator[str]:
    if small := {name: size for name, size in counts.items() if size < SMALL_CLASS}:
        subject = "A class is" if len(small) == 1 else "Some classes are"
        yield f"{subject} tiny ({class_sizes(small)}). One or two subjects can move the figures."
    if source.dataset is not None:
        excluded = len(left_out(source.dataset.description))
        whole = excluded + len(source.dataset.cohort.subjects)
        if excluded > MANY_EXCLUDED * whole:
            yield (
                f"{excluded:,} of {whole:,} subjects were excluded, so the rest may not stand for "
                "everyone who was recruited."
            )


def about_performance(performance: Performance, recipe: Recipe) -> Iterator[str]:
    metrics = performance.metrics
    if (loss := metrics.log_loss) and loss.low > loss.chance:
        yield (
            f"The posteriors mislead: their log-loss ({decimal(loss.value)}) is worse than that "
            f"of quoting the class frequencies to everyone ({decimal(loss.chance)})."
        )
    if loss and not (recipe.calibrate or recipe.classifier.calibrates_itself):
        yield "Calibration was turned off, so the posteriors should not be read as probabilities."
    if metrics.auc and metrics.auc.value >= NEAR_PERFECT_AUC:
        yield (
            "Scores this near to perfect are rare in psychiatric imaging. Check that no feature "
            "was derived from the diagnosis, and that no person appears under two ids."
        )
    missed = [
        f"{c.name} is recognised in only {percent(own.value)} of cases "
        f"({percent(equal.value)} if all classes are taken as equally common)"
        for c in performance.per_class
        if (own := c.sensitivity) and (equal := c.sensitivity_equal_priors)
        if own.value < 1 / len(performance.per_class)
    ]
    if missed:
        yield f"{listed(missed)}."


def _site_first(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: name != "site")


def _associated(confounds: Sequence[Confound]) -> list[Confound]:
    return [c for c in confounds if c.associated and len(c.variables) == 1]
