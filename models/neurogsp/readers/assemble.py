"""From an upload's tables to a dataset: joins, roles, labels, then quality control."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from neurogsp.arrays import Floats, Strings
from neurogsp.cohort import Cohort, Context
from neurogsp.errors import InputError, quoted
from neurogsp.imaging.space import ImageSpace
from neurogsp.quality import PRESETS, Findings, Quality, check_quality
from neurogsp.readers.brainvisa import chosen_measures
from neurogsp.readers.dataset import Dataset, Description, Exclusion, Role
from neurogsp.readers.documents import document_table
from neurogsp.readers.extremes import check_extremes
from neurogsp.readers.identify import identified
from neurogsp.readers.joining import aligned, merged
from neurogsp.readers.names import UNNAMED, category, category_key, folded, one_spelling, person_key
from neurogsp.readers.options import Limits, ReadOptions, SourceFile
from neurogsp.readers.repeats import check_duplicate_rows, repeat_scans, unique_ids
from neurogsp.readers.roles import (
    Roles,
    assign_roles,
    has_label,
    is_id_column,
    label_copies,
    matcher,
    phenotype_columns,
)
from neurogsp.readers.sources import Sources, opened
from neurogsp.readers.table import Reading, Table, compacted

MOST_CLASSES = 50
MOST_CATEGORIES = 10


def read_dataset(
    files: Sequence[SourceFile | Path | str],
    options: ReadOptions | None = None,
    limits: Limits | None = None,
    scratch: Path | None = None,
) -> Dataset:
    """Read a labelled cohort. Archives are unpacked under `scratch`, and removed again."""
    options = options or ReadOptions()
    reading = _reading(options, limits or Limits())
    with opened(files, chosen_measures(options.measures), reading, scratch) as sources:
        return _assemble(sources, options, reading)


def read_document(document: Any, options: ReadOptions, limits: Limits) -> Dataset:
    """Read a labelled cohort from parsed JSON."""
    reading = _reading(options, limits)
    table = identified(document_table(document, "request body", reading), reading)
    return _assemble(Sources([], [table], []), options, reading)


def _reading(options: ReadOptions, limits: Limits) -> Reading:
    named = (options.label, options.site, options.keep_together, *options.covariates)
    return Reading(options, limits, [name for name in named if name])


def _assemble(sources: Sources, options: ReadOptions, reading: Reading) -> Dataset:
    table, voxels, space, unmatched, phenotypes = _joined(sources, options, reading)
    roles = assign_roles(table, options, phenotypes, reading.covariates)
    if "label" not in roles.single:
        raise InputError(
            "No column holds the diagnosis. Call it 'diagnosis', set `label` to its name, or add "
            f"a file with ids and diagnoses. The columns are {quoted(table.names, 15)}."
        )
    labels, classes = _labels(table, roles.single["label"], options, reading.notes)
    if voxels:
        roles.ignored |= dict.fromkeys(roles.features, "the features are the maps' voxels")
        X, features = voxels.values, voxels.names
    else:
        X, features = _features(table, roles, labels, options)
    reading.limits.check_shape(*X.shape)

    by_person = bool(options.keep_together and is_id_column(table, options.keep_together))
    subjects = [str(i + 1) for i in range(len(table))] if table.ids is None else table.ids
    group_names = _group_names(table, roles, subjects, by_person, reading.notes)
    subjects = unique_ids(subjects, table.place, group_names if options.keep_together else None)
    quality = PRESETS[options.quality] if isinstance(options.quality, str) else options.quality
    found = _exclusions(X, features, labels, quality, voxels is not None)
    rows, columns = found.kept(X.shape)
    excluded_features = _listed(features, found.features)
    if not (rows.size and columns.size):
        reasons = found.features if rows.size else found.subjects
        what = "feature" if rows.size else "subject"
        raise InputError(f"No {what} is left. The first was excluded: {reasons[min(reasons)]}.")

    context = _context(table, roles, reading.notes).take(rows)
    X = compacted(X, rows, columns)
    kept = [subjects[i] for i in rows]
    group_names = None if group_names is None else group_names[rows]
    reading.notes += check_duplicate_rows(X, kept, group_names)
    features = [features[j] for j in columns]
    reading.notes += check_extremes(X, features)
    classes = [*filter({labels[i] for i in rows}.__contains__, classes)]
    cohort = Cohort(
        X,
        np.array([classes.index(labels[i]) for i in rows]),
        tuple(classes),
        tuple(features),
        tuple(kept),
        None if group_names is None else np.unique(group_names, return_inverse=True)[1],
        context,
    )
    id_roles: dict[str, Role] = {n: "subject" for n in table.id_columns if not UNNAMED.fullmatch(n)}
    description = Description(
        files=sources.names,
        roles=id_roles | roles.by_name(table.names),
        ignored_columns=_listed(table.names, roles.ignored),
        excluded_subjects=_listed(subjects, found.subjects),
        excluded_features=excluded_features,
        unmatched_subjects=unmatched,
        quality=quality,
        measures=list(chosen_measures(options.measures)) if table.sparse else [],
        notes=reading.notes,
        numbered=table.ids is None,
    )
    return Dataset(cohort, description, space, group_names)


def _joined(
    sources: Sources, options: ReadOptions, reading: Reading
) -> tuple[Table, Table | None, ImageSpace | None, list[Exclusion], set[str]]:
    tables = sorted(sources.tables, key=lambda table: not has_label(table, options))
    voxels = space = None
    if sources.images:
        from neurogsp.readers.maps import cohort_maps

        if not tables:
            raise InputError(
                "The maps need a table of diagnoses. Add a file such as participants.tsv, with "
                "the columns participant_id and diagnosis."
            )
        voxels, space = cohort_maps(sources.images, sources.subject_keys, options.mask, reading)
    tables, unmatched = aligned([*tables, voxels] if voxels else tables, reading.notes)
    if voxels:
        voxels = tables.pop()
    id_columns = tuple(name for table in tables for name in table.id_columns)
    table = replace(merged(tables, matcher(options.ignore)), id_columns=id_columns)
    return table, voxels, space, unmatched, phenotype_columns(tables, options)


def _labels(
    table: Table, column: int, options: ReadOptions, notes: list[str]
) -> tuple[list[str | None], list[str]]:
    """Each row's class ('' if unknown, None if left out), and the classes in order."""
    cells = table.cells(column)
    raw = one_spelling(cells)
    if respelt := sorted({f"{a} as {b}" for a, b in zip(cells, raw, strict=True) if a != b}):
        notes.append(f"Labels that differ only in spelling were read as one: {quoted(respelt)}.")
    renamed = {category_key(category(key)): name for key, name in options.classes.items()}
    present = {category_key(label): label for label in dict.fromkeys(raw) if label}
    if renamed and not renamed.keys() & present.keys():
        raise InputError(
            f"`classes` maps {quoted(options.classes)}, and the labels in "
            f"{table.names[column]!r} are {quoted(sorted(present.values()))}. Map those."
        )
    if renamed and (unmapped := [present[key] for key in present if key not in renamed]):
        notes.append(f"`classes` does not rename {quoted(unmapped)}.")
    class_of = {label: renamed.get(key, label) for key, label in present.items()}
    labels = [class_of.get(label, "") for label in raw]
    found = sorted({label for label in labels if label})
    if lone := [name for name, count in Counter(labels).items() if name and count == 1]:
        notes.append(f"Only one subject has the label {quoted(lone)}. Is it misspelt?")
    if len(found) > MOST_CLASSES:
        raise InputError(
            f"{table.names[column]!r} has {len(found)} different values, too many for diagnoses. "
            "Set `label` to the column that holds them."
        )
    return labels, [name for name in dict.fromkeys([*renamed.values(), *found]) if name]


def _features(
    table: Table, roles: Roles, labels: Sequence[str | None], options: ReadOptions
) -> tuple[Floats, list[str]]:
    table.require_numbers(roles.features)
    known = np.flatnonzero([bool(label) for label in labels])
    y = np.unique([label for label in labels if label], return_inverse=True)[1].astype(int)
    X = table.matrix(roles.features)
    insisted = {folded(name) for name in options.features}
    for k, reason in label_copies(X if len(known) == len(X) else X[known], y).items():
        if folded(table.names[roles.features[k]]) not in insisted:
            roles.ignored[roles.features[k]] = reason
    if len(kept := [j for j in roles.features if j not in roles.ignored]) < len(roles.features):
        X = table.matrix(kept)
    if not kept:
        why = "".join(f" {table.names[j]!r}: {r}." for j, r in list(roles.ignored.items())[:5])
        raise InputError(f"No column is a feature. Add columns or files of numeric measures.{why}")
    return X, [table.names[j] for j in kept]


def _exclusions(
    X: Floats,
    features: Sequence[str],
    labels: Sequence[str | None],
    quality: Quality | None,
    are_voxels: bool,
) -> Findings:
    found = Findings()
    missing = np.isnan(X)
    for i in np.flatnonzero(missing.all(axis=1)).tolist():
        found.subjects[i] = "it has no value for any feature"
    for i, label in enumerate(labels):
        if not label:
            found.subjects[i] = "it has no label" if label == "" else "`classes` leaves it out"
    rows, _ = found.kept(X.shape)
    if quality and rows.size:
        if are_voxels and (quality.exclude_regions or quality.complete_regions_only):
            raise InputError("`quality` cannot exclude regions of maps. Send a mask without them.")
        checked = check_quality(X if len(rows) == len(X) else X[rows], features, quality)
        found.subjects |= {int(rows[i]): reason for i, reason in checked.subjects.items()}
        found.features = checked.features
    if not are_voxels:
        for j in np.flatnonzero(missing[found.kept(X.shape)[0]].all(axis=0)).tolist():
            found.features.setdefault(j, "no subject has a value for it")
    return found


def _group_names(
    table: Table, roles: Roles, ids: Sequence[str], by_id: bool, notes: list[str]
) -> Strings | None:
    people = [person_key(subject) for subject in ids]
    if by_id or (column := roles.single.get("keep_together")) is None:
        return np.array(people) if by_id or repeat_scans(ids, notes) else None
    # A subject with no family is a group of one.
    pairs = zip(table.cells(column), people, strict=True)
    return np.array([folded(group) or f"subject {person}" for group, person in pairs])


def _context(table: Table, roles: Roles, notes: list[str]) -> Context:
    def categories(column: int) -> Strings:
        return np.array(one_spelling([cell[:200] for cell in table.cells(column)]))

    numeric = [j for j in roles.covariates if not table.is_text(j)]
    table.require_numbers(numeric)
    for j in sorted({*roles.covariates} - {*numeric}):
        if (count := len(set(table.cells(j)))) > MOST_CATEGORIES:
            notes.append(
                f"The covariate {table.names[j]!r} is text, so it was read as {count} categories. "
                "If it is a quantity, write plain numbers."
            )
    return Context(
        categories(roles.single["site"]) if "site" in roles.single else None,
        {
            table.names[j]: table.values[:, j].astype(float) if j in numeric else categories(j)
            for j in roles.covariates
        },
    )


def _listed(names: Sequence[str], reasons: dict[int, str]) -> list[Exclusion]:
    return [Exclusion(name=names[i], reason=reasons[i]) for i in sorted(reasons)]
