"""Starting processes that never outlive their parent."""

import multiprocessing
import signal
import threading
from collections.abc import Callable
from multiprocessing import resource_tracker
from multiprocessing.process import BaseProcess


def spawn(target: Callable[..., None], *arguments: object) -> BaseProcess:
    """A fresh interpreter, since OpenMP does not survive a fork.

    It inherits a blocked SIGINT: Ctrl-C reaches the whole group, and only the parent should act.
    """
    process = multiprocessing.get_context("spawn").Process(target=target, args=arguments)
    resource_tracker.ensure_running()  # Its start would unblock the signal.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        process.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return process


def when_parent_dies(action: Callable[[], object]) -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            action()

    threading.Thread(target=watch, name="parent-watch", daemon=True).start()
