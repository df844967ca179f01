"""Celery, on Redis or on the embedded broker.

A message says only "there is work". The task then claims parts from the ledger, so a message that
is lost, late or doubled costs nothing but time, and none holds any data.
"""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from threading import Lock
from typing import Any

from neurogsp_worker.settings import Settings

TASK = "neurogsp.work"
SQLITE_FILE = "broker.sqlite"
logger = logging.getLogger(__name__)


def celery_app(settings: Settings) -> Any:
    from celery import Celery

    app = Celery("neurogsp", set_as_current=False)
    app.conf.update(
        task_default_queue="neurogsp",
        task_ignore_result=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,
    )
    if settings.broker_url is None:
        app.conf.update(
            broker_url="embedded",
            broker_transport="neurogsp_worker.embedded_broker:Transport",
            broker_transport_options={"path": settings.registry / SQLITE_FILE},
        )
    else:
        app.conf.update(
            broker_url=settings.broker_url.get_secret_value(),
            broker_transport_options={
                # After an acknowledgement that timed out, a consumer never takes another message.
                "ack_emulation": False,
                # Without these, a frozen Redis blocks a sender for over a minute.
                "socket_timeout": 2,
                "socket_connect_timeout": 2,
                "socket_keepalive": True,
            },
        )
    return app


class Doorbell:
    """Wakes workers from a thread of its own, so a broker that is down delays no caller."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sender = ThreadPoolExecutor(1, thread_name_prefix="doorbell")
        self._lock = Lock()
        self._unsent = 0
        self._connection: Any = None
        self.is_failing = False

    @cached_property
    def _app(self) -> Any:
        return celery_app(self._settings)

    def ring(self, times: int = 1) -> None:
        with self._lock:
            if times and not self._unsent:
                self._sender.submit(self._send)
            self._unsent += times

    def ping(self) -> bool:
        try:
            with self._app.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
        except Exception:
            return False
        return True

    def close(self) -> None:
        self._sender.submit(self._disconnect)
        self._sender.shutdown(wait=False)

    def _send(self) -> None:
        with self._lock:
            times, self._unsent = self._unsent, 0
        try:
            if self._connection is None:
                self._connection = self._app.connection_for_write()
                self._connection.ensure_connection(max_retries=0)
            for _ in range(times):
                self._app.send_task(TASK, connection=self._connection)
            self.is_failing = False
        except Exception as error:
            # Workers ring for themselves when they see unclaimed work.
            if not self.is_failing:
                logger.warning(
                    "The broker cannot be reached", extra={"cause": type(error).__name__}
                )
            self.is_failing = True
            self._disconnect()

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.collect()
            self._connection = None
