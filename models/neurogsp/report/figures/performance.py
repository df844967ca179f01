"""Pictures of how well a model predicts."""

from collections.abc import Container, Mapping, Sequence, Sized
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neurogsp.report.figures.canvas import (
    BLUE,
    CHANCE,
    HALF,
    MARKERS,
    RED,
    WIDE,
    add_legend,
    drawing,
    fit_side_by_side,
    named_rows,
    panel,
    series_style,
    short,
    text_width,
    tick_names,
)

Numbers = Sequence[float]
MOST_IN_LEGEND = 4


class Span(NamedTuple):
    """A score with its interval, where it has one."""

    value: float
    low: float | None = None
    high: float | None = None


@drawing
def roc(curves: Mapping[str, tuple[Numbers, Numbers]]) -> Figure:
    figure, axes = _unit_square(curves, "False-positive rate (1 \u2212 specificity)", "Sensitivity")
    lines = [axes.plot(*xy, **series_style(i))[0] for i, xy in enumerate(curves.values())]
    add_legend(axes, lines, curves, **_legend_place(curves, "lower right"))
    return figure


@drawing
def reliability(curves: Mapping[str, tuple[Numbers, Numbers]]) -> Figure:
    figure, axes = _unit_square(curves, "Posterior given", "Share who had the diagnosis")
    lines = [
        axes.plot(*xy, marker=MARKERS[i % len(MARKERS)], ms=5, lw=1.2, **series_style(i))[0]
        for i, xy in enumerate(curves.values())
    ]
    add_legend(axes, lines, curves, **_legend_place(curves, "upper left"))
    return figure


@drawing
def confusion(matrix: Sequence[Numbers], classes: Sequence[str]) -> Figure:
    counts = np.asarray(matrix, dtype=float)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-12)
    size = len(classes)
    labels = [short(name, 18) for name in classes]
    room = HALF - 0.6 - text_width(labels)
    if not fit_side_by_side(classes, room):
        labels = [f"{label} ({number})" for number, label in enumerate(labels, 1)]
    figure, axes = panel(left=0.45 + text_width(labels))
    axes.pcolormesh(shares, cmap=colormaps["Blues"], vmin=0, vmax=1, edgecolors="white")
    for (row, column), share in np.ndenumerate(shares):
        count = f"{counts[row, column]:,.0f}"
        axes.text(
            column + 0.5,
            row + 0.5,
            f"{share:.0%}\n({count})" if size <= 6 else f"{share:.0%}",
            color="white" if share > 0.55 else "black",
            fontsize=10 if size <= 4 else 7 if size <= 7 else 6,
            ha="center",
            va="center",
        )
    centres = np.arange(size) + 0.5
    axes.set_xticks(centres, tick_names(classes, room))
    axes.set_yticks(centres, labels)
    axes.set(xlabel="Predicted", ylabel="Diagnosis", ylim=(size, 0))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure


@drawing
def null_histogram(null_scores: Numbers, observed: float, statistic: str) -> Figure:
    figure, axes = panel()
    heights, edges = np.histogram(null_scores, bins=min(30, 5 + len(null_scores) // 10))
    shuffled = axes.stairs(heights, edges, fill=True, color="#aab2bc")
    real = axes.axvline(observed, ymax=0.8, color=RED, linewidth=2)
    axes.set(xlabel=statistic, ylabel="Permutations", ylim=(0, heights.max() * 1.3))
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    names = ["Shuffled diagnoses", f"True diagnoses: {observed:.2f}"]
    add_legend(axes, [shuffled, real], names, loc="upper left")
    return figure


@drawing
def intervals(
    rows: Sequence[tuple[str, Span]],
    measure: str,
    chance: float | None,
    marked: Container[int] = (),
) -> Figure:
    """A forest plot. The rows in `marked` stand out."""
    figure, axes = named_rows([name for name, _ in rows], 0.3, right=1.5)
    for row, (_, span) in enumerate(rows):
        colour = RED if row in marked else BLUE
        text = f"{span.value:.2f}"
        if span.low is not None and span.high is not None:
            axes.plot([span.low, span.high], [row, row], color=colour)
            text += f" ({span.low:.2f} to {span.high:.2f})"
        axes.plot(span.value, row, "D" if row in marked else "o", color=colour)
        axes.text(1.02, row, text, transform=axes.get_yaxis_transform(), va="center")
    if chance is not None:
        axes.axvline(chance, **CHANCE)
    axes.set_xlabel(measure)
    return figure


@drawing
def sweep(
    series: Mapping[tuple[str, bool], Sequence[tuple[float, Span]]],
    setting: str,
    measure: str,
    chance: float | None,
) -> Figure:
    """A series goes by its recipe, and by whether it is a bound's worst case."""
    names = [f"{short(name)}: {'worst case' if bound else 'held out'}" for name, bound in series]
    recipes = list(dict.fromkeys(name for name, _ in series))
    figure, axes = panel(WIDE, max(3.0, 0.7 + 0.2 * len(names)), right=0.75 + text_width(names))
    lines = []
    for (name, bound), points in series.items():
        x, i = [position for position, _ in points], recipes.index(name)
        value, low, high = np.array([span for _, span in points], dtype=float).T
        colour, marker = series_style(i)["color"], MARKERS[i % len(MARKERS)]
        lines += axes.plot(x, value, "--" if bound else "-", color=colour, marker=marker, ms=4)
        axes.fill_between(x, low, high, color=colour, alpha=0.12, linewidth=0)
    if chance is not None:
        axes.axhline(chance, **CHANCE)
    if all(float(x).is_integer() for points in series.values() for x, _ in points):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel=setting, ylabel=measure)
    add_legend(axes, lines, names, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


@drawing
def shares(rows: Sequence[tuple[str, float]], measure: str, chance: float | None) -> Figure:
    """Bars from 0 to 1. The last is the one to believe."""
    figure, axes = named_rows([name for name, _ in rows], 0.32, right=0.5)
    colours = ["#5d6672"] * (len(rows) - 1) + [BLUE]
    bars = axes.barh(range(len(rows)), [value for _, value in rows], 0.65, color=colours)
    axes.bar_label(bars, fmt="{:.0%}", label_type="center", color="white", weight="bold")
    if chance is not None:
        axes.axvline(chance, **{**CHANCE, "color": "black"})
    axes.xaxis.set_major_formatter("{x:.0%}")
    axes.set(xlabel=measure, xlim=(0, 1))
    return figure


def is_crowded(curves: Sized) -> bool:
    """Whether the legend needs a place beside the plot, which makes the picture wide."""
    return len(curves) > MOST_IN_LEGEND


def _legend_place(curves: Sized, corner: str) -> dict[str, Any]:
    return (
        {"loc": "upper left", "bbox_to_anchor": (1, 1)} if is_crowded(curves) else {"loc": corner}
    )


def _unit_square(curves: Sized, x_name: str, y_name: str) -> tuple[Figure, Axes]:
    figure, axes = panel(WIDE, right=WIDE - HALF) if is_crowded(curves) else panel()
    axes.plot([0, 1], [0, 1], **CHANCE)
    ticks, limits = [0, 0.25, 0.5, 0.75, 1], (-0.02, 1.02)
    axes.set(xlabel=x_name, ylabel=y_name, xticks=ticks, yticks=ticks, xlim=limits, ylim=limits)
    return figure, axes
