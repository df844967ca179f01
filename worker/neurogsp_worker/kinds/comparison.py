"""Comparison: several recipes on the same splits, and sweeps over one setting."""

from neurogsp.validation.outcomes import ComparisonResult
from neurogsp.validation.parts import Work
from neurogsp.validation.settings import ComparisonSettings
from neurogsp_worker.kinds.base import Job, JobRequest
from neurogsp_worker.kinds.validation import WorkKind


class ComparisonRequest(ComparisonSettings, JobRequest):
    pass


class Comparison(WorkKind[ComparisonRequest, ComparisonResult]):
    """Score several recipes on the same splits, with their paired differences.

    A `sweep` also varies the number of components, the number of subjects or the dropout rate.
    """

    name = "comparison"
    Request = ComparisonRequest
    Result = ComparisonResult

    def work(self, job: Job[ComparisonRequest]) -> Work[ComparisonResult]:
        from neurogsp.validation import comparison

        request = job.request
        return comparison.Comparison(job.cohort, request, request.seed, request.positive)
