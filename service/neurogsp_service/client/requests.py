"""The keyword arguments of the client's calls. The OpenAPI document explains each."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

Json: TypeAlias = Mapping[str, Any]
Names: TypeAlias = str | Sequence[str]
Recipe: TypeAlias = str | Json
Version: TypeAlias = int | str


class Subject(TypedDict):
    id: NotRequired[str]
    features: Mapping[str, float | None] | Sequence[float | None]
    site: NotRequired[str]
    covariates: NotRequired[Mapping[str, str | float | None]]


class FileOptions(TypedDict, total=False):
    subject: Names
    encoding: str
    delimiter: str
    decimal: str
    sheet: str


class UploadOptions(FileOptions, total=False):
    name: str
    label: str
    site: str
    keep_together: str
    covariates: Names
    features: Names
    ignore: Names
    classes: Mapping[str, str | None]
    quality: str | Json
    measures: Names
    mask: str


class PredictOptions(FileOptions, total=False):
    prevalence: Mapping[str, float]
    coverage: float
    subclasses: bool


class ExplainOptions(FileOptions, total=False):
    method: Literal["shap", "lime"]
    top: int
    seed: int


class JobOptions(TypedDict, total=False):
    classes: Sequence[str]
    positive: str
    seed: int
    study: Json


class RecipeOptions(JobOptions, total=False):
    recipe: Recipe


class ValidationOptions(RecipeOptions, total=False):
    scheme: Json
    permutations: int
    statistic: str
    within_site: bool
    audit: bool | Sequence[str]


class ComparisonOptions(JobOptions, total=False):
    scheme: Json
    sweep: Json


class EvaluationOptions(JobOptions, total=False):
    version: Version
    permutations: int
    statistic: str
    within_site: bool
    coverage: float


class CohortExplanationOptions(RecipeOptions, total=False):
    folds: int
    top: int


class FeatureOptions(JobOptions, total=False):
    permutations: int
    alpha: float
    top: int
