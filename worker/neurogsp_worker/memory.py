"""How much memory jobs may use."""

from contextlib import suppress
from pathlib import Path

import psutil

from neurogsp_worker.settings import Settings

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_budget(settings: Settings) -> int:
    """Bytes for all the jobs of a worker on this machine."""
    if settings.worker_memory is not None:
        return int(settings.worker_memory)
    total = psutil.virtual_memory().total
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # The file says "max" when there is no limit.
            total = min(total, int(Path(path).read_text()))
    return int(0.8 * total)


def too_large(needed: int, budget: int) -> str:
    return (
        f"This job needs about {needed / 2**20:,.0f} MiB of memory, and the largest worker has "
        f"{budget / 2**20:,.0f} MiB. Use fewer features or subjects, or a worker with more memory "
        "(NEUROGSP_WORKER_MEMORY)."
    )
