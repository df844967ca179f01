"""Tables and pictures of scores on held-out subjects."""

from collections.abc import Iterator, Mapping, Sequence

from neurogsp.report import pictures
from neurogsp.report.document import Block, Cell, Picture, Section, Table, table
from neurogsp.report.figures import performance as draw
from neurogsp.report.figures.performance import Span
from neurogsp.report.words import (
    METRIC_TITLES,
    class_sizes,
    decimal,
    p_value,
    sentences,
    with_interval,
)
from neurogsp.validation.results import (
    Confound,
    Interval,
    Metrics,
    Performance,
    Permutation,
    Subgroup,
    SubjectPosterior,
    TrainingScores,
)

Scored = Sequence[Cell | Interval]


def interval_table(
    title: str, header: Sequence[str], rows: Sequence[Scored], note: str = ""
) -> Table | None:
    """An interval is one cell on the page, and three numbers in the download."""
    if not rows:
        return None
    spans = [any(isinstance(row[j], Interval) for row in rows) for j in range(len(header))]
    names: list[str] = []
    for name, span in zip(header, spans, strict=True):
        names += [name, f"{name} low", f"{name} high"] if span else [name]
    sheet = Table(title, names, [list(_spread_out(row, spans)) for row in rows])
    shown = [[_rounded(cell) for cell in row] for row in rows]
    return Table(
        title,
        header,
        shown,
        sentences(any(spans) and "In brackets: 95% intervals.", note),
        sheet=sheet,
    )


def _rounded(cell: Cell | Interval) -> Cell:
    if isinstance(cell, Interval):
        return with_interval(cell.value, cell.low, cell.high)
    return decimal(cell) if isinstance(cell, float) else cell


def _spread_out(row: Scored, spans: Sequence[bool]) -> Iterator[Cell]:
    for cell, span in zip(row, spans, strict=True):
        if isinstance(cell, Interval):
            yield from (cell.value, cell.low, cell.high)
        else:
            yield from [cell, None, None] if span else [cell]


def span_of(score: Interval) -> Span:
    return Span(score.value, score.low, score.high)


def metrics_table(metrics: Metrics, training: TrainingScores | None = None) -> Table | None:
    header = ["Metric", "Held-out subjects", "Chance", *(["Training subjects"] if training else [])]
    rows = [
        [title, score, score.chance, *([getattr(training, name)] if training else [])]
        for name, title in METRIC_TITLES.items()
        if (score := getattr(metrics, name))
    ]
    note = sentences(
        "AUC is how often a subject with a diagnosis is ranked above one without it. For log-loss "
        "and the Brier score, lower is better.",
        training and "Scores on training subjects show overfitting, not skill.",
        *(f"{METRIC_TITLES[name]} is undefined: {why}" for name, why in metrics.undefined.items()),
    )
    return interval_table("Scores", header, rows, note)


def performance_blocks(
    result: Performance,
    classes: Sequence[str],
    permutation: Permutation | None = None,
    training: TrainingScores | None = None,
) -> list[Block | None]:
    return [
        pictures.roc(result),
        pictures.confusion(result, classes),
        pictures.reliability(result),
        pictures.null(permutation),
        metrics_table(result.metrics, training),
        _by_class(result),
    ]


def _by_class(result: Performance) -> Table | None:
    rows = [
        [
            c.name,
            c.auc,
            c.sensitivity,
            c.specificity,
            c.sensitivity_equal_priors,
            c.specificity_equal_priors,
        ]
        for c in result.per_class
    ]
    header = ["Class", "AUC", "Sensitivity", "Specificity"]
    header += ["Sensitivity, equal priors", "Specificity, equal priors"]
    note = "Equal priors take every class as equally common, so that a small one is not neglected."
    return interval_table("By diagnosis", header, rows, note)


def confounds_section(
    confounds: Sequence[Confound], models: Mapping[str, Metrics], subgroups: Sequence[Subgroup] = ()
) -> Section:
    """`models` are what the confounds compete with, by name."""
    rivals = {f"{' + '.join(c.variables)} alone": c.metrics for c in confounds}
    rows = [(name, span_of(m.auc)) for name, m in {**models, **rivals}.items() if m.auc]
    caption = (
        "How well the diagnosis is predicted with no feature at all, with 95% intervals. A "
        "variable that does about as well as the features could be all that they have learnt."
    )
    tested: list[Scored] = [
        [
            name,
            c.metrics.auc,
            c.metrics.balanced_accuracy,
            p_value(c.p_value),
            c.associated,
            c.adjusted,
        ]
        for name, c in zip(rivals, confounds, strict=False)
    ]
    marked = range(len(rows) - sum(m.auc is not None for m in rivals.values()))
    header = ["Predictor", "AUC", "Balanced accuracy", "p", "Tied to diagnosis"]
    header.append("Adjusted for" if len(models) == 1 else "Adjusted for by every recipe")
    return Section(
        "Confounds",
        [
            Picture(
                "Features against confounds",
                caption,
                draw.intervals(rows, "AUC", 0.5, marked),
                True,
            )
            if confounds and rows
            else None,
            interval_table("Prediction without features", header, tested)
            or "No site or covariate was given, so confounding by scanner, age or sex is unknown.",
            _subgroups(subgroups),
        ],
    )


def _subgroups(subgroups: Sequence[Subgroup]) -> Table | None:
    rows: list[Scored] = [
        [
            f"{group.variable}: {group.value}",
            class_sizes(group.counts),
            group.metrics.auc,
            group.metrics.balanced_accuracy,
            group.metrics.log_loss,
        ]
        for group in subgroups
    ]
    header = ["Subgroup", "Subjects", "AUC", "Balanced accuracy", "Log-loss"]
    note = "Within one site, a difference between scanners cannot help the model."
    return interval_table("Scores within subgroups", header, rows, note)


def subjects_section(subjects: Sequence[SubjectPosterior], classes: Sequence[str]) -> Section:
    rows: Iterator[list[Cell]] = (
        [s.id, s.diagnosis, s.label, *(s.probabilities[name] for name in classes)] for s in subjects
    )
    header = ["Subject", "Diagnosis", "Predicted", *(f"P({name})" for name in classes)]
    note = "From models that never saw the subject. Share this report as you would the data."
    return Section("Subjects", [table("Held-out posteriors", header, rows, note, shown=8)])
