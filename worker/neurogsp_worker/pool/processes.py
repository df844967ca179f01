"""Starting processes that never outlive their parent."""

import multiprocessing
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess


def spawn(target: Callable[..., None], *arguments: object) -> BaseProcess:
    """A fresh interpreter, since OpenMP does not survive a fork."""
    process = multiprocessing.get_context("spawn").Process(target=target, args=arguments)
    with deaf_to_ctrl_c():
        process.start()
    return process


@contextmanager
def deaf_to_ctrl_c() -> Iterator[None]:
    """Processes started here inherit a blocked SIGINT, so that only their parent acts on it."""
    resource_tracker.ensure_running()  # Its start would unblock the signal.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def when_parent_dies(action: Callable[[], object]) -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            action()

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()
