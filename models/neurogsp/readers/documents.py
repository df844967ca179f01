"""Subjects as JSON: the API's own form, and the forms that pandas and R write."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from neurogsp.errors import InputError, quoted
from neurogsp.readers.binary import COLUMN_OF_KEY, FEATURE_NAME_KEYS
from neurogsp.readers.builder import TableBuilder
from neurogsp.readers.options import Limits, SourceFile
from neurogsp.readers.table import Reading, Table

BYTES_IN_MEMORY = 20  # for each byte of JSON, once it is parsed
RECORD_KEYS = ("subjects", "data", "records", "rows")
FORMS = (
    'Send {"subjects": [{"id": "s1", "label": "HC", "features": {"name": 1.5}}]}, a list of flat '
    "records, or an object of equally long columns."
)


def read_json(file: SourceFile, reading: Reading) -> Table:
    return document_table(load_json(file, reading.limits), file.name, reading)


def load_json(file: SourceFile, limits: Limits) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            repeated = [key for key, n in Counter(key for key, _ in pairs).items() if n > 1]
            raise InputError(f"{file.name!r} repeats {quoted(repeated)} within one object.")
        return members

    if not (size := BYTES_IN_MEMORY * file.path.stat().st_size):
        raise InputError(f"{file.name!r} is empty. {FORMS}")
    limits.check("unpacked_bytes", size, f"Once parsed, {file.name!r}")
    try:
        return json.loads(file.path.read_bytes(), object_pairs_hook=unique)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(
            f"{file.name!r} is not valid JSON at line {error.lineno}, column {error.colno}: "
            f"{error.msg}. JSON has no comments and no comma after a last item."
        ) from None
    except (ValueError, RecursionError):
        raise InputError(f"{file.name!r} is not valid JSON in UTF-8. Export it again.") from None


def document_table(document: Any, source: str, reading: Reading) -> Table:
    names, records = _records(document, source)
    reading.limits.check("subjects", len(records), repr(source))
    rows = [
        _flat(record, names, f"{source!r}, subject {i + 1}") for i, record in enumerate(records)
    ]
    columns = list(dict.fromkeys(name for row in rows for name in row))
    if not columns:
        raise InputError(f"{source!r} has no subjects. {FORMS}")
    reading.limits.check("values", len(rows) * len(columns) // 2, repr(source))
    reading.add_covariates({name for record in records for name in record.get("covariates") or ()})
    try:
        builder = TableBuilder(source, columns, reading, unit="subject")
        builder.add_rows([list(map(row.get, columns)) for row in rows], range(1, len(rows) + 1))
        "".join([*columns, *(cell for cells in builder.text.values() for cell in cells)]).encode()
    except UnicodeError:
        raise InputError(f"{source!r} has half of a \\u surrogate pair in a text.") from None
    unnamed = names is None and isinstance(records[0].get("features"), list)
    return replace(builder.finish(), positional=unnamed)


def _records(document: Any, source: str) -> tuple[list[Any] | None, list[Any]]:
    """The names for features that come as lists, and one object a subject."""
    if isinstance(document, list):
        return None, document
    if not isinstance(document, dict):
        raise InputError(f"{source!r} has no subjects. {FORMS}")
    parts = dict(document)
    lists = [key for key in FEATURE_NAME_KEYS if _is_flat_list(parts.get(key))]
    names = parts.pop(lists[0]) if lists else None
    for key in RECORD_KEYS:
        if isinstance(items := parts.get(key), list) and items and isinstance(items[0], dict):
            return names, items
    if parts and all(isinstance(column, dict) for column in parts.values()):
        index = dict.fromkeys(key for column in parts.values() for key in column)
        return None, [{"index": i} | {k: c.get(i) for k, c in parts.items()} for i in index]
    keys = COLUMN_OF_KEY | {"X": "features", "data": "features", "rows": "features"}
    columns = {keys.get(key, key): v for key, v in parts.items() if isinstance(v, list)}
    covariates = parts.get("covariates")
    covariates = covariates if isinstance(covariates, dict) else {}
    if not all(map(_is_flat_list, covariates.values())):
        raise InputError(f"{source!r}: each of the `covariates` must list a value a subject.")
    if len({len(column) for column in (*columns.values(), *covariates.values())}) != 1:
        raise InputError(f"{source!r} has no subjects, or columns of unequal length. {FORMS}")
    if covariates:
        columns["covariates"] = _rows(covariates)
    return names, _rows(columns)


def _rows(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _is_flat_list(value: object) -> bool:
    return isinstance(value, list) and not any(isinstance(v, list | dict) for v in value[:1])


def _flat(record: Any, names: Sequence[Any] | None, place: str) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise InputError(f"{place} is not an object. {FORMS}")
    row = dict(record)
    features, covariates = row.pop("features", {}), row.pop("covariates", None) or {}
    if isinstance(features, list):
        names = [f"x{j}" for j in range(len(features))] if names is None else names
        named = dict(zip(map(str, names), features, strict=False))
        if not len(features) == len(names) == len(named):
            raise InputError(
                f"{place} has {len(features)} values for {len(set(map(str, names)))} different "
                "names. Give one value, or null, for each name."
            )
        features = named
    if not (isinstance(features, dict) and isinstance(covariates, dict)):
        raise InputError(f"{place}: `features` and `covariates` must map names to values.")
    if twice := row.keys() & features.keys() | covariates.keys() & {*row, *features}:
        raise InputError(f"{place} gives {quoted(sorted(twice))} twice. Give each once.")
    return row | covariates | features
