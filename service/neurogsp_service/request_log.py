"""A JSON line on standard error for each request. It holds no path, query or body."""

import contextlib
import sys
from collections import deque
from datetime import UTC, datetime

import orjson

from neurogsp_service.call import Call

MOST_WAITING_LINES = 50_000


class RequestLog:
    """Written in batches so that a slow terminal delays no answer."""

    def __init__(self) -> None:
        self._lines: deque[bytes] = deque(maxlen=MOST_WAITING_LINES)

    def add(self, call: Call, method: str, route: str, status: int, seconds: float) -> None:
        line = {
            "time": datetime.now(UTC),
            "level": "error" if status >= 500 else "info",
            "message": "request",
            "request_id": call.request_id,
            "caller": call.caller_name,
            "method": method,
            "route": route,
            "status": status,
            "microseconds": int(seconds * 1e6),
        }
        self._lines.append(orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE))

    def flush(self) -> None:
        batch = b"".join([self._lines.popleft() for _ in range(len(self._lines))])
        with contextlib.suppress(OSError):
            sys.stderr.buffer.write(batch)
            sys.stderr.buffer.flush()
