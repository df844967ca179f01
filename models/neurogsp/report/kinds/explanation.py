"""The report of SHAP values on held-out subjects."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from neurogsp.explain.results import CohortExplanation, Explanation
from neurogsp.report import doubts
from neurogsp.report.data import data_section
from neurogsp.report.document import Picture, Report, Section, Table, Verdict, table
from neurogsp.report.figures import features as draw
from neurogsp.report.maps import maps_section
from neurogsp.report.methods import REFITTED, describe_recipe, methods_section
from neurogsp.report.performance import metrics_table
from neurogsp.report.source import Source
from neurogsp.report.tripod import tripod_section
from neurogsp.report.verdict import performance_verdict
from neurogsp.report.words import listed, sentences
from neurogsp.validation.results import Performance

PLOTTED = 12
DEPENDENCE_PLOTS = 3


def build(result: CohortExplanation, source: Source) -> Report:
    sizes = Counter(subject.diagnosis for subject in result.subjects)
    counts = {name: sizes[name] for name in result.classes}
    analysis = sentences(
        describe_recipe(result.recipe),
        f"In stratified {result.folds}-fold cross-validation, each subject's posteriors were "
        "explained with Kernel SHAP under the model that had not seen the subject, against a "
        "background of means of training subjects.",
        REFITTED,
    )
    sections = [
        Section(
            "What the model uses",
            [*_cohort_pictures(result), _importance(result), sentences(*result.notes)],
        ),
        maps_section(source, "Mean size of SHAP value"),
        Section("One subject", [_one_subject(result.example)]),
        Section("Performance", [metrics_table(result.metrics)]),
        data_section(source, counts),
        methods_section(source, counts, result.n_features, result.seed, analysis),
        tripod_section(source, counts, result.n_features, result.recipe),
    ]
    subtitle = source.subtitle(counts, result.n_features)
    return Report("Explanation", subtitle, _verdict(result, source, counts), sections, source.study)


def _verdict(result: CohortExplanation, source: Source, counts: dict[str, int]) -> Verdict:
    performance = Performance(metrics=result.metrics)
    reservations = [
        *doubts.about_confounds(source, result.classes, ()),
        *doubts.about_performance(performance, result.recipe),
        *doubts.about_cohort(source, counts),
    ]
    confounded = list(doubts.confounded(source, result.classes))
    verdict = performance_verdict(performance, counts, None, (), reservations, differing=confounded)
    if verdict.tone == "none":
        headline = "The model does not clearly beat chance, so its explanations may be noise"
        return replace(verdict, headline=headline)
    leading = listed(feature.name for feature in result.features[:5])
    answer = f"{leading}. SHAP shows what the model uses, not what causes the illness."
    return replace(verdict, points=[("Which features lead?", answer), *verdict.points])


def _cohort_pictures(result: CohortExplanation) -> Iterator[Picture]:
    if not result.effects:
        return
    # With two classes, the first one's values only mirror the second's.
    for name in result.classes[1:] if len(result.classes) == 2 else result.classes:
        caption = (
            f"A dot is a held-out subject. To the right of the line, the feature raised that "
            f"subject's posterior of {name}. A grey cross is a missing value."
        )
        svg = draw.shap_summary(result.effects[:PLOTTED], name)
        yield Picture(f"SHAP summary for {name}", caption, svg, wide=True)
    name = result.classes[-1]
    caption = (
        f"How the value of each leading feature moves the posterior of {name}. Colour is the "
        "feature that best explains the scatter, from low (purple) to high (yellow). Several "
        "slopes mean that the folds' models disagree."
    )
    svg = draw.shap_dependence(result.effects, name, DEPENDENCE_PLOTS)
    yield Picture("Dependence", caption, svg, wide=True)


def _importance(result: CohortExplanation) -> Table | None:
    return table(
        "Importance",
        ["Feature", "All classes", *result.classes],
        ([f.name, f.importance, *(f.by_class[c] for c in result.classes)] for f in result.features),
        "The mean size of the SHAP value. Correlated features share their credit.",
        shown=PLOTTED,
    )


def _one_subject(example: Explanation) -> Picture:
    name = example.label
    contributions = list(example.contributions[name].items())
    rest = example.remainder[name] + sum(value for _, value in contributions[PLOTTED:])
    steps = [*contributions[:PLOTTED], ("All other features", rest)]
    caption = (
        f"How the features lead from the average posterior of {name} to this subject's. It is the "
        "clearest case in the cohort, not a typical one."
    )
    svg = draw.waterfall(example.baseline[name], steps, name)
    return Picture(f"Subject {example.id}", caption, svg, wide=True)
