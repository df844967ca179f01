"""Paper 2's selection by Statistical Agnostic Mapping, alone or beside the parametric tests."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from neurogsp.arrays import Floats, Ints
from neurogsp.steps.base import Task
from neurogsp.steps.parametric import ByPValue, Parametric


class Sam(ByPValue):
    """The features on which an SVM alone does best, ranked by a test of proportions."""

    method: Literal["sam"] = "sam"

    def p_values(self, rows: Floats, task: Task) -> Callable[[Ints], Floats]:
        from neurogsp.analysis.sam import SingleFeatureSvms, proportion_test

        svms = SingleFeatureSvms(rows, task.n_classes)
        return lambda labels: proportion_test(svms.accuracies(labels))[1]


class Both(ByPValue):
    """The parametric tests and SAM together."""

    method: Literal["both"] = "both"
    found_by: Literal["either", "each"] = "either"
    """Rank by the smaller of a feature's two p-values, as the paper's "Both", or by the larger."""

    def p_values(self, rows: Floats, task: Task) -> Callable[[Ints], Floats]:
        either = self.found_by == "either"
        needed = self.most if either and self.most else rows.shape[1]
        parametric, sam = Parametric(k=needed).p_values(rows, task), Sam().p_values(rows, task)
        combine = np.fmin if either else np.maximum
        return lambda labels: combine(parametric(labels), sam(labels))
