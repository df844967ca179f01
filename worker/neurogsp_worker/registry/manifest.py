"""The file that describes an immutable folder and vouches for every byte in it."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neurogsp.spec import Record
from neurogsp_worker.errors import Damaged, NotFound
from neurogsp_worker.registry.disk import entries, write_file

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Manifest:
    folder: Path
    what: str
    """The folder's name in an error message."""
    about: dict[str, Any]
    checksums: dict[str, str]

    def verified(self, name: str) -> Path:
        path = self.folder / name
        try:
            found = _file_digest(path)
        except FileNotFoundError:
            raise self.fault(f"{name} is missing") from None
        if found != self.checksums[name]:
            raise self.fault(f"{name} does not match its checksum")
        return path

    def fault(self, sign: str) -> Damaged | NotFound:
        """A folder that was deleted during the read is not damaged."""
        if not self.folder.is_dir():
            return NotFound(f"{self.what} has just been deleted.")
        return damaged(self.what, sign)


def write_manifest(folder: Path, about: Record, sums: dict[str, str] | None = None) -> None:
    """Call this last: it lists the files that are there, unless `sums` has them already."""
    body = {
        "format_version": FORMAT_VERSION,
        "about": about.model_dump(mode="json"),
        "checksums": sums or checksums(folder, known={}),
    }
    write_file(folder / MANIFEST, json.dumps(body | {"sha256": digest(body)}, indent=1).encode())


def read_manifest(folder: Path, what: str) -> Manifest:
    """Raises FileNotFoundError when the whole folder is absent."""
    try:
        body = json.loads((folder / MANIFEST).read_bytes())
        intact = body.pop("sha256") == digest(body)
    except FileNotFoundError:
        if folder.is_dir():
            raise damaged(what, f"{MANIFEST} is missing") from None
        raise
    except (ValueError, KeyError, TypeError, AttributeError):
        intact = False
    if not intact:
        raise damaged(what, f"{MANIFEST} does not match its checksum")
    if body["format_version"] > FORMAT_VERSION:
        raise Damaged(
            f"{what} has format version {body['format_version']}, and this NeuroGSP reads up to "
            f"{FORMAT_VERSION}. Upgrade NeuroGSP."
        )
    return Manifest(folder, what, body["about"], body["checksums"])


def damaged(what: str, sign: str) -> Damaged:
    return Damaged(f"{what} is damaged ({sign}) and is not used. Restore it from a backup.")


def checksums(folder: Path, known: Mapping[str, str]) -> dict[str, str]:
    return {name: known.get(name) or _file_digest(folder / name) for name in entries(folder)}


def checksum_of(pieces: Iterable[memoryview]) -> str:
    """Of the file that these make up."""
    hasher = hashlib.sha256()
    for piece in pieces:
        hasher.update(piece)
    return hasher.hexdigest()


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
