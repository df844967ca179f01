"""The client, with one call for each analysis."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias, Unpack, cast

from neurogsp_service.client.answers import ExplainAnswer, Job, PredictAnswer
from neurogsp_service.client.connection import Connection, path
from neurogsp_service.client.requests import (
    CohortExplanationOptions,
    ComparisonOptions,
    EvaluationOptions,
    ExplainOptions,
    FeatureOptions,
    Names,
    PredictOptions,
    Recipe,
    RecipeOptions,
    Subject,
    ValidationOptions,
    Version,
)
from neurogsp_service.client.resources import PRODUCTION, Datasets, Jobs, Models
from neurogsp_service.client.uploads import Paths, multipart

DEFAULT_URL = "http://127.0.0.1:8000"

Subjects: TypeAlias = Sequence[Subject] | Paths
"""New subjects, or the files or folders that hold them."""


class Client:
    """The analyses wait for their job and return it; `jobs.submit` does not wait.

    `url` and `key` default to NEUROGSP_URL and NEUROGSP_API_KEY. Submitting and waiting go on
    trying for `patience` seconds while the server is busy or down.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        timeout: float = 600,
        patience: float = 30,
    ) -> None:
        url = url or os.environ.get("NEUROGSP_URL") or DEFAULT_URL
        key = key or os.environ.get("NEUROGSP_API_KEY", "")
        self._server = Connection(url.strip(), key.strip(), timeout, patience)
        self.datasets = Datasets(self._server)
        self.jobs = Jobs(self._server)
        self.models = Models(self._server)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._server.close()

    def train(self, dataset: Names, name: str, **options: Unpack[RecipeOptions]) -> Job:
        return self._run("training", dataset=dataset, name=name, **options)

    def validate(self, dataset: Names, **options: Unpack[ValidationOptions]) -> Job:
        return self._run("validation", dataset=dataset, **options)

    def compare(
        self,
        dataset: Names,
        recipes: Sequence[str] | Mapping[str, Recipe],
        **options: Unpack[ComparisonOptions],
    ) -> Job:
        return self._run("comparison", dataset=dataset, recipes=recipes, **options)

    def evaluate(self, dataset: Names, model: str, **options: Unpack[EvaluationOptions]) -> Job:
        return self._run("evaluation", dataset=dataset, model=model, **options)

    def analyse_features(self, dataset: Names, **options: Unpack[FeatureOptions]) -> Job:
        return self._run("feature-analysis", dataset=dataset, **options)

    def explain_cohort(self, dataset: Names, **options: Unpack[CohortExplanationOptions]) -> Job:
        return self._run("explanation", dataset=dataset, **options)

    def predict(
        self,
        model: str,
        subjects: Subjects,
        version: Version = PRODUCTION,
        **options: Unpack[PredictOptions],
    ) -> PredictAnswer:
        body = _about(subjects, version, options)
        return self._server.ask(PredictAnswer, "POST", path("models", model, "predict"), **body)

    def predict_as(
        self,
        media_type: str,
        model: str,
        subjects: Subjects,
        version: Version = PRODUCTION,
        **options: Unpack[PredictOptions],
    ) -> bytes:
        """The answer as `text/csv` or `application/fhir+json`."""
        request = _about(subjects, version, options) | {"headers": {"Accept": media_type}}
        return self._server.send("POST", path("models", model, "predict"), **request).content

    def explain(
        self,
        model: str,
        subjects: Subjects,
        version: Version = PRODUCTION,
        **options: Unpack[ExplainOptions],
    ) -> ExplainAnswer:
        body = _about(subjects, version, options)
        return self._server.ask(ExplainAnswer, "POST", path("models", model, "explain"), **body)

    def explain_as_maps(
        self,
        model: str,
        subjects: Subjects,
        version: Version = PRODUCTION,
        **options: Unpack[ExplainOptions],
    ) -> bytes:
        """For a model of images: a zip archive of NIfTI maps."""
        request = _about(subjects, version, options) | {"headers": {"Accept": "application/zip"}}
        return self._server.send("POST", path("models", model, "explain"), **request).content

    def _run(self, kind: str, **request: Any) -> Job:
        return self.jobs.wait(self.jobs.submit(kind, **request).id)


def _about(subjects: Subjects, version: Version, options: Mapping[str, Any]) -> dict[str, Any]:
    query = {"params": {"version": version}}
    if isinstance(subjects, os.PathLike) or not all(isinstance(s, Mapping) for s in subjects):
        return query | multipart(cast(Paths, subjects), options, None)
    return query | {"json": {"subjects": subjects, **options}}
