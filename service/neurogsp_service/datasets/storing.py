"""Runs in the process pool, so that a cohort's values never pass through the server's process."""

from pathlib import Path
from typing import Any

from neurogsp.readers import Dataset, Limits, SourceFile
from neurogsp_service.datasets.schemas import DatasetDetail, UploadOptions
from neurogsp_worker.registry import Registry


def store_files(
    files: list[SourceFile], options: UploadOptions, registry: Path, limits: Limits
) -> DatasetDetail:
    from neurogsp.readers import read_dataset

    dataset = read_dataset(files, options, limits, files[0].path.parent)
    for file in files:  # The stored copy can then take their room, on the disk and in its cache.
        file.path.unlink()
    return _stored(dataset, options, registry)


def store_json(
    body: SourceFile, query: dict[str, Any], registry: Path, limits: Limits
) -> DatasetDetail:
    from neurogsp.readers.assemble import read_document
    from neurogsp.readers.documents import load_json

    document = load_json(body._replace(name="request body"), limits)
    fields = {}
    if isinstance(document, dict):
        fields = _take_options(document)
    options = UploadOptions.model_validate(query | fields)
    return _stored(read_document(document, options, limits), options, registry)


def _take_options(document: dict[str, Any]) -> dict[str, Any]:
    """Moves the options out of a JSON body, and leaves the data."""
    from neurogsp.readers.documents import RECORD_KEYS

    records = [key for key in RECORD_KEYS if _holds(document.get(key), dict)]
    if not records:  # columns: a list under `label` or `site` is data
        keys = [key for key, value in document.items() if not isinstance(value, list)]
        keys = [key for key in keys if key != "covariates" or not isinstance(document[key], dict)]
        keys += [key for key in ("covariates", "ignore") if _holds(document.get(key), str)]
        return {key: document.pop(key) for key in keys if key in UploadOptions.model_fields}
    first = document[records[0]][0]
    names = ("features", "feature_names") if isinstance(first.get("features"), list) else ()
    return {key: document.pop(key) for key in list(document) if key not in (records[0], *names)}


def _holds(value: object, kind: type) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], kind)


def _stored(dataset: Dataset, options: UploadOptions, registry: Path) -> DatasetDetail:
    info = Registry(registry).datasets.add(dataset, options.name)
    return DatasetDetail(**dict(info), **dict(dataset.description))
