"""What the server answers. Fields that are not named here are kept, so newer servers work."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", defer_build=True)


class Exclusion(Answer):
    name: str
    reason: str


class DatasetInfo(Answer):
    id: str
    name: str | None
    created_at: datetime
    n_subjects: int
    n_features: int
    classes: dict[str, int]


class DatasetDetail(DatasetInfo):
    roles: dict[str, str]
    ignored_columns: list[Exclusion]
    excluded_subjects: list[Exclusion]
    excluded_features: list[Exclusion]
    unmatched_subjects: list[Exclusion]
    notes: list[str]


class VersionRef(Answer):
    model: str
    version: int


class DatasetDeletion(Answer):
    id: str
    deleted_jobs: list[str]
    remaining_models: list[VersionRef]


class Job(Answer):
    id: str
    kind: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    stage: str | None
    seconds_left: float | None
    error: str | None
    request: dict[str, Any]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    result: dict[str, Any] | None = None
    """As the OpenAPI document gives it for the job's kind."""

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class ModelIndex(Answer):
    name: str
    versions: list[int]
    aliases: dict[str, int]


class ModelDetail(ModelIndex):
    """The classes, features and provenance are those of the version in production."""

    classes: list[str]
    features: list[str]
    provenance: dict[str, Any]
    metadata: dict[str, Any]


class ModelVersion(VersionRef):
    aliases: list[str]
    created_at: datetime
    classes: list[str]
    features: list[str]
    needs_site: bool
    needs_covariates: list[str]
    provenance: dict[str, Any]
    summary: dict[str, Any]


class Change(Answer):
    action: str
    alias: str | None
    version: int | None
    previous: int | None
    by: str | None
    at: datetime


class Prediction(Answer):
    id: str | None
    label: str
    probabilities: dict[str, float]
    prediction_set: list[str]
    out_of_distribution: bool
    ood_score: float
    imputed: list[str]
    subclass_probabilities: dict[str, list[float]] | None = None


class PredictAnswer(VersionRef):
    classes: list[str]
    coverage: float
    predictions: list[Prediction]


class Explanation(Answer):
    id: str | None
    label: str
    probabilities: dict[str, float]
    baseline: dict[str, float]
    contributions: dict[str, dict[str, float]]
    remainder: dict[str, float]


class ExplainAnswer(VersionRef):
    method: str
    explanations: list[Explanation]
