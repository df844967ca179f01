"""Processes for work that would hold up predictions if the server's own process did it."""

import asyncio
import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection
from typing import ParamSpec, TypeVar

from starlette.exceptions import HTTPException

from neurogsp_worker.pool.processes import deaf_to_ctrl_c

P = ParamSpec("P")
T = TypeVar("T")

WAITING_PER_PROCESS = 16


class Pool:
    def __init__(self, size: int) -> None:
        self._size = size
        self._pending = 0
        # Children leave when this pipe closes, which it also does when this process is killed.
        self._watched, self._lifeline = multiprocessing.Pipe(duplex=False)
        self._executor = self._start()

    async def run(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """`work` is a module-level function; its arguments, result and errors are pickled."""
        if self._pending >= self._size * WAITING_PER_PROCESS:
            raise HTTPException(
                429, "Too many files and explanations are waiting.", {"Retry-After": "2"}
            )
        executor = self._executor
        self._pending += 1
        try:
            return await asyncio.wrap_future(self._submit(partial(work, *args, **kwargs)))
        except BrokenProcessPool:
            if self._executor is executor:
                self._executor = self._start()
            raise HTTPException(
                503, "The process doing this work died, perhaps for lack of memory. Try again."
            ) from None
        finally:
            self._pending -= 1

    def warm_up(self, *modules: str) -> None:
        """Starts a process and imports these there, so that the first caller need not wait."""
        self._submit(partial(_import_all, modules))

    def close(self) -> None:
        self._lifeline.close()
        self._executor.shutdown()

    def _submit(self, work: Callable[[], T]) -> Future[T]:
        with deaf_to_ctrl_c():  # This is where a process is started.
            return self._executor.submit(work)

    def _start(self) -> ProcessPoolExecutor:
        spawn = multiprocessing.get_context("spawn")
        return ProcessPoolExecutor(self._size, spawn, _prepare_child, (self._watched,))


def _prepare_child(lifeline: Connection) -> None:
    os.nice(10)
    threading.Thread(target=_exit_when_closed, args=(lifeline,), daemon=True).start()


def _import_all(modules: tuple[str, ...]) -> None:
    for module in modules:
        import_module(module)


def _exit_when_closed(lifeline: Connection) -> None:
    lifeline.poll(None)
    os._exit(0)
