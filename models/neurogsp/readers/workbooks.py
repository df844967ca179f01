"""Excel and OpenDocument workbooks."""

import re
import zipfile
from collections.abc import Sequence

from python_calamine import CalamineError, CalamineWorkbook

from neurogsp.errors import InputError, quoted
from neurogsp.readers.archives import damage_refused
from neurogsp.readers.builder import TableBuilder
from neurogsp.readers.layout import HEADER_SEARCH_ROWS, find_header
from neurogsp.readers.options import SourceFile
from neurogsp.readers.table import Reading, Table

EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')

Rows = Sequence[Sequence[object]]


def read_workbook(file: SourceFile, reading: Reading) -> Table:
    fault = (
        f"{file.name!r} is empty, damaged, locked by a password or not a workbook. Save it again "
        "as .xlsx, or give it the extension of its format."
    )
    with damage_refused(fault, CalamineError):
        _check_size(file, reading)
        with file.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            name, rows = _sheet(book, file.name, reading)
    if (at := find_header([row for _, row in rows[:HEADER_SEARCH_ROWS]], reading.is_known)) is None:
        raise InputError(
            f"{file.name!r}, sheet {name!r} has no header row. Put the column names above the "
            "first subject, or set `sheet`."
        )
    builder = TableBuilder(file.name, rows[at][1], reading)
    builder.reserve(len(rows))
    step = 1 + 100_000 // builder.width
    for start in range(at + 1, len(rows), step):
        numbers, block = zip(*rows[start : start + step], strict=True)
        builder.add_rows(block, numbers)
    return builder.finish()


def _check_size(file: SourceFile, reading: Reading) -> None:
    """A sheet is loaded whole, empty cells and all, so its stated extent is checked first."""
    if not zipfile.is_zipfile(file.path):
        return
    with zipfile.ZipFile(file.path) as archive:
        reading.unpack(sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if name.startswith("xl/worksheets/"):
                with archive.open(name) as sheet:
                    extent = EXTENT.search(sheet.read(4096))
                if extent:
                    width = sum((c - 64) * 26**i for i, c in enumerate(reversed(extent[1])))
                    reading.limits.check("values", width * int(extent[2]), repr(file.name))


def _sheet(
    book: CalamineWorkbook, source: str, reading: Reading
) -> tuple[str, list[tuple[int, Sequence[object]]]]:
    """The sheet that was asked for, or the only one that holds a table; its filled rows."""
    names = book.sheet_names
    if (wanted := reading.options.sheet) is not None:
        choices = {str(i + 1): n for i, n in enumerate(names)} | {n.casefold(): n for n in names}
        if wanted.casefold() not in choices:
            raise InputError(f"{source!r} has no sheet {wanted!r}; it has {quoted(names)}.")
        names = [choices[wanted.casefold()]]
    sheets = {}
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows: Rows = sheet.to_python(skip_empty_area=False)
        sheets[name] = [(i + 1, r) for i, r in enumerate(rows) if any(c != "" for c in r)]
    heads = {name: [r for _, r in rows[:HEADER_SEARCH_ROWS]] for name, rows in sheets.items()}
    tables = [name for name in names if len(heads[name]) > 1 and len(heads[name][0]) > 1]
    known = [name for name in tables if _names_known_column(heads[name], reading)]
    candidates = known or tables or names[:1]
    if len(candidates) != 1:
        raise InputError(
            f"{source!r} has a table on each of the sheets {quoted(candidates)}. Set `sheet` to "
            "the one to read."
        )
    if len(book.sheet_names) > 1:
        reading.notes.append(f"Of {source!r}, the sheet {candidates[0]!r} was read.")
    return candidates[0], sheets[candidates[0]]


def _names_known_column(rows: Rows, reading: Reading) -> bool:
    at = find_header(rows, reading.is_known)
    return at is not None and any(reading.is_known(str(cell)) for cell in rows[at])
