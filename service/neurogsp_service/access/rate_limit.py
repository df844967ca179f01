"""A token bucket for each caller."""

import math
import time

from starlette.exceptions import HTTPException


class RateLimit:
    """Allows `per_second` requests on average, and one second's worth at once."""

    def __init__(self, per_second: float) -> None:
        self._rate = per_second
        self._capacity = max(per_second, 1.0)
        self._buckets: dict[str, tuple[float, float]] = {}

    def spend(self, caller: str) -> None:
        now = time.monotonic()
        tokens, then = self._buckets.get(caller, (self._capacity, now))
        tokens = min(self._capacity, tokens + (now - then) * self._rate)
        if tokens < 1:
            wait = math.ceil((1 - tokens) / self._rate)
            raise HTTPException(
                429,
                f"This key may make {self._rate:g} requests a second. Try again in {wait} s.",
                {"Retry-After": str(wait)},
            )
        self._buckets[caller] = (tokens - 1, now)
