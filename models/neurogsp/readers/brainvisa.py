"""BrainVISA Morphologist's sulcal measures, by subject, by measure or by sulcus, as one table."""

import math
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np

from neurogsp.errors import InputError, quoted
from neurogsp.readers.table import Reading, Table

MEASURES = (
    *(
        f"{measure}_{space}"
        for measure in ("hull_junction_length", "meandepth", "maxdepth", "surface")
        for space in ("talairach", "native")
    ),
    "GM_thickness",
    "opening",
)
PAPER_MEASURES = ("hull_junction_length_talairach", "meandepth_talairach", "maxdepth_talairach")
# Files from before 2016 say "length".
_MEASURE_OF = {m.lower(): m for m in MEASURES} | {
    f"length_{space}": f"hull_junction_length_{space}" for space in ("talairach", "native")
}
_SUBJECT_FILE = re.compile(r"(_default_session\w*?|_auto|_manual)?_?sulcal_morphometry.*", re.I)

Entry = tuple[str, str, str, float]  # subject, sulcus, measure, value


def is_brainvisa(table: Table) -> bool:
    first = [name.lower() for name in table.names[:3]]
    if first[1:] == ["label", "side"]:
        return any(name.lower() in _MEASURE_OF for name in table.names[3:])
    return first[:1] == ["subject"] and _measure_in_name(table) is not None


def chosen_measures(names: Sequence[str]) -> tuple[str, ...]:
    if unknown := [name for name in names if name.lower() not in _MEASURE_OF]:
        raise InputError(f"`measures` has {quoted(unknown)}; BrainVISA's are {quoted(MEASURES)}.")
    return tuple(dict.fromkeys(_MEASURE_OF[name.lower()] for name in names)) or PAPER_MEASURES


def sulcal_table(tables: Sequence[Table], measures: Sequence[str], reading: Reading) -> Table:
    """Features are named 'S.C._left:meandepth_talairach', and sorted."""
    subjects: dict[str, dict[tuple[str, str], float]] = {}
    for table in tables:
        for subject, sulcus, measure, value in _entries(table, measures):
            earlier = subjects.setdefault(subject, {}).setdefault((sulcus, measure), value)
            if earlier != value and not (math.isnan(earlier) and math.isnan(value)):
                raise InputError(
                    f"{table.source!r} gives subject {subject!r} a second, different {measure} "
                    f"for {sulcus}. Send one labelling of each subject."
                )
    columns = sorted({column for values in subjects.values() for column in values})
    if absent := set(measures) - {measure for _, measure in columns}:
        raise InputError(
            f"The BrainVISA files lack {quoted(sorted(absent))}. Add those files, or set "
            "`measures` to the ones to use."
        )
    reading.limits.check_shape(len(subjects), len(columns))
    ids = sorted(subjects)
    values = np.array([[subjects[s].get(column, np.nan) for column in columns] for s in ids])
    names = [f"{sulcus}:{measure}" for sulcus, measure in columns]
    places = [f"the BrainVISA files of {subject!r}" for subject in ids]
    return Table("BrainVISA files", names, values, places=places, ids=ids, sparse=True)


def _measure_in_name(table: Table) -> str | None:
    stem = PurePosixPath(table.source).stem.lower()
    sulci = sum(name.endswith(("_left", "_right")) for name in table.names)
    found = [measure for name, measure in _MEASURE_OF.items() if stem.endswith(name)]
    return found[0] if found and 2 * sulci >= len(table.names) else None


def _entries(table: Table, measures: Sequence[str]) -> Iterator[Entry]:
    if (measure := _measure_in_name(table)) is not None:
        subjects = table.cells(0)
        cells = {
            j: ([name] * len(table), measure) for j, name in enumerate(table.names) if j and name
        }
    else:
        if table.names[0].lower() == "sulcus":
            subjects, sulci = [_subject_in_name(table.source)] * len(table), table.cells(0)
        else:
            sides = zip(table.cells(1), table.cells(2), strict=True)
            subjects, sulci = table.cells(0), [f"{label}_{side}" for label, side in sides]
        cells = {j: (sulci, _MEASURE_OF.get(n.lower(), "")) for j, n in enumerate(table.names)}
    wanted = [j for j, (_, name) in cells.items() if name in measures]
    table.require_numbers(wanted)
    for j in wanted:
        rows = zip(subjects, cells[j][0], table.values[:, j].tolist(), strict=True)
        yield from ((subject, sulcus, cells[j][1], value) for subject, sulcus, value in rows)


def _subject_in_name(source: str) -> str:
    path = PurePosixPath(source)
    return _SUBJECT_FILE.sub("", path.stem) or path.parent.name or path.stem
