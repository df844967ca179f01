"""The API's side of the ledger: add, read, cancel and delete jobs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, Row, delete, func, insert, select, update

from neurogsp.errors import quoted
from neurogsp_worker.errors import Conflict, NotFound, QueueFull
from neurogsp_worker.ledger.database import Database
from neurogsp_worker.ledger.records import UNFINISHED, JobRecord, JobStatus, QueueStats
from neurogsp_worker.ledger.tables import job_datasets, jobs, parts, workers
from neurogsp_worker.names import is_name
from neurogsp_worker.paging import Page

if TYPE_CHECKING:
    from neurogsp_worker.kinds.base import Plan


@dataclass(frozen=True)
class Submission:
    id: str
    kind: str
    owner: str | None
    idempotency_digest: str | None
    request_digest: str


class Ledger:
    def __init__(self, database: Database) -> None:
        self._database = database

    def admit(self, submission: Submission, cap: int) -> JobRecord | None:
        """The job that this submission repeats, if any. Raises if `add` would refuse it now."""
        with self._database.read() as connection:
            return self._admit(connection, submission, cap)

    def add(
        self, submission: Submission, request: str, datasets: Sequence[str], plan: "Plan", cap: int
    ) -> JobRecord:
        part_rows = _part_rows(submission.id, plan)
        with self._database.write() as connection:
            if earlier := self._admit(connection, submission, cap):
                return earlier
            row = vars(submission) | {
                "request": request,
                "status": JobStatus.QUEUED,
                "memory": plan.memory,
                "n_parts": len(plan.parts),
                "created_at": self._database.now(connection),
            }
            connection.execute(insert(jobs), row)
            connection.execute(insert(parts), part_rows)
            links = [{"job_id": submission.id, "dataset_id": name} for name in set(datasets)]
            connection.execute(insert(job_datasets), links)
            return self._record(connection, submission.id)

    def get(self, job_id: str) -> JobRecord:
        with self._database.read() as connection:
            return self._record(connection, job_id)

    def page(self, after: str | None, limit: int, **equal: str | None) -> Page[JobRecord]:
        """Newest first, filtered on `status`, `kind`, `owner` or `dataset`."""
        query = select(jobs).order_by(jobs.c.id.desc()).limit(limit + 1)
        wanted = {column: value for column, value in equal.items() if value is not None}
        if any("\0" in text for text in (after or "", *wanted.values())):
            return Page(items=[], next=None)  # PostgreSQL refuses to compare with such text.
        if "dataset" in wanted:
            query = query.join(job_datasets).where(
                job_datasets.c.dataset_id == wanted.pop("dataset")
            )
        if after is not None:
            query = query.where(jobs.c.id < after)
        query = query.where(*(jobs.c[column] == value for column, value in wanted.items()))
        with self._database.read() as connection:
            rows, now = connection.execute(query).all(), self._database.now(connection)
        items = [JobRecord.from_row(row, now) for row in rows[:limit]]
        return Page(items=items, next=items[-1].id if len(rows) > limit else None)

    def cancel(self, job_id: str) -> JobRecord:
        """A job that has ended, or is storing its model, is left as it is."""
        with self._database.write() as connection:
            row = _row(connection, job_id)
            if row.status in UNFINISHED and not row.sealed:
                end_job(connection, job_id, JobStatus.CANCELLED, self._database.now(connection))
            return self._record(connection, job_id)

    def using(self, dataset_id: str) -> list[str]:
        query = select(job_datasets.c.job_id).where(job_datasets.c.dataset_id == dataset_id)
        with self._database.read() as connection:
            return sorted(connection.scalars(query))

    def delete(self, job_ids: Sequence[str]) -> None:
        if job_ids:
            with self._database.write() as connection:
                for job_id in job_ids:
                    connection.execute(delete(jobs).where(jobs.c.id == job_id))
            self._database.scrub()

    def stats(self) -> QueueStats:
        by_status = (
            select(jobs.c.status, func.count(), func.min(jobs.c.created_at))
            .where(jobs.c.status.in_(UNFINISHED))
            .group_by(jobs.c.status)
        )
        with self._database.read() as connection:
            counts = {status: (n, oldest) for status, n, oldest in connection.execute(by_status)}
            known = connection.execute(select(workers)).all()
            now = self._database.now(connection)
        queued, oldest = counts.get(JobStatus.QUEUED, (0, now))
        live = [worker for worker in known if worker.alive_until > now]
        return QueueStats(
            queued=queued,
            running=counts.get(JobStatus.RUNNING, (0, now))[0],
            oldest_queued_seconds=max(now - oldest, 0.0),
            live_workers=len(live),
            live_processes=sum(worker.processes for worker in live),
            worker_memory=max((worker.memory for worker in live or known), default=None),
        )

    def _record(self, connection: Connection, job_id: str) -> JobRecord:
        return JobRecord.from_row(_row(connection, job_id), self._database.now(connection))

    def _admit(self, connection: Connection, submission: Submission, cap: int) -> JobRecord | None:
        if submission.idempotency_digest is not None:
            same_key = select(jobs).where(
                jobs.c.idempotency_digest == submission.idempotency_digest
            )
            if earlier := connection.execute(same_key).first():
                if earlier.request_digest != submission.request_digest:
                    raise Conflict(
                        f"This Idempotency-Key made job {earlier.id} from a different request. "
                        "Use a new key for a new job."
                    )
                return JobRecord.from_row(earlier, self._database.now(connection))
        unfinished = select(func.count()).where(jobs.c.status.in_(UNFINISHED))
        if connection.execute(unfinished).scalar_one() >= cap:
            raise QueueFull(
                f"{cap} jobs are unfinished, which is the cap (NEUROGSP_MAX_QUEUED_JOBS). "
                "Try again later, or cancel some."
            )
        return None


def end_job(
    connection: Connection, job_id: str, status: JobStatus, now: float, error: str | None = None
) -> None:
    """With its parts gone, no worker can claim, renew or commit anything of the job."""
    values = {"status": status, "finished_at": now, "error": error}
    if status == JobStatus.SUCCEEDED:
        values["progress"] = 1.0
    connection.execute(update(jobs).where(jobs.c.id == job_id), values)
    connection.execute(delete(parts).where(parts.c.job_id == job_id))


def _row(connection: Connection, job_id: str) -> Row[Any]:
    query = select(jobs).where(jobs.c.id == job_id)
    if not is_name(job_id) or (row := connection.execute(query).first()) is None:
        raise NotFound(f"There is no job {quoted([job_id])}.")
    return row


def _part_rows(job_id: str, plan: "Plan") -> list[dict[str, Any]]:
    every = [(part.params, part.weight, part.stage, "queued") for part in plan.parts]
    every.append(({}, plan.finish_weight, plan.finish_stage, "blocked" if every else "queued"))
    total = sum(weight for _, weight, _, _ in every) or 1.0
    return [
        {
            "job_id": job_id,
            "number": number,
            "params": json.dumps(params),
            "share": weight / total,
            "stage": stage,
            "status": status,
        }
        for number, (params, weight, stage, status) in enumerate(every)
    ]
