"""What the ledger tells its callers."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import Row

from neurogsp.spec import Record


class JobStatus(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


UNFINISHED = (JobStatus.QUEUED, JobStatus.RUNNING)


class JobRecord(Record):
    id: str
    kind: str
    status: JobStatus
    progress: float
    """From 0 to 1."""
    stage: str | None
    """What a running job is doing."""
    seconds_left: float | None
    """An estimate, once a running job has made some progress."""
    error: str | None
    """Why the job failed."""
    request: dict[str, Any]
    """With its defaults filled in."""
    owner: str | None
    """The key that submitted it."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @classmethod
    def from_row(cls, row: Row[Any], now: float) -> "JobRecord":
        running = row.status == JobStatus.RUNNING
        seconds_left = None
        if running and row.progress > 0:
            seconds_left = round((now - row.started_at) * (1 - row.progress) / row.progress, 1)
        return cls(
            id=row.id,
            kind=row.kind,
            status=row.status,
            progress=round(row.progress, 4),
            stage=row.stage if running else None,
            seconds_left=seconds_left,
            error=row.error,
            request=json.loads(row.request),
            owner=row.owner,
            created_at=datetime.fromtimestamp(row.created_at, UTC),
            started_at=row.started_at and datetime.fromtimestamp(row.started_at, UTC),
            finished_at=row.finished_at and datetime.fromtimestamp(row.finished_at, UTC),
        )


@dataclass(frozen=True)
class QueueStats:
    queued: int
    running: int
    oldest_queued_seconds: float
    """Zero when no job waits."""
    live_workers: int
    live_processes: int
    worker_memory: int | None
    """The most that a live worker has or, with none live, that a recent one had."""
