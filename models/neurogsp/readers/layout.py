"""What a saved table leaves unsaid: which row is the header, and which mark is the decimal."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neurogsp.arrays import Bools, Floats
from neurogsp.errors import InputError
from neurogsp.readers.names import UNKNOWN

HEADER_SEARCH_ROWS = 40
CELL_ERRORS = {"#div/0!", "#null!", "#num!", "#ref!", "#value!", "#name?"}
MISSING = sorted(UNKNOWN | CELL_ERRORS | {"x", "-", "none", "missing", "-nan", "\u2013", "\u2014"})

_CELLS_SAMPLED = 200
_NUMERIC = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*(e[-+]?\d+)?\s*", re.IGNORECASE)
# One thousand and more, or one and a fraction: the cell alone cannot say.
_AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
_OTHER_MARK = {".": ",", ",": "."}


def find_header(rows: Sequence[Sequence[object]], is_known: Callable[[str], bool]) -> int | None:
    """The position of the header among a table's first rows.

    Titles and export details fill few cells. Of the fuller rows, the header is the first that
    names a known column, or else the first, provided that it is not mostly numbers.
    """
    filled = [[c for c in row[:_CELLS_SAMPLED] if c is not None and str(c).strip()] for row in rows]
    widest = max(map(len, filled), default=0)
    full = [i for i, cells in enumerate(filled) if cells and 2 * len(cells) >= widest]
    worded = []
    for i in full:
        words = [c for c in filled[i] if isinstance(c, str) and not _NUMERIC.fullmatch(c)]
        numbered = [str(c).removesuffix(".0") for c in filled[i] if c not in words][:2]
        # pandas numbers the columns of a bare array.
        plausible = 2 * len(words) > len(filled[i]) or numbered in (["0", "1"], ["1", "2"])
        if not plausible and len(filled[i]) > 2:
            break
        if plausible:
            worded.append(i)
    named = [i for i in worded if any(is_known(str(cell)) for cell in filled[i])]
    return (
        max(named, key=lambda i: len(filled[i]) + 1 >= widest)
        if named
        else min(worded, default=None)
    )


@dataclass
class NumberReader:
    """Turns one file's cells into numbers, and learns its decimal mark on the way."""

    source: str
    decimal: str | None
    points_are_decimal: bool
    """Whether 1.234 needs no other evidence. It does between semicolons."""

    def __post_init__(self) -> None:
        self.groups_thousands = self.decimal is not None
        self.thousands_mark: str | None = None
        """Set once a number like 1.234 has been read as a thousand and more."""

    def read(self, cells: pa.Array) -> tuple[Floats, Bools]:
        """Numbers however they are written, and which cells are neither number nor missing."""
        cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
        if not pc.all(pc.string_is_ascii(cells)).as_py():
            cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\u2212", "-")
        missing = _flags(pc.is_in(cells, value_set=pa.array(MISSING)))
        if self.decimal is None:
            self._learn(cells)
        mark = self.decimal or "."
        valid = _matches(cells, _plain(mark))
        if not (valid | missing).all():
            grouped = _matches(cells, _grouped(mark))
            ambiguous = _matches(cells, _AMBIGUOUS)
            self.groups_thousands |= bool((grouped & ~ambiguous).any())
            if not self.groups_thousands:
                self._refuse_ambiguous(cells.filter(pa.array(grouped & ambiguous)))
            if (grouped & ambiguous).any():
                self.thousands_mark = _OTHER_MARK[mark]
            if grouped.any():
                valid |= grouped
                cells = pc.replace_substring_regex(cells, f"[{_OTHER_MARK[mark]} '\u2019]", "")
        if mark == ",":
            cells = pc.replace_substring(cells, ",", ".")
        numbers = pc.cast(pc.if_else(pa.array(valid), cells, None), pa.float64())
        return numbers.to_numpy(zero_copy_only=False, writable=True), ~(valid | missing)

    def _learn(self, cells: pa.Array) -> None:
        for start in range(0, len(cells), 4096):
            sample = pc.utf8_trim_whitespace(cells[start : start + 4096])
            telling = sample.filter(pa.array(~_matches(sample, _AMBIGUOUS)))
            point, comma = (
                _matches(telling, f"{_plain(mark)}|{_grouped(mark)}") for mark in _OTHER_MARK
            )
            if (point != comma).any():
                self.decimal = "." if point.sum() >= comma.sum() else ","
                return
        ambiguous = cells.filter(pa.array(_matches(cells, _AMBIGUOUS)))
        if self.points_are_decimal and not _matches(ambiguous, ",").any():
            self.decimal = "." if len(ambiguous) else None
        else:
            self._refuse_ambiguous(ambiguous)

    def _refuse_ambiguous(self, cells: pa.Array) -> None:
        if len(cells):
            form = "1,234" if "," in cells[0].as_py() else "1.234"
            raise InputError(
                f"{self.source!r} has numbers written like {form}, and nothing in it settles "
                "whether that mark is decimal or separates thousands. Set `decimal` to the "
                "file's decimal mark, '.' or ','."
            )


def look_like_numbers(cells: pa.Array) -> Bools:
    """With either mark, or as a percentage: such a column is a faulty measure, not a remark."""
    return _matches(cells, r"^\s*[-+]?\d*[.,]?\d+\s*%?\s*$")


def _plain(mark: str) -> str:
    return rf"^[-+]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d+)?$"


def _grouped(mark: str) -> str:
    return rf"^[-+]?[1-9]\d{{0,2}}([{_OTHER_MARK[mark]} '\x{{2019}}]\d{{3}})+([{mark}]\d*)?$"


def _matches(cells: pa.Array, pattern: str) -> Bools:
    return _flags(pc.match_substring_regex(cells, pattern))


def _flags(array: pa.Array) -> Bools:
    return np.array(array.to_numpy(zero_copy_only=False), bool)
