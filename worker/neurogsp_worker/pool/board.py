"""What a child shows its supervisor, in shared memory.

There is no lock, since either side may be killed while holding it. Only the child writes the
ticket; its counter is odd while it does, so that the supervisor can tell a torn read.
"""

import ctypes
from dataclasses import dataclass
from multiprocessing.sharedctypes import RawValue

from neurogsp_worker.errors import Interrupted
from neurogsp_worker.ledger.claims import Ticket


class _Cells(ctypes.Structure):
    _fields_ = (
        ("counter", ctypes.c_int64),
        ("job_id", ctypes.c_char * 64),
        ("number", ctypes.c_int64),
        ("attempt", ctypes.c_int64),
        ("fraction", ctypes.c_double),
        ("stop", ctypes.c_int64),
        ("ready", ctypes.c_bool),
    )


@dataclass(frozen=True)
class Posting:
    counter: int
    ticket: Ticket
    fraction: float


class Board:
    def __init__(self) -> None:
        self._cells = RawValue(_Cells)

    def announce_ready(self) -> None:
        self._cells.ready = True

    def post(self, ticket: Ticket | None) -> None:
        cells, ticket = self._cells, ticket or Ticket("", 0, 0)
        cells.counter += 1
        cells.job_id = ticket.job_id.encode()
        cells.number, cells.attempt, cells.fraction = ticket.number, ticket.attempt, 0.0
        cells.counter += 1

    def progress(self, fraction: float) -> None:
        """Raises `Interrupted` if the supervisor wants the part stopped."""
        cells = self._cells
        if cells.stop == cells.counter:
            raise Interrupted
        cells.fraction = min(max(0.0, fraction), 1.0)

    @property
    def is_ready(self) -> bool:
        return bool(self._cells.ready)

    def read(self) -> Posting | None:
        cells = self._cells
        counter = cells.counter
        ticket = Ticket(cells.job_id.decode(), cells.number, cells.attempt)
        posting = Posting(counter, ticket, cells.fraction)
        return posting if ticket.job_id and counter % 2 == 0 and counter == cells.counter else None

    def ask_to_stop(self, posting: Posting) -> None:
        self._cells.stop = posting.counter
