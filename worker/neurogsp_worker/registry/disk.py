"""Private, durable writes: build in scratch, fsync, rename."""

import errno
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from neurogsp_worker.errors import StorageError


class Disk:
    def __init__(self, root: Path) -> None:
        self.root = root
        root.parent.mkdir(parents=True, exist_ok=True)
        self._scratch = make_folder(root / "scratch")

    @contextmanager
    def scratch(self, owner: str = "upload") -> Iterator[Path]:
        """A private folder on the registry's disk, removed afterwards unless it was published."""
        with storage_errors():
            folder = Path(tempfile.mkdtemp(prefix=f"{owner}.", dir=self._scratch))
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def replace_file(self, target: Path, content: bytes, owner: str) -> None:
        with self.scratch(owner) as folder:
            write_file(folder / target.name, content)
            (folder / target.name).replace(target)
            sync_folder(target.parent)

    def remove(self, folder: Path) -> None:
        """Make it vanish at once, with whatever a killed writer left of it in scratch."""
        with suppress(FileNotFoundError):
            try:
                folder.rename(self._scratch / f"{folder.name}.{secrets.token_hex(4)}.deleted")
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
                shutil.rmtree(folder)  # Deleting is how a full disk is mended.
            sync_folder(folder.parent)
        self.remove_scratch_of(folder.name)

    def remove_scratch_of(self, owner: str) -> None:
        for leftover in self._scratch.glob(f"{owner}.*"):
            shutil.rmtree(leftover, ignore_errors=True)

    def remove_abandoned(self, older_than_seconds: float = 3600) -> None:
        """Finish what killed processes left half written or half removed."""
        for folder in self._scratch.iterdir():
            with suppress(FileNotFoundError):
                written = max(path.stat().st_mtime for path in (folder, *folder.rglob("*")))
                if folder.suffix == ".deleted" or time.time() - written > older_than_seconds:
                    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def storage_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno is None:  # Not the system's, but a library's way to refuse a file.
            raise
        raise StorageError.from_os_error(error) from error


def publish(staged: Path, target: Path) -> bool:
    """Give a finished folder its name. False if the name is taken: the first writer wins."""
    sync_folder(staged)
    try:
        staged.rename(target)
    except OSError as error:
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return False
        raise
    sync_folder(target.parent)
    return True


def make_folder(path: Path) -> Path:
    """Unlike `mkdir(parents=True)`, this makes the parents private too."""
    if not path.is_dir():
        make_folder(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
        sync_folder(path.parent)
    return path


@contextmanager
def new_file(path: Path) -> Iterator[BinaryIO]:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def write_file(path: Path, content: bytes) -> None:
    with new_file(path) as file:
        file.write(content)


def sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def entries(folder: Path) -> list[str]:
    """Sorted names, without a file manager's hidden files; none if the folder is absent."""
    try:
        return sorted(name for name in os.listdir(folder) if name[0] != ".")  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return []


def numbered_entries(folder: Path) -> list[int]:
    return sorted(int(name) for name in entries(folder) if name.isdecimal())
