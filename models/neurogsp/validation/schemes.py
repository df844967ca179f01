"""The ways to divide a cohort into training and test subjects."""

from abc import abstractmethod
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field

from neurogsp.arrays import Ints
from neurogsp.cohort import Cohort
from neurogsp.spec import Spec
from neurogsp.validation.results import BoundName
from neurogsp.validation.splits import (
    Split,
    balanced_rows,
    group_codes,
    splits_of,
    stratified_folds,
    stratified_holdout,
)

USUAL_FOLDS = 10
Repeats = Annotated[int, Field(ge=1, le=1000)]
Dropout = Annotated[float, Field(ge=0, lt=1)]


def groups_per_class(cohort: Cohort) -> list[int]:
    """Unrelated subjects in each class."""
    units = group_codes(cohort.groups, len(cohort.y))
    return [len(np.unique(units[cohort.y == c])) for c in range(len(cohort.classes))]


class BaseScheme(Spec):
    @abstractmethod
    def draw(self, cohort: Cohort, rng: np.random.Generator) -> list[Split]:
        """The splits of one repeat."""

    def n_splits(self, cohort: Cohort) -> int:
        """In one repeat."""
        return 1

    def settled(self, cohort: Cohort) -> Self:
        """With what was left to the cohort filled in."""
        return self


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

    def n_splits(self, cohort: Cohort) -> int:
        return self.folds or min(USUAL_FOLDS, self.per_class(cohort), *groups_per_class(cohort))

    def settled(self, cohort: Cohort) -> Self:
        return self.model_copy(update={"folds": self.n_splits(cohort)})

    def draw(self, cohort: Cohort, rng: np.random.Generator) -> list[Split]:
        rows = self.rows(cohort, rng)
        groups = None if cohort.groups is None else cohort.groups[rows]
        site = cohort.context.take(rows).site
        folds = stratified_folds(cohort.y[rows], self.n_splits(cohort), groups, rng, site)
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

    def n_splits(self, cohort: Cohort) -> int:
        assert cohort.context.site is not None
        return len(set(cohort.context.site.tolist()) - {""})

    def draw(self, cohort: Cohort, rng: np.random.Generator) -> list[Split]:
        """A subject without a site could be from the left-out one, so it takes no part."""
        site, groups = cohort.context.site, group_codes(cohort.groups, len(cohort.y))
        assert site is not None
        known = np.flatnonzero(site != "")
        return [
            Split(split.train[~np.isin(groups[split.train], groups[split.test])], split.test)
            for split in splits_of(np.unique(site[known], return_inverse=True)[1], known)
        ]


class Rub(Reshuffled):
    """Paper 2's resubstitution with upper-bound correction: fit to all, and subtract a bound."""

    method: Literal["rub"] = "rub"
    bound: BoundName = "concentration"
    significance: float = Field(default=0.05, gt=0, le=0.5)
    dropout: Dropout = 0.0
    """For the PAC-Bayes bound."""

    def draw(self, cohort: Cohort, rng: np.random.Generator) -> list[Split]:
        rows = self.rows(cohort, rng)
        return [Split(rows, rows[:0])]


AnyScheme = KFold | Holdout | LeaveSiteOut | Rub


def _spelt_out(scheme: object) -> object:
    """A method's name stands for its defaults, and settings without one are k-fold's."""
    if isinstance(scheme, str):
        return {"method": scheme}
    return {"method": "k-fold"} | scheme if isinstance(scheme, dict) else scheme


Scheme = Annotated[AnyScheme, Field(discriminator="method"), BeforeValidator(_spelt_out)]
