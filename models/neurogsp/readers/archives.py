"""Zip and gzip files, unpacked within the limits and never under their own names."""

import errno
import gzip
import lzma
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

from neurogsp.errors import InputError, quoted
from neurogsp.readers.names import clean
from neurogsp.readers.options import SourceFile
from neurogsp.readers.table import Reading

IMAGE_SUFFIXES = (".nii", ".nii.gz")
DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".xlsx", ".xls", ".ods", ".parquet", ".npy")
DATA_SUFFIXES_IN_ZIP = (*DATA_SUFFIXES, ".npz", ".gz", *IMAGE_SUFFIXES)
# zipfile raises RuntimeError for a password and for a rare compression.
DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)


@contextmanager
def damage_refused(message: str, *others: type[Exception]) -> Iterator[None]:
    """Turns whatever a library raises for a broken file into `message`; a full disk passes."""
    faults: tuple[type[Exception], ...] = (*DAMAGE, *others)
    try:
        yield
    except InputError:
        raise
    except faults:
        raise InputError(message) from None
    except OSError as error:
        if error.errno not in (None, errno.EINVAL):
            raise
        raise InputError(message) from None


def unpacked(files: Sequence[SourceFile], scratch: Path, reading: Reading) -> list[SourceFile]:
    reading.limits.check("files", len(files))
    reading.limits.check("upload_bytes", sum(file.path.stat().st_size for file in files))
    loose: list[SourceFile] = []
    for name, path in files:
        file = SourceFile(clean(name).replace("\\", "/"), Path(path))
        with damage_refused(f"{file.name!r} is damaged or has a password. Pack it again."):
            is_zip = file.name.lower().endswith(".zip")
            for member in _members(file, scratch, reading, len(loose)) if is_zip else [file]:
                loose.append(_gunzipped(member, scratch / f"{len(loose)}.plain", reading))
    if not loose:
        raise InputError("There is no table or NIfTI map to read. Send at least one as `file`.")
    return _without_companions(loose, reading)


def _members(file: SourceFile, scratch: Path, reading: Reading, count: int) -> Iterator[SourceFile]:
    with zipfile.ZipFile(file.path) as archive:
        members = [m for m in archive.infolist() if not (m.is_dir() or _is_litter(m.filename))]
        wanted = [m for m in members if m.filename.lower().endswith(DATA_SUFFIXES_IN_ZIP)]
        reading.limits.check("files", count + len(wanted))
        reading.unpack(sum(member.file_size for member in wanted))  # zipfile reads no more
        if skipped := sorted({m.filename for m in members} - {m.filename for m in wanted}):
            reading.notes.append(f"Not read, as no table or map: {quoted(skipped)}.")
        for i, member in enumerate(sorted(wanted, key=lambda m: m.filename), start=count):
            with archive.open(member) as packed, (scratch / str(i)).open("wb") as target:
                shutil.copyfileobj(packed, target)
            yield SourceFile(clean(member.filename).replace("\\", "/"), scratch / str(i))


def _gunzipped(file: SourceFile, path: Path, reading: Reading) -> SourceFile:
    if not file.name.lower().endswith(".gz") or file.name.lower().endswith(IMAGE_SUFFIXES):
        return file
    with gzip.open(file.path) as packed, path.open("wb") as target:
        for block in iter(partial(packed.read, 1 << 20), b""):
            reading.unpack(len(block))
            target.write(block)
    return SourceFile(file.name[:-3], path)


def _is_litter(name: str) -> bool:
    parts = PurePosixPath(name.replace("\\", "/")).parts or ("",)
    return "__MACOSX" in parts or parts[-1].startswith((".", "~$")) or parts[-1] == "Thumbs.db"


def _without_companions(files: list[SourceFile], reading: Reading) -> list[SourceFile]:
    """A BIDS folder has a README, and JSON files that describe the files of the same name."""

    def stem(file: SourceFile) -> str:
        name = file.name.lower().removesuffix(".gz")
        return name.removesuffix(PurePosixPath(name).suffix)

    described = {stem(file) for file in files if not file.name.lower().endswith(".json")}
    companions = {
        file.name
        for file in files
        if PurePosixPath(stem(file)).name in ("readme", "license", "changes", "dataset_description")
        or (file.name.lower().endswith(".json") and stem(file) in described)
    }
    if not companions or all(file.name in companions for file in files):
        return files
    reading.notes.append(f"Not read, as they describe other files: {quoted(sorted(companions))}.")
    return [file for file in files if file.name not in companions]
