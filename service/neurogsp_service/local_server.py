"""A real `neurogsp serve` on a free loopback port, for the demo, tests and benchmarks."""

import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import httpx

LISTENING = re.compile(r"listening on (\S+)\s")
PATIENCE_S = 60


class LocalServer:
    """As a context manager it starts, then stops and removes whatever it made.

    None of the caller's own NEUROGSP_ settings reach it; `env` gives the ones it should have.
    """

    url: str
    process: "subprocess.Popen[bytes]"

    def __init__(self, env: Mapping[str, str] | None = None, registry: Path | None = None) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="neurogsp-")
        self.registry = registry or Path(self._scratch.name, "registry")
        self.log = Path(self._scratch.name, "server.log")
        self.env = {
            **{name: text for name, text in os.environ.items() if not name.startswith("NEUROGSP_")},
            "NEUROGSP_REGISTRY": str(self.registry),
            "NEUROGSP_API_KEY": secrets.token_urlsafe(24),
            **(env or {}),
        }
        self.key = self.env["NEUROGSP_API_KEY"]
        self._port = 0

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._scratch.cleanup()

    def start(self) -> None:
        """After `stop` or a kill, this starts again on the same port and registry."""
        command = [sys.executable, "-m", "neurogsp_service", "serve", "--port", str(self._port)]
        with self.log.open("ab") as log:
            earlier_output = log.tell()
            self.process = subprocess.Popen(
                command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            self.url = self._await_address(earlier_output)
        except BaseException:
            self.stop()
            raise
        self._port = int(self.url.rpartition(":")[2])

    def stop(self) -> None:
        self.process.send_signal(signal.SIGTERM)
        try:
            self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()

    def client(self, key: str | None = None) -> httpx.Client:
        headers = {"Authorization": f"Bearer {key or self.key}"}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def _await_address(self, earlier_output: int) -> str:
        deadline = time.monotonic() + PATIENCE_S
        while True:
            ended = self.process.poll() is not None or time.monotonic() > deadline
            output = self.log.read_bytes()[earlier_output:].decode(errors="replace")
            if match := LISTENING.search(output):
                return match[1]
            if ended:
                raise RuntimeError(f"The server did not start:\n{output}")
            time.sleep(0.02)
