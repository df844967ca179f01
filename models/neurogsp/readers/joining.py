"""Several tables as one: stacked where they have the same columns, else joined on the id."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from neurogsp.errors import InputError, quoted
from neurogsp.readers.dataset import Exclusion
from neurogsp.readers.names import category_key, folded, subject_key
from neurogsp.readers.table import Fault, Table, side_by_side


def stacked(tables: Sequence[Table]) -> list[Table]:
    """One file a site or a subject: tables with the same columns go one below the other."""
    if len(tables) < 2:
        return list(tables)
    alike = defaultdict(list)
    for table in tables:
        alike[frozenset(map(folded, table.names)), table.ids is None].append(table)
    return [_stack(group) if len(group) > 1 else group[0] for group in alike.values()]


def _stack(tables: list[Table]) -> Table:
    first = tables[0]
    parts = [first]
    for table in tables[1:]:
        position = {folded(name): j for j, name in enumerate(table.names)}
        position |= {name: j for j, name in enumerate(table.names) if name != folded(name)}
        order = [position.get(name, position[folded(name)]) for name in first.names]
        parts.append(table.select(order))
    faults: dict[int, Fault] = {}
    for part in parts:
        for j, fault in part.faults.items():
            faults[j] = fault.after(faults.get(j))
    texts = sorted({j for part in parts for j in part.text})
    return replace(
        first,
        source=f"{first.source} and {len(parts) - 1} more",
        values=np.vstack([part.values for part in parts]),
        text={j: [cell for part in parts for cell in part.cells(j)] for j in texts},
        faults=faults,
        places=[part.place(i) for part in parts for i in range(len(part))],
        ids=None if first.ids is None else [s for part in parts for s in part.ids or ()],
        id_columns=tuple({name: None for part in parts for name in part.id_columns}),
    )


def aligned(tables: Sequence[Table], notes: list[str]) -> tuple[list[Table], list[Exclusion]]:
    """The tables with the same subjects in the same order, and who was not in all of them."""
    if len(tables) == 1:
        return list(tables), []
    if any(table.ids is None for table in tables):
        return _by_position(tables, notes), []
    key = _key(tables, notes)
    rows: list[dict[str, list[int]]] = []
    for table in tables:
        rows.append(defaultdict(list))
        for i, subject in enumerate(table.ids or ()):
            rows[-1][key(subject) if subject else f"\0{table.place(i)}"].append(i)
    shared = [subject for subject in rows[0] if all(subject in own for own in rows)]
    if not shared:
        seen = "; ".join(f"{t.source!r} has {quoted((t.ids or [])[:2])}" for t in tables[:5])
        _refuse_nearly_alike(tables)
        raise InputError(
            f"No subject is in every file: {seen}. Use the same ids in each, or set `subject` to "
            "the id columns."
        )
    chosen: list[list[int]] = [[] for _ in tables]
    for subject in shared:
        repeats = [(t, own[subject]) for t, own in zip(tables, rows, strict=True)]
        if len(several := [(t, found) for t, found in repeats if len(found) > 1]) > 1:
            table, found = several[0]
            raise InputError(
                f"{table.place(found[1])} repeats the id of {table.place(found[0])}, and so does "
                f"{several[1][0].source!r}, so their rows cannot be paired. Give each scan an id."
            )
        count = max(len(found) for _, found in repeats)
        for kept, (_, found) in zip(chosen, repeats, strict=True):
            kept += found * (count // len(found))
    taken = [table.take(kept) for table, kept in zip(tables, chosen, strict=True)]
    return taken, _unmatched(tables, rows)


def _refuse_nearly_alike(tables: Sequence[Table]) -> None:
    for first, second in combinations(tables[:50], 2):
        own, other = ({folded(name): name for name in t.names} for t in (first, second))
        odd = [(own | other)[key] for key in sorted(own.keys() ^ other.keys())]
        if len(odd) < len(own.keys() & other.keys()):
            raise InputError(
                f"{first.source!r} and {second.source!r} cannot be stacked, as only one of them "
                f"has {quoted(odd)}, nor joined, as no subject is in every file. Give them the "
                "same columns."
            )


def _key(tables: Sequence[Table], notes: list[str]) -> Callable[[str], str]:
    """Ids match loosely only where that cannot take two subjects for one."""
    spelt = [set(table.ids or ()) for table in tables]
    keys = [set(map(subject_key, ids)) for ids in spelt]
    if any(len(ids) != len(own) for ids, own in zip(spelt, keys, strict=True)):
        return str
    if loose := len(set.intersection(*keys)) - len(set.intersection(*spelt)):
        notes.append(f"{loose} ids were matched despite letter case, 'sub-' or leading zeros.")
    return subject_key


def _unmatched(tables: Sequence[Table], rows: list[dict[str, list[int]]]) -> list[Exclusion]:
    unmatched: dict[str, list[Exclusion]] = {}
    for table, own in zip(tables, rows, strict=True):
        for subject, found in own.items():
            absent = [
                t.source for t, other in zip(tables, rows, strict=True) if subject not in other
            ]
            if absent and subject not in unmatched:
                name = (table.ids or [])[found[0]] or table.place(found[0])
                places = [f" ({table.place(row)})" for row in found] if len(found) > 1 else [""]
                reasons = (f"not in {quoted(absent)}{place}" for place in places)
                unmatched[subject] = [Exclusion(name=name, reason=reason) for reason in reasons]
    return [row for own_rows in unmatched.values() for row in own_rows]


def _by_position(tables: Sequence[Table], notes: list[str]) -> list[Table]:
    named = [table for table in tables if not table.positional]
    if len(named) > 1 or sum(table.ids is not None for table in tables) > 1:
        lacking = [table.source for table in tables if table.ids is None]
        raise InputError(
            f"{quoted(lacking)} has no id column to join the files on. Add a column "
            "'subject_id', or set `subject` to its name."
        )
    if len({len(table) for table in tables}) > 1:
        sizes = ", ".join(f"{table.source!r} {len(table)}" for table in tables)
        raise InputError(f"Arrays without ids are joined row by row, and the rows differ: {sizes}.")
    notes.append("An array has no ids, so the files were joined row by row.")
    ids = next((table.ids for table in tables if table.ids is not None), None)
    return [replace(table, ids=ids) for table in tables]


def merged(tables: Sequence[Table], ignored: Callable[[str], bool] = lambda name: False) -> Table:
    """Aligned tables as one. A column that several have is kept once, and they must agree."""
    if len(tables) == 1:
        return tables[0]
    seen: dict[str, tuple[Table, int]] = {}
    parts = []
    for table in tables:
        keys = [folded(name) for name in table.names]
        for j, key in enumerate(keys):
            if key in seen and not ignored(table.names[j]):
                _require_agreement(*seen[key], table, j)
        fresh = [j for j, key in enumerate(keys) if key not in seen]
        seen |= {keys[j]: (table, j) for j in fresh}
        parts.append(table.select(fresh))
    return side_by_side(parts)


def _require_agreement(first: Table, j: int, second: Table, k: int) -> None:
    # Tools round the same measure differently.
    same = np.isclose(first.values[:, j], second.values[:, k], rtol=1e-4, atol=0, equal_nan=True)
    if j in first.text and k in second.text and first.is_text(j):
        pairs = zip(first.text[j], second.text[k], strict=True)
        same = np.array([category_key(a) == category_key(b) for a, b in pairs])
    if not same.all():
        row = int(same.argmin())
        raise InputError(
            f"The column {first.names[j]!r} differs between {first.place(row)} and "
            f"{second.place(row)}. Correct it, rename it in one file, or list it under `ignore`."
        )
