"""Keeps a worker's children alive and their leases fresh, and recovers what other workers lost."""

import logging
import os
import signal
import time
from contextlib import suppress

import joblib

from neurogsp_worker.broker import Doorbell
from neurogsp_worker.errors import StorageError, Unavailable
from neurogsp_worker.ledger.claims import Claims, Ticket, WorkerInfo
from neurogsp_worker.ledger.database import Database
from neurogsp_worker.logs import configure_logging
from neurogsp_worker.memory import memory_budget
from neurogsp_worker.names import new_id
from neurogsp_worker.pool.processes import when_parent_dies
from neurogsp_worker.pool.slot import Slot
from neurogsp_worker.registry import Registry
from neurogsp_worker.settings import Settings

TICK_SECONDS = 0.1
BUSY_HEARTBEAT_SECONDS = 0.3
"""Also the longest that a cancel or a step of progress goes unseen."""
RESTART_SECONDS = 1.0
ONE_THREAD = (
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
logger = logging.getLogger(__name__)


def run_worker(settings: Settings, kinds_path: str = "neurogsp_worker.kinds:KINDS") -> None:
    """Work until SIGINT or SIGTERM. Parts in hand go back to the queue, and it counts as no try."""
    configure_logging()
    os.environ.update(dict.fromkeys(ONE_THREAD, "1"))
    supervisor = Supervisor(settings, kinds_path)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: supervisor.stop())
    when_parent_dies(supervisor.stop)
    supervisor.run()


class Supervisor:
    def __init__(self, settings: Settings, kinds_path: str) -> None:
        processes = settings.workers or min(joblib.cpu_count(), 8)
        self._settings = settings
        self._kinds_path = kinds_path
        self._worker = WorkerInfo(new_id("worker"), processes, memory_budget(settings))
        self._registry = Registry(settings.registry)
        self._claims = Claims(Database(settings), settings, self._worker)
        self._doorbell = Doorbell(settings)
        self._slots: list[Slot] = []
        self._orphans: dict[Ticket, str] = {}
        self._due = dict.fromkeys(("sweep", "ring", "tidy"), 0.0)
        self._last_heartbeat: float | None = None
        self._stopping = self._announced = False

    def stop(self) -> None:
        self._stopping = True

    def run(self) -> None:
        try:
            while len(self._slots) < self._worker.processes:
                self._slots.append(self._new_slot())
            while not self._stopping:
                self._watch_children()
                self._keep_ledger()
                time.sleep(TICK_SECONDS)
        finally:
            for slot in self._slots:
                slot.process.kill()
            for slot in self._slots:
                slot.process.join()
            with suppress(Unavailable, StorageError):  # Then the leases run out instead.
                self._claims.sign_off()
            self._doorbell.close()

    def _new_slot(self) -> Slot:
        return Slot(self._settings, self._worker, self._kinds_path)

    def _watch_children(self) -> None:
        for position, slot in enumerate(self._slots):
            is_alive = slot.process.is_alive()
            slot.observe()
            if is_alive or time.monotonic() - slot.started < RESTART_SECONDS:
                continue
            logger.warning("Replacing a worker process", extra={"cause": slot.cause_of_death()})
            if slot.posting:
                self._orphans[slot.posting.ticket] = slot.cause_of_death()
            slot.process.close()
            self._slots[position] = self._new_slot()
        if not self._announced and all(slot.board.is_ready for slot in self._slots):
            self._announced = True
            logger.info("Worker ready", extra={"processes": self._worker.processes})

    def _keep_ledger(self) -> None:
        with suppress(Unavailable, StorageError):  # Each chore is tried again.
            self._release_orphans()
            self._heartbeat()
            if self._is_due("sweep", 1.0):
                for job_id in self._claims.sweep():
                    self._clear_failed(job_id)
            idle = [slot for slot in self._slots if slot.is_idle]
            if idle and self._is_due("ring", 0.2):
                self._call_to_work(idle)
            if self._is_due("tidy", 60):
                self._registry.disk.remove_abandoned()

    def _call_to_work(self, idle: list[Slot]) -> None:
        if has_work := self._claims.has_work():
            self._doorbell.ring(len(idle))
        for slot in idle:
            slot.note_call(has_work and not self._doorbell.is_failing)

    def _release_orphans(self) -> None:
        for ticket, cause in list(self._orphans.items()):
            if self._claims.release(ticket, cause):
                self._clear_failed(ticket.job_id)
            del self._orphans[ticket]

    def _heartbeat(self) -> None:
        lease, last = self._settings.lease_seconds, self._last_heartbeat
        busy = {slot.posting.ticket: (slot, slot.posting) for slot in self._slots if slot.posting}
        interval = min(BUSY_HEARTBEAT_SECONDS, lease / 4) if busy else lease / 4
        if last is not None and time.monotonic() - last < interval:
            return
        progress = {ticket: posting.fraction for ticket, (_, posting) in busy.items()}
        for ticket in self._claims.heartbeat(progress):
            busy[ticket][0].ask_to_stop()
        self._last_heartbeat = now = time.monotonic()
        if last is not None and now - last > lease / 2:
            # The database was away, so others could not renew either. Give them time to.
            self._due["sweep"] = now + lease / 2

    def _is_due(self, chore: str, every_seconds: float) -> bool:
        now = time.monotonic()
        if is_due := now >= self._due[chore]:
            self._due[chore] = now + every_seconds
        return is_due

    def _clear_failed(self, job_id: str) -> None:
        logger.error("Job given up", extra={"job": job_id})
        self._registry.results.remove(job_id)
