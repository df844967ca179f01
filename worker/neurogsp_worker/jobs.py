"""Everything that the API does with jobs. Calls block, so make them off the event loop."""

from collections.abc import Mapping
from typing import Any

from neurogsp.errors import InputError
from neurogsp.spec import Record
from neurogsp_worker.broker import Doorbell
from neurogsp_worker.errors import Conflict, NotFound, QueueFull
from neurogsp_worker.kinds import KINDS
from neurogsp_worker.kinds.base import Job, JobRequest, Kind, Plan
from neurogsp_worker.ledger.database import Database
from neurogsp_worker.ledger.records import UNFINISHED, JobRecord, JobStatus, QueueStats
from neurogsp_worker.ledger.submissions import Ledger, Submission
from neurogsp_worker.memory import memory_budget, too_large
from neurogsp_worker.names import new_id
from neurogsp_worker.paging import Page
from neurogsp_worker.registry import Registry
from neurogsp_worker.registry.manifest import digest
from neurogsp_worker.registry.models import VersionRef
from neurogsp_worker.settings import Settings


class DatasetDeletion(Record):
    id: str
    deleted_jobs: list[str]
    """The jobs that used the dataset. Their results and reports are gone with it."""
    remaining_models: list[VersionRef]
    """Versions trained on it. They hold no subject's row, but they are not anonymous."""


class Jobs:
    def __init__(self, settings: Settings, kinds: Mapping[str, Kind[Any, Any]] = KINDS) -> None:
        self.settings = settings
        self.kinds = kinds
        self.registry = Registry(settings.registry)
        self.database = Database(settings)
        self._ledger = Ledger(self.database)
        self._doorbell = Doorbell(settings)

    def submit(
        self,
        kind: str,
        request: JobRequest,
        *,
        idempotency_key: str | None = None,
        owner: str | None = None,
    ) -> JobRecord:
        """Check the request and queue it. Once this returns, the job will end exactly once."""
        submission = Submission(
            id=new_id("job"),
            kind=kind,
            owner=owner,
            idempotency_digest=digest([owner, idempotency_key]) if idempotency_key else None,
            request_digest=digest([kind, request.model_dump(mode="json")]),
        )
        cap = self.settings.max_queued_jobs
        if earlier := self._ledger.admit(submission, cap):
            return earlier
        stats = self._ledger.stats()
        request = self.kinds[kind].pin(request, self.registry)
        plan = self._plan(submission, request, stats)
        self.registry.results.open(submission.id)
        stored = request.model_dump_json()
        try:
            record = self._ledger.add(submission, stored, request.dataset_ids, plan, cap)
        except (Conflict, QueueFull):  # After any other error, the job may have been committed.
            self.registry.results.remove(submission.id)
            raise
        if record.id != submission.id:
            self.registry.results.remove(submission.id)
            return record
        self._withdraw_if_dataset_is_gone(record.id, request)
        self._doorbell.ring(min(max(len(plan.parts), 1), stats.live_processes))
        return record

    def get(self, job_id: str) -> JobRecord:
        return self._ledger.get(job_id)

    def page(
        self,
        after: str | None = None,
        limit: int = 100,
        *,
        status: JobStatus | None = None,
        kind: str | None = None,
        dataset: str | None = None,
        owner: str | None = None,
    ) -> Page[JobRecord]:
        """Newest first."""
        return self._ledger.page(
            after, limit, status=status, kind=kind, dataset=dataset, owner=owner
        )

    def request(self, job: JobRecord) -> JobRequest:
        """As the kind's `Request`."""
        request: JobRequest = self.kinds[job.kind].Request.model_validate(job.request)
        return request

    def result(self, job: JobRecord) -> Record:
        """As the kind's `Result`."""
        result: Record = self.kinds[job.kind].Result.model_validate_json(self.read(job))
        return result

    def read(self, job: JobRecord, file: str = "result.json") -> bytes:
        """The result as it is stored, or one of its attached files."""
        if job.status != JobStatus.SUCCEEDED:
            raise Conflict(f"Job {job.id} has no result: its status is '{job.status}'.")
        return self.registry.results.read(job.id, file)

    def cancel(self, job_id: str) -> JobRecord:
        job = self._ledger.cancel(job_id)
        if job.status == JobStatus.CANCELLED:
            self.registry.results.remove(job_id)
        return job

    def delete(self, job_id: str) -> None:
        """Cancel the job if need be, and remove it with its result. A model that it made stays."""
        if self.cancel(job_id).status in UNFINISHED:
            raise Conflict(f"Job {job_id} is storing its model. Delete it when it has finished.")
        self._erase([job_id])

    def delete_dataset(self, dataset_id: str) -> DatasetDeletion:
        """The dataset goes after its jobs, so that a deletion cut short can be repeated."""
        self.registry.datasets.require(dataset_id)
        deleted = self._erase(self._ledger.using(dataset_id))
        self.registry.datasets.remove_files(dataset_id)
        deleted += self._erase(self._ledger.using(dataset_id))  # Any submitted meanwhile.
        remaining = self.registry.models.trained_on(dataset_id)
        return DatasetDeletion(id=dataset_id, deleted_jobs=deleted, remaining_models=remaining)

    def stats(self) -> QueueStats:
        return self._ledger.stats()

    def broker_is_up(self) -> bool:
        """Answers within about two seconds."""
        return self._doorbell.ping()

    def close(self) -> None:
        self._doorbell.close()
        self.database.close()

    def _plan(self, submission: Submission, request: JobRequest, stats: QueueStats) -> Plan:
        job = Job(submission.id, request, self.registry, processes=max(stats.live_processes, 1))
        plan = self.kinds[submission.kind].plan(job)
        budget = stats.worker_memory or memory_budget(self.settings)
        if plan.memory > budget:
            raise InputError(too_large(plan.memory, budget))
        return plan

    def _withdraw_if_dataset_is_gone(self, job_id: str, request: JobRequest) -> None:
        try:
            for dataset_id in request.dataset_ids:
                self.registry.datasets.require(dataset_id)
        except NotFound:
            self._erase([job_id])
            raise

    def _erase(self, job_ids: list[str]) -> list[str]:
        # Files first: while its row stands, a job can be found and erased again.
        for job_id in job_ids:
            self.registry.results.remove(job_id)
        self._ledger.delete(job_ids)
        return job_ids
