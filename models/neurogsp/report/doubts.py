"""What should make a reader slow to believe a result."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from neurogsp.recipe import Recipe
from neurogsp.report.data import imbalance, left_out
from neurogsp.report.source import Source
from neurogsp.report.words import class_sizes, decimal, listed, p_equals, percent, sentences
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
        row.name: f"{imbalance(row)} ({p_equals(row.p_value)})"
        for row in (cohort.covariates if cohort else ())
        if row.p_value is not None and row.p_value <= LEVEL
    }


def unadjusted(confounds: Sequence[Confound]) -> list[str]:
    return [c.variables[0] for c in _associated(confounds) if not c.adjusted]


def caveat(names: Iterable[str]) -> str:
    return f"but the groups also differ in {listed(_site_first(names))}"


def about_confounds(
    source: Source,
    classes: Sequence[str],
    confounds: Sequence[Confound],
    within_site: bool = False,
    sites_left_out: bool = False,
) -> Iterator[str]:
    """From the job's own confound models where it has them, else from the cohort table."""
    gaps = confounded(source, classes)
    measured = {confound.variables[0]: confound for confound in _associated(confounds)}
    allowed_for = "AUC and the permutations allow" if sites_left_out else "The permutations allow"
    for position, name in enumerate(_site_first(measured if confounds else gaps)):
        confound = measured.get(name)
        auc = confound and confound.metrics.auc
        adjusted = confound and confound.adjusted
        what = "site (scanner)" if name == "site" else name
        opening = f"Diagnosis is {'also ' if position else ''}confounded with {what}"
        yield sentences(
            f"{opening}: {gaps[name]}." if name in gaps else f"{opening}.",
            auc and f"Alone, {name} gives an AUC of {decimal(auc.value)}.",
            "The recipe adjusts for it, which may not remove all of it." if adjusted else None,
            None if adjusted or position else "The features may reflect that rather than illness.",
            f"{allowed_for} for it; the other figures do not."
            if name == "site" and within_site and not adjusted
            else None,
        )


def about_cohort(source: Source, counts: Mapping[str, int]) -> Iterator[str]:
    if small := {name: size for name, size in counts.items() if 0 < size < SMALL_CLASS}:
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
    if (accuracy := metrics.accuracy) and accuracy.value < accuracy.chance < 1:
        yield "It names the right diagnosis less often than always naming the largest class would."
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


def all_clear(source: Source) -> str:
    """What to say when no check has raised a doubt."""
    context = source.dataset and source.dataset.cohort.context
    unknown = context and context.site is None and not context.covariates
    return sentences(
        "None of the checks raised a doubt.",
        unknown and "Site, age and sex were not given, so confounding could not be checked.",
    )


def _site_first(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: name != "site")


def _associated(confounds: Sequence[Confound]) -> list[Confound]:
    return [c for c in confounds if c.associated and len(c.variables) == 1]
