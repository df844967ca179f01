"""Gathers what a report needs from the registry, and renders it. Runs in the process pool."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neurogsp.readers import Dataset, combine
from neurogsp.recipe import resolve
from neurogsp.report.source import Source
from neurogsp.report.study import Study
from neurogsp.report.words import listed
from neurogsp_worker.errors import NotFound
from neurogsp_worker.kinds import KINDS
from neurogsp_worker.kinds.training import TrainingResult
from neurogsp_worker.ledger.records import JobRecord
from neurogsp_worker.registry import Registry


def job_report(root: Path, job: JobRecord) -> bytes:
    from neurogsp.report.kinds import report_of
    from neurogsp.report.kinds.model import Trained

    registry, kind = Registry(root), KINDS[job.kind]
    request = kind.Request.model_validate(job.request)
    result: Any = kind.Result.model_validate_json(registry.results.read(job.id))
    about = registry.results.info(job.id)
    datasets = [registry.datasets.info(name) for name in request.dataset_ids]
    settings = request.model_dump_json(exclude={"dataset", "study"}, exclude_none=True)
    maps = [name for name in about.files if name.endswith(".nii.gz")]
    source = Source(
        dataset=_dataset(registry, request.dataset_ids),
        study=request.study or Study(),
        name=listed((dataset.name for dataset in datasets if dataset.name), 3),
        model=f"{result.model} version {result.version}" if hasattr(result, "model") else "",
        files={name: registry.results.read(job.id, name) for name in maps},
        libraries=about.libraries,
        made=job.finished_at,
        provenance=[
            *_provenance(job.id, {d.id: d.sha256 for d in datasets}),
            ("Request", settings),
        ],
    )
    if isinstance(result, TrainingResult):
        result = Trained(result.summary, resolve(request.recipe), result.n_features, request.seed)
    return report_of(result, source).html().encode()


def model_card(root: Path, name: str, version: int) -> bytes:
    from neurogsp.report.kinds import report_of
    from neurogsp.report.kinds.model import Trained

    registry = Registry(root)
    stored = registry.models.load(name, version)
    origin = stored.info.provenance
    edited = registry.models.metadata(name).study.model_dump(exclude_defaults=True)
    try:
        dataset = _dataset(registry, list(origin.datasets))
    except NotFound:
        dataset = None  # A model outlives its data.
    source = Source(
        dataset=dataset,
        study=(origin.study or Study()).model_copy(update=edited),
        model=f"{name} version {version}",
        libraries=origin.libraries,
        made=stored.info.created_at,
        provenance=_provenance(origin.job, origin.datasets),
        names_subjects=False,  # A key that may only predict can read a card.
    )
    return report_of(Trained.of(stored.model, origin.seed), source).html().encode()


def _dataset(registry: Registry, ids: Sequence[str]) -> Dataset:
    datasets = [registry.datasets.load(name, verify_arrays=False) for name in ids]
    return datasets[0] if len(datasets) == 1 else combine(datasets)


def _provenance(job_id: str, hashes: dict[str, str]) -> list[tuple[str, str]]:
    datasets = [("Dataset", f"{name}, SHA-256 {digest}") for name, digest in hashes.items()]
    return [("Job", job_id), *datasets]
