"""Finds records, newest first, in the files of every API process."""

import heapq
import mmap
from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import orjson

from neurogsp_service.audit.schemas import AuditQuery, AuditRecord
from neurogsp_worker.paging import Page

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
TIME_STARTS = len(b'{"time":')


def search(folder: Path, query: AuditQuery, subject_hash: str | None) -> Page[AuditRecord]:
    # Quotes inside JSON strings are escaped, so these can match only the field that they name.
    filters = query.model_dump(include={"request_id", "caller", "model", "action"})
    needles = [orjson.dumps({k: v})[1:-1] for k, v in filters.items() if v is not None]
    if subject_hash is not None:
        needles.insert(0, orjson.dumps(subject_hash))
    found: list[tuple[int, str, bytes]] = []
    for path in folder.glob("*.jsonl"):
        if path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text:
                lines = islice(_matches(text, needles, *_period(query, path.stem)), query.limit + 1)
                found += [(_time_at(line, 0), path.stem, line) for line in lines]
            found = heapq.nlargest(query.limit + 1, found)
    page = found[: query.limit]
    return Page[AuditRecord](
        items=[_record(line) for _, _, line in page],
        next=f"{page[-1][0]}.{page[-1][1]}" if len(found) > len(page) else None,
    )


def _period(query: AuditQuery, file: str) -> tuple[int, int]:
    """The times wanted from this file: from the first, up to but without the second."""
    first = (query.since - EPOCH) // MICROSECOND if query.since else 0
    stop = (query.until - EPOCH) // MICROSECOND if query.until else 2**63
    if query.after:
        last_time, _, last_file = query.after.partition(".")
        stop = min(stop, int(last_time) + (file < last_file))
    return first, stop


def _matches(text: mmap.mmap, needles: list[bytes], first: int, stop: int) -> Iterator[bytes]:
    offsets = range(text.rfind(b"\n") + 1)
    low, high = (
        bisect_left(offsets, time, key=lambda at: _time_at(text, text.rfind(b"\n", 0, at) + 1))
        for time in (first, stop)
    )
    while (at := text.rfind(needles[0] if needles else b"\n", low, high)) >= 0:
        high = text.rfind(b"\n", 0, at) + 1
        line = text[high : text.find(b"\n", at)]
        if all(needle in line for needle in needles) and not _has_outcome(text, line, at):
            yield line


def _has_outcome(text: mmap.mmap, line: bytes, at: int) -> bool:
    """Whether this line only announces a change whose outcome a later line gives."""
    return b'"status":null' in line and text.find(b'"began":%d,' % _time_at(line, 0), at) >= 0


def _time_at(text: mmap.mmap | bytes, line_start: int) -> int:
    return int(text[line_start + TIME_STARTS : text.find(b",", line_start)])


def _record(line: bytes) -> AuditRecord:
    fields = orjson.loads(line)
    return AuditRecord.model_validate(fields | {"time": EPOCH + fields["time"] * MICROSECOND})
