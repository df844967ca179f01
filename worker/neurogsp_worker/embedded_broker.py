"""A kombu transport on a SQLite file.

Kombu's own SQLAlchemy transport takes the write lock to look at an empty queue and keeps every
delivered row. This one is cheap enough to poll 50 times a second.
"""

import json
from functools import cache
from pathlib import Path
from queue import Empty
from typing import Any

from kombu.transport import virtual
from sqlalchemy import Engine
from sqlalchemy.exc import OperationalError

from neurogsp_worker.ledger.database import sqlite_engine

_TABLE = "messages (id INTEGER PRIMARY KEY AUTOINCREMENT, queue TEXT, payload TEXT)"


@cache
def _open(path: Path) -> Engine:
    engine = sqlite_engine(path)
    with engine.begin() as connection:
        connection.exec_driver_sql(f"CREATE TABLE IF NOT EXISTS {_TABLE}")
    return engine


class Channel(virtual.Channel):
    def __init__(self, connection: Any, **options: Any) -> None:
        self._engine = _open(connection.client.transport_options["path"])
        super().__init__(connection, **options)  # type: ignore[no-untyped-call]

    def _put(self, queue: str, message: Any, **_: Any) -> None:
        self._change(
            "INSERT INTO messages (queue, payload) VALUES (?, ?)", queue, json.dumps(message)
        )

    def _get(self, queue: str, timeout: float | None = None) -> Any:
        oldest = "SELECT id, payload FROM messages WHERE queue = ? ORDER BY id LIMIT 1"
        while True:
            with self._engine.connect() as connection:
                row = connection.exec_driver_sql(oldest, (queue,)).first()
            if row is None:
                raise Empty
            if self._change("DELETE FROM messages WHERE id = ?", row.id):
                return json.loads(row.payload)

    def _purge(self, queue: str) -> int:
        return self._change("DELETE FROM messages WHERE queue = ?", queue)

    def _change(self, statement: str, *values: object) -> int:
        with self._engine.begin() as connection:
            return connection.exec_driver_sql(statement, values).rowcount


class Transport(virtual.Transport):
    Channel = Channel
    driver_type = driver_name = "sqlite"
    connection_errors = (OperationalError,)
    polling_interval = 0.02
