"""Connections to SQLite or PostgreSQL, made to behave alike."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, inspect, make_url
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout

from neurogsp_worker.errors import Conflict, StorageError, Unavailable, WorkerError
from neurogsp_worker.ledger.tables import REVISION
from neurogsp_worker.registry.disk import make_folder
from neurogsp_worker.settings import Settings

SQLITE_FILE = "ledger.sqlite"
_WRITE_LOCK = int.from_bytes(b"NeuroGSP")
logger = logging.getLogger(__name__)


class Database:
    """Making one connects to nothing. The first transaction brings the schema up to date."""

    def __init__(self, settings: Settings) -> None:
        self.is_sqlite = settings.database_url is None
        self._migrated = self._is_failing = False
        self._migrating = Lock()
        self._journal = settings.registry / f"{SQLITE_FILE}-journal"
        if settings.database_url is None:
            self.engine = sqlite_engine(make_folder(settings.registry) / SQLITE_FILE)
        else:
            self.engine = _postgresql_engine(settings.database_url.get_secret_value())

    @contextmanager
    def read(self) -> Iterator[Connection]:
        self.migrate()
        with self._connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that runs alone, so what it has read stays true until it commits."""
        self.migrate()
        with self.write_any_schema() as connection:
            yield connection

    @contextmanager
    def write_any_schema(self) -> Iterator[Connection]:
        lock = f"SELECT pg_advisory_xact_lock({_WRITE_LOCK})"
        with self._connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else lock)
            yield connection
            connection.commit()

    def now(self, connection: Connection) -> float:
        sqlite = "SELECT (julianday('now') - 2440587.5) * 86400"
        postgresql = "SELECT extract(epoch FROM clock_timestamp())"
        return float(
            connection.exec_driver_sql(sqlite if self.is_sqlite else postgresql).scalar_one()
        )

    def migrate(self) -> None:
        with self._migrating:
            if self._migrated:
                return
            with self._connect() as connection:
                revision = schema_revision(connection)
            if revision != REVISION:
                # Alembic is slow to import, and seldom needed.
                from neurogsp_worker.ledger.migrations import upgrade

                with self.write_any_schema() as connection:
                    upgrade(connection)
            self._migrated = True

    def scrub(self) -> None:
        """Zero SQLite's journal, which holds the rows that were last changed or deleted."""
        if self.is_sqlite:
            with (
                self.write_any_schema(),
                suppress(FileNotFoundError),
                self._journal.open("r+b") as file,
            ):
                file.write(bytes(self._journal.stat().st_size))
                file.flush()
                os.fsync(file.fileno())

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
            self._is_failing = False
        except (DBAPIError, PoolTimeout) as error:
            if not _is_outage(error):
                raise
            cause = getattr(error, "orig", error)
            if not self._is_failing:
                # The first line tells a wrong password from a wrong host, and quotes no row.
                logger.warning("The database failed", extra={"cause": str(cause).split("\n")[0]})
            self._is_failing = True
            raise _explain(cause) from error


def schema_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if revision is not None and revision > REVISION:
        raise Conflict("The database was made by a newer NeuroGSP. Upgrade this one.")
    return revision


def _is_outage(error: DBAPIError | PoolTimeout) -> bool:
    if isinstance(error, OperationalError | InterfaceError | PoolTimeout):
        return True
    return error.connection_invalidated


def _explain(cause: object) -> WorkerError:
    if getattr(cause, "sqlite_errorname", None) == "SQLITE_FULL" or (
        getattr(cause, "sqlstate", None) == "53100"
    ):
        return StorageError("The database's disk is full. Free some space and try again.")
    return Unavailable("The database cannot be reached. Try again shortly.")


def sqlite_engine(path: Path) -> Engine:
    if not path.exists():
        path.touch(mode=0o600)  # SQLite would make it readable to everyone.
    url = URL.create("sqlite", database=str(path))
    engine = create_engine(url, connect_args={"timeout": 10}, hide_parameters=True)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # A rollback journal works on network disks, where WAL does not. It keeps its space
        # between transactions, so that a job can still be marked as failed on a full disk.
        for pragma in ("journal_mode=PERSIST", "secure_delete=ON", "foreign_keys=ON"):
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgresql_engine(url: str) -> Engine:
    engine = create_engine(
        make_url(url).set(drivername="postgresql+psycopg"),
        pool_pre_ping=True,
        pool_timeout=10,
        hide_parameters=True,
        connect_args={"connect_timeout": 3, "tcp_user_timeout": 10_000, "keepalives_idle": 10},
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: object) -> None:
        # A process that freezes inside a transaction must not keep the write lock.
        connection.execute("SET idle_in_transaction_session_timeout = '3s'")
        connection.commit()

    return engine
