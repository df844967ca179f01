"""Labelled subjects, as every analysis takes them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from neurogsp.arrays import Bools, Floats, Ints, Strings
from neurogsp.errors import InputError, quoted


@dataclass(frozen=True)
class Context:
    """What is known of each subject besides the features and the label."""

    site: Strings | None = None
    """An empty string is an unknown site."""
    covariates: Mapping[str, Floats | Strings] = field(default_factory=dict)
    """Numbers (NaN when unknown) or categories (empty when unknown)."""

    def take(self, rows: Ints | Bools) -> "Context":
        site = None if self.site is None else self.site[rows]
        return Context(site, {name: values[rows] for name, values in self.covariates.items()})


@dataclass(frozen=True)
class Cohort:
    X: Floats
    """(n, m), float32 or float64; NaN is a missing value."""
    y: Ints
    """(n,) positions in `classes`."""
    classes: tuple[str, ...]
    features: tuple[str, ...]
    subjects: tuple[str, ...]
    groups: Ints | None = None
    """(n,) codes of the families or people whose rows must stay on one side of every split."""
    context: Context = field(default_factory=Context)

    @classmethod
    def from_arrays(
        cls,
        X: ArrayLike,
        labels: ArrayLike,
        *,
        features: Sequence[str] | None = None,
        subjects: Sequence[str] | None = None,
        groups: ArrayLike | None = None,
        context: Context | None = None,
    ) -> Self:
        """Classes are the sorted labels; features and subjects are numbered unless named."""
        values = np.asarray(X)
        if values.dtype != np.float32:
            values = values.astype(np.float64, copy=False)
        classes, y = np.unique(np.asarray(labels), return_inverse=True)
        if values.ndim != 2 or y.shape != values.shape[:1]:
            raise InputError(f"X has shape {values.shape} and the labels {y.shape}; rows differ.")
        if np.isinf(values).any():
            raise InputError("X holds an infinite value. Use NaN for a missing one.")
        n, m = values.shape
        return cls(
            values,
            y,
            tuple(map(str, classes)),
            tuple(f"x{j}" for j in range(m)) if features is None else tuple(features),
            tuple(str(i + 1) for i in range(n)) if subjects is None else tuple(subjects),
            None if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1],
            context or Context(),
        )

    @property
    def counts(self) -> dict[str, int]:
        sizes = np.bincount(self.y, minlength=len(self.classes))
        return dict(zip(self.classes, sizes.tolist(), strict=True))

    def take(self, rows: Ints | Bools) -> Self:
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            subjects=tuple(self.subjects[i] for i in np.arange(len(self.y))[rows].tolist()),
            groups=None if self.groups is None else self.groups[rows],
            context=self.context.take(rows),
        )

    def narrow(self, classes: Sequence[str]) -> Self:
        """The subjects of these classes, with the classes in this order."""
        if unknown := [name for name in classes if name not in self.classes]:
            raise InputError(f"No class {quoted(unknown)}; the cohort has {quoted(self.classes)}.")
        if len(set(classes)) != len(classes):
            raise InputError(f"A class is named twice in {quoted(classes)}.")
        position = np.array([classes.index(c) if c in classes else -1 for c in self.classes])
        kept = position[self.y] >= 0
        narrowed = self if kept.all() else self.take(kept)
        return replace(narrowed, y=position[narrowed.y], classes=tuple(classes))
