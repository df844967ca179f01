from typing import Literal

from neurogsp.spec import Record


class Liveness(Record):
    live: bool = True


class Readiness(Record):
    ready: bool
    """Whether predictions can be answered. They need neither the broker nor a worker."""
    status: Literal["ok", "degraded", "down"]
    down: list[str]
    checks: dict[str, bool]
    """`registry`, `audit`, `keys`, `database`, `broker` and `workers`."""
