"""Streams a request's files to disk, and turns its form fields into options."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from fastapi import Request
from pydantic import BaseModel
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

from neurogsp.errors import InputError, LimitError
from neurogsp.readers import Limits, SourceFile
from neurogsp_service.documentation import BODY_MODELS, REFERENCE

MULTIPART = "multipart/form-data"
SUFFIX_OF_MEDIA_TYPE = {
    "text/csv": ".csv",
    "text/tab-separated-values": ".tsv",
    "application/zip": ".zip",
    "application/vnd.apache.parquet": ".parquet",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ".xlsx",
}
FILE_MEDIA_TYPES = (MULTIPART, *SUFFIX_OF_MEDIA_TYPE)
LIST_FIELDS = ("subject", "covariates", "features", "ignore", "measures")
OBJECT_FIELDS = ("classes", "quality", "prevalence")
FIELD_BYTES = 16 * 2**20  # for all fields together
FIELD_COST = 100  # so that empty parts count too
WRITE_BYTES = 2**20


@dataclass
class Upload:
    files: list[SourceFile] = field(default_factory=list)
    fields: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))


def is_upload(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith(FILE_MEDIA_TYPES)


def with_upload(extra: dict[str, Any], form: type[BaseModel]) -> dict[str, Any]:
    """Adds the multipart form and a plain CSV body to the result of `json_body`."""
    BODY_MODELS.append(form)
    extra["requestBody"]["content"] |= {
        MULTIPART: {"schema": {"$ref": REFERENCE.format(model=form.__name__)}},
        "text/csv": {"schema": {"type": "string"}},
    }
    return extra


async def receive(request: Request, folder: Path, limits: Limits) -> Upload:
    """A multipart form; or one file as the whole body, which is JSON unless its type says so."""
    media_type, parameters = parse_options_header(request.headers.get("content-type", ""))
    kind = media_type.decode("latin-1").lower()
    if kind != MULTIPART:
        file = SourceFile("body" + SUFFIX_OF_MEDIA_TYPE.get(kind, ".json"), folder / "body")
        with file.path.open("wb") as target:
            await _pour(request, target.write)
        return Upload([file])
    form = _Form(folder, limits)
    try:
        await _pour(request, form.parser(parameters[b"boundary"]).write)
    except (FormParserError, KeyError):
        form.complete = False
    finally:
        form.end_part()
    if not form.complete:
        raise InputError("The body is not a whole multipart form. Let your HTTP client build it.")
    if not form.upload.files:
        raise InputError("The form has no file. Add one as `file`: curl -F file=@cohort.csv.")
    return form.upload


async def _pour(request: Request, write: Callable[[bytes], object]) -> None:
    """Writes in a thread: a slow disk must not hold up predictions."""
    chunks, size = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        size += len(chunk)
        if size >= WRITE_BYTES or not chunk:
            await asyncio.to_thread(write, b"".join(chunks))
            chunks, size = [], 0


class _Form:
    """Starlette's parser would spool to the system's temporary folder, under no name."""

    def __init__(self, folder: Path, limits: Limits) -> None:
        self.folder, self.limits = folder, limits
        self.upload = Upload()
        self.complete = False
        self._header, self._value = bytearray(), bytearray()
        self._disposition: dict[bytes, bytes] = {}
        self._file: BinaryIO | None = None
        self._field_bytes = 0

    def parser(self, boundary: bytes) -> MultipartParser:
        return MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._header.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._header.extend(data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_part,
                "on_part_data": self._add,
                "on_part_end": self.end_part,
                "on_end": lambda: setattr(self, "complete", True),
            },
        )

    def end_part(self) -> None:
        if self._file:
            self._file.close()
        elif b"name" in self._disposition:
            name = self._disposition[b"name"].decode(errors="replace")
            if name != "file":  # without a file name, that is a chooser that was left empty
                self.upload.fields[name].append(self._value.decode(errors="replace"))
        self._file, self._disposition, self._value = None, {}, bytearray()

    def _end_header(self) -> None:
        if self._header.lower().startswith(name := b"content-disposition"):
            self._disposition = parse_options_header(bytes(self._header[len(name) :]))[1]
        self._header.clear()

    def _begin_part(self) -> None:
        self._count(FIELD_COST)
        name = self._disposition.get(b"filename")
        if name and self._disposition.get(b"name", b"").startswith(b"file"):
            files = self.upload.files
            self.limits.check("files", len(files) + 1)
            files.append(SourceFile(name.decode(errors="replace"), self.folder / str(len(files))))
            self._file = files[-1].path.open("wb")
        elif name and self._disposition.get(b"name", b"").decode("latin-1") not in OBJECT_FIELDS:
            raise InputError("Send every file, a mask too, in a field named `file`.")

    def _add(self, data: bytes, start: int, end: int) -> None:
        if self._file:
            self._file.write(memoryview(data)[start:end])
        else:
            self._count(end - start)
            self._value += data[start:end]

    def _count(self, size: int) -> None:
        self._field_bytes += size
        if self._field_bytes > FIELD_BYTES:
            raise LimitError(f"The form's fields have more than {FIELD_BYTES:,} bytes.")


def option_values(fields: Mapping[str, Iterable[str]]) -> dict[str, Any]:
    """A list comes as repeats, with commas or as JSON; a map as JSON or as `a=1,b=2`."""
    values: dict[str, Any] = {}
    for name, texts in fields.items():
        if not (given := [text for text in texts if text]):
            continue
        if name in LIST_FIELDS:
            values[name] = given if len(given) > 1 else _list(name, given[0])
        elif len(given) > 1:
            raise InputError(f"The field {name[:80]!r} is given {len(given)} times. Give it once.")
        else:
            values[name] = _object(name, given[0]) if name in OBJECT_FIELDS else given[0]
    return values


def _list(name: str, text: str) -> Any:
    if text.lstrip().startswith("["):
        return _json(name, text)
    return [item.strip() for item in text.split(",") if item.strip()]


def _object(name: str, text: str) -> Any:
    if text.lstrip().startswith(("{", '"')):
        return _json(name, text)
    pairs = [item.replace(":", "=", "=" not in item).partition("=") for item in text.split(",")]
    if all(equals for _, equals, _ in pairs):
        return {key.strip(): value.strip() or None for key, _, value in pairs}
    return text


def _json(name: str, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(f"The field `{name}` is not valid JSON. Check its quotes.") from None
