"""Several datasets as one cohort, for a job on old and new subjects together."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from neurogsp.arrays import Floats, Strings
from neurogsp.cohort import Cohort, Context
from neurogsp.errors import InputError, quoted
from neurogsp.imaging.space import ImageSpace
from neurogsp.readers.dataset import Dataset, Description, Exclusion
from neurogsp.readers.names import bare, folded, one_spelling, person_key
from neurogsp.readers.repeats import check_duplicate_rows, repeat_scans


def combine(datasets: Sequence[Dataset]) -> Dataset:
    if len(datasets) == 1:
        return datasets[0]
    space = _shared_space(datasets)
    features = space.feature_names() if space else _shared_features(datasets)
    X = np.vstack([_matrix(dataset.cohort, features) for dataset in datasets])
    cohorts = [dataset.cohort for dataset in datasets]
    spelt = one_spelling([name for cohort in cohorts for name in cohort.classes])
    classes = tuple(dict.fromkeys(spelt))
    codes = iter(map(classes.index, spelt))
    y = np.concatenate([np.array([next(codes) for _ in c.classes])[c.y] for c in cohorts])
    notes: list[str] = []
    subjects, group_names = _subjects(datasets, notes)
    notes += check_duplicate_rows(X, subjects, group_names)
    groups = None if group_names is None else np.unique(group_names, return_inverse=True)[1]
    cohort = Cohort(X, y, classes, features, tuple(subjects), groups, _context(cohorts, notes))
    return Dataset(cohort, _description(datasets, notes), space, group_names)


def _shared_space(datasets: Sequence[Dataset]) -> ImageSpace | None:
    spaces = [dataset.space for dataset in datasets if dataset.space]
    if not spaces:
        return None
    if len(spaces) < len(datasets) or len({space.maps for space in spaces}) > 1:
        raise InputError("Datasets of maps combine only with datasets of the same maps.")
    for number, space in enumerate(spaces, start=1):
        spaces[0].grid.require(space.grid, f"dataset {number}", "dataset 1")
    mask = np.logical_and.reduce([space.mask for space in spaces])
    if not mask.any():
        raise InputError("The datasets' masks share no voxel. Upload them with one mask.")
    return replace(spaces[0], mask=mask)


def _shared_features(datasets: Sequence[Dataset]) -> tuple[str, ...]:
    """Those that all have. Any other must have been set aside by the dataset that lacks it."""
    kept = [{folded(name): name for name in d.cohort.features} for d in datasets]
    everywhere = {key: name for own in kept for key, name in own.items()}
    for number, (dataset, own) in enumerate(zip(datasets, kept, strict=True), start=1):
        seen = own.keys() | set(map(folded, dataset.schema.roles))
        if lacking := [name for key, name in everywhere.items() if key not in seen]:
            raise InputError(
                f"Dataset {number} lacks the features {quoted(lacking)}. Upload the datasets "
                "with the same columns, or list the others under `ignore`."
            )
    shared = tuple(n for n in datasets[0].cohort.features if all(folded(n) in own for own in kept))
    if not shared:
        raise InputError("No feature passed the quality control of every dataset.")
    return shared


def _matrix(cohort: Cohort, features: tuple[str, ...]) -> Floats:
    if cohort.features == features:
        return cohort.X
    exact = {name: j for j, name in enumerate(cohort.features)}
    loose = {folded(name): j for name, j in exact.items()}
    return cohort.X[:, [exact[n] if n in exact else loose[folded(n)] for n in features]]


def _subjects(datasets: Sequence[Dataset], notes: list[str]) -> tuple[list[str], Strings | None]:
    subjects, groups = [], []
    for number, dataset in enumerate(datasets, start=1):
        prefix = f"{number}:" if dataset.description.numbered else ""
        ids = [prefix + subject for subject in dataset.cohort.subjects]
        subjects += ids
        if dataset.group_names is not None:
            groups += dataset.group_names.tolist()
        elif dataset.cohort.groups is not None:
            groups += [f"{number}:{code}" for code in dataset.cohort.groups]
        else:
            groups += map(person_key, ids)
    counts = Counter(subject.casefold() for subject in subjects)
    if repeated := sorted({subject for subject in subjects if counts[subject.casefold()] > 1}):
        raise InputError(
            f"{len(repeated)} subject ids are in more than one of the datasets. Name each dataset "
            "once, and upload only the new subjects; a repeat scan needs its own id and a "
            "`keep_together` column."
        )
    grouped = any(dataset.cohort.groups is not None for dataset in datasets)
    return subjects, np.array(groups) if grouped or repeat_scans(subjects, notes) else None


def _context(cohorts: Sequence[Cohort], notes: list[str]) -> Context:
    def joined(parts: Sequence[Any], blank: object) -> Any:
        pairs = zip(parts, cohorts, strict=True)
        column = np.concatenate([np.full(len(c.y), blank) if p is None else p for p, c in pairs])
        return np.array(one_spelling(column.tolist())) if blank == "" else column

    sites = [cohort.context.site for cohort in cohorts]
    own = [{bare(name): v for name, v in c.context.covariates.items()} for c in cohorts]
    names = {bare(name): name for c in reversed(cohorts) for name in c.context.covariates}
    covariates = {}
    for key, name in names.items():
        parts = [values.get(key) for values in own]
        if len(textual := {part.dtype.kind == "U" for part in parts if part is not None}) > 1:
            notes.append(f"The covariate {name!r} is text in one dataset only, and was left out.")
        else:
            covariates[name] = joined(parts, "" if True in textual else np.nan)
    return Context(None if all(site is None for site in sites) else joined(sites, ""), covariates)


def _description(datasets: Sequence[Dataset], notes: list[str]) -> Description:
    parts = [dataset.description for dataset in datasets]

    def gathered(field: str) -> list[Exclusion]:
        return list(dict.fromkeys(item for part in parts for item in getattr(part, field)))

    return Description(
        files=[name for part in parts for name in part.files],
        roles={name: role for part in reversed(parts) for name, role in part.roles.items()},
        ignored_columns=gathered("ignored_columns"),
        excluded_subjects=gathered("excluded_subjects"),
        excluded_features=gathered("excluded_features"),
        unmatched_subjects=gathered("unmatched_subjects"),
        quality=next((part.quality for part in parts if part.quality), None),
        measures=list(dict.fromkeys(name for part in parts for name in part.measures)),
        notes=list(dict.fromkeys([*(note for part in parts for note in part.notes), *notes])),
    )
