"""The parts of a report, and their one rendering as HTML. Every string is escaped there."""

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Literal, TypeAlias

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from neurogsp.report.sheets import csv_text
from neurogsp.report.study import Study
from neurogsp.report.words import number

CONTENT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'"

Cell: TypeAlias = str | int | float | bool | None
Tone: TypeAlias = Literal["good", "caution", "none"]


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    shown: int = 30
    """Rows on the page. The download has all of them."""
    sheet: "Table | None" = None
    """What to download instead, where the page joins several numbers in one cell."""

    @property
    def csv(self) -> str:
        source = self.sheet or self
        return csv_text(source.header, source.rows)

    @property
    def numeric(self) -> list[bool]:
        """Which columns to align right."""
        return [
            j > 0 and all(_looks_numeric(row[j]) for row in self.rows[: self.shown])
            for j in range(len(self.header))
        ]


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    svg: bytes
    wide: bool = False
    numbers: Table | None = None
    """What is drawn, to download."""


@dataclass(frozen=True)
class Listing:
    """Text to copy as it stands."""

    title: str
    text: str


Block: TypeAlias = str | Table | Picture | Listing


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block | None]
    """None stands for a block that does not apply; a section with no other is left out."""


@dataclass(frozen=True)
class KeyFigure:
    name: str
    value: str
    detail: str = ""


@dataclass(frozen=True)
class Verdict:
    headline: str
    tone: Tone
    figures: Sequence[KeyFigure] = ()
    points: Sequence[tuple[str, str]] = ()
    """Questions that a reader has, with their answers."""
    doubts: Sequence[str] = ()


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    verdict: Verdict
    sections: Sequence[Section]
    study: Study = field(default_factory=Study)

    def html(self) -> str:
        """One page that needs no network and runs no script."""
        filled = [(s.title, [b for b in s.blocks if b]) for s in self.sections]
        sections = [(title, blocks) for title, blocks in filled if blocks]
        return _template().render(report=self, sections=sections, policy=CONTENT_POLICY)

    def save(self, path: str | Path) -> None:
        Path(path).write_text(self.html(), encoding="utf-8")


def table(
    title: str,
    header: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    note: str = "",
    shown: int = 30,
) -> Table | None:
    """A table, unless it would be empty."""
    listed = list(rows)
    return Table(title, header, listed, note, shown) if listed else None


def _looks_numeric(cell: Cell) -> bool:
    if isinstance(cell, str):
        return (
            re.fullmatch(r"[-+<≤\u2212\u2013\d][-+\u2212\u2013\d\s.,%()±eto]*|", cell) is not None
        )
    return not isinstance(cell, bool)


def _shown(cell: Cell) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return cell if isinstance(cell, str) else number(cell)


def _data_url(content: str | bytes, media_type: str) -> str:
    # The byte-order mark makes Excel read the text as UTF-8.
    raw = content.encode("utf-8-sig") if isinstance(content, str) else content
    return f"data:{media_type};base64,{base64.b64encode(raw).decode()}"


def _slug(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower()).strip("-")


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("neurogsp.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        shown=_shown, data_url=_data_url, slug=_slug, kind=lambda block: type(block).__name__
    )
    return environment.get_template("page.html")
