"""Pictures of scores on held-out subjects, with their captions and the numbers behind them."""

from collections.abc import Sequence

from neurogsp.report.document import Picture, table
from neurogsp.report.figures import performance as draw
from neurogsp.report.words import METRIC_TITLES, p_equals, sentences
from neurogsp.validation.results import ClassResult, Performance, Permutation, ReliabilityBin

SMALLEST_BAND = 10
"""A share of fewer subjects jumps about too much to draw."""


def roc(result: Performance) -> Picture | None:
    curves, rows = {}, []
    for c in _told_apart(result):
        if c.roc and c.auc:
            points = c.roc.false_positive_rate, c.roc.true_positive_rate
            curves[f"{c.name}, AUC {c.auc.value:.2f}"] = points
            rows += [(c.name, x, y) for x, y in zip(*points, strict=True)]
    if not curves:
        return None
    caption = (
        "Each diagnosis against the rest; the dotted line is chance. The AUC compares subjects "
        "within a test set, so it can differ from the area drawn."
    )
    numbers = table("ROC", ["Class", "False-positive rate", "Sensitivity"], rows)
    return Picture("ROC curves", caption, draw.roc(curves), draw.is_crowded(curves), numbers)


def confusion(result: Performance, classes: Sequence[str]) -> Picture | None:
    if not (matrix := result.confusion_matrix):
        return None
    caption = "Shares of each diagnosis. In brackets, held-out predictions; every repeat counts."
    header = ["Diagnosis", *(f"Predicted {name}" for name in classes)]
    numbers = table(
        "Confusion", header, ([c, *row] for c, row in zip(classes, matrix, strict=True))
    )
    return Picture("Confusion matrix", caption, draw.confusion(matrix, classes), numbers=numbers)


def reliability(result: Performance) -> Picture | None:
    bands = {c.name: merge_bands(c.reliability) for c in _told_apart(result) if c.reliability}
    if not bands:
        return None
    curves = {
        name: ([band.predicted for band in own], [band.observed for band in own])
        for name, own in bands.items()
    }
    caption = (
        "On the dotted line, a posterior of 0.8 comes true eight times in ten. A point stands for "
        f"as few as {SMALLEST_BAND} subjects, so some straying is chance."
    )
    rows = ((c, b.predicted, b.observed, b.subjects) for c, own in bands.items() for b in own)
    numbers = table("Reliability", ["Class", "Mean posterior", "Observed share", "Subjects"], rows)
    return Picture(
        "Reliability", caption, draw.reliability(curves), draw.is_crowded(curves), numbers
    )


def merge_bands(bands: Sequence[ReliabilityBin]) -> list[ReliabilityBin]:
    """Joins the smallest band to its smaller neighbour until none is too small."""
    merged = list(bands)
    while len(merged) > 1 and (least := min(b.subjects for b in merged)) < SMALLEST_BAND:
        sizes = [band.subjects for band in merged]
        pairs = [i for i in range(len(sizes) - 1) if least in sizes[i : i + 2]]
        at = min(pairs, key=lambda i: sizes[i] + sizes[i + 1])
        merged[at : at + 2] = [_joined(merged[at], merged[at + 1])]
    return merged


def _joined(a: ReliabilityBin, b: ReliabilityBin) -> ReliabilityBin:
    total = a.subjects + b.subjects
    return ReliabilityBin(
        predicted=(a.predicted * a.subjects + b.predicted * b.subjects) / total,
        observed=(a.observed * a.subjects + b.observed * b.subjects) / total,
        subjects=total,
    )


def null(permutation: Permutation | None) -> Picture | None:
    if permutation is None:
        return None
    caption = sentences(
        f"Scores with the diagnoses shuffled {permutation.permutations:,} times: "
        f"{p_equals(permutation.p_value)}.",
        "Shuffles within site keep whatever the site reveals." if permutation.within_site else None,
        "Where the test has its own splits, its true score differs a little from the table's.",
    )
    statistic = METRIC_TITLES[permutation.statistic]
    svg = draw.null_histogram(permutation.null_scores, permutation.observed, statistic)
    numbers = table("Null", [statistic], ([score] for score in permutation.null_scores))
    return Picture("Permutation test", caption, svg, numbers=numbers)


def _told_apart(result: Performance) -> Sequence[ClassResult]:
    """With two classes, the first one's curves only mirror the second's."""
    return result.per_class[1:] if len(result.per_class) == 2 else result.per_class
