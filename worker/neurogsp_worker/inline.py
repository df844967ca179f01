"""Jobs run in the calling process, through the real ledger and registry but with no broker."""

from typing import Any

from neurogsp_worker.execution import Executor
from neurogsp_worker.jobs import Jobs
from neurogsp_worker.ledger.claims import Claims, WorkerInfo
from neurogsp_worker.ledger.records import JobRecord
from neurogsp_worker.memory import memory_budget
from neurogsp_worker.pool.board import Board


def run_queued(jobs: Jobs) -> None:
    """Leases are not renewed, so no other worker may be using the same ledger."""
    worker = WorkerInfo("inline", 1, memory_budget(jobs.settings))
    claims = Claims(jobs.database, jobs.settings, worker)
    Executor(claims, jobs.registry, jobs.kinds, Board()).drain()


def run_job(jobs: Jobs, kind: str, **request: Any) -> JobRecord:
    job = jobs.submit(kind, jobs.kinds[kind].Request.model_validate(request))
    run_queued(jobs)
    return jobs.get(job.id)
