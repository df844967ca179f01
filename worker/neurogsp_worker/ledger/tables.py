"""The schema. A change here needs a revision in migrations/versions, and a new `REVISION`.

Job times are seconds since the epoch by the database's clock, so hosts need not agree on the time.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    Text,
)

REVISION = "0001"
metadata = MetaData()

jobs = Table(
    "jobs",
    metadata,
    Column("id", String(64), primary_key=True),
    Column("kind", String(64), nullable=False),
    Column("request", Text, nullable=False),
    Column("owner", Text),
    Column("idempotency_digest", String(64), unique=True),
    Column("request_digest", String(64), nullable=False),
    Column("status", String(16), nullable=False, index=True),
    Column("sealed", Boolean, nullable=False, default=False),
    Column("memory", BigInteger, nullable=False),
    Column("n_parts", Integer, nullable=False),
    Column("parts_done", Integer, nullable=False, default=0),
    Column("done_share", Double, nullable=False, default=0.0),
    Column("progress", Double, nullable=False, default=0.0),
    Column("stage", Text),
    Column("error", Text),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("served_at", Double, nullable=False, default=0.0),
    Column("finished_at", Double),
)

job_datasets = Table(
    "job_datasets",
    metadata,
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("dataset_id", String(64), primary_key=True, index=True),
)

# A job's last part is its finish: `blocked` until the others are `done`. The rest go
# queued -> running -> done, or back to queued. The rows go when the job ends.
parts = Table(
    "parts",
    metadata,
    Column("job_id", ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("params", Text, nullable=False),
    Column("share", Double, nullable=False),
    Column("stage", Text, nullable=False),
    Column("status", String(16), nullable=False),
    Column("attempt", Integer, nullable=False, default=0),
    Column("failures", Integer, nullable=False, default=0),
    Column("progress", Double, nullable=False, default=0.0),
    Column("worker", String(64)),
    Column("lease_until", Double),
    Index("ix_parts_status", "status", "job_id", "number"),
)

workers = Table(
    "workers",
    metadata,
    Column("id", String(64), primary_key=True),
    Column("processes", Integer, nullable=False),
    Column("memory", BigInteger, nullable=False),
    Column("alive_until", Double, nullable=False),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("name", String(64), primary_key=True),
    Column("digest", String(64), nullable=False, unique=True),
    Column("scopes", Text, nullable=False),
    Column("created_at", DateTime(timezone=True), nullable=False),
    Column("revoked_at", DateTime(timezone=True)),
)
