"""Fills a table block by block, from text or from typed cells."""

from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neurogsp.arrays import Ints
from neurogsp.errors import InputError
from neurogsp.readers.layout import NumberReader, look_like_numbers
from neurogsp.readers.names import UNNAMED, category, clean
from neurogsp.readers.table import Fault, Reading, Table

QUOTED_DELIMITER = "\x1f"  # stands for a delimiter within a cell, once the quotes are gone
THREADS = 2

Record = tuple[int, str]  # a row and the number of its line


class TableBuilder:
    def __init__(
        self,
        source: str,
        names: Sequence[object],
        reading: Reading,
        *,
        unit: str = "row",
        points_are_decimal: bool = True,
    ) -> None:
        reading.admit(source, 0, len(names))
        self.source, self.reading, self.unit = source, reading, unit
        self.names = [_column_name(name) for name in names]
        self.width = len(names)
        self.numbers = NumberReader(source, reading.options.decimal, points_are_decimal)
        self.text: dict[int, list[str]] = {
            j: []
            for j, name in enumerate(self.names)
            # The first columns are where ids and BrainVISA's sulcus names stand.
            if j < 3 or reading.keeps_text(name) or UNNAMED.fullmatch(name)
        }
        self.faults: dict[int, Fault] = {}
        self._values = np.empty((0, self.width))
        self.places: list[str] = []

    def add_text(self, blocks: Iterable[Sequence[Record]], delimiter: str, size: int) -> None:
        """Rows of exactly `width` cells between delimiters, about `size` characters in all.

        Threads read the numbers of some blocks while this one splits the next into lines.
        """
        pending: deque[tuple[slice, bool, Future[tuple[Ints, pa.Array]]]] = deque()

        def settle(leave: int) -> None:
            while len(pending) > leave:
                rows, quoted, scanned = pending.popleft()
                left, cells = scanned.result()
                if quoted:
                    cells = pc.replace_substring(cells, QUOTED_DELIMITER, delimiter)
                self._take_text(rows, left, cells)

        with ThreadPoolExecutor(THREADS) as threads:
            for block in blocks:
                lines, records = zip(*block, strict=True)
                text = delimiter.join([*records, ""])
                if is_first := not self.places:
                    self.reserve(2 * len(lines) * size // len(text))
                elif len(self.places) + len(lines) > len(self._values):
                    settle(0)  # the rows are about to move
                rows = self._next_rows(lines)
                # The careful way finds the decimal mark, and spares a small file the compiler.
                read = _split if is_first else partial(self._scan, rows, self.numbers.decimal)
                pending.append(
                    (rows, QUOTED_DELIMITER in text, threads.submit(read, text, delimiter))
                )
                settle(0 if is_first else THREADS)
            settle(0)

    def add_rows(self, rows: Sequence[Sequence[object]], lines: Sequence[int]) -> None:
        """A block of typed cells: numbers, text, dates or None."""
        filled = self._next_rows(lines)
        for j, kept in self.text.items():
            kept += (category(row[j]) for row in rows)
        flat: list[Any] = [cell for row in rows for cell in row]
        left = [k for k, cell in enumerate(flat) if type(cell) is not float]
        cells = pa.array(["" if flat[k] is None else str(flat[k]) for k in left], pa.string())
        for k in left:
            flat[k] = 0.0
        self._values[filled].ravel()[:] = flat
        self._read_cells(filled, np.array(left, int), cells)

    def reserve(self, rows: int) -> None:
        """Room that is never written costs no memory, so an estimate may be generous."""
        limits = self.reading.limits
        rows = min(rows, limits.subjects, 2 * limits.values // self.width + 1)
        if rows > len(self._values):
            filled, self._values = self._values[: len(self.places)], np.empty((rows, self.width))
            self._values[: len(filled)] = filled

    def finish(self) -> Table:
        if not self.places:
            raise InputError(f"{self.source!r} has a header and no rows. Add the subjects.")
        if mark := self.numbers.thousands_mark:
            self.reading.notes.append(
                f"{self.source!r}: numbers like 1{mark}234 were read as 1234, in every column."
            )
        values = self._values[: len(self.places)]
        return Table(self.source, self.names, values, self.text, self.faults, self.places)

    def _next_rows(self, lines: Sequence[int]) -> slice:
        start, end = len(self.places), len(self.places) + len(lines)
        self.reading.admit(self.source, end, self.width, len(lines))
        if end > len(self._values):
            self.reserve(start + end)
        self.places += (f"{self.source!r}, {self.unit} {line}" for line in lines)
        return slice(start, end)

    def _scan(
        self, rows: slice, mark: str | None, text: str, delimiter: str
    ) -> tuple[Ints, pa.Array]:
        from neurogsp.readers.scanning import scan

        is_text = np.zeros(self.width, bool)
        is_text[list(self.text)] = True
        mark = QUOTED_DELIMITER if mark == delimiter else mark
        return scan(text, delimiter, mark, is_text, self._values[rows])

    def _take_text(self, rows: slice, positions: Ints, cells: pa.Array) -> None:
        for j, kept in self.text.items():
            column = np.arange(j, self._values[rows].size, self.width, dtype=positions.dtype)
            kept += map(category, cells.take(np.searchsorted(positions, column)).to_pylist())
        self._read_cells(rows, positions, cells)

    def _read_cells(self, rows: slice, positions: Ints, cells: pa.Array) -> None:
        block = self._values[rows]
        block.ravel()[positions], unreadable = self.numbers.read(cells)
        faulty = np.isinf(block)
        faulty.ravel()[positions[unreadable]] = True
        if not faulty.any():
            return
        worded = positions[unreadable][~look_like_numbers(cells.filter(pa.array(unreadable)))]
        words = np.bincount(worded % self.width, minlength=self.width)
        places = self.places[rows]
        for j in np.flatnonzero(faulty.any(axis=0)).tolist():
            fault = Fault(places[faulty[:, j].argmax()], int(faulty[:, j].sum()), int(words[j]))
            self.faults[j] = fault.after(self.faults.get(j))


def _split(text: str, delimiter: str) -> tuple[Ints, pa.Array]:
    cells = pc.split_pattern(pa.array([text[:-1]]), delimiter).values
    return np.arange(len(cells)), cells


def _column_name(cell: object) -> str:
    if isinstance(cell, float):
        return category(cell)
    return "" if cell is None else clean(str(cell))
