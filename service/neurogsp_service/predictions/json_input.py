"""Reads subjects from JSON without making a Python object of each number."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import simdjson
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from neurogsp.arrays import Floats
from neurogsp.errors import InputError, quoted
from neurogsp.readers import Limits
from neurogsp.readers.subjects import SubjectReader, Subjects, subject_name
from neurogsp_service.predictions.named_rows import Bytes, count_lists, without_names
from neurogsp_service.predictions.schemas import LONGEST_ID, SubjectFields


class Envelope(TypedDict):
    subjects: list[SubjectFields]


ENVELOPE = TypeAdapter(Envelope).validator
EXAMPLE = '{"subjects": [{"features": {"name": 1.5, ...}}]}'
BY_NAME = re.compile(rb'"features":\s*\{')
FIRST_SUBJECT_BYTES = 1000
SUBJECT_FIELDS = ("id", "features", "site", "covariates")
Columns: TypeAlias = list[Any]
"""A list of all subjects' values for each of `SUBJECT_FIELDS`."""


def parse_object(text: memoryview, as_sent: memoryview | bytearray) -> simdjson.Object:
    try:
        document = simdjson.Parser().parse(text)
    except (ValueError, RuntimeError):
        raise InputError(_why_unreadable(bytes(as_sent))) from None
    if not isinstance(document, simdjson.Object):
        raise InputError("The body must be a JSON object, with its fields by name.")
    return document


def fields_of(value: Any, lazy: str) -> Any:
    """A JSON object as a dict in which only the field `lazy` is still simdjson's."""
    if type(value) is not simdjson.Object:
        return _plain(value)
    try:
        fields = {key: value[key] if key == lazy else _plain(value[key]) for key in value}
    except KeyError:
        raise InputError("A field's name holds a NUL character.") from None
    if len(fields) < len(value):
        raise InputError(f"One of the fields {quoted(fields)} stands twice in the same object.")
    return fields


def read_subjects(
    spelt_names: Bytes, body: bytearray, reader: SubjectReader, limits: Limits
) -> tuple[Subjects, dict[str, Any]]:
    """The subjects, and the request's other fields."""
    text = np.frombuffer(body, np.uint8)
    if BY_NAME.search(body, 0, FIRST_SUBJECT_BYTES):
        text = without_names(text, spelt_names)
    fields = fields_of(parse_object(text.data, body), "subjects")
    listed = fields.pop("subjects", None)
    if not isinstance(listed, simdjson.Array):
        raise InputError(f"`subjects` must be a list, as in {EXAMPLE}.")
    limits.check_shape(len(listed), len(reader.features), "The request")
    ids, rows, sites, covariates = _bare_columns([*listed]) or _columns(listed)
    X = _matrix(rows, ids, reader, count_lists(text) - 1)
    return reader.subjects(X, ids, sites, covariates), fields


def _columns(listed: simdjson.Array) -> Columns:
    given = [fields_of(subject, "features") for subject in listed]
    subjects = ENVELOPE.validate_python({"subjects": given})["subjects"]
    return [[subject.get(field) for subject in subjects] for field in SUBJECT_FIELDS]


def _bare_columns(subjects: list[Any]) -> Columns | None:
    """Subjects that are just a text `id` and `features` leave `_columns` nothing to check."""
    try:
        ids, rows = [s["id"] for s in subjects], [s["features"] for s in subjects]
        bare = sum(map(len, subjects)) == 2 * len(ids) and max(map(str.__len__, ids)) <= LONGEST_ID
    except (KeyError, TypeError, ValueError):
        return None
    return [ids, rows, None, None] if bare else None


def _matrix(rows: list[Any], ids: list[str | None], reader: SubjectReader, lists: int) -> Floats:
    width = len(reader.features)
    # `as_buffer` flattens lists within lists, which would shift values to other features.
    flat = lists == [*map(type, rows)].count(simdjson.Array)
    buffers = []
    for i, row in enumerate(rows):
        try:
            buffer = row.as_buffer(of_type="d") if flat and len(row) == width else None
        except (TypeError, AttributeError):  # A null, a name or a fault: the reader will see.
            buffer = None
        buffers.append(buffer or _row(row, subject_name(ids[i], i), reader).data)
    return np.ndarray((len(rows), width), np.float64, bytearray().join(buffers))


def _row(features: Any, subject: str, reader: SubjectReader) -> Floats:
    if isinstance(features, simdjson.Array):
        return reader.row(features.as_list(), subject)
    if not isinstance(features, simdjson.Object):
        raise InputError(f"{subject}: `features` must be an object by name, or a list.")
    named = features.as_dict()
    # A dict hides a repeated name; simdjson's own keys do not.
    names = list(named if len(named) == len(features) else features)
    try:
        columns = reader.columns(names)
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None
    values = list(named.values()) if len(named) == len(names) else [named[key] for key in names]
    return reader.row(values, subject, columns)


def _plain(value: Any) -> Any:
    if type(value) is simdjson.Object:
        return value.as_dict()
    return value.as_list() if type(value) is simdjson.Array else value


def _why_unreadable(body: bytes) -> str:
    """simdjson does not say where. The standard parser does, and it reads NaN and 1e999."""
    try:
        place = next(_non_finite(json.loads(body.decode()), ""), None)
    except json.JSONDecodeError as error:
        return f"The body is not valid JSON: {error}."
    except (ValueError, RecursionError):
        place = None
    if place is None:
        return "The body is not valid JSON in UTF-8, or is nested too deeply."
    return f"{place.lstrip('.')} is not a finite number in range. Send null for a missing value."


def _non_finite(value: object, place: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _non_finite(item, f"{place}.{key[:80]}")
    elif isinstance(value, list):
        for i, item in enumerate(value):
            yield from _non_finite(item, f"{place}[{i}]")
    elif (isinstance(value, float) and not math.isfinite(value)) or (
        isinstance(value, int) and not -(2**63) <= value < 2**64
    ):
        yield place
