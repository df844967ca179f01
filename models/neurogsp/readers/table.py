"""The one form that every file is read into, and the builder that fills it block by block."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from neurogsp.arrays import Bools, Floats, Ints
from neurogsp.errors import InputError
from neurogsp.readers.layout import NumberReader
from neurogsp.readers.names import UNNAMED, bare, category, clean, usual_role
from neurogsp.readers.options import FileOptions, Limits

SPARE_COLUMNS = 1000  # besides the features: ids, labels, covariates


@dataclass
class Reading:
    """What the readers of one upload share."""

    options: FileOptions
    limits: Limits
    role_columns: Sequence[str] = ()
    """Columns with a role under an unusual name."""
    id_columns: Sequence[str] = ()
    """What the id column was called in training."""
    is_feature: Callable[[str], bool] = lambda name: False
    notes: list[str] = field(default_factory=list)
    values_read: int = 0
    bytes_unpacked: int = 0

    def __post_init__(self) -> None:
        self._role_keys = {bare(name) for name in (*self.role_columns, *self.options.subject)}

    def keeps_text(self, name: str) -> bool:
        """An id such as 007 must not pass through a number."""
        return usual_role(name) is not None or bare(name) in self._role_keys

    def is_known(self, name: str) -> bool:
        return self.keeps_text(name) or self.is_feature(name)

    def admit(self, source: str, rows: int, width: int, new_rows: int | None = None) -> None:
        """Count a table's rows against the limits before they take memory."""
        features = width - min(SPARE_COLUMNS, width // 2)
        self.values_read += features * (rows if new_rows is None else new_rows)
        self.limits.check_shape(rows, features, repr(source))
        self.limits.check("values", self.values_read)

    def unpack(self, size: int) -> None:
        self.bytes_unpacked += size
        self.limits.check("unpacked_bytes", self.bytes_unpacked)


@dataclass(frozen=True)
class Table:
    source: str
    names: list[str]
    values: Floats
    """(n, columns); NaN for a missing value and for text."""
    text: dict[int, list[str]] = field(default_factory=dict)
    """The cells of the columns that may have a role."""
    faults: dict[int, tuple[int, str]] = field(default_factory=dict)
    """By column: how many cells are not numbers, and where the first is."""
    places: list[str] = field(default_factory=list)
    """Where each row is, for messages."""
    ids: list[str] | None = None
    id_columns: tuple[str, ...] = ()
    positional: bool = False
    """A bare array, whose rows can only be matched by their order."""
    sparse: bool = False
    """A column that is absent is missing, as a sulcus that was not found."""

    def __len__(self) -> int:
        return len(self.values)

    def place(self, row: int) -> str:
        return self.places[row] if self.places else f"{self.source!r}, row {row + 1}"

    def cells(self, column: int) -> list[str]:
        if column in self.text:
            return self.text[column]
        return [category(value) for value in self.values[:, column].tolist()]

    def is_text(self, column: int) -> bool:
        faults = self.faults[column][0] if column in self.faults else 0
        return faults > 0 and bool(faults > np.isfinite(self.values[:, column]).sum())

    def require_numbers(self, columns: Sequence[int]) -> None:
        for column in filter(self.faults.__contains__, columns):
            count, place = self.faults[column]
            more = f" (nor are {count - 1} more in that column)" if count > 1 else ""
            same_row = sum(first == place for _, first in self.faults.values())
            fix = (
                "If that row holds units or a second header, delete it."
                if same_row > 2 and count == 1
                else "Write a plain number, or leave the cell empty if the value is missing."
            )
            raise InputError(
                f"{place}, column {self.names[column]!r} is not a finite number{more}. {fix}"
            )

    def take(self, rows: Sequence[int]) -> Self:
        if list(rows) == list(range(len(self))):
            return self
        return replace(
            self,
            values=self.values[np.array(rows, int)],
            text={j: [cells[i] for i in rows] for j, cells in self.text.items()},
            places=[self.place(i) for i in rows],
            ids=None if self.ids is None else [self.ids[i] for i in rows],
        )

    def select(self, columns: Sequence[int]) -> Self:
        if list(columns) == list(range(len(self.names))):
            return self
        return replace(
            self,
            names=[self.names[j] for j in columns],
            values=self.matrix(columns),
            text={k: self.text[j] for k, j in enumerate(columns) if j in self.text},
            faults={k: self.faults[j] for k, j in enumerate(columns) if j in self.faults},
        )

    def matrix(self, columns: Sequence[int]) -> Floats:
        """A view, where the columns are neighbours."""
        index = np.array(columns, int)
        if index.size and (np.diff(index) == 1).all():
            return self.values[:, index[0] : index[-1] + 1]
        return self.values.take(index, axis=1)


def side_by_side(tables: Sequence[Table]) -> Table:
    """Tables of the same rows as one. It takes its ids and places from the first."""
    filled = [table for table in tables if table.names] or tables[:1]
    starts = np.cumsum([0, *(len(table.names) for table in filled)]).tolist()
    placed = list(zip(starts, filled, strict=False))
    return replace(
        tables[0],
        names=[name for table in filled for name in table.names],
        values=np.hstack([t.values for t in filled]) if len(filled) > 1 else filled[0].values,
        text={start + j: cells for start, t in placed for j, cells in t.text.items()},
        faults={start + j: fault for start, t in placed for j, fault in t.faults.items()},
        sparse=any(table.sparse for table in tables),
    )


def matrix_table(source: str, names: Sequence[str], matrix: Floats) -> Table:
    """A table of values that are numbers already."""
    values = matrix if matrix.dtype == np.float32 else matrix.astype(np.float64, copy=False)
    infinite = np.isinf(values)
    faults = {
        j: (int(infinite[:, j].sum()), f"{source!r}, row {infinite[:, j].argmax() + 1}")
        for j in np.flatnonzero(infinite.any(axis=0)).tolist()
    }
    return Table(source, [clean(name) for name in names], values, faults=faults)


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
        self.faults: dict[int, tuple[int, str]] = {}
        self.blocks: list[Floats] = []
        self.places: list[str] = []

    def add_text(self, cells: pa.Array, lines: Sequence[int]) -> None:
        """A block of cells, row after row."""
        n = self._start_block(lines)
        for j, kept in self.text.items():
            kept += map(category, cells.take(np.arange(n) * self.width + j).to_pylist())
        plain = _ends_in_digit(cells).reshape(n, self.width)
        plain[:, [*self.text, *self.faults]] = False
        values = self.numbers.plain(cells, plain.ravel())
        if values is None:
            values, plain[:] = np.empty(len(cells)), False
        others = np.flatnonzero(~plain)
        self._finish_block(values, others, cells.take(others))

    def add_rows(self, rows: Sequence[Sequence[object]], lines: Sequence[int]) -> None:
        """A block of typed cells: numbers, text, dates or None."""
        self._start_block(lines)
        for j, kept in self.text.items():
            kept += (category(row[j]) for row in rows)
        flat = [cell for row in rows for cell in row]
        others = [k for k, cell in enumerate(flat) if type(cell) is not float]
        cells = pa.array(["" if flat[k] is None else str(flat[k]) for k in others], pa.string())
        for k in others:
            flat[k] = 0.0
        self._finish_block(np.array(flat, float), np.array(others, int), cells)

    def finish(self) -> Table:
        if not self.places:
            raise InputError(f"{self.source!r} has a header and no rows. Add the subjects.")
        # Each block is freed as it is copied, so the table is never in memory twice.
        values, end = np.empty((len(self.places), self.width)), len(self.places)
        while self.blocks:
            block = self.blocks.pop()
            values[end - len(block) : end] = block
            end -= len(block)
        return Table(self.source, self.names, values, self.text, self.faults, self.places)

    def _start_block(self, lines: Sequence[int]) -> int:
        self.reading.admit(self.source, len(self.places) + len(lines), self.width, len(lines))
        self.places += (f"{self.source!r}, {self.unit} {line}" for line in lines)
        return len(lines)

    def _finish_block(self, values: Floats, others: Ints, cells: pa.Array) -> None:
        values[others], unreadable = self.numbers.read(cells)
        faulty = np.isinf(values)
        faulty[others[unreadable]] = True
        block = faulty.reshape(-1, self.width)
        first_row = len(self.places) - len(block)
        for j in np.flatnonzero(block.any(axis=0)).tolist():
            count, place = self.faults.get(j, (0, self.places[first_row + block[:, j].argmax()]))
            self.faults[j] = (count + int(block[:, j].sum()), place)
        self.blocks.append(values.reshape(-1, self.width))


def _column_name(cell: object) -> str:
    if isinstance(cell, float):
        return category(cell)
    return "" if cell is None else clean(str(cell))


def _ends_in_digit(cells: pa.Array) -> Bools:
    """A cheap way to set aside empty cells, NA and the like."""
    _, offsets, data = cells.buffers()
    ends = np.frombuffer(offsets, np.int32, len(cells) + 1)
    if not ends[-1]:
        return np.zeros(len(cells), bool)
    last = np.frombuffer(data, np.uint8)[ends[1:] - 1]
    digit: Bools = (last - np.uint8(ord("0")) < 10) & (ends[1:] > ends[:-1])
    return digit
