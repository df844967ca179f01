"""Paper 2's parametric selection: the features with the smallest p-values (section 3.1.1)."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import Field

from neurogsp.arrays import Floats, Ints
from neurogsp.steps.base import Selector, Task
from neurogsp.steps.t_score import strongest

_PAPERS_COUNT = 9
_CELLS_AT_ONCE = 2**20


class ByPValue(Selector):
    k: int | None = Field(default=None, ge=1)
    """Keep at most this many of the strongest: nine, as in the paper, unless `alpha` is given."""
    alpha: float | None = Field(default=None, gt=0, lt=1)
    """Keep only uncorrected p-values under this. The strongest feature is kept in any case."""

    @abstractmethod
    def p_values(self, rows: Floats, task: Task) -> Callable[[Ints], Floats]:
        """(B, m), NaN for a feature without a test."""

    @property
    def most(self) -> int | None:
        return self.k or (_PAPERS_COUNT if self.alpha is None else None)

    def keeps_all(self, n_features: int) -> bool:
        return n_features == 1 or (self.alpha is None and (self.most or 0) >= n_features)

    def prepare(self, rows: Floats, task: Task) -> Callable[[Ints], list[Ints]]:
        p_values, size = self.p_values(rows, task), max(1, _CELLS_AT_ONCE // rows.shape[1])

        def fit(labels: Ints) -> list[Ints]:
            batches = (labels[first : first + size] for first in range(0, len(labels), size))
            return [self._choose(p) for batch in batches for p in np.fmin(p_values(batch), 2)]

        return fit

    def _choose(self, p: Floats) -> Ints:
        passing = len(p) if self.alpha is None else max(1, int(np.count_nonzero(p < self.alpha)))
        return strongest(-p, min(passing, self.most or passing))


class Parametric(ByPValue):
    """Shapiro-Wilk, then Welch's test or a rank test."""

    method: Literal["parametric"] = "parametric"

    def p_values(self, rows: Floats, task: Task) -> Callable[[Ints], Floats]:
        from neurogsp.analysis.univariate import UnivariateTests

        tests = UnivariateTests(rows, task.n_classes)
        return lambda labels: tests.p_values(labels, smallest=self.most)
