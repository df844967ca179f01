"""Appends audit records to a file of this process's own.

A database commit takes longer than a hundred predictions. A record that `write(2)` has taken
survives kill -9, and the periodic `sync` bounds what a power cut can take.
"""

import hashlib
import os
import secrets
import tempfile
import threading
import time
from collections.abc import Iterable
from pathlib import Path

import orjson

from neurogsp_service.call import Call
from neurogsp_service.operations import Action
from neurogsp_worker.registry.disk import make_folder

FILE_BYTES = 64 * 2**20


class AuditTrail:
    def __init__(self, registry: Path) -> None:
        self.folder = folder = make_folder(registry / "audit")
        self._hasher = hashlib.blake2s(key=_shared_secret(folder / "subject.key"), digest_size=16)
        self._hasher.update(b"subject:")  # The key is then mixed in once, not for each id.
        self._lock = threading.Lock()
        self._file: int | None = None
        self._finished_files: list[int] = []
        self._size = 0
        self._unsynced = False
        self._last_time = 0

    def hashes(self, subjects: Iterable[str | None]) -> list[str]:
        found = []
        for subject in subjects:
            if subject is not None:
                hasher = self._hasher.copy()
                hasher.update(subject.encode(errors="replace"))
                found.append(hasher.hexdigest())
        return found

    def append(
        self, call: Call, action: Action, route: str, status: int | None, began: int | None = None
    ) -> int:
        """Returns the record's time in microseconds, which is unique within its file.

        A change is recorded twice: with no status before it is made, then with its outcome and
        the time it `began`. A crash in between cannot hide it.
        """
        subjects = self.hashes(call.subjects)
        with self._lock:
            self._last_time = now = max(time.time_ns() // 1000, self._last_time + 1)
            record = {
                "time": now,
                "began": began,
                "request_id": call.request_id,
                "caller": call.caller_name,
                "action": action,
                "route": route,
                "status": status,
                "model": call.model,
                "version": call.version,
                "alias": call.alias,
                "dataset": call.dataset,
                "job": call.job,
                "n_subjects": len(call.subjects),
                "subjects": subjects,
            }
            self._write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
        return now

    def sync(self) -> None:
        with self._lock:
            finished, self._finished_files = self._finished_files, []
            current = self._file if self._unsynced else None
            self._unsynced = False
        for file in finished:
            try:
                os.fsync(file)
            finally:
                os.close(file)
        if current is not None:
            os.fsync(current)

    def close(self) -> None:
        with self._lock:
            self._finish_file()
        self.sync()

    def is_writable(self) -> bool:
        with tempfile.TemporaryFile(dir=self.folder, buffering=0) as probe:
            return probe.write(b"\n") == 1

    def _write(self, line: bytes) -> None:
        if self._file is None:
            path = self.folder / f"{self._last_time}-{secrets.token_hex(4)}.jsonl"
            self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        written = os.write(self._file, line)
        self._size += written
        if written < len(line):
            # Nothing may follow a torn line, so that readers find it only at a file's end.
            self._finish_file()
            raise OSError("The disk took only part of an audit record.")
        self._unsynced = True
        if self._size > FILE_BYTES:
            self._finish_file()

    def _finish_file(self) -> None:
        if self._file is not None:
            self._finished_files.append(self._file)
        self._file, self._size = None, 0


def _shared_secret(path: Path) -> bytes:
    """Of several processes that start at once, the first to link its secret wins."""
    if not path.exists():
        with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
            draft.write(secrets.token_bytes(32))
            draft.flush()
            os.fsync(draft.fileno())
            try:
                os.link(draft.name, path)
            except FileExistsError:
                return path.read_bytes()
    return path.read_bytes()
