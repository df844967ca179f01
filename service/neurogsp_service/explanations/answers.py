"""The work of an explanation. It runs in the pool, which keeps the last few models loaded."""

import io
import zipfile
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from neurogsp.explain.maps import file_names, named_maps
from neurogsp.explain.options import ExplainOptions, Method
from neurogsp.explain.subjects import Explainer
from neurogsp.readers.subjects import Subjects
from neurogsp_service.explanations.schemas import ExplainAnswer
from neurogsp_worker.registry import Registry
from neurogsp_worker.registry.version import StoredModel


class Version(NamedTuple):
    """Sent in place of the model, which may be megabytes. A number is never used twice."""

    registry: Path
    name: str
    number: int


def as_json(version: Version, subjects: Subjects, options: ExplainOptions) -> bytes:
    explainer = _explainer(version, options.method, options.seed)
    answer = ExplainAnswer(
        model=version.name,
        version=version.number,
        method=options.method,
        seed=options.seed,
        classes=list(_load(version).model.classes),
        explanations=explainer.explain(subjects.X, subjects.context, subjects.ids, options.top),
    )
    return answer.model_dump_json().encode()


def as_maps(version: Version, subjects: Subjects, options: ExplainOptions) -> bytes:
    """A zip of the JSON answer and, in a folder for each subject, every voxel's contributions."""
    stored, buffer = _load(version), io.BytesIO()
    assert stored.schema.space is not None
    explainer = _explainer(version, options.method, options.seed)
    folders = file_names([name or "" for name in subjects.ids])
    contributions = explainer.contributions(subjects.X, subjects.context)
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("explanations.json", as_json(version, subjects, options))
        for folder, values in zip(folders, contributions, strict=True):
            by_class = dict(zip(stored.model.classes, values, strict=True))
            for name, content in named_maps(stored.schema.space, options.method, by_class).items():
                archive.writestr(f"{folder}/{name}", content)
    return buffer.getvalue()


@lru_cache(4)
def _load(version: Version) -> StoredModel:
    return Registry(version.registry).models.load(version.name, version.number)


@lru_cache(4)
def _explainer(version: Version, method: Method, seed: int) -> Explainer:
    return Explainer(_load(version).model, method, seed)
