"""What jobs compute. It may describe subjects, so it is kept in files and never in the database.

Only `open` makes a job's folder. A worker that wakes after the job was deleted cannot bring any
of it back, because its rename has nowhere to go.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from pydantic import BaseModel

from neurogsp.arrays import Arrays
from neurogsp.errors import quoted
from neurogsp.spec import Record
from neurogsp.versions import library_versions
from neurogsp_worker.errors import NotFound
from neurogsp_worker.names import check_name, is_name
from neurogsp_worker.registry.disk import Disk, make_folder, publish, storage_errors, write_file
from neurogsp_worker.registry.manifest import Manifest, damaged, read_manifest, write_manifest
from neurogsp_worker.registry.version import npz_bytes, read_npz

RESULT = "result.json"
_PART_DATA = "__data__"


@dataclass(frozen=True)
class PartOutput:
    data: dict[str, Any] = field(default_factory=dict)
    """Anything that `json` can write."""
    arrays: Arrays = field(default_factory=dict)


class ResultInfo(Record):
    libraries: dict[str, str]
    """The versions that the worker ran."""
    files: list[str]
    """Attached files, such as NIfTI maps."""


class ResultStore:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._root = make_folder(disk.root / "jobs")

    def open(self, job_id: str) -> None:
        with storage_errors():
            make_folder(self._folder(job_id) / "parts")

    def write_part(self, job_id: str, number: int, output: PartOutput) -> None:
        data = np.frombuffer(json.dumps(output.data).encode(), dtype=np.uint8)
        content = npz_bytes({**output.arrays, _PART_DATA: data})
        self._disk.replace_file(self._part(job_id, number), content, job_id)

    def read_part(self, job_id: str, number: int) -> PartOutput:
        try:
            arrays = read_npz(self._part(job_id, number))
        except (BadZipFile, FileNotFoundError, EOFError, ValueError):
            raise damaged(f"Job {job_id}", f"part {number} cannot be read") from None
        return PartOutput(json.loads(arrays.pop(_PART_DATA).tobytes()), arrays)

    def write(self, job_id: str, result: BaseModel, files: Mapping[str, bytes]) -> None:
        """If an earlier try got this far, its result stands."""
        with self._disk.scratch(job_id) as folder:
            write_file(folder / RESULT, result.model_dump_json().encode())
            for name, content in files.items():
                write_file(folder / check_name(name), content)
            write_manifest(folder, ResultInfo(libraries=library_versions(), files=sorted(files)))
            publish(folder, self._folder(job_id) / "result")

    def info(self, job_id: str) -> ResultInfo:
        return ResultInfo.model_validate(self._manifest(job_id).about)

    def read(self, job_id: str, name: str = RESULT) -> bytes:
        """The result as JSON, or an attached file."""
        manifest = self._manifest(job_id)
        if name not in manifest.checksums:
            files = quoted(manifest.checksums)
            raise NotFound(f"Job {job_id} has no file {quoted([name])}; it has {files}.")
        return manifest.verified(name).read_bytes()

    def remove_parts(self, job_id: str) -> None:
        self._disk.remove(self._folder(job_id) / "parts")
        self._disk.remove_scratch_of(job_id)

    def remove(self, job_id: str) -> None:
        self._disk.remove(self._folder(job_id))

    def _folder(self, job_id: str) -> Path:
        if not is_name(job_id):
            raise NotFound(f"There is no job {quoted([job_id])}.")
        return self._root / job_id

    def _part(self, job_id: str, number: int) -> Path:
        return self._folder(job_id) / "parts" / f"{number}.npz"

    def _manifest(self, job_id: str) -> Manifest:
        try:
            return read_manifest(self._folder(job_id) / "result", f"The result of job {job_id}")
        except FileNotFoundError:
            raise NotFound(f"Job {job_id} has no result.") from None
