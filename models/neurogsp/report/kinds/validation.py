"""The report of a validation, under any scheme and with the leakage audit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from neurogsp.report import doubts, pictures
from neurogsp.report.data import data_section
from neurogsp.report.document import Block, Picture, Report, Section, Table, table
from neurogsp.report.figures import performance as draw
from neurogsp.report.methods import (
    describe_permutation,
    describe_recipe,
    describe_scheme,
    methods_section,
)
from neurogsp.report.performance import (
    confounds_section,
    interval_table,
    performance_blocks,
    subjects_section,
)
from neurogsp.report.source import Source
from neurogsp.report.tripod import tripod_section
from neurogsp.report.verdict import bound_verdict, performance_verdict
from neurogsp.report.words import listed, percent, sentences
from neurogsp.validation.outcomes import ValidationResult
from neurogsp.validation.results import AuditedProtocol, Bound, RecipeResult


def build(result: ValidationResult, source: Source) -> Report:
    counts, permutation = result.counts, result.permutation
    by_site = result.scheme.method == "leave-site-out"
    within_site = bool(result.permutation and result.permutation.within_site)
    reservations = [
        *doubts.about_confounds(source, result.classes, result.confounds, within_site, by_site),
        *doubts.about_performance(result, result.recipe),
        *doubts.about_cohort(source, counts),
    ]
    scores: list[Block | None]
    if result.bound:
        confounded = doubts.unadjusted(result.confounds)
        verdict = bound_verdict(result.bound, permutation, confounded, reservations)
        scores = [bounds_table(result.bounds), pictures.null(permutation)]
    else:
        verdict = performance_verdict(
            result, counts, permutation, result.confounds, reservations, result.n_groups, by_site
        )
        scores = performance_blocks(result, result.classes, permutation, result.training)
    if result.audit:
        verdict = replace(verdict, points=[*verdict.points, _audit_point(result.audit)])
    analysis = sentences(
        describe_recipe(result.recipe),
        describe_scheme(result.scheme, result.n_splits, result.n_groups),
        describe_permutation(permutation),
    )
    sections = [
        Section("Performance", [*scores, _about_models(result)]),
        confounds_section(result.confounds, {"The features": result.metrics}, result.subgroups),
        Section("Leakage audit", list(_audit(result.audit))),
        data_section(source, counts),
        subjects_section(result.out_of_fold, result.classes),
        methods_section(source, counts, result.n_features, result.seed, analysis, *result.notes),
        tripod_section(source, counts, result.n_features, result.recipe),
    ]
    subtitle = source.subtitle(counts, result.n_features)
    return Report("Validation", subtitle, verdict, sections, source.study)


def bounds_table(bounds: Sequence[Bound]) -> Table | None:
    return table(
        "Bounds on the accuracy",
        ["Bound", "Training accuracy", "Penalty", "Worst case", "Remarks"],
        ([b.method, b.resubstitution, b.penalty, b.worst_case, b.reason] for b in bounds),
        "The verdict uses the bound that was named beforehand. Picking the best one afterwards "
        "would void its confidence level.",
    )


def _about_models(result: RecipeResult) -> str:
    rate, subclasses = result.bayes_rate, result.subclass_counts
    means = listed(f"{mean:.1f} for {name}" for name, mean in (subclasses or {}).items())
    return sentences(
        means and f"Mean subclasses of the fitted models: {means}.",
        rate
        and f"A nearest-neighbour rule on the classifier's inputs is right for "
        f"{percent(rate.nearest_neighbour)}; in a large sample, that would put the best possible "
        f"accuracy between {percent(rate.low)} and {percent(rate.high)}.",
    )


def _audit_point(protocols: Sequence[AuditedProtocol]) -> tuple[str, str]:
    worst = max(protocols, key=lambda audited: audited.shuffled.value)
    return "And as published?", (
        f"The {worst.protocol} protocol, which leaks, reports {percent(worst.published)} accuracy "
        f"here, and {percent(worst.shuffled.value)} with the diagnoses shuffled. Without the leak "
        f"it gets {percent(worst.leak_free.value)}."
    )


def _audit(protocols: Sequence[AuditedProtocol]) -> Iterator[Block | None]:
    if not protocols:
        return
    yield (
        "These published protocols let a step see the subjects that are then scored. Their figures "
        "are for replication and do not estimate performance. Beside each stands its score on "
        "shuffled diagnoses, which hold nothing to find."
    )
    for audited in protocols:
        bars = [
            ("As published", audited.published),
            ("As published, diagnoses shuffled", audited.shuffled.value),
            ("Leak-free", audited.leak_free.value),
        ]
        svg = draw.shares(bars, "Accuracy", audited.leak_free.chance)
        caption = f"{audited.description} The dotted line is chance."
        yield Picture(f"Protocol {audited.protocol}", caption, svg, wide=True)
    yield interval_table(
        "Accuracy by protocol",
        ["Protocol", "As published", "Diagnoses shuffled", "Leak-free", "Chance"],
        [[a.protocol, a.published, a.shuffled, a.leak_free, a.leak_free.chance] for a in protocols],
        "For shuffled diagnoses, the middle 95% of the shuffles.",
    )
