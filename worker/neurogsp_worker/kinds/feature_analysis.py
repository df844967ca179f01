"""Feature analysis: which features differ between the classes."""

from collections.abc import Sequence
from typing import Any

from neurogsp.analysis.options import FeatureOptions
from neurogsp.analysis.results import FeatureAnalysis
from neurogsp.explain.maps import named_maps
from neurogsp.report.sheets import csv_text
from neurogsp_worker.kinds.base import Job, JobRequest, Kind, Part, PartOutput, Plan

_WORK_IN_PART = 10**9
"""Subjects times features times shuffles: about two seconds."""
_FEWEST_COLUMNS = 32


class FeatureAnalysisRequest(FeatureOptions, JobRequest):
    pass


class FeatureAnalysisKind(Kind[FeatureAnalysisRequest, FeatureAnalysis]):
    """Test every feature for a difference between the classes, and tabulate the cohort.

    Each feature gets a parametric or a rank test and Statistical Agnostic Mapping, with p-values
    that are corrected for the number of features. The job's files are `features.csv` and, for
    images, a NIfTI map of T-scores for each pair of classes.
    """

    name = "feature-analysis"
    Request = FeatureAnalysisRequest
    Result = FeatureAnalysis

    def plan(self, job: Job[FeatureAnalysisRequest]) -> Plan:
        from neurogsp.analysis.features import check_analysis

        check_analysis(job.cohort)
        (n, m), shuffles = job.cohort.X.shape, job.request.permutations
        width = max(_FEWEST_COLUMNS, min(_WORK_IN_PART // (n * shuffles), -(-m // job.processes)))
        parts = [
            Part({"first": j, "end": j + width}, min(width, m - j) / m, "shuffling labels")
            for j in range(0, m, width)
        ]
        pairs = len(job.cohort.classes) ** 2 // 2
        memory = 3 * job.cohort.X.nbytes + 16 * n * shuffles + m * (1500 + 120 * pairs) + 10**8
        return Plan(parts, memory, finish_weight=0.2, finish_stage="testing features")

    def run_part(self, job: Job[FeatureAnalysisRequest], params: dict[str, Any]) -> PartOutput:
        from neurogsp.analysis.features import tested_units
        from neurogsp.analysis.null import null_of
        from neurogsp.validation.shuffles import shuffled_labels

        cohort, request = job.cached("units", lambda: tested_units(job.cohort)), job.request
        labels = job.cached(
            "labels", lambda: shuffled_labels(cohort, request.seed, range(request.permutations))
        )
        columns = cohort.X[:, params["first"] : params["end"]]
        return PartOutput(
            arrays=null_of(columns, labels, len(cohort.classes), job.progress)._asdict()
        )

    def finish(
        self, job: Job[FeatureAnalysisRequest], outputs: Sequence[PartOutput]
    ) -> FeatureAnalysis:
        from neurogsp.analysis.features import conclude
        from neurogsp.analysis.null import Null

        null = Null.merge([Null(**output.arrays) for output in outputs])
        result, table = conclude(job.cohort, null, job.request, job.request.seed, job.progress)
        job.files["features.csv"] = csv_text(table.header, table.rows()).encode()
        if space := job.dataset.space:
            job.files |= named_maps(space, "t-scores", table.t_scores)
        return result
