"""One child process, as its supervisor sees it."""

import os
import signal
import time
from contextlib import suppress

import psutil

from neurogsp_worker.ledger.claims import WorkerInfo
from neurogsp_worker.pool.board import Board, Posting
from neurogsp_worker.pool.child import run_child
from neurogsp_worker.pool.processes import spawn
from neurogsp_worker.settings import Settings

GRACE_SECONDS = 1.0
"""How long a child may go on with a void part, or stay frozen, before it is killed."""


class Slot:
    def __init__(self, settings: Settings, worker: WorkerInfo, kinds_path: str) -> None:
        self.board = Board()
        self.process = spawn(run_child, settings, worker, kinds_path, self.board)
        with suppress(psutil.Error):  # From here, so that its imports too yield to a starting API.
            psutil.Process(self.process.pid).nice(min(os.nice(0) + settings.worker_nice, 19))
        self.started = time.monotonic()
        self.posting: Posting | None = None
        self._time_limit = settings.part_time_limit
        self._posted_at = self.started
        self._stop_asked_at: float | None = None
        self._frozen_at: float | None = None
        self._called_at: float | None = None
        self._longest_silence = settings.lease_seconds
        self._killed_because: str | None = None

    @property
    def is_idle(self) -> bool:
        return self.board.is_ready and self.posting is None

    def observe(self) -> None:
        """Read the board, and kill a child that is past a limit."""
        now, posting = time.monotonic(), self.board.read()
        if posting is None or self.posting is None or posting.counter != self.posting.counter:
            self._posted_at, self._stop_asked_at = now, None
        self.posting = posting
        if posting is not None:
            self._called_at = None
        self._frozen_at = (self._frozen_at or now) if self._is_frozen() else None
        if now - self._posted_at > self._time_limit:
            self._kill(f"it ran past {self._time_limit:g} seconds (NEUROGSP_PART_TIME_LIMIT)")
        elif self._frozen_at and now - self._frozen_at > GRACE_SECONDS:
            self._kill("its process froze")
        elif self._stop_asked_at and now - self._stop_asked_at > GRACE_SECONDS:
            self._kill("it did not stop when asked")

    def note_call(self, is_called: bool) -> None:
        """An idle child that leaves the broker's calls to work unanswered is replaced."""
        now = time.monotonic()
        self._called_at = (self._called_at or now) if is_called else None
        if self._called_at and now - self._called_at > self._longest_silence:
            self._kill("it no longer heard the broker")

    def ask_to_stop(self) -> None:
        if self.posting and self._stop_asked_at is None:
            self._stop_asked_at = time.monotonic()
            self.board.ask_to_stop(self.posting)

    def cause_of_death(self) -> str:
        code = self.process.exitcode or 0
        if self._killed_because:
            return self._killed_because
        if code == -signal.SIGKILL:
            return "its process was killed, perhaps for want of memory"
        if code < 0:
            return f"its process died ({signal.strsignal(-code)})"
        return f"its process exited with status {code}"

    def _kill(self, reason: str) -> None:
        self._killed_because = self._killed_because or reason
        self.process.kill()

    def _is_frozen(self) -> bool:
        with suppress(psutil.Error):
            return psutil.Process(self.process.pid).status() == psutil.STATUS_STOPPED
        return False
