"""Kombu's SQLAlchemy transport on a SQLite file, made cheap enough to poll 50 times a second."""

import json
from queue import Empty
from typing import Any

from kombu.transport import sqlalchemy as stock
from sqlalchemy import create_engine
from sqlalchemy.orm import sessionmaker
from sqlalchemy.schema import CreateTable

from neurogsp_worker.broker import QUEUE


class Channel(stock.Channel):  # type: ignore[misc]
    def _open(self) -> tuple[Any, Any]:
        """The stock method parses the path out of a URL, and races to make its tables."""
        url = self.connection.client.transport_options["url"]
        if url not in self._engines:
            engine = create_engine(url, connect_args={"timeout": 2})
            with engine.begin() as connection:
                for model in (self.queue_cls, self.message_cls):
                    connection.execute(CreateTable(model.__table__, if_not_exists=True))
                connection.exec_driver_sql(
                    "INSERT OR IGNORE INTO kombu_queue (name) VALUES (?)", (QUEUE,)
                )
            self._engines[url] = engine, sessionmaker(bind=engine)
        opened: tuple[Any, Any] = self._engines[url]
        return opened

    def _get(self, queue: str) -> Any:
        """Look without taking the write lock, and delete the row that is delivered."""
        with self._open()[0].begin() as connection:
            oldest = "SELECT id, payload FROM kombu_message ORDER BY id LIMIT 1"
            for number, payload in connection.exec_driver_sql(oldest).all():
                take = "DELETE FROM kombu_message WHERE id = ?"
                if connection.exec_driver_sql(take, (number,)).rowcount:
                    return json.loads(payload)
        raise Empty


class Transport(stock.Transport):  # type: ignore[misc]
    Channel = Channel
    polling_interval = 0.02
