"""Finds out which of the things that the service depends on are down."""

import asyncio
from collections.abc import Callable

from neurogsp_service.health.schemas import Readiness
from neurogsp_worker.errors import WorkerError

NEEDED_TO_PREDICT = frozenset({"registry", "audit", "keys"})
PATIENCE_S = 2.5


class Probes:
    def __init__(self, **probes: Callable[[], object]) -> None:
        self._probes = probes
        self._running: dict[str, asyncio.Future[bool]] = {}

    async def readiness(self) -> Readiness:
        # Anyone may ask, so callers share a probe under way, and one that hangs holds one thread.
        for name, probe in self._probes.items():
            if name not in self._running or self._running[name].done():
                self._running[name] = asyncio.create_task(asyncio.to_thread(_passes, probe))
        running = dict(self._running)
        await asyncio.wait(running.values(), timeout=PATIENCE_S)
        checks = {name: task.done() and task.result() for name, task in running.items()}
        down = [name for name, passed in checks.items() if not passed]
        ready = NEEDED_TO_PREDICT.isdisjoint(down)
        status = "down" if not ready else "degraded" if down else "ok"
        return Readiness(ready=ready, status=status, down=down, checks=checks)


def _passes(probe: Callable[[], object]) -> bool:
    try:
        return bool(probe())
    except (WorkerError, OSError):
        return False
