"""One subject counted twice would fall on both sides of a split and flatter every score."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from neurogsp.arrays import Floats, Strings
from neurogsp.errors import InputError
from neurogsp.readers.names import person_key


def unique_ids(
    ids: Sequence[str], place: Callable[[int], str], groups: Strings | None
) -> list[str]:
    """An id may repeat within one of the `groups`; its later rows become 'id#2' and so on."""
    first_row: dict[str, int] = {}
    counts: Counter[int] = Counter()
    unique = []
    for i, subject in enumerate(ids):
        if not subject:
            raise InputError(
                f"{place(i)} has no subject id. Add it, or delete the row if it holds units or "
                "a remark."
            )
        first = first_row.setdefault(subject.casefold(), i)
        counts[first] += 1
        if first != i and (groups is None or groups[first] != groups[i]):
            raise InputError(
                f"{place(i)} repeats the subject id {subject!r} of {place(first)}. Remove one, "
                "or, for repeat scans, set `keep_together` to the id column."
            )
        unique.append(f"{subject}#{counts[first]}" if first != i else subject)
    return unique


def repeat_scans(ids: Sequence[str], notes: list[str]) -> bool:
    """Whether some ids differ only in a session's or a visit's number."""
    if more := len({subject.casefold() for subject in ids}) - len(set(map(person_key, ids))):
        notes.append(
            f"By their ids, {more} rows are further sessions of a person. A person's rows are "
            "kept on one side of every split."
        )
    return more > 0


def check_duplicate_rows(X: Floats, ids: Sequence[str], groups: Strings | None) -> list[str]:
    """Refuse a copied row. Rows of a few coarse scores may be equal by chance, and get a note."""
    first_with: dict[int, int] = {}
    by_chance = 0
    # Summing a row's bits is much quicker than hashing it, and clears nearly every row.
    sums = X.view(f"u{X.itemsize}").sum(axis=1)
    _, kind, counts = np.unique(sums, return_inverse=True, return_counts=True)
    for i in np.flatnonzero(counts[kind] > 1).tolist():
        row = X[i]
        first = first_with.setdefault(hash(row.tobytes()), i)
        if first == i or (groups is not None and groups[first] == groups[i]):
            continue
        if not np.array_equal(row, X[first], equal_nan=True):
            continue
        if _is_distinctive(row, X):
            raise InputError(
                f"Subjects {ids[first]!r} and {ids[i]!r} are duplicate rows: every feature is "
                "the same. Remove one, or give both the same value in a `keep_together` column."
            )
        by_chance += 1
    return [f"{by_chance} subjects have the same features as an earlier one."] if by_chance else []


def _is_distinctive(row: Floats, X: Floats) -> bool:
    """Whether no two of so many subjects would share the row, were its features independent."""
    present = np.flatnonzero(~np.isnan(row))[:200]
    sample = X[:2000, present]
    others = np.maximum((sample == row[present]).sum(axis=0) - 2, 0)
    # A fraction that nobody else has comes from a continuous scale.
    unseen = np.where(row[present] % 1 == 0, 0.5, 0.01)
    log_chance = np.log((others + unseen) / len(sample)).sum()
    return bool(log_chance + 2 * np.log(len(X)) < np.log(1e-3))
