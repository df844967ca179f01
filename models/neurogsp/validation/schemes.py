"""The ways to divide a cohort into training and test subjects."""

from abc import abstractmethod
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from neurogsp.arrays import Ints
from neurogsp.cohort import Cohort
from neurogsp.spec import Spec
from neurogsp.validation.results import BoundName
from neurogsp.validation.splits import (
    Split,
    balanced_rows,
    splits_of,
    stratified_folds,
    stratified_holdout,
)

USUAL_FOLDS = 10
Repeats = Annotated[int, Field(ge=1, le=1000)]


def groups_per_class(cohort: Cohort) -> list[int]:
    """Unrelated subjects in each class."""
    units = np.arange(len(cohort.y)) if cohort.groups is None else cohort.groups
    return [len(np.unique(units[cohort.y == c])) for c in range(len(cohort.classes))]


def usual_folds(cohort: Cohort) -> int:
    return max(2, min(USUAL_FOLDS, *groups_per_class(cohort)))


class BaseScheme(Spec):
    @abstractmethod
    def draw(self, cohort: Cohort, rng: np.random.Generator) -> list[Split]:
        """The splits of one repeat."""


class Reshuffled(BaseScheme):
    repeats: Repeats = 1
    balanced: bool = False
    """Paper 2's reshuffles: each repeat draws equally many subjects from every class."""
    subjects: int | None = Field(default=None, ge=4)
    """Draw only this many subjects for each repeat, equally many from every class."""

    def rows(self, cohort: Cohort, rng: np.random.Generator) -> Ints:
        if self.subjects is None and not self.balanced:
            return np.arange(len(cohort.y))
        return balanced_rows(cohort.y, self.per_class(cohort), cohort.groups, rng)

    def per_class(self, cohort: Cohort) -> int:
        if self.subjects is None:
            return min(cohort.counts.values())
        return self.subjects // len(cohort.classes)


class KFold(Reshuffled):
    """Repeated stratified k-fold cross-validation."""

    method: Literal["k-fold"] = "k-fold"
    folds: int | None = Field(default=None, ge=2, le=100)
    """10 unless a class has fewer subjects."""

    def n_folds(self, cohort: Cohort) -> int:
        return self.folds or max(2, min(usual_folds(cohort), self.per_class(cohort)))

    def draw(self, cohort: Cohort, rng: np.random.Generator) -> list[Split]:
        rows = self.rows(cohort, rng)
        groups = None if cohort.groups is None else cohort.groups[rows]
        site = cohort.context.take(rows).site
        folds = stratified_folds(cohort.y[rows], self.n_folds(cohort), groups, rng, site)
        return splits_of(folds, rows)


class Holdout(BaseScheme):
    """Paper 1's repeated hold-out. Its machines take their validation set from the training set."""

    method: Literal["holdout"] = "holdout"
    repeats: Repeats = 200
    test_share: float = Field(default=1 / 6, ge=0.01, le=0.5)

    def draw(self, cohort: Cohort, rng: np.random.Generator) -> list[Split]:
        tested = stratified_holdout(cohort.y, self.test_share, cohort.groups, rng)
        return [Split(np.flatnonzero(~tested), np.flatnonzero(tested))]


class LeaveSiteOut(BaseScheme):
    """Each site is scored by a model fitted to the others."""

    method: Literal["leave-site-out"] = "leave-site-out"

    @property
    def repeats(self) -> int:
        return 1

    def draw(self, cohort: Cohort, rng: np.random.Generator) -> list[Split]:
        assert cohort.context.site is not None
        return splits_of(np.unique(cohort.context.site, return_inverse=True)[1])


class Rub(Reshuffled):
    """Paper 2's resubstitution with upper-bound correction: fit to all, and subtract a bound."""

    method: Literal["rub"] = "rub"
    bound: BoundName = "concentration"
    significance: float = Field(default=0.05, gt=0, le=0.5)
    dropout: float = Field(default=0.0, ge=0, lt=1)
    """For the PAC-Bayes bound."""

    def draw(self, cohort: Cohort, rng: np.random.Generator) -> list[Split]:
        rows = self.rows(cohort, rng)
        return [Split(rows, rows[:0])]


AnyScheme = KFold | Holdout | LeaveSiteOut | Rub
Scheme = Annotated[AnyScheme, Field(discriminator="method")]
