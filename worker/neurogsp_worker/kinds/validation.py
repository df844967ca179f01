"""Validation: how well a recipe does on held-out subjects, and whether that beats chance."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from neurogsp.validation.outcomes import ValidationResult
from neurogsp.validation.parts import Work
from neurogsp.validation.settings import ValidationSettings
from neurogsp_worker.kinds.base import (
    Job,
    JobRequest,
    Kind,
    Part,
    PartOutput,
    Plan,
    RequestT,
    ResultT,
)


class WorkKind(Kind[RequestT, ResultT]):
    """A kind whose parts are those that the library runs in one process."""

    @abstractmethod
    def work(self, job: Job[RequestT]) -> Work[ResultT]: ...

    def _work(self, job: Job[RequestT]) -> Work[ResultT]:
        return job.cached("work", lambda: self.work(job))

    def plan(self, job: Job[RequestT]) -> Plan:
        work = self._work(job)
        work.check()
        parts = [Part({"part": i}, part.seconds, part.stage) for i, part in enumerate(work.parts)]
        return Plan(parts, work.memory, finish_stage="summarising")

    def run_part(self, job: Job[RequestT], params: dict[str, Any]) -> PartOutput:
        return PartOutput(arrays=self._work(job).parts[params["part"]].run(job.progress))

    def finish(self, job: Job[RequestT], outputs: Sequence[PartOutput]) -> ResultT:
        work = self._work(job)
        return work.finish(
            {p: output.arrays for p, output in zip(work.parts, outputs, strict=True)}
        )


class ValidationRequest(ValidationSettings, JobRequest):
    pass


class Validation(WorkKind[ValidationRequest, ValidationResult]):
    """Measure a recipe on held-out subjects, and test it against shuffled labels.

    Every step is fitted again inside each split and for each shuffle. By default there are 10
    folds and 1,000 permutations. A request that the cohort cannot support is refused at once.
    """

    name = "validation"
    Request = ValidationRequest
    Result = ValidationResult

    def work(self, job: Job[ValidationRequest]) -> Work[ValidationResult]:
        from neurogsp.validation import validation

        request = job.request
        return validation.Validation(job.cohort, request, request.seed, request.positive)
