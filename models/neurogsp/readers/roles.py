"""Which column is what, so that no id, covariate or copy of the label becomes a feature."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

import numpy as np

from neurogsp.arrays import Floats, Ints
from neurogsp.errors import InputError, quoted
from neurogsp.readers.dataset import Role
from neurogsp.readers.identify import find_column, is_counter
from neurogsp.readers.names import FREESURFER_ID, USUAL_NAMES, bare, folded, usual_role
from neurogsp.readers.options import ReadOptions
from neurogsp.readers.table import Table

PHENOTYPE_FILE = re.compile(r"participants|^cov|pheno|demog|clinical|labels|diagnos", re.I)
ID_NAME = re.compile(
    r"(?i:(.*[_. -])?(id|eid|mrn|date)"
    r"|((sub|subj|subject|participant|patient|case|record|scan)[_. -]?)?(no\.?|nr|number|code)"
    r"|case|sub|patient|record)"
    r"|.*[a-z](Id|ID|Date)"
)
SINGLE_ROLES: tuple[Role, ...] = ("label", "site", "keep_together")
OVERRIDE = "list it under `features` to use it"
ROWS_TO_JUDGE = 8  # with fewer subjects, any column may follow the labels by chance


@dataclass
class Roles:
    """Columns by position."""

    single: dict[Role, int] = field(default_factory=dict)
    covariates: list[int] = field(default_factory=list)
    ignored: dict[int, str] = field(default_factory=dict)
    features: list[int] = field(default_factory=list)

    def by_name(self, names: Sequence[str]) -> dict[str, Role]:
        roles: dict[int, Role] = {j: role for role, j in self.single.items()}
        roles |= dict.fromkeys(self.covariates, "covariate")
        roles |= dict.fromkeys(self.ignored, "ignored")
        return {names[j]: roles[j] for j in sorted(roles)}


def matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Names in any letter case, with `*` for any text."""
    exact = {folded(pattern) for pattern in patterns}
    wild = [pattern.split("*") for pattern in exact if "*" in pattern]

    def fits(name: str, parts: list[str]) -> bool:
        at = len(parts[0])
        for part in parts[1:-1]:
            if (at := name.find(part, at)) < 0:
                return False
            at += len(part)
        return name.startswith(parts[0]) and name.endswith(parts[-1], at)

    def matches(name: str) -> bool:
        return (key := folded(name)) in exact or any(fits(key, parts) for parts in wild)

    return matches if patterns else lambda name: False


def has_label(table: Table, options: ReadOptions) -> bool:
    wanted = [options.label] if options.label else USUAL_NAMES["label"]
    return find_column([table.names[j] for j in table.text], wanted) is not None


def phenotype_columns(tables: Sequence[Table], options: ReadOptions) -> set[str]:
    """The columns that only the file of diagnoses has, where other files hold the measures.

    Such a file lists subtype, onset and medication too, and these give the diagnosis away.
    """
    first, *others = tables
    if not others or not has_label(first, options):
        return set()
    elsewhere = {folded(name) for table in others for name in table.names if not usual_role(name)}
    own = {name for name in first.names if folded(name) not in elsewhere}
    imaging = any(t.sparse or any(map(FREESURFER_ID.fullmatch, t.id_columns)) for t in others)
    named = PHENOTYPE_FILE.search(PurePosixPath(first.source).name)
    few = 4 * sum(not usual_role(name) for name in own) < len(elsewhere)
    return own if elsewhere and (imaging or named or few) else set()


def assign_roles(
    table: Table, options: ReadOptions, phenotypes: set[str], covariates: set[str]
) -> Roles:
    """Named roles first, then usual names. What is left and numeric is a feature."""
    _require_present(table, options)
    is_ignored, is_chosen = matcher(options.ignore), matcher(options.features)
    by_name = {folded(name) for name in options.features}
    roles = _named_roles(table, options)
    taken = {*roles.single.values(), *roles.covariates}
    usual = {j: kind for j in table.text if (kind := usual_role(table.names[j]))}
    usual |= {j: "covariate" for j in table.text if table.names[j] in covariates and j not in usual}
    free = [
        j
        for j in sorted(usual)
        if not (j in taken or is_ignored(table.names[j]) or folded(table.names[j]) in by_name)
    ]
    for role in SINGLE_ROLES:
        found = find_column([table.names[j] for j in free], USUAL_NAMES[role])
        if found is not None and not getattr(options, role):
            roles.single[role] = free[found]
    roles.covariates = sorted({*roles.covariates, *(j for j in free if usual[j] == "covariate")})
    taken = {*roles.single.values(), *roles.covariates}

    for j, name in enumerate(table.names):
        if j in taken:
            continue
        if is_ignored(name):
            roles.ignored[j] = "listed under `ignore`"
        elif by_name and folded(name) in by_name:
            roles.features.append(j)
        elif options.features and not is_chosen(name):
            roles.ignored[j] = "not listed under `features`"
        elif table.is_text(j):
            roles.ignored[j] = "it holds text, not numbers"
        elif j in usual:
            roles.ignored[j] = f"named like a second {usual[j]} column; {OVERRIDE}"
        elif name in phenotypes and not any(pattern.strip("*") for pattern in options.features):
            roles.ignored[j] = f"it is in the file of diagnoses; {OVERRIDE}"
        elif _is_id(table, j, roles):
            roles.ignored[j] = f"it looks like an id, a date or a row number; {OVERRIDE}"
        else:
            roles.features.append(j)
    return roles


def _named_roles(table: Table, options: ReadOptions) -> Roles:
    def column(name: str, field: str) -> int:
        if (j := find_column(table.names, [name])) is None:
            raise _no_column(table, [name], field)
        return j

    roles = Roles(covariates=[column(name, "covariates") for name in options.covariates])
    for role in SINGLE_ROLES:
        name = getattr(options, role)
        if name and not (role == "keep_together" and is_id_column(table, name)):
            roles.single[role] = column(name, role)
    others = [*roles.covariates, *(j for role, j in roles.single.items() if role != "label")]
    if (label := roles.single.get("label")) in others and label is not None:
        raise InputError(f"{table.names[label]!r} is the label and cannot have another role too.")
    return roles


def is_id_column(table: Table, name: str) -> bool:
    return bare(name) in map(bare, table.id_columns)


def _require_present(table: Table, options: ReadOptions) -> None:
    """A misspelt name must not let the column that was meant become a feature."""
    if absent := [name for name in options.subject if not is_id_column(table, name)]:
        raise _no_column(table, absent, "subject")
    for option in ("features", "ignore"):
        if patterns := getattr(options, option):
            names = {folded(name) for name in (*table.names, *table.id_columns)}
            absent = [p for p in patterns if folded(p) not in names]
            if absent := [p for p in absent if "*" not in p or not any(map(matcher([p]), names))]:
                raise _no_column(table, absent, option)


def _no_column(table: Table, names: Sequence[str], option: str) -> InputError:
    columns = quoted([*table.id_columns, *table.names], 15)
    return InputError(f"`{option}` names {quoted(names)}, which no column is. There are {columns}.")


def _is_id(table: Table, j: int, roles: Roles) -> bool:
    """Subjects are often enrolled class by class, so their numbers would predict the diagnosis."""
    if not (named := ID_NAME.fullmatch(table.names[j])) and (j or len(table) < ROWS_TO_JUDGE):
        return False
    cells = table.cells(j)
    if not all(cell.isdigit() for cell in cells if cell):
        return False
    if named or is_counter(cells):
        return True
    # In the first column, distinct whole numbers are a measure only among others of their kind.
    alone = bool((np.nan_to_num(table.values[:3, 1:], posinf=0, neginf=0) % 1).any())
    in_place_of_id = table.ids is None and (alone or 1 in roles.single.values())
    return len(set(cells)) == len(cells) and (in_place_of_id or table.names[j] == "X")


def _constant_in_one_class(X: Floats, y: Ints, c: int) -> list[int]:
    """Such as a dose or a symptom score that is 0 for every control, and for few others."""
    own = np.flatnonzero(y == c)
    return [
        j
        for j in np.flatnonzero((X[own[:ROWS_TO_JUDGE]] == X[own[0]]).all(axis=0)).tolist()
        if (same := X[:, j] == X[own[0], j])[own].all() and same[y != c].mean() <= 0.25
    ]


def label_copies(X: Floats, y: Ints) -> dict[int, str]:
    """Columns that restate the diagnosis: as a code, a subtype, or by where they do not vary."""
    sizes = np.bincount(y)
    if len(y) < ROWS_TO_JUDGE or (sizes > 1).sum() < 2:
        return {}
    missing = np.isnan(X)
    copies = {}
    if (large := np.flatnonzero(sizes >= 4)).size and missing.any():
        absent = np.array([missing[y == c].mean(axis=0) for c in large])
        for j in np.flatnonzero((absent == 1).any(axis=0) & (absent <= 0.25).any(axis=0)).tolist():
            copies[j] = f"it is empty for one whole diagnosis, which gives that away; {OVERRIDE}"
    for c in np.flatnonzero(sizes >= ROWS_TO_JUDGE):
        for j in _constant_in_one_class(X, y, int(c)):
            copies[j] = f"it is the same for one whole diagnosis, which gives that away; {OVERRIDE}"
    # A code has few values, so some of the first rows are equal.
    head = np.sort(X[: 4 * len(sizes)], axis=0)
    for j in np.flatnonzero((head[1:] == head[:-1]).sum(axis=0) >= len(sizes)).tolist():
        rows = ~missing[:, j]
        values, codes = np.unique(X[rows, j], return_inverse=True)
        if 1 < len(values) <= min(rows.sum() / 4, 3 * len(sizes)) and rows.mean() > 0.75:
            pairs = len(np.unique(codes * len(sizes) + y[rows]))
            present = len(np.unique(y[rows]))
            if present > 1 and pairs in (len(values), present):
                copies[j] = f"it restates the diagnosis; {OVERRIDE}"
    return copies
