"""Real Redis, PostgreSQL and worker processes, on loopback, for benchmarks and tests to harm."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil
import psycopg
import redis

Value = TypeVar("Value")


def wait_for(condition: Callable[[], Value | None], what: str, timeout: float = 90) -> Value:
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout:g} s for {what}")
        time.sleep(0.02)
    return value


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def signal_each(processes: Sequence[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def gone(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


class Server:
    """A process and its descendants, with a scratch folder that holds their log."""

    stop_signal = signal.SIGTERM

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="neurogsp-"))
        self.command: list[str] = []
        self.options: dict[str, Any] = {}
        self.process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text()

    def start(self, *, wait: bool = True) -> None:
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, **self.options)
        if wait:
            self.wait_until_up()

    def wait_until_up(self) -> None:
        wait_for(lambda: self.is_up() or not self.family(), f"{type(self).__name__} to start", 240)
        if not self.family():
            raise RuntimeError(f"{type(self).__name__} ended: {self.log}")

    def is_up(self) -> bool:
        raise NotImplementedError

    def family(self) -> list[psutil.Process]:
        if self.process is None or self.process.poll() is not None:
            return []
        root = psutil.Process(self.process.pid)
        return [root, *root.children(recursive=True)]

    def signal(self, number: int) -> None:
        signal_each(self.family(), number)

    def kill(self) -> None:
        self.signal(signal.SIGKILL)
        if self.process:
            self.process.wait()

    def stop(self) -> None:
        self.signal(signal.SIGCONT)
        if self.process:
            self.process.send_signal(self.stop_signal)
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(20)
        self.kill()


class Redis(Server):
    """It keeps nothing on disk, so a restart empties it."""

    program = shutil.which("redis-server")

    def __init__(self) -> None:
        super().__init__()
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}/0"
        self.command = [str(self.program), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        self.options = {"cwd": self.folder}

    def is_up(self) -> bool:
        with suppress(redis.RedisError), redis.Redis.from_url(self.url) as client:
            return bool(client.ping())
        return False


class PostgreSQL(Server):
    # Debian keeps the server's programs off the PATH.
    program = shutil.which("initdb") or max(
        map(str, Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None
    )
    stop_signal = signal.SIGQUIT  # Stops as a crash would, so the next start recovers.

    def __init__(self) -> None:
        super().__init__()
        port, data = free_port(), str(self.folder / "data")
        self._server_url = f"postgresql://neurogsp@127.0.0.1:{port}"
        self._databases = 0
        self.options = {"cwd": self.folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(self.folder, "nobody")
            self.options["user"] = "nobody"
        initdb = Path(str(self.program)).resolve()
        create = [str(initdb), "--no-sync", "-A", "trust", "-U", "neurogsp", "-E", "UTF8", data]
        subprocess.run([*create, "--locale=C"], check=True, capture_output=True, **self.options)
        listen = ["-h", "127.0.0.1", "-p", str(port), "-k", ""]
        self.command = [str(initdb.with_name("postgres")), "-D", data, *listen]

    def is_up(self) -> bool:
        with suppress(psycopg.OperationalError), psycopg.connect(f"{self._server_url}/postgres"):
            return True
        return False

    def new_database(self) -> str:
        self._databases += 1
        with psycopg.connect(f"{self._server_url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE db{self._databases}".encode())
        return f"{self._server_url}/db{self._databases}"


class Worker(Server):
    """`neurogsp worker`, or the given module, with NEUROGSP_* settings of its own."""

    def __init__(self, env: Mapping[str, str], module: str = "neurogsp_service") -> None:
        super().__init__()
        self.command = [sys.executable, "-m", module, "worker"]
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("NEUROGSP_")}
        self.options = {"env": inherited | dict(env), "cwd": Path(__file__).parents[1]}

    def is_up(self) -> bool:
        return "Worker ready" in self.log

    def pool_children(self) -> list[psutil.Process]:
        children = []
        for process in self.family()[1:]:
            with suppress(psutil.Error):
                if "--multiprocessing-fork" in process.cmdline():
                    children.append(process)
        return children
