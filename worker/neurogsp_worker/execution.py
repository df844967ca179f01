"""Running claimed parts, one after another, in this process."""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from neurogsp.errors import InputError
from neurogsp_worker.errors import Interrupted, StorageError, Unavailable, WorkerError
from neurogsp_worker.kinds.base import Job, Kind
from neurogsp_worker.ledger.claims import Claim, Claims, Ticket
from neurogsp_worker.pool.board import Board
from neurogsp_worker.registry import Registry

Value = TypeVar("Value")
RETRY_SECONDS = 0.25
logger = logging.getLogger(__name__)


class Executor:
    def __init__(
        self, claims: Claims, registry: Registry, kinds: Mapping[str, Kind[Any, Any]], board: Board
    ) -> None:
        self._claims = claims
        self._registry = registry
        self._kinds = kinds
        self._board = board
        self._job: Job[Any] | None = None

    def drain(self) -> None:
        """Run parts until none is left to claim."""
        try:
            claim = self._claim()
            while claim is not None:
                claim = self._attempt(claim)
        finally:
            self._job = None  # An idle process holds no subject's data.
            self._board.post(None)

    def _claim(self) -> Claim | None:
        self._board.post(None)
        return self._posted(_patiently(self._claims.claim))

    def _posted(self, claim: Claim | None) -> Claim | None:
        self._board.post(claim.ticket if claim else None)
        return claim

    def _attempt(self, claim: Claim) -> Claim | None:
        """Run one part, record how it went, and return the next."""
        ticket = claim.ticket
        about = {"job": ticket.job_id, "kind": claim.kind}
        try:
            self._run(claim)
        except Interrupted:
            self._job = None
            _patiently(lambda: self._claims.release(ticket, None))
        except Exception as error:
            self._fail(ticket, error, about)
        else:
            counted, following = _patiently(lambda: self._claims.complete(claim))
            self._posted(following)
            if counted and claim.is_finish:
                self._registry.results.remove_parts(ticket.job_id)
                logger.info("Job succeeded", extra=about)
            return following
        return self._claim()

    def _run(self, claim: Claim) -> None:
        kind, job_id, results = self._kinds[claim.kind], claim.ticket.job_id, self._registry.results
        if self._job is None or self._job.id != job_id:
            self._job = Job(job_id, kind.Request.model_validate_json(claim.request), self._registry)
        job = self._job
        job.monitor = _Monitor(self._claims, self._board, claim.ticket)
        if claim.is_finish:
            outputs = [results.read_part(job_id, number) for number in range(claim.n_parts)]
            results.write(job_id, kind.finish(job, outputs), job.files)
        else:
            results.write_part(job_id, claim.ticket.number, kind.run_part(job, claim.params))

    def _fail(self, ticket: Ticket, error: Exception, about: dict[str, str]) -> None:
        self._job = None
        # Scratch files are gone by now, so even a disk that filled up has room for this.
        if _patiently(lambda: self._claims.fail(ticket, _reason(error))):
            logger.error("Job failed", exc_info=error, extra=about)
            self._registry.results.remove(ticket.job_id)


class _Monitor:
    def __init__(self, claims: Claims, board: Board, ticket: Ticket) -> None:
        self._claims = claims
        self._board = board
        self._ticket = ticket

    def progress(self, fraction: float) -> None:
        self._board.progress(fraction)

    def seal(self) -> None:
        if not _patiently(lambda: self._claims.seal(self._ticket)):
            raise Interrupted


def _reason(error: Exception) -> str:
    if isinstance(error, InputError | WorkerError):
        return str(error)[:2000].replace("\0", "")
    if isinstance(error, MemoryError):
        return "The worker ran out of memory. Use fewer features or subjects, or a larger worker."
    return f"An internal error ({type(error).__name__}) stopped the job. The worker's log has more."


def _patiently(write: Callable[[], Value]) -> Value:
    """Wait out a database restart, so that finished work is not thrown away."""
    while True:
        try:
            return write()
        except (Unavailable, StorageError):
            time.sleep(RETRY_SECONDS)
