"""New subjects from files, read as the training cohort was and matched to a model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from neurogsp.arrays import Floats
from neurogsp.errors import InputError, quoted
from neurogsp.readers.brainvisa import chosen_measures
from neurogsp.readers.identify import find_column
from neurogsp.readers.joining import aligned, merged
from neurogsp.readers.names import USUAL_NAMES, usual_role
from neurogsp.readers.options import FileOptions, Limits, SourceFile
from neurogsp.readers.sources import opened
from neurogsp.readers.subjects import OTHER_COLUMN, SubjectReader, Subjects
from neurogsp.readers.table import Reading, Table


def read_subjects(
    files: Sequence[SourceFile | Path | str],
    reader: SubjectReader,
    options: FileOptions | None = None,
    limits: Limits | None = None,
    scratch: Path | None = None,
) -> Subjects:
    schema = reader.schema
    named = [name for name, role in schema.roles.items() if role not in ("excluded", "ignored")]
    id_columns = [name for name in named if schema.roles[name] == "subject"]
    reading = Reading(options or FileOptions(), limits or Limits(), named, id_columns, reader.knows)
    with opened(files, chosen_measures(schema.measures), reading, scratch) as sources:
        tables = list(sources.tables)
        if sources.images:
            from neurogsp.readers.maps import new_maps

            if schema.space is None:
                raise InputError("This model was trained on a table, so it cannot read NIfTI maps.")
            tables.insert(0, new_maps(sources.images, sources.subject_keys, schema.space, reading))
        elif schema.space and not any(len(t.names) >= len(reader.features) for t in tables):
            raise InputError(f"This model takes NIfTI maps. Send {quoted(schema.space.maps)}.")
    table = _joined(tables, reader)
    if absent := [name for name in reading.options.subject if not table.id_columns]:
        raise InputError(f"`subject` names {quoted(absent)}, which no column is.")
    ids = None if table.ids is None else [subject or None for subject in table.ids]
    X = _features(table, reader)
    if (empty := np.flatnonzero(np.isnan(X).all(axis=1))).size:
        raise InputError(
            f"{table.place(empty[0])} has no value for any feature. Fill it in, or delete the row "
            "if it holds units or a remark."
        )
    return reader.subjects(X, ids, _sites(table, reader), _covariates(table, reader))


def _joined(tables: list[Table], reader: SubjectReader) -> Table:
    """Everyone with measures gets an answer or an error; a table of covariates may list more."""
    measured = [
        t for t in tables if any(reader.position(n) not in (None, OTHER_COLUMN) for n in t.names)
    ]
    tables.sort(key=lambda table: not any(table is other for other in measured))
    joined, unmatched = aligned(tables, [])
    expected = {subject for table in measured for subject in table.ids or ()}
    if lost := [f"{who.name} is {who.reason}" for who in unmatched if who.name in expected]:
        raise InputError(f"Each subject must be in every file: {'; '.join(lost[:10])}.")
    return merged(joined, lambda name: reader.schema.roles.get(name) in ("ignored", "excluded"))


def _features(table: Table, reader: SubjectReader) -> Floats:
    unnamed = [j for j, name in enumerate(table.names) if name[:1] == "x" and name[1:].isdigit()]
    if table.positional and unnamed and not reader.knows("x0"):
        table.require_numbers(unnamed)
        return table.matrix(unnamed)
    # An id, label or covariate under its usual name is no feature, even if training had none.
    given = [
        j
        for j, name in enumerate(table.names)
        if reader.knows(name) or not (usual_role(name) or (table.sparse and ":" in name))
    ]
    names, values = [table.names[j] for j in given], table.matrix(given)
    if table.sparse:  # old BrainVISA files have no row for a sulcus that was not found
        absent = sorted({name for name in reader.features if ":" in name} - set(names))
        names += absent
        values = np.hstack([values, np.full((len(table), len(absent)), np.nan)])
    order = reader.columns(names)
    used = given if order is None else [given[k] for k in order.tolist() if k < len(given)]
    table.require_numbers(used)
    return values if order is None else values[:, order]


def _sites(table: Table, reader: SubjectReader) -> list[str] | None:
    trained = [name for name, role in reader.schema.roles.items() if role == "site"]
    if not reader.needs_site:
        return None
    column = find_column(table.names, [*trained, *USUAL_NAMES["site"]])
    return None if column is None else table.cells(column)


def _covariates(table: Table, reader: SubjectReader) -> list[dict[str, object]]:
    rows: list[dict[str, object]] = [{} for _ in range(len(table))]
    for name in reader.needs_covariates:
        if (column := find_column(table.names, [name])) is not None:
            cells: Sequence[object] = table.cells(column)
            if reader.schema.covariates.get(name) is None:
                table.require_numbers([column])
                cells = table.values[:, column].tolist()
            for row, cell in zip(rows, cells, strict=True):
                row[name] = cell
    return rows
