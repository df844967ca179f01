"""The report of a fitted model on another cohort."""

from neurogsp.report import doubts
from neurogsp.report.data import data_section
from neurogsp.report.document import Report, Section, table
from neurogsp.report.methods import (
    INTERVALS,
    describe_permutation,
    describe_recipe,
    methods_section,
)
from neurogsp.report.performance import confounds_section, performance_blocks, subjects_section
from neurogsp.report.source import Source
from neurogsp.report.tripod import tripod_section
from neurogsp.report.verdict import performance_verdict
from neurogsp.report.words import percent, sentences
from neurogsp.validation.outcomes import EvaluationResult

MANY_UNUSUAL = 0.1


def build(result: EvaluationResult, source: Source) -> Report:
    counts = result.counts
    within_site = bool(result.permutation and result.permutation.within_site)
    reservations = [
        *doubts.about_confounds(source, result.classes, result.confounds, within_site),
        *doubts.about_performance(result, result.recipe),
        *doubts.about_cohort(source, counts),
    ]
    if result.out_of_distribution > MANY_UNUSUAL:
        reservations.insert(
            0,
            f"{percent(result.out_of_distribution)} of these subjects are unlike the training "
            "cohort. Check the units, the scanner and the processing.",
        )
    verdict = performance_verdict(
        result, counts, result.permutation, result.confounds, reservations, result.n_groups
    )
    analysis = sentences(
        f"The model{f' ({source.model})' if source.model else ''} had been fitted to another "
        "cohort, and was applied unchanged.",
        describe_recipe(result.recipe),
        f"{INTERVALS}.",
        describe_permutation(result.permutation),
    )
    coverage = table(
        "Prediction sets",
        ["Diagnosis", "Share whose set held it", "Level asked"],
        ([name, share, result.coverage] for name, share in result.set_coverage.items()),
        f"A set held {result.mean_set_size:.1f} diagnoses on average. "
        f"{percent(result.out_of_distribution)} of subjects were flagged as out of distribution.",
    )
    scores = performance_blocks(result, result.classes, result.permutation)
    sections = [
        Section("Performance", [*scores, coverage]),
        confounds_section(result.confounds, {"The features": result.metrics}, result.subgroups),
        data_section(source, counts),
        subjects_section(result.out_of_fold, result.classes),
        methods_section(source, counts, result.n_features, result.seed, analysis, *result.notes),
        tripod_section(source, counts, result.n_features, result.recipe),
    ]
    title = f"Evaluation of {source.model or 'a model'}"
    return Report(
        title, source.subtitle(counts, result.n_features), verdict, sections, source.study
    )
