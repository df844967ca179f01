"""The one form that every file is read into."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from neurogsp.arrays import Floats, Ints
from neurogsp.errors import InputError
from neurogsp.readers.names import FREESURFER_ID, USUAL_ROLES, bare, category, clean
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
    covariates: set[str] = field(default_factory=set)
    """Columns that a file itself calls covariates."""
    values_read: int = 0
    bytes_unpacked: int = 0

    def __post_init__(self) -> None:
        self._role_keys = {*USUAL_ROLES, *map(bare, (*self.role_columns, *self.options.subject))}

    def add_covariates(self, names: set[str]) -> None:
        self.covariates |= names
        self._role_keys |= set(map(bare, names))

    def keeps_text(self, name: str) -> bool:
        """An id such as 007 must not pass through a number."""
        return bare(name) in self._role_keys or bool(FREESURFER_ID.fullmatch(name))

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


class Fault(NamedTuple):
    """A column's cells that are neither a finite number nor missing."""

    place: str
    """Where the first is."""
    cells: int
    words: int = 0
    """How many of them do not even look like a number."""

    def after(self, earlier: "Fault | None") -> "Fault":
        if earlier is None:
            return self
        return Fault(earlier.place, earlier.cells + self.cells, earlier.words + self.words)


@dataclass(frozen=True)
class Table:
    source: str
    names: list[str]
    values: Floats
    """(n, columns); NaN for a missing value and for text."""
    text: dict[int, list[str]] = field(default_factory=dict)
    """The cells of the columns that may have a role."""
    faults: dict[int, Fault] = field(default_factory=dict)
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
        words = self.faults[column].words if column in self.faults else 0
        return words > 0 and bool(words > np.isfinite(self.values[:, column]).sum())

    def require_numbers(self, columns: Sequence[int]) -> None:
        faults = {self.names[j]: self.faults[j] for j in columns if j in self.faults}
        for name, (place, count, words) in faults.items():
            more = f" (nor are {count - 1} more in that column)" if count > 1 else ""
            fix = "Write a plain number, or leave the cell empty if the value is missing."
            if not words:
                fix = f"{fix} A file must use one decimal mark, which `decimal` can name."
            elif count == 1 and sum(fault.place == place for fault in faults.values()) > 1:
                fix = "If that row holds units or a second header, delete it."
            raise InputError(f"{place}, column {name!r} is not a finite number{more}. {fix}")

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
        j: Fault(f"{source!r}, row {infinite[:, j].argmax() + 1}", int(infinite[:, j].sum()))
        for j in np.flatnonzero(infinite.any(axis=0)).tolist()
    }
    return Table(source, [clean(name) for name in names], values, faults=faults)


def compacted(X: Floats, rows: Ints, columns: Ints) -> Floats:
    """`X[rows][:, columns]` for rising indices, over X's own table, which this destroys.

    A large cohort is then never in memory twice.
    """
    shape = (len(rows), len(columns))
    if X.flags.c_contiguous and X.shape == shape:
        return X
    owner = X.base if isinstance(X.base, np.ndarray) else X
    if X.strides[0] > X.strides[1] > 0 and owner.flags.carray and owner.dtype == X.dtype:
        target = owner.reshape(-1)[: shape[0] * shape[1]].reshape(shape)
    else:
        target = np.empty(shape, X.dtype)
    step = 1 + 50_000 // X.shape[1]
    for start in range(0, len(rows), step):
        block = X[rows[start : start + step]]
        target[start : start + step] = block if shape[1] == X.shape[1] else block[:, columns]
    return target
