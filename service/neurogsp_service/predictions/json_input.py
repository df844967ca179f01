"""Reads subjects from JSON without making a Python object of each number."""

import json
import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import simdjson
from pydantic import TypeAdapter
from typing_extensions import TypedDict

from neurogsp.arrays import Floats
from neurogsp.decimals import Bytes
from neurogsp.errors import InputError, quoted, subject_name
from neurogsp.readers import Limits
from neurogsp.readers.subjects import SubjectReader, Subjects
from neurogsp_service.predictions.plain_rows import take_rows
from neurogsp_service.predictions.schemas import LONGEST_ID, SubjectFields


class Envelope(TypedDict):
    subjects: list[SubjectFields]


ENVELOPE = TypeAdapter(Envelope).validator
EXAMPLE = '{"subjects": [{"features": {"name": 1.5, ...}}]}'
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
    X, rest = take_rows(body, spelt_names, len(reader.features))
    (ids, rows, sites, covariates), fields = _parsed(rest, body, reader, limits)
    taken = [type(row) is int for row in rows]
    if sum(taken) != len(X):  # A `features` that is no subject's, or that is a number.
        (ids, rows, sites, covariates), fields = _parsed(memoryview(body), body, reader, limits)
        X, taken = X[:0], [False] * len(rows)
    if len(X) < len(rows):
        X, plain = np.empty((len(rows), X.shape[1])), X
        X[taken] = plain
        for i in np.flatnonzero(np.logical_not(taken)).tolist():
            X[i] = _row(rows[i], subject_name(ids[i], i), reader)
    return reader.subjects(X, ids, sites, covariates), fields


def _parsed(
    text: memoryview, as_sent: bytearray, reader: SubjectReader, limits: Limits
) -> tuple[Columns, dict[str, Any]]:
    fields = fields_of(parse_object(text, as_sent), "subjects")
    listed = fields.pop("subjects", None)
    if not isinstance(listed, simdjson.Array):
        raise InputError(f"`subjects` must be a list, as in {EXAMPLE}.")
    limits.check_shape(len(listed), len(reader.features), "The request")
    return _bare_columns([*listed]) or _columns(listed), fields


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
