"""One model version as a folder: arrays and JSON, never a pickle."""

import io
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from neurogsp.arrays import Arrays
from neurogsp.readers import InputSchema
from neurogsp.report.study import Study
from neurogsp.spec import Record
from neurogsp_worker.errors import Damaged
from neurogsp_worker.registry.disk import write_file
from neurogsp_worker.registry.manifest import Manifest, write_manifest

if TYPE_CHECKING:
    from neurogsp.model import Model

# Processors round differently; anything larger is a change in what the model computes.
REPLAY_TOLERANCE = 1e-5


class Provenance(Record):
    job: str
    """The training job."""
    datasets: dict[str, str]
    """The SHA-256 of each dataset, by its id."""
    class_counts: dict[str, int]
    positive: str | None = None
    recipe: dict[str, Any]
    seed: int
    libraries: dict[str, str]
    study: Study | None = None
    """What the training request said of the study."""


class VersionInfo(Record):
    version: int
    created_at: datetime
    classes: list[str]
    n_features: int
    provenance: Provenance


class _About(Record):
    """The manifest leaves the number out, since only the final rename settles it."""

    created_at: datetime
    classes: list[str]
    n_features: int
    provenance: Provenance


@dataclass(frozen=True)
class StoredModel:
    name: str
    info: VersionInfo
    model: "Model"
    schema: InputSchema

    @property
    def version(self) -> int:
        return self.info.version


def write_version(folder: Path, model: "Model", schema: InputSchema, origin: Provenance) -> None:
    _write_part(folder, "model", *model.to_arrays())
    _write_part(folder, "schema", *schema.to_arrays())
    checks = model.posteriors(*model.check_rows())
    write_file(folder / "checks.json", json.dumps(checks.tolist(), allow_nan=False).encode())
    about = _About(
        created_at=datetime.now(UTC),
        classes=list(model.classes),
        n_features=len(model.features),
        provenance=origin,
    )
    write_manifest(folder, about)


def read_info(manifest: Manifest) -> VersionInfo:
    return VersionInfo(version=int(manifest.folder.name), **manifest.about)


def read_version(name: str, manifest: Manifest) -> StoredModel:
    """Verify the checksums, then replay the predictions that were stored with the model."""
    from neurogsp.model import Model  # It brings numba, which a supervisor does without.

    stored = np.array(json.loads(manifest.verified("checks.json").read_bytes()))
    try:
        model = Model.from_arrays(*_read_part(manifest, "model"))
        schema = InputSchema.from_arrays(*_read_part(manifest, "schema"))
        replayed = model.posteriors(*model.check_rows())
    except (KeyError, ValueError) as error:
        raise _changed(manifest) from error
    if stored.shape != replayed.shape or not np.allclose(stored, replayed, 0, REPLAY_TOLERANCE):
        raise _changed(manifest)
    return StoredModel(name, read_info(manifest), model, schema)


def npz_bytes(arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def read_npz(path: Path) -> Arrays:
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


def _changed(manifest: Manifest) -> Damaged:
    return Damaged(
        f"{manifest.what} no longer gives the check predictions stored with it, and is not used. "
        "Install the library versions in its provenance, or train it again."
    )


def _write_part(folder: Path, name: str, document: dict[str, Any], arrays: Arrays) -> None:
    write_file(folder / f"{name}.json", json.dumps(document).encode())
    if arrays:
        write_file(folder / f"{name}.npz", npz_bytes(arrays))


def _read_part(manifest: Manifest, name: str) -> tuple[dict[str, Any], Arrays]:
    document = json.loads(manifest.verified(f"{name}.json").read_bytes())
    has_arrays = f"{name}.npz" in manifest.checksums
    return document, read_npz(manifest.verified(f"{name}.npz")) if has_arrays else {}
