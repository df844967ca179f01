"""A worker's side of the ledger.

A claim takes a part under a lease and a new attempt number. Every later write names that number,
so a worker that lost its lease can change nothing.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, select, update

from neurogsp_worker.ledger.database import Database
from neurogsp_worker.ledger.records import UNFINISHED, JobStatus
from neurogsp_worker.ledger.submissions import end_job
from neurogsp_worker.ledger.tables import jobs, parts, workers
from neurogsp_worker.memory import too_large
from neurogsp_worker.settings import Settings

FORGET_WORKER_AFTER = 3600
"""Seconds that a job waits for the only worker large enough for it to come back."""


@dataclass(frozen=True)
class Ticket:
    job_id: str
    number: int
    attempt: int


@dataclass(frozen=True)
class Claim:
    ticket: Ticket
    kind: str
    request: str
    params: dict[str, Any]
    n_parts: int

    @property
    def is_finish(self) -> bool:
        return self.ticket.number == self.n_parts


@dataclass(frozen=True)
class WorkerInfo:
    id: str
    processes: int
    memory: int


# Statements that run for every part are built once: building costs more than running them.
_running = parts.c.status == "running"
_queued = (parts.c.status == "queued") & (parts.c.job_id == jobs.c.id)
_THE_PART = (parts.c.job_id == bindparam("job")) & (parts.c.number == bindparam("part"))
_HELD = select(parts).where(_THE_PART, _running, parts.c.attempt == bindparam("held"))
_UPDATE_PART = update(parts).where(_THE_PART)
_UPDATE_JOB = update(jobs).where(jobs.c.id == bindparam("job"))
_JOB = select(jobs).where(jobs.c.id == bindparam("job"))
_MEMORY_IN_USE = (
    select(func.coalesce(func.sum(jobs.c.memory), 0))
    .select_from(parts.join(jobs))
    .where(_running, parts.c.worker == bindparam("me"))
)
# Fairness: the job with the fewest running parts, then the one that has waited longest for a turn.
_NEXT_JOB = (
    select(jobs)
    .where(
        jobs.c.status.in_([status.value for status in UNFINISHED]),
        jobs.c.memory <= bindparam("memory"),
        select(parts.c.number).where(_queued).exists(),
    )
    .order_by(
        select(func.count()).where(_running, parts.c.job_id == jobs.c.id).scalar_subquery(),
        jobs.c.served_at,
        jobs.c.id,
    )
    .limit(1)
)
_NEXT_PART = (
    select(parts)
    .where(parts.c.status == "queued", parts.c.job_id == bindparam("job"))
    .order_by(parts.c.number)
    .limit(1)
)
_RUNNING_SHARE = select(func.coalesce(func.sum(parts.c.share * parts.c.progress), 0.0)).where(
    _running, parts.c.job_id == bindparam("job")
)


class Claims:
    def __init__(self, database: Database, settings: Settings, worker: WorkerInfo) -> None:
        self._database = database
        self._settings = settings
        self._worker = worker

    def has_work(self) -> bool:
        with self._database.read() as connection:
            return self._next_job(connection) is not None

    def claim(self) -> Claim | None:
        with self._database.write() as connection:
            return self._claim(connection)

    def complete(self, claim: Claim) -> tuple[bool, Claim | None]:
        """Whether the part still counted, and the next claim, in one transaction."""
        with self._database.write() as connection:
            part = _held(connection, claim.ticket)
            if part is not None and claim.is_finish:
                now = self._database.now(connection)
                end_job(connection, part.job_id, JobStatus.SUCCEEDED, now)
            elif part is not None:
                _count_done(connection, part)
            return part is not None, self._claim(connection)

    def seal(self, ticket: Ticket) -> bool:
        with self._database.write() as connection:
            if held := _held(connection, ticket) is not None:
                connection.execute(_UPDATE_JOB, {"job": ticket.job_id, "sealed": True})
            return held

    def fail(self, ticket: Ticket, error: str) -> bool:
        """End the job for a reason that another try would only meet again."""
        with self._database.write() as connection:
            if held := _held(connection, ticket) is not None:
                now = self._database.now(connection)
                end_job(connection, ticket.job_id, JobStatus.FAILED, now, error)
            return held

    def release(self, ticket: Ticket, failure: str | None) -> bool:
        """Give the part back; a `failure` counts towards the cap. True if that ended the job."""
        with self._database.write() as connection:
            part = _held(connection, ticket)
            return part is not None and self._release(connection, part, failure)

    def heartbeat(self, progress: Mapping[Ticket, float]) -> list[Ticket]:
        """Renew this worker and its parts' leases. Returns the tickets that are void."""
        with self._database.write() as connection:
            until = self._database.now(connection) + self._settings.lease_seconds
            mine = update(workers).where(workers.c.id == self._worker.id)
            if not connection.execute(mine, {"alive_until": until}).rowcount:
                connection.execute(insert(workers), vars(self._worker) | {"alive_until": until})
            void = []
            for ticket, fraction in progress.items():
                if (part := _held(connection, ticket)) is None:
                    void.append(ticket)
                    continue
                _update_part(connection, part, lease_until=until, progress=fraction)
                _record_progress(connection, ticket.job_id)
            return void

    def sweep(self) -> list[str]:
        """Take parts back from silent workers. Returns the jobs that this made fail."""
        with self._database.write() as connection:
            now = self._database.now(connection)
            connection.execute(
                delete(workers).where(workers.c.alive_until < now - FORGET_WORKER_AFTER)
            )
            failed = self._fail_oversized(connection, now)
            expired = select(parts).where(_running, parts.c.lease_until < now)
            for part in connection.execute(expired).all():
                reason = "its worker died or stopped answering"
                if part.job_id not in failed and self._release(connection, part, reason):
                    failed.append(part.job_id)
            return failed

    def sign_off(self) -> None:
        with self._database.write() as connection:
            mine = select(parts).where(_running, parts.c.worker == self._worker.id)
            for part in connection.execute(mine).all():
                self._release(connection, part, None)
            me = update(workers).where(workers.c.id == self._worker.id)
            connection.execute(me, {"alive_until": self._database.now(connection) - 1})

    def _next_job(self, connection: Connection) -> Row[Any] | None:
        """The fairest job that this worker could hold, once there is room for it.

        Smaller jobs do not slip past a large one that waits for room, or it might wait for ever.
        """
        job = connection.execute(_NEXT_JOB, {"memory": self._worker.memory}).first()
        if job is None:
            return None
        in_use = connection.execute(_MEMORY_IN_USE, {"me": self._worker.id}).scalar_one()
        return job if in_use + job.memory <= self._worker.memory else None

    def _claim(self, connection: Connection) -> Claim | None:
        if (job := self._next_job(connection)) is None:
            return None
        part = connection.execute(_NEXT_PART, {"job": job.id}).one()
        now = self._database.now(connection)
        _update_part(
            connection,
            part,
            status="running",
            attempt=part.attempt + 1,
            worker=self._worker.id,
            lease_until=now + self._settings.lease_seconds,
        )
        started = {"status": JobStatus.RUNNING, "started_at": job.started_at or now}
        connection.execute(
            _UPDATE_JOB, {"job": job.id, "served_at": now, "stage": part.stage, **started}
        )
        ticket = Ticket(job.id, part.number, part.attempt + 1)
        return Claim(ticket, job.kind, job.request, json.loads(part.params), job.n_parts)

    def _release(self, connection: Connection, part: Row[Any], failure: str | None) -> bool:
        failures = part.failures + (failure is not None)
        if failures >= self._settings.max_attempts:
            error = f"The job was given up after {failures} tries. On the last, {failure}."
            end_job(
                connection, part.job_id, JobStatus.FAILED, self._database.now(connection), error
            )
            return True
        _update_part(connection, part, status="queued", failures=failures, progress=0.0)
        return False

    def _fail_oversized(self, connection: Connection, now: float) -> list[str]:
        """A job accepted before any worker was known may fit none of them."""
        most = max([self._worker.memory, *connection.scalars(select(workers.c.memory))])
        query = select(jobs).where(jobs.c.status.in_(UNFINISHED), jobs.c.memory > most)
        oversized = connection.execute(query).all()
        for job in oversized:
            end_job(connection, job.id, JobStatus.FAILED, now, too_large(job.memory, most))
        return [job.id for job in oversized]


def _held(connection: Connection, ticket: Ticket) -> Row[Any] | None:
    keys = {"job": ticket.job_id, "part": ticket.number, "held": ticket.attempt}
    return connection.execute(_HELD, keys).first()


def _update_part(connection: Connection, part: Row[Any], **values: object) -> None:
    connection.execute(_UPDATE_PART, {"job": part.job_id, "part": part.number, **values})


def _count_done(connection: Connection, part: Row[Any]) -> None:
    _update_part(connection, part, status="done")
    job = connection.execute(_JOB, {"job": part.job_id}).one()
    done = {"parts_done": job.parts_done + 1, "done_share": job.done_share + part.share}
    progress = max(job.progress, min(done["done_share"], 1.0))
    connection.execute(_UPDATE_JOB, {"job": job.id, "progress": progress, **done})
    if done["parts_done"] == job.n_parts:
        connection.execute(_UPDATE_PART, {"job": job.id, "part": job.n_parts, "status": "queued"})


def _record_progress(connection: Connection, job_id: str) -> None:
    job = connection.execute(_JOB, {"job": job_id}).one()
    share = job.done_share + connection.execute(_RUNNING_SHARE, {"job": job_id}).scalar_one()
    if share > job.progress:
        connection.execute(_UPDATE_JOB, {"job": job_id, "progress": min(share, 1.0)})
