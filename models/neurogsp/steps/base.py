"""What a recipe step is.

`prepare(rows, task)` does the step's label-free work once and returns a function that fits a
(B, n) batch of label vectors. A single fit is a batch of one.

- `rows` are training rows only, centred and without missing values. A reducer or classifier gets
  a stack (S, n, k): S is 1 when all label vectors share the rows, else B. Selections of unequal
  size are padded with columns of zeros.
- A fit depends on its own labels and `task.seed`, never on its place in the batch.
- An inner fold may lack a class, and a column may be constant. Results stay finite.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from neurogsp.arrays import Bools, Floats, Ints
from neurogsp.network import Network
from neurogsp.spec import Spec

INNER_FOLDS = 5


@dataclass(frozen=True)
class Task:
    n_classes: int
    groups: Ints | None = None
    seed: int = 0
    rows_saw_labels: bool = False
    """Whether an earlier step used the labels to make the rows."""
    rows_are_features: bool = True
    """Whether no step has selected or reduced them."""

    def inner_held_out(self, n_rows: int) -> list[Bools]:
        """Each inner fold's rows: none if there is one group. The labels play no part."""
        groups = np.arange(n_rows) if self.groups is None else self.groups
        names, group_of_row = np.unique(groups, return_inverse=True)
        rng = np.random.default_rng([self.seed, 3])
        fold_of_row = rng.permutation(len(names))[group_of_row] % INNER_FOLDS
        return [fold_of_row == fold for fold in np.unique(fold_of_row) if len(names) > 1]


class Step(Spec):
    def candidates(self) -> Sequence[Self]:
        """The settings among which inner cross-validation chooses."""
        return [self]


class Selector(Step):
    @abstractmethod
    def prepare(self, rows: Floats, task: Task) -> Callable[[Ints], list[Ints]]:
        """From (n, m) rows: each label vector's chosen columns, ascending and never none."""

    def keeps_all(self, n_features: int) -> bool:
        """Whether the labels cannot matter, so that later steps can share their work."""
        return False


class Reducer(Step):
    sees_labels: ClassVar[bool]

    @abstractmethod
    def prepare(self, rows: Floats, task: Task) -> Callable[[Ints], Floats]:
        """Projections (S or B, k, d); the reduced rows are `rows @ projection`."""


class Classifier(Step):
    calibrates_itself: ClassVar[bool] = False

    def check(self, n_classes: int) -> None:
        """Refuse settings that do not suit this many classes."""

    @abstractmethod
    def prepare(self, rows: Floats, task: Task) -> Callable[[Ints], Network]:
        """A batch of B networks that take the k columns of `rows`."""
