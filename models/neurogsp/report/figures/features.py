"""Pictures of which features matter."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator

from neurogsp.arrays import Floats
from neurogsp.report.figures.canvas import (
    BLUE,
    CHANCE,
    COLOURS,
    GREY,
    RED,
    drawing,
    named_rows,
    panel,
    panels,
    short,
    tick_names,
)

if TYPE_CHECKING:
    from neurogsp.analysis.results import Box, BoxPlot
    from neurogsp.explain.results import FeatureEffects

BOX_PLOT_WIDTH = 2.0
MOST_POINTS = 400
"""Subjects drawn for each feature. More would only hide each other and swell the file."""


@drawing
def box_plots(plots: Sequence["BoxPlot"]) -> Figure:
    figure, grid = panels(len(plots), 3, 2.0)
    for axes, plot in zip(grid, plots, strict=True):
        _boxes(axes, list(plot.boxes.values()))
        names = tick_names(list(plot.boxes), BOX_PLOT_WIDTH)
        axes.set_xticks(range(len(names)), names)
        axes.set_title(short(plot.feature, 36))
        axes.yaxis.set_major_locator(MaxNLocator(3))
        axes.yaxis.set_major_formatter("{x:,.6g}")
    return figure


def _boxes(axes: Axes, boxes: Sequence["Box"]) -> None:
    x = np.arange(len(boxes))
    low, q1, median, q3, high = np.array([(b.low, b.q1, b.median, b.q3, b.high) for b in boxes]).T
    colours = [COLOURS[i % len(COLOURS)] for i in x]
    axes.vlines(x, low, high, color=colours, linewidth=1)
    axes.bar(x, q3 - q1, 0.55, q1, color=colours, zorder=2)
    axes.hlines(median, x - 0.275, x + 0.275, color="white", linewidth=1.5, zorder=3)
    positions = np.repeat(x, [len(box.outliers) for box in boxes])
    axes.plot(positions, [value for box in boxes for value in box.outliers], ".", c=GREY, ms=3)
    axes.use_sticky_edges = False


@drawing
def overlap(left: str, right: str, counts: tuple[int, int, int]) -> Figure:
    """A Venn diagram of the counts: left only, both, right only."""
    figure, axes = panel(height=2.6, left=0.15)
    for centre, name, colour in ((-0.55, left, BLUE), (0.55, right, RED)):
        axes.add_patch(Circle((centre, 0), 1, color=colour, alpha=0.25, linewidth=0))
        axes.text(centre * 1.5, -1.3, name, ha="center")
    for x, count in zip((-1, 0, 1), counts, strict=True):
        axes.text(x, 0, f"{count:,}", ha="center", va="center", fontsize=14)
    axes.set(xlim=(-1.7, 1.7), ylim=(-1.05, 1.05), aspect="equal")
    axes.set_axis_off()
    return figure


@drawing
def shap_summary(effects: Sequence["FeatureEffects"], target: str) -> Figure:
    figure, axes = named_rows([feature.name for feature in effects], 0.25, right=0.95)
    shap = np.array([_thinned(feature.shap[target]) for feature in effects])
    ranks = np.array([_ranks(_thinned(feature.values)) for feature in effects])
    rows = np.arange(len(effects))[:, None] + np.random.default_rng(0).uniform(
        -0.3, 0.3, shap.shape
    )
    axes.axvline(0, **CHANCE)
    axes.grid(axis="y", color="#e6e9ed")
    axes.set_axisbelow(True)
    points = _scatter(axes, shap.ravel(), rows.ravel(), ranks.ravel())
    axes.set_xlabel(f"SHAP value: change in the posterior of {short(target)}")
    box = axes.get_position()
    bar = figure.colorbar(points, figure.add_axes((box.x1 + 0.02, box.y0, 0.012, box.height)))
    bar.set_ticks([0, 1], labels=["low", "high"])
    bar.set_label("Feature value", labelpad=-10)
    return figure


@drawing
def shap_dependence(effects: Sequence["FeatureEffects"], target: str, count: int) -> Figure:
    values = {feature.name: _thinned(feature.values) for feature in effects}
    figure, grid = panels(min(count, len(effects)), 3, 2.3)
    for axes, feature in zip(grid, effects, strict=False):
        partner = feature.interacts_with or feature.name
        axes.axhline(0, **CHANCE)
        _scatter(
            axes, values[feature.name], _thinned(feature.shap[target]), _ranks(values[partner])
        )
        axes.set(xlabel=short(feature.name, 36), ylabel="SHAP value")
        axes.set_title(f"colour: {short(partner, 30)}", color=GREY, fontsize=8)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(3))
            axis.set_major_formatter("{x:,.6g}")
    return figure


@drawing
def waterfall(baseline: float, steps: Sequence[tuple[str, float]], target: str) -> Figure:
    """From the baseline, step by step, to one subject's posterior."""
    figure, axes = named_rows(["Baseline", *(name for name, _ in steps), "Posterior"], right=0.75)
    changes = np.array([change for _, change in steps])
    ends = baseline + np.cumsum(changes)
    colours = [RED if change > 0 else BLUE for change in changes]
    axes.barh(np.arange(len(steps)) + 1, changes, 0.7, ends - changes, color=colours)
    axes.plot([baseline, ends[-1]], [0, len(steps) + 1], "D", color="black")
    texts = [f"{baseline:.3f}", *(f"{change:+.3f}" for change in changes), f"{ends[-1]:.3f}"]
    for row, text in enumerate(texts):
        axes.text(1.08, row, text, transform=axes.get_yaxis_transform(), ha="right", va="center")
    axes.set_xlabel(f"Posterior of {short(target)}")
    axes.use_sticky_edges = False
    return figure


@drawing
def importance(sizes: Mapping[str, float], measure: str) -> Figure:
    figure, axes = named_rows(list(sizes), 0.22)
    axes.barh(range(len(sizes)), list(sizes.values()), 0.7, color=BLUE)
    axes.set_xlabel(measure)
    return figure


def _scatter(axes: Axes, x: Floats, y: Floats, shade: Floats) -> PathCollection:
    missing = np.isnan(shade)
    axes.plot(x[missing], y[missing], "x", color=GREY, markersize=3)
    return axes.scatter(x, y, 9, shade, cmap="viridis", vmin=0, vmax=1, lw=0, rasterized=True)


def _thinned(values: Sequence[float | None]) -> Floats:
    return np.array(values[:: -(-len(values) // MOST_POINTS)], dtype=float)


def _ranks(values: Floats) -> Floats:
    """From 0 to 1, so that one outlier does not take the whole colour scale."""
    known = np.sort(values[~np.isnan(values)])
    middle = (np.searchsorted(known, values) + np.searchsorted(known, values, "right")) / 2
    return np.where(np.isnan(values), np.nan, middle / max(len(known), 1))
