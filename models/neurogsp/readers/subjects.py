"""The one path by which new subjects' names are matched and their values checked.

JSON, V2 tensors and files all end here. No message repeats a feature's value.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from neurogsp.arrays import Floats, Ints, Strings
from neurogsp.cohort import Context
from neurogsp.errors import InputError, quoted, subject_name
from neurogsp.readers.dataset import InputSchema
from neurogsp.readers.names import bare, category, category_key, folded, spellings

NUMBER_TYPES = frozenset({float, int, type(None)})
NO_CONTEXT = Context()
OTHER_COLUMN = -1


@dataclass(frozen=True, slots=True)
class Subjects:
    X: Floats
    """(n, m) in the model's order; NaN is a missing value."""
    ids: Sequence[str | None]
    context: Context
    imputed: Sequence[Sequence[str]]
    """The names of each subject's missing features."""


class SubjectReader:
    """Built once for a loaded model."""

    def __init__(
        self,
        schema: InputSchema,
        features: Sequence[str],
        needs_site: bool = False,
        needs_covariates: Sequence[str] = (),
    ) -> None:
        self.schema = schema
        self.features = list(features)
        self.needs_site = needs_site
        self.needs_covariates = tuple(needs_covariates)
        self._last_match: tuple[list[str], Ints] | None = None

    def columns(self, names: Sequence[str]) -> Ints | None:
        """Where each of the model's features stands in `names`; None if they are the same."""
        names = names if isinstance(names, list) else list(names)
        if names == self.features:
            return None
        # A caller sends the same order every time.
        if (last := self._last_match) is None or last[0] != names:
            last = self._last_match = (names.copy(), self._match(names))
        return last[1]

    def row(self, values: Sequence[Any], subject: str, columns: Ints | None = None) -> Floats:
        """Parsed JSON values as one row. `subject` is how a message names it."""
        if columns is not None:
            values = [values[j] for j in columns.tolist()]
        if len(values) != len(self.features):
            raise self._wrong_length(subject, len(values))
        if not NUMBER_TYPES.issuperset(map(type, values)):
            pairs = zip(self.features, values, strict=True)
            wrong = [name for name, value in pairs if type(value) not in NUMBER_TYPES]
            raise InputError(
                f"{subject}: {quoted(wrong)} must be a number, or null for a missing value."
            )
        try:
            return np.array(values, np.float64)
        except OverflowError:
            raise InputError(f"{subject} has a number too large to be a measure.") from None

    def subjects(
        self,
        X: Floats,
        ids: Sequence[str | None] | None = None,
        sites: Sequence[object] | None = None,
        covariates: Sequence[Mapping[str, object] | None] | None = None,
    ) -> Subjects:
        """Check (n, m) values that are in the model's order, with NaN for a missing one."""
        n, m = X.shape
        ids = [None] * n if ids is None else ids
        if n == 0:
            raise InputError("There is no subject. Send at least one.")
        if m != len(self.features):
            raise self._wrong_length("Each subject", m)
        imputed = [()] * n if math.isfinite(np.vdot(X, X)) else self._imputed(X, ids)
        if not (self.needs_site or self.needs_covariates):
            return Subjects(X, ids, NO_CONTEXT, imputed)
        return Subjects(X, ids, self._context(ids, sites, covariates), imputed)

    def knows(self, name: str) -> bool:
        return self.position(name) is not None

    def position(self, name: str) -> int | None:
        """A name's place among the features; OTHER_COLUMN for any other column of the upload."""
        exact = self._positions.get(name)
        return self._folded_positions.get(folded(name)) if exact is None else exact

    @cached_property
    def _positions(self) -> dict[str, int]:
        others = dict.fromkeys(self.schema.roles, OTHER_COLUMN)
        return others | {name: j for j, name in enumerate(self.features)}

    @cached_property
    def _folded_positions(self) -> dict[str, int]:
        keys = [folded(name) for name in self._positions]
        counts = Counter(keys)
        pairs = zip(keys, self._positions.values(), strict=True)
        return {key: j for key, j in pairs if counts[key] == 1}

    def _match(self, names: list[str]) -> Ints:
        found = [-1] * len(self.features)
        unknown, repeated = [], []
        for place, name in enumerate(names):
            if (j := self.position(name)) is None:
                unknown.append(name)
            elif j != OTHER_COLUMN:
                if found[j] >= 0:
                    repeated.append(name)
                found[j] = place
        missing = [name for name, place in zip(self.features, found, strict=True) if place < 0]
        faults = [
            f"{fault}: {quoted(listed, 20)} ({fix})."
            for fault, listed, fix in (
                ("Missing", missing, "send each; null or an empty cell stands for no value"),
                ("Never seen in training", unknown, "rename or remove them"),
                ("Repeated", repeated, "send each once"),
            )
            if listed
        ]
        if faults:
            raise InputError(f"The features do not match the model's. {' '.join(faults)}")
        return np.array(found)

    def _wrong_length(self, subject: str, length: int) -> InputError:
        return InputError(
            f"{subject} has {length} feature values and the model takes {len(self.features)}. "
            f"Send them by name, or all in the model's order: {quoted(self.features, 3)}."
        )

    def _imputed(self, X: Floats, ids: Sequence[str | None]) -> list[Sequence[str]]:
        if np.isinf(X).any():
            i, j = np.argwhere(np.isinf(X))[0]
            raise InputError(
                f"{subject_name(ids[i], i)}: {self.features[j]!r} is infinite. "
                "Send a finite number, or null for a missing value."
            )
        imputed: list[Sequence[str]] = [()] * len(X)
        missing = np.isnan(X)
        for i in np.flatnonzero(missing.any(axis=1)):
            imputed[i] = [self.features[j] for j in np.flatnonzero(missing[i]).tolist()]
        return imputed

    def _context(
        self,
        ids: Sequence[str | None],
        sites: Sequence[object] | None,
        covariates: Sequence[Mapping[str, object] | None] | None,
    ) -> Context:
        site = None
        if self.needs_site:
            site = _categorical(sites or [None] * len(ids), self.schema.sites)
            if (unknown := np.flatnonzero(site == "")).size:
                raise InputError(
                    f"{subject_name(ids[unknown[0]], unknown[0])} has no `site`. This model "
                    f"adjusts for it and knows {quoted(self.schema.sites)}."
                )
        given = [
            {bare(name): value for name, value in (values or {}).items()}
            for values in covariates or [None] * len(ids)
        ]
        return Context(site, {n: self._covariate(n, given, ids) for n in self.needs_covariates})

    def _covariate(
        self, name: str, given: list[dict[str, Any]], ids: Sequence[str | None]
    ) -> Floats | Strings:
        key, categories = bare(name), self.schema.covariates.get(name)
        for i, values in enumerate(given):
            if key not in values:
                raise InputError(
                    f"{subject_name(ids[i], i)} has no covariate {name!r}. This model adjusts "
                    f"for {quoted(self.needs_covariates)}; send them under `covariates` or as "
                    "columns of the file."
                )
            if categories is None and not _is_number(values[key]):
                raise InputError(
                    f"{subject_name(ids[i], i)}: the covariate {name!r} must be a finite number, "
                    "as it was in training."
                )
        column = [values[key] for values in given]
        return np.array(column, float) if categories is None else _categorical(column, categories)


def _is_number(value: Any) -> bool:
    if isinstance(value, float):
        return not math.isinf(value)
    return value is None or (type(value) is int and value.bit_length() < 1024)


def _categorical(cells: Sequence[object], known: Sequence[str]) -> Strings:
    """Spelt as in training. An unseen category passes, for the model to judge."""
    usual = spellings(known)
    return np.array([usual.get(category_key(text), text) for text in map(category, cells)])
