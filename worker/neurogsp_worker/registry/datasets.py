"""Uploaded cohorts. Arrays are memory-mapped, so a machine's workers share one copy."""

import io
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from neurogsp.errors import quoted
from neurogsp.readers import Dataset, Description
from neurogsp.spec import Record
from neurogsp_worker.errors import NotFound
from neurogsp_worker.names import is_name, new_id
from neurogsp_worker.paging import Page, page_of
from neurogsp_worker.registry.disk import Disk, entries, make_folder, new_file, publish, write_file
from neurogsp_worker.registry.manifest import (
    Manifest,
    checksum_of,
    checksums,
    digest,
    read_manifest,
    write_manifest,
)


class DatasetInfo(Record):
    id: str
    name: str | None
    created_at: datetime
    n_subjects: int
    n_features: int
    classes: dict[str, int]
    sha256: str
    """Of the subjects as they are stored."""


class DatasetStore:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._root = make_folder(disk.root / "datasets")

    def add(self, dataset: Dataset, name: str | None = None) -> DatasetInfo:
        dataset_id = new_id("ds")
        document, arrays = dataset.to_arrays()
        with self._disk.scratch(dataset_id) as folder:
            # Arrays are numbered because their names may be the user's column names.
            sums = {
                f"{number}.npy": _write_array(folder / f"{number}.npy", array)
                for number, array in enumerate(arrays.values())
            }
            contents = {"document": document, "arrays": list(arrays)}
            write_file(folder / "dataset.json", json.dumps(contents).encode())
            write_file(folder / "description.json", dataset.description.model_dump_json().encode())
            sums = checksums(folder, known=sums)
            info = DatasetInfo(
                id=dataset_id,
                name=name,
                created_at=datetime.now(UTC),
                n_subjects=len(dataset.cohort.subjects),
                n_features=len(dataset.cohort.features),
                classes=dataset.cohort.counts,
                sha256=digest(sums),
            )
            write_manifest(folder, info, sums)
            publish(folder, self._root / dataset_id)
        return info

    def info(self, dataset_id: str) -> DatasetInfo:
        return DatasetInfo.model_validate(self._manifest(dataset_id).about)

    def description(self, dataset_id: str) -> Description:
        path = self._manifest(dataset_id).verified("description.json")
        return Description.model_validate_json(path.read_bytes())

    def load(self, dataset_id: str, *, verify_arrays: bool = True) -> Dataset:
        manifest = self._manifest(dataset_id)
        contents = json.loads(manifest.verified("dataset.json").read_bytes())
        arrays = {}
        for number, name in enumerate(contents["arrays"]):
            file = f"{number}.npy"
            path = manifest.verified(file) if verify_arrays else manifest.folder / file
            try:
                # Copy-on-write, because numba compiles anew for a read-only array.
                arrays[name] = np.asarray(np.load(path, mmap_mode="c", allow_pickle=False))
            except (ValueError, EOFError, FileNotFoundError):
                raise manifest.fault(f"{file} cannot be read") from None
        return Dataset.from_arrays(contents["document"], arrays)

    def page(self, after: str | None = None, limit: int = 100) -> Page[DatasetInfo]:
        """Newest first."""
        ids = [name for name in reversed(entries(self._root)) if after is None or name < after]
        return page_of(ids, limit, self.info)

    def require(self, dataset_id: str) -> Path:
        if not is_name(dataset_id) or not (self._root / dataset_id).is_dir():
            raise _not_found(dataset_id)
        return self._root / dataset_id

    def remove_files(self, dataset_id: str) -> None:
        """Only the dataset itself; `Jobs.delete_dataset` also removes what was made from it."""
        self._disk.remove(self.require(dataset_id))

    def _manifest(self, dataset_id: str) -> Manifest:
        try:
            return read_manifest(self.require(dataset_id), f"Dataset {dataset_id}")
        except FileNotFoundError:
            raise _not_found(dataset_id) from None


def _write_array(path: Path, array: NDArray[Any]) -> str:
    """As .npy, while a thread finds its checksum. `np.save` would lose the cause of a failure."""
    array, header = np.asarray(array, order="C"), io.BytesIO()
    npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(array))
    pieces = header.getbuffer(), array.reshape(-1).view(np.uint8).data
    with ThreadPoolExecutor(1) as thread, new_file(path) as file:
        checksum = thread.submit(checksum_of, pieces)
        file.writelines(pieces)
    return checksum.result()


def _not_found(dataset_id: str) -> NotFound:
    return NotFound(f"There is no dataset {quoted([dataset_id])}. Use the id that its upload gave.")
