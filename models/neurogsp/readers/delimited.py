"""CSV, TSV and their kin, read in blocks so that time and memory follow the number of cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import chardet
import numpy as np

from neurogsp.errors import InputError, LimitError
from neurogsp.readers.builder import QUOTED_DELIMITER, Record, TableBuilder
from neurogsp.readers.layout import HEADER_SEARCH_ROWS, find_header
from neurogsp.readers.options import SourceFile
from neurogsp.readers.table import SPARE_COLUMNS, Reading, Table

# A table has too few letters to tell more code pages apart.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp1251"]
DELIMITERS = "\t;|, "  # in order of preference: a comma or a space may also stand within a cell
QUOTED_CELL = re.compile(rf'(?<![^\n{DELIMITERS}])(?:"[^"]*")+')  # it may span lines
BLOCK_CHARACTERS = 1 << 22
CHARACTERS_A_CELL = 100  # on average, at most: bounds the memory of one line


def read_delimited(file: SourceFile, reading: Reading) -> Table:
    encoding = reading.options.encoding or _encoding(file.path)
    if not reading.options.encoding and not encoding.startswith("utf"):
        reading.notes.append(
            f"{file.name!r} was read as {encoding}. Set `encoding` if its names look wrong."
        )
    try:
        with file.path.open(buffering=1 << 18, encoding=encoding) as stream:
            return _read(_lines(stream, file.name, reading), file, reading)
    except UnicodeError:
        raise InputError(
            f"{file.name!r} is not text in the encoding {encoding}. Save it as UTF-8, or set "
            "`encoding`. A file in another format needs that format's extension."
        ) from None


def _encoding(path: Path) -> str:
    with path.open("rb") as stream:
        blocks = iter(partial(stream.read, BLOCK_CHARACTERS), b"")
        telling = next((block for block in blocks if not block.isascii()), b"")
    found = chardet.detect(telling, max_bytes=BLOCK_CHARACTERS, include_encodings=ENCODINGS)
    return (found["encoding"] or "utf-8").lower()  # None is for bytes that are no text.


def _lines(stream: TextIO, source: str, reading: Reading) -> Iterator[Record]:
    longest = CHARACTERS_A_CELL * (reading.limits.features + SPARE_COLUMNS)
    for number, line in enumerate(iter(partial(stream.readline, longest), ""), start=1):
        if len(line) == longest:
            raise LimitError(f"{source!r}, line {number} is longer than {longest:,} characters.")
        if not line.isspace() and not line.startswith("```"):
            yield number, line.removeprefix("\ufeff")


def _read(lines: Iterator[Record], file: SourceFile, reading: Reading) -> Table:
    source, head = file.name, _head(lines)
    if not head:
        raise InputError(f"{source!r} is empty. Export it again.")
    delimiter = reading.options.delimiter or _delimiter([line for _, line in head], source)
    records = _records(chain(head, lines), delimiter, source)
    first = _head(records)
    rows = [record.split(delimiter, 200)[:200] for _, record in first]
    if (at := find_header(rows, reading.is_known)) is None:
        raise InputError(
            f"{source!r} has no header row. Give each subject a row, not a column, below a row of "
            "names. If it is laid out so, set `delimiter`."
        )
    reading.admit(source, 0, first[at][1].count(delimiter) + 1)
    names = [name.replace(QUOTED_DELIMITER, delimiter) for name in first[at][1].split(delimiter)]
    body = first[at + 1 :]
    if _has_row_names(body, len(names), delimiter):
        names.insert(0, "")
    builder = TableBuilder(source, names, reading, unit="line", points_are_decimal=delimiter != ";")
    size = file.path.stat().st_size
    blocks = _blocks(_fitted(chain(body, records), builder, delimiter), size)
    builder.add_text(blocks, delimiter, size)
    return builder.finish()


def _head(items: Iterator[Record]) -> list[Record]:
    head, size = [], 0
    for item in islice(items, HEADER_SEARCH_ROWS):
        head.append(item)
        size += len(item[1])
        if size > BLOCK_CHARACTERS and len(head) > 2:
            break
    return head


def _delimiter(head: list[str], source: str) -> str:
    """Sniffed from the marks that the table's own lines share; titles have few marks."""
    unquoted = QUOTED_CELL.sub("", "".join(head)).rstrip("\n")
    lines = [line[:2000] for line in unquoted.split("\n")]
    counts = [sum(map(line.count, DELIMITERS.strip(" "))) for line in lines]
    full = [line for line, count in zip(lines, counts, strict=True) if 2 * count >= max(counts)]
    sample = ["x".join(mark for mark in DELIMITERS if mark in line) for line in full[-10:]]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    try:
        return sniffer.sniff("\n".join(f"x{marks}x" for marks in sample), DELIMITERS).delimiter
    except csv.Error:
        raise InputError(
            f"{source!r} is not a table with one delimiter between its columns. Save it as CSV "
            "with a header row, or set `delimiter`."
        ) from None


def _records(lines: Iterator[Record], delimiter: str, source: str) -> Iterator[Record]:
    """Rows without their quotes. The slow csv module sees a line only up to its last quote."""

    def unquoted(text: Iterable[str], strict: bool) -> str:
        cells = next(csv.reader(text, delimiter=delimiter, skipinitialspace=True, strict=strict))
        return delimiter.join(cell.replace(delimiter, QUOTED_DELIMITER) for cell in cells)

    blank = re.compile(rf"[\s{delimiter}]*")
    for number, line in lines:
        record = " ".join(line.split()) if delimiter == " " else line.rstrip("\n")
        if cut := record.rfind('"') + 1:
            rest = record[cut:]
            try:
                if record.count('"', 0, cut) % 2 or rest.lstrip(" ")[:1] not in ("", delimiter):
                    record = unquoted(chain([line], (text for _, text in lines)), strict=True)
                else:
                    record = unquoted([record[:cut]], strict=False) + rest
            except csv.Error:
                raise InputError(
                    f"{source!r}, line {number} has a quote that is not closed. Close or remove it."
                ) from None
        if not blank.fullmatch(record):
            yield number, record


def _has_row_names(body: list[Record], width: int, delimiter: str) -> bool:
    """R's write.table gives the column of row names no heading."""
    if not body or any(r.count(delimiter) != width or r.endswith(delimiter) for _, r in body):
        return False
    # Between commas, an extra cell in every row may as well be a decimal comma.
    return delimiter != "," or body[0][1].startswith(f"1{delimiter}")


def _fitted(records: Iterable[Record], builder: TableBuilder, delimiter: str) -> Iterator[Record]:
    """Records of exactly the header's width. Only empty cells at the end may come or go."""
    named = max((j + 1 for j, name in enumerate(builder.names) if name), default=1)
    for number, record in records:
        if (width := _width(record, delimiter)) != builder.width:
            record = record.rstrip(f" {delimiter}")
            filled = record.count(delimiter) + 1
            if width < named or filled > builder.width:
                cause = (
                    f"A cell that holds {delimiter!r}, such as a decimal mark, needs quotes."
                    if width > builder.width
                    else "Complete the line, with empty cells for missing values, or delete it."
                )
                raise InputError(
                    f"{builder.source!r}, line {number} has {width} cells and the header has "
                    f"{builder.width}. {cause} If the delimiter is not {delimiter!r}, set "
                    "`delimiter`."
                )
            record += delimiter * (builder.width - filled)
        yield number, record


def _width(record: str, delimiter: str) -> int:
    if len(record) < 2000:
        return record.count(delimiter) + 1
    return int(np.count_nonzero(np.frombuffer(record.encode(), np.uint8) == ord(delimiter))) + 1


def _blocks(records: Iterable[Record], file_bytes: int) -> Iterator[list[Record]]:
    """The first is read the slow way, so it is a small file's whole or a large one's first rows."""
    first = BLOCK_CHARACTERS // (32 if file_bytes < BLOCK_CHARACTERS else 256)
    block, size = [], BLOCK_CHARACTERS - first
    for record in records:
        block.append(record)
        size += len(record[1])
        if size > BLOCK_CHARACTERS:
            yield block
            block, size = [], 0
    if block:
        yield block
