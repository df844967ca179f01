"""Tables and pictures of scores on held-out subjects."""

from collections.abc import Iterator, Mapping, Sequence

from neurogsp.report.document import Block, Cell, Picture, Section, Table, table
from neurogsp.report.figures import performance as draw
from neurogsp.report.figures.performance import Span
from neurogsp.report.words import METRIC_TITLES, class_sizes, p_value, sentences, with_interval
from neurogsp.validation.results import (
    ClassResult,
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
    shown = [
        [with_interval(c.value, c.low, c.high) if isinstance(c, Interval) else c for c in row]
        for row in rows
    ]
    return Table(title, header, shown, sentences("In brackets: 95% intervals.", note), sheet=sheet)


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
        [title, score, round(score.chance, 4), *([getattr(training, name)] if training else [])]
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
        _roc(result),
        _confusion(result, classes),
        _reliability(result),
        null_picture(permutation),
        metrics_table(result.metrics, training),
        _by_class(result),
        table(
            "Confusion matrix",
            ["Diagnosis", *(f"Predicted {name}" for name in classes)],
            (
                [name, *row]
                for name, row in zip(classes, result.confusion_matrix or [], strict=False)
            ),
        ),
    ]


def _roc(result: Performance) -> Picture | None:
    curves = {
        f"{c.name}, AUC {c.auc.value:.2f}" if c.auc else c.name: (
            c.roc.false_positive_rate,
            c.roc.true_positive_rate,
        )
        for c in _told_apart(result)
        if c.roc
    }
    caption = (
        "Each diagnosis against the rest, on held-out subjects. The dotted line is chance. The AUC "
        "compares subjects within a test set, so it can differ a little from the area drawn."
    )
    return Picture("ROC curves", caption, draw.roc(curves)) if curves else None


def _told_apart(result: Performance) -> Sequence[ClassResult]:
    """With two classes, the first one's curves only mirror the second's."""
    return result.per_class[1:] if len(result.per_class) == 2 else result.per_class


def _confusion(result: Performance, classes: Sequence[str]) -> Picture | None:
    if not result.confusion_matrix:
        return None
    caption = "Each row adds up to 100%. In brackets, held-out predictions; every repeat counts."
    return Picture("Confusion matrix", caption, draw.confusion(result.confusion_matrix, classes))


def _reliability(result: Performance) -> Picture | None:
    curves = {
        c.name: (
            [band.predicted for band in c.reliability],
            [band.observed for band in c.reliability],
            [band.subjects for band in c.reliability],
        )
        for c in _told_apart(result)
        if c.reliability
    }
    caption = (
        "On the dotted line, a posterior of 0.8 comes true eight times in ten. Small markers "
        "stand for few subjects and stray by chance."
    )
    return Picture("Reliability", caption, draw.reliability(curves)) if curves else None


def null_picture(permutation: Permutation | None) -> Picture | None:
    if permutation is None:
        return None
    caption = (
        f"The whole pipeline was refitted {permutation.permutations:,} times with shuffled "
        f"diagnoses: p = {p_value(permutation.p_value)}. The test has its own splits, so its "
        "score for the true diagnoses can differ from the one above."
    )
    statistic = METRIC_TITLES[permutation.statistic]
    svg = draw.null_histogram(permutation.null_scores, permutation.observed, statistic)
    return Picture("Permutation test", caption, svg)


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
        [name, c.metrics.auc, c.metrics.balanced_accuracy, c.p_value, c.associated, c.adjusted]
        for name, c in zip(rivals, confounds, strict=False)
    ]
    header = ["Predictor", "AUC", "Balanced accuracy", "p", "Tied to diagnosis", "Adjusted for"]
    return Section(
        "Confounds",
        [
            Picture(
                "Features against confounds", caption, draw.intervals(rows, "AUC", 0.5, 0), True
            )
            if confounds and rows
            else None,
            interval_table("Confounds", header, tested)
            or "No site or covariate was at hand, so confounding by scanner, age or sex is unknown.",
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
    rows = (
        [s.id, s.diagnosis, s.label, *(s.probabilities[name] for name in classes)] for s in subjects
    )
    header = ["Subject", "Diagnosis", "Predicted", *(f"P({name})" for name in classes)]
    note = "From models that never saw the subject. Share this report as you would the data."
    return Section("Subjects", [table("Held-out posteriors", header, rows, note, shown=8)])
