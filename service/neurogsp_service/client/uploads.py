"""Files and folders as the parts of a multipart request."""

import io
import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

Paths: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
OnSent: TypeAlias = Callable[[float], object]


def multipart(paths: Paths, options: Mapping[str, Any], on_sent: OnSent | None) -> dict[str, Any]:
    """Keyword arguments for httpx. `on_sent` is told the share of the bytes that have been read."""
    files = named_files([paths] if isinstance(paths, str | os.PathLike) else paths)
    total, sent = sum(path.stat().st_size for path in files.values()), 0

    def count(size: int) -> None:
        nonlocal sent
        sent += size
        if on_sent and total:
            on_sent(min(sent / total, 1))

    return {
        "files": [("file", (name, _Unopened(path, count))) for name, path in files.items()],
        "data": {k: v if isinstance(v, str) else json.dumps(v) for k, v in options.items()},
    }


def named_files(paths: Sequence[str | os.PathLike[str]]) -> dict[str, Path]:
    """Named from the folder that holds them all, since a folder's name can be a subject's id."""
    given = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100, keeps a link's own name
    files = [file for path in given for file in (_inside(path) if path.is_dir() else [path])]
    if not files:
        raise FileNotFoundError(f"There is no file to send in {', '.join(map(str, paths))}.")
    root = os.path.commonpath([path.parent for path in given])
    return {file.relative_to(root).as_posix(): file for file in files}


def _inside(folder: Path) -> list[Path]:
    found = []
    for parent, folders, names in os.walk(folder, onerror=_fail, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(found)


def _fail(error: OSError) -> None:
    """A folder that cannot be read must not drop its subjects unnoticed."""
    raise error


class _Unopened(io.RawIOBase):
    """Open only during a read, as a cohort can have more files than a process may hold open."""

    def __init__(self, path: Path, count: Callable[[int], None]) -> None:
        self._path, self._count, self._position = path, count, 0

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._path.stat().st_size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        with self._path.open("rb") as file:
            file.seek(self._position)
            chunk = file.read(size)
        self._position += len(chunk)
        self._count(len(chunk))
        return chunk
