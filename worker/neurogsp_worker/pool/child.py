"""A pool child: a Celery consumer that runs one part at a time."""

import gc
import logging
import os
from pkgutil import resolve_name
from typing import Any

from celery.worker.consumer import Consumer

from neurogsp_worker.broker import TASK, celery_app
from neurogsp_worker.ledger.claims import Claims, WorkerInfo
from neurogsp_worker.ledger.database import Database
from neurogsp_worker.logs import configure_logging
from neurogsp_worker.pool.board import Board
from neurogsp_worker.pool.processes import when_parent_dies
from neurogsp_worker.registry import Registry
from neurogsp_worker.settings import Settings

logger = logging.getLogger(__name__)


class EagerConsumer(Consumer):  # type: ignore[misc]
    def ensure_connected(self, conn: Any) -> Any:
        """Celery backs off to 30 seconds between tries, and has no setting for it."""
        return conn.ensure_connection(interval_start=0.5, interval_step=0, interval_max=0.5)


def run_child(settings: Settings, worker: WorkerInfo, kinds_path: str, board: Board) -> None:
    # Imported here so that the supervisor, which imports this module, stays small.
    from neurogsp_worker.execution import Executor

    when_parent_dies(lambda: os._exit(1))
    configure_logging()
    kinds = resolve_name(kinds_path)
    claims = Claims(Database(settings), settings, worker)
    executor = Executor(claims, Registry(settings.registry), kinds, board)
    app = celery_app(settings)
    app.set_current()

    def work() -> None:
        executor.drain()

    app.task(name=TASK, shared=False)(work)
    consumer = app.WorkController(
        hostname=f"{worker.id}-{os.getpid()}",
        pool_cls="solo",
        consumer_cls=EagerConsumer,
        concurrency=1,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        ready_callback=lambda _: board.announce_ready(),
    )
    for kind in kinds.values():
        try:
            kind.warm_up()
        except Exception:
            logger.warning("Warming up failed", exc_info=True, extra={"kind": kind.name})
    gc.freeze()
    consumer.start()
