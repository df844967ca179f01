"""The report of several recipes on the same splits, and of a sweep."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from neurogsp.report import doubts
from neurogsp.report.data import data_section
from neurogsp.report.document import Block, Picture, Report, Section, Table, Verdict, table
from neurogsp.report.figures import performance as draw
from neurogsp.report.figures.performance import Span
from neurogsp.report.methods import describe_recipe, describe_scheme, methods_section
from neurogsp.report.performance import Scored, confounds_section, interval_table, span_of
from neurogsp.report.source import Source
from neurogsp.report.tripod import tripod_section
from neurogsp.report.verdict import bound_verdict, performance_verdict
from neurogsp.report.words import METRIC_TITLES, listed, sentences
from neurogsp.validation.outcomes import ComparedRecipe, ComparisonResult
from neurogsp.validation.results import METRIC_NAMES, SweepResult

SETTINGS = {"components": "Components", "subjects": "Subjects", "dropout": "Dropout rate"}
SWEPT = {
    "components": "numbers of components",
    "subjects": "sample sizes",
    "dropout": "dropout rates",
}
SHOWN = sorted(METRIC_NAMES, key=list(METRIC_TITLES).index)


def build(result: ComparisonResult, source: Source) -> Report:
    counts, sweep = result.counts, result.sweep
    analysis = sentences(
        len(result.recipes) > 1 and f"{len(result.recipes)} recipes ran on the same splits.",
        *(f"For “{r.name}”: {describe_recipe(r.recipe)}" for r in result.recipes),
        describe_scheme(result.scheme, result.n_splits, result.n_groups),
        sweep and f"The analysis was repeated for several {SWEPT[sweep.over]}.",
    )
    sections = [
        Section("Recipes", [*_forests(result.recipes), _scores(result.recipes), _gaps(result)]),
        Section("Sweep", list(_sweep(sweep)) if sweep else []),
        confounds_section(result.confounds, {r.name: r.metrics for r in result.recipes}),
        data_section(source, counts),
        methods_section(source, counts, result.n_features, result.seed, analysis, *result.notes),
        tripod_section(source, counts, result.n_features, None),
    ]
    subtitle = source.subtitle(counts, result.n_features)
    return Report("Comparison", subtitle, _verdict(result, source), sections, source.study)


def _merit(recipe: ComparedRecipe) -> float:
    if recipe.bound:
        return recipe.bound.worst_case or 0
    return -recipe.metrics.log_loss.value if recipe.metrics.log_loss else 0


def _verdict(result: ComparisonResult, source: Source) -> Verdict:
    best = max(result.recipes, key=_merit)
    by_site = result.scheme.method == "leave-site-out"
    confounded = doubts.unadjusted(result.confounds)
    reservations = [
        *doubts.about_confounds(source, result.classes, result.confounds),
        *doubts.about_performance(best, best.recipe),
        *doubts.about_cohort(source, result.counts),
    ]
    if len(result.recipes) > 1 or result.sweep:
        reservations.append(
            "The best of several tries looks better than it is. Confirm the one you pick on new "
            "subjects, and report every one that you tried."
        )
    if best.bound:
        verdict = bound_verdict(best.bound, None, confounded, reservations)
    else:
        verdict = performance_verdict(
            best, result.counts, None, result.confounds, reservations, result.n_groups, by_site
        )
    if len(result.recipes) == 1:
        return verdict
    if verdict.tone == "none" and not any(map(_beats_chance, result.recipes)):
        headline = "No recipe shows that these features predict the diagnosis"
    else:
        headline = _ranking(result, best)
    opening = f"{verdict.headline}. The figures in this box are those of “{best.name}”."
    return replace(
        verdict, headline=headline, points=[("Is there a signal?", opening), *verdict.points]
    )


def _beats_chance(recipe: ComparedRecipe) -> bool:
    auc = recipe.metrics.auc
    return auc is not None and auc.low > auc.chance


def _ranking(result: ComparisonResult, best: ComparedRecipe) -> str:
    if best.bound:
        return f"“{best.name}” has the highest worst-case accuracy"
    level = [
        pair.second if pair.first == best.name else pair.first
        for pair in result.differences
        if best.name in (pair.first, pair.second)
        and (gap := pair.metrics.get("log_loss"))
        and gap.low <= 0 <= gap.high
    ]
    if level:
        others = listed(f"“{name}”" for name in level)
        return f"“{best.name}” has the lowest log-loss, but not clearly lower than {others}"
    return f"“{best.name}” has a clearly lower log-loss than the other recipes"


def _forests(recipes: Sequence[ComparedRecipe]) -> Iterator[Picture]:
    for name, better in (("auc", "Higher"), ("log_loss", "Lower")):
        scores = [(r.name, score) for r in recipes if (score := getattr(r.metrics, name))]
        if len(scores) > 1:
            title = METRIC_TITLES[name]
            svg = draw.intervals([(n, span_of(s)) for n, s in scores], title, scores[0][1].chance)
            caption = f"With 95% intervals. {better} is better; the dotted line is chance."
            yield Picture(f"{title} by recipe", caption, svg, wide=True)


def _scores(recipes: Sequence[ComparedRecipe]) -> Table | None:
    bounded = table(
        "Bounds by recipe",
        ["Recipe", "Training accuracy", "Penalty", "Worst case", "Remarks"],
        (
            [r.name, b.resubstitution, b.penalty, b.worst_case, b.reason]
            for r in recipes
            if (b := r.bound)
        ),
    )
    rows = [[r.name, *(getattr(r.metrics, name) for name in SHOWN)] for r in recipes]
    header = ["Recipe", *(METRIC_TITLES[name] for name in SHOWN)]
    return bounded or interval_table("Scores by recipe", header, rows)


def _gaps(result: ComparisonResult) -> Table | None:
    rows: list[Scored] = [
        [f"{pair.first} \u2212 {pair.second}", *(pair.metrics.get(name) for name in SHOWN)]
        for pair in result.differences
        if pair.metrics
    ]
    header = ["Difference", *(METRIC_TITLES[name] for name in SHOWN)]
    note = "One that spans zero shows no clear difference. They are not corrected for multiplicity."
    return interval_table("Paired differences", header, rows, note)


def _sweep(sweep: SweepResult) -> Iterator[Block | None]:
    series: dict[tuple[str, bool], list[tuple[float, Span]]] = {}
    rows: list[Scored] = []
    for point in sweep.points:
        accuracy, bound = point.metrics.accuracy if point.metrics else None, point.bound
        if accuracy:
            held_out = series.setdefault((point.recipe, False), [])
            held_out.append((point.value, span_of(accuracy)))
        if bound.worst_case is not None:
            worst = series.setdefault((point.recipe, True), [])
            worst.append((point.value, Span(bound.worst_case)))
        setting = point.value if sweep.over == "dropout" else int(point.value)
        rows.append([point.recipe, setting, accuracy, bound.resubstitution, bound.worst_case])
    name = SETTINGS[sweep.over]
    if any(len(points) > 1 for points in series.values()):
        caption = sentences(
            any(not bound for _, bound in series) and "Bands are 95% intervals.",
            f"Worst cases are by the {sweep.points[0].bound.method} bound.",
            "The dotted line is chance.",
        )
        svg = draw.sweep(series, name, "Accuracy", sweep.points[0].bound.chance)
        yield Picture(f"Accuracy by {name.lower()}", caption, svg, wide=True)
    unbounded = [p.bound.reason for p in sweep.points if p.bound.worst_case is None]
    header = ["Recipe", name, "Held-out accuracy", "Training accuracy", "Worst case"]
    note = f"Where there is no worst case: {unbounded[0]}" if unbounded else ""
    yield interval_table("Sweep", header, rows, note)
