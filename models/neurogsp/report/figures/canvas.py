"""The look that all pictures share, and the way from a figure to SVG."""

import io
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from typing import Any, ParamSpec

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

P = ParamSpec("P")

# Okabe and Ito's palette. Dashes and markers tell series apart in grey print too.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, RED = COLOURS[:2]
GREY = "#7a838e"
DASHES = ("-", "--", "-.", ":")
MARKERS = "osD^v"
HALF, WIDE = 4.2, 8.6
"""Widths in inches."""
CHANCE: dict[str, Any] = {"color": GREY, "linestyle": ":", "linewidth": 1.2, "zorder": 1}

STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "neurogsp",
    "text.parse_math": False,  # a dollar sign in a user's name is a dollar sign
    "text.usetex": False,
}
_style_lock = threading.Lock()


def drawing(draw: Callable[P, Figure]) -> Callable[P, bytes]:
    """Makes a function that builds a figure return its SVG, drawn in the shared style."""

    @wraps(draw)
    def as_svg(*args: P.args, **kwargs: P.kwargs) -> bytes:
        svg = io.BytesIO()
        with _style_lock, matplotlib.rc_context(STYLE), warnings.catch_warnings():
            # The browser draws the text with its own fonts.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            draw(*args, **kwargs).savefig(svg, format="svg", metadata={"Date": None}, dpi=150)
        return svg.getvalue()

    return as_svg


def panel(
    width: float = HALF, height: float = 3.3, *, left: float = 0.6, right: float = 0.15
) -> tuple[Figure, Axes]:
    """One plot with margins in inches. Automatic layout would draw everything twice."""
    figure = Figure((width, height))
    box = (left / width, 0.5 / height, 1 - (left + right) / width, 1 - 0.62 / height)
    return figure, figure.add_axes(box)


def panels(count: int, columns: int, row_height: float) -> tuple[Figure, list[Axes]]:
    rows = -(-count // columns)
    figure = Figure((WIDE, rows * row_height))
    width, height = 1 / columns, 1 / rows
    left, below, above = 0.75 / WIDE, 0.45 / row_height * height, 0.25 / row_height * height
    corners = [(i % columns * width, 1 - (i // columns + 1) * height) for i in range(count)]
    size = (width - left - 0.01, height - below - above)
    return figure, [figure.add_axes((x + left, y + below, *size)) for x, y in corners]


def named_rows(
    names: Sequence[str], row_height: float = 0.26, right: float = 0.3
) -> tuple[Figure, Axes]:
    """A wide plot with a row for each name, the first on top."""
    labels = [short(name, 48) for name in names]
    height = 0.75 + row_height * len(labels)
    figure, axes = panel(WIDE, height, left=0.2 + text_width(labels), right=right)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines.left.set_visible(False)
    return figure, axes


def series_style(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}


def add_legend(axes: Axes, handles: Sequence[Artist], names: Iterable[str], **where: Any) -> None:
    axes.legend(handles, [short(name, 40) for name in names], **where)


def short(name: str, most: int = 24) -> str:
    """Printable, as XML demands, and cut in the middle, since long names differ at their ends."""
    text = "".join(letter if letter.isprintable() else " " for letter in name)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def text_width(labels: Iterable[str]) -> float:
    """Inches that the longest label needs, roughly."""
    return max(sum(0.073 if c.islower() or c in " .,()" else 0.095 for c in t) for t in labels)


def fit_side_by_side(names: Sequence[str], inches: float) -> bool:
    return text_width(names) * len(names) <= inches


def tick_names(names: Sequence[str], inches: float) -> list[str]:
    """The names, or their numbers from 1 where the names would overlap."""
    if fit_side_by_side(names, inches):
        return [short(name, 40) for name in names]
    return [str(number + 1) for number in range(len(names))]
