"""Sends one POST again and again with wrk."""

import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

JSON = {"Content-Type": "application/json"}
SCRIPT = """
local requests, turn = {}, 0
function init(arguments)
  local body = io.open(arguments[1], "rb"):read("*a")
  for i = 2, #arguments do requests[i - 1] = wrk.format("POST", arguments[i], nil, body) end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(summary, latency)
  local e = summary.errors
  io.write(string.format("\\n[%d, %d, %d, %d]", summary.requests, summary.duration,
    latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout))
end
"""


@dataclass(frozen=True)
class Post:
    url: str
    body: bytes
    headers: Mapping[str, str]


@dataclass(frozen=True)
class Load:
    requests: int
    seconds: float
    p99_s: float

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


def hammer(post: Post, connections: int, seconds: int, paths: Sequence[str] = ()) -> Load:
    """With `paths`, the requests go to each in turn. Any failed request is an error."""
    with tempfile.TemporaryDirectory() as folder:
        script, body = Path(folder, "post.lua"), Path(folder, "body")
        script.write_text(SCRIPT, encoding="utf-8")
        body.write_bytes(post.body)
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=30", f"-s{script}"]
        command += [f"-H{name}: {value}" for name, value in post.headers.items()]
        command += [post.url, "--", str(body), *(paths or [urlsplit(post.url).path])]
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    requests, microseconds, p99, failures = json.loads(output.splitlines()[-1])
    if failures:
        raise RuntimeError(f"{failures} of {requests} requests to {post.url} failed.")
    return Load(requests, microseconds / 1e6, p99 / 1e6)
