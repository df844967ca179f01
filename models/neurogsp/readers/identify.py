"""Finds a table's subject ids, and sets aside rows and columns that only decorate it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from neurogsp.errors import InputError, quoted
from neurogsp.readers.names import FREESURFER_ID, UNNAMED, USUAL_NAMES, bare, folded
from neurogsp.readers.table import Reading, Table

_NO_NUMBER = r"\b\D*(\(.*\))?$"  # 'Mean HC (n=20)' is a summary, and 'SD-A12' is an id.
SUMMARY = re.compile(
    r"((grand ?)?totals?|sum|mean|average|median|sd|std|stdev|standard deviation)" + _NO_NUMBER
)
BESIDE_A_SUMMARY = re.compile(r"(min|max|minimum|maximum|n|count|sem?|range)" + _NO_NUMBER)
"""Alone, such a word may be an id."""


def identified(table: Table, reading: Reading) -> Table:
    """The table with its ids apart, and without its unnamed columns."""
    table = _without_summary_rows(table, reading)
    unnamed = [j for j, name in enumerate(table.names) if UNNAMED.fullmatch(name)]
    if table.names[0] == "X" and is_counter(table.cells(0)):  # R's name for an unnamed column
        unnamed.insert(0, 0)
    filled = [j for j in unnamed if any(table.cells(j))]
    column = _id_column(table, filled, reading)
    if left := [j + 1 for j in filled if j != column]:
        reading.notes.append(
            f"{table.source!r}: column {', '.join(map(str, left[:10]))} is a row index or has no "
            "name, and was not read."
        )
    dropped = {*unnamed, column}
    kept = table.select([j for j in range(len(table.names)) if j not in dropped])
    if repeated := [name for name, count in Counter(kept.names).items() if count > 1]:
        raise InputError(
            f"{table.source!r} has repeated columns: {quoted(repeated)}. Rename or remove them."
        )
    if column is None:
        return kept
    return replace(kept, ids=table.cells(column), id_columns=(table.names[column],))


def find_column(names: Sequence[str], wanted: Sequence[str]) -> int | None:
    """The first of `wanted` that is there: as spelt, or else in any case and punctuation."""
    for name in wanted:
        if name in names:
            return names.index(name)
    keys = [bare(name) for name in names]
    return next((keys.index(bare(name)) for name in wanted if bare(name) in keys), None)


def is_counter(cells: Sequence[str]) -> bool:
    first = 0 if cells[0] == "0" else 1
    return all(cell == str(i) for i, cell in enumerate(cells, start=first))


def _id_column(table: Table, unnamed: Sequence[int], reading: Reading) -> int | None:
    candidates = sorted(table.text)
    names = [table.names[j] for j in candidates]
    for wanted in (reading.options.subject, reading.id_columns, USUAL_NAMES["subject"]):
        if (found := find_column(names, wanted)) is not None:
            return candidates[found]
    if FREESURFER_ID.fullmatch(folded(table.names[0])):
        return 0
    return next((j for j in unnamed[:1] if not is_counter(table.cells(j))), None)


def _without_summary_rows(table: Table, reading: Reading) -> Table:
    """A spreadsheet's rows of totals or means stand last and say so in their first cell."""
    end, certain = len(table), False
    while end > 1:
        first = next(filter(None, (cells[end - 1] for cells in table.text.values())), "")
        if not ((sure := SUMMARY.match(folded(first))) or BESIDE_A_SUMMARY.match(folded(first))):
            break
        if any(first in cells[: max(1, end - 4)] for cells in table.text.values()):
            break  # a label or a site that happens to be called so
        end, certain = end - 1, certain or bool(sure)
    if not certain:
        return table
    gone = [table.place(row) for row in range(end, len(table))]
    reading.notes += (f"{place} is a summary row and was not read." for place in gone)
    faults = {j: fault for j, fault in table.faults.items() if fault.place not in gone}
    return replace(table.take(range(end)), faults=faults)
