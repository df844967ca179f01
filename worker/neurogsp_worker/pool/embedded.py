"""The worker that `neurogsp serve` runs beside the API."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from neurogsp_worker.pool.processes import spawn
from neurogsp_worker.settings import Settings

STOP_SECONDS = 5
logger = logging.getLogger(__name__)


@contextmanager
def embedded_workers(settings: Settings) -> Iterator[None]:
    """Run a worker, and start it again if it dies. It also stops if this process is killed."""
    if settings.workers == 0 or (settings.workers is None and settings.broker_url is not None):
        yield
        return
    # Only the shared settings cross over, so that the worker imports nothing of the service.
    shared = Settings(**{name: getattr(settings, name) for name in Settings.model_fields})
    stop = threading.Event()
    keeper = threading.Thread(target=_keep_running, args=(shared, stop), name="worker", daemon=True)
    keeper.start()
    try:
        yield
    finally:
        stop.set()
        keeper.join()


def _keep_running(settings: Settings, stop: threading.Event) -> None:
    process = spawn(_run, settings)
    while not stop.wait(1.0):
        if not process.is_alive():
            logger.warning("Restarting the embedded worker", extra={"status": process.exitcode})
            process = spawn(_run, settings)
    process.terminate()
    process.join(STOP_SECONDS)
    process.kill()
    process.join()


def _run(settings: Settings) -> None:
    from neurogsp_worker.pool.supervisor import run_worker

    run_worker(settings)
