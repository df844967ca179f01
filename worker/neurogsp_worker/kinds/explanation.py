"""Explanation: SHAP values of a whole cohort, on held-out subjects."""

from collections.abc import Sequence

import numpy as np

from neurogsp.explain.maps import named_maps
from neurogsp.explain.options import CohortOptions
from neurogsp.explain.results import CohortExplanation
from neurogsp.report.sheets import csv_text
from neurogsp_worker.kinds.base import Job, JobRequest, Kind, PartOutput, Plan


class ExplanationRequest(CohortOptions, JobRequest):
    pass


class ExplanationKind(Kind[ExplanationRequest, CohortExplanation]):
    """Find the features that a recipe's models lean on, by SHAP values of held-out subjects.

    The recipe is fitted again without each fold. The job's files are `importance.csv` and, for
    images, a NIfTI map of importance for each class.
    """

    name = "explanation"
    Request = ExplanationRequest
    Result = CohortExplanation

    def plan(self, job: Job[ExplanationRequest]) -> Plan:
        from neurogsp.explain.cohort import check_explanation
        from neurogsp.training import training_memory

        check_explanation(job.cohort, job.request)
        n, m = job.cohort.X.shape
        kept = 4 * n * m * len(job.cohort.classes)
        return Plan(
            memory=training_memory(n, m, job.request.recipe) + kept, finish_stage="explaining"
        )

    def finish(
        self, job: Job[ExplanationRequest], outputs: Sequence[PartOutput]
    ) -> CohortExplanation:
        from neurogsp.explain.cohort import explain_cohort

        cohort = job.cohort
        result, by_class = explain_cohort(cohort, job.request, job.request.seed, job.progress)
        table = np.vstack([by_class.mean(axis=0), by_class]).T
        header = ["name", "importance", *(f"importance {name}" for name in cohort.classes)]
        order = np.argsort(-table[:, 0], kind="stable")
        rows = ([cohort.features[j], *table[j].tolist()] for j in order)
        job.files["importance.csv"] = csv_text(header, rows).encode()
        if space := job.dataset.space:
            maps = dict(zip(cohort.classes, by_class, strict=True))
            job.files |= named_maps(space, "shap-importance", maps)
        return result
