"""What every benchmark shares: its result rows, a clock and the real tables."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Row:
    what: str
    ours: str
    peer: str = ""
    measured: str = ""
    """The figure that the target is about, such as a ratio."""
    target: str = ""
    met: bool | None = None


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Median wall time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def duration(time_s: float) -> str:
    if time_s >= 100:
        return f"{time_s:,.0f} s"
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if time_s >= size:
            return f"{time_s / size:.3g} {unit}"
    return f"{time_s * 1e9:.3g} ns"


def speedup(what: str, ours_s: float, peer_s: float, peer: str, target: float = 2) -> Row:
    ratio = peer_s / ours_s
    return Row(
        what,
        duration(ours_s),
        f"{peer} {duration(peer_s)}",
        f"{ratio:,.1f}x",
        f"{target:g}x",
        ratio >= target,
    )
