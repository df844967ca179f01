from typing import Annotated, Any, Generic, NotRequired, TypeAlias

from pydantic import (
    ConfigDict,
    Field,
    StrictFloat,
    StrictInt,
    StrictStr,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    with_config,
)
from typing_extensions import TypedDict, TypeVar

from neurogsp.spec import Record, Spec

FeatureValues: TypeAlias = dict[str, float | None] | list[float | None]
Features = TypeVar("Features", default=Any)
LONGEST_ID = 500
Code: TypeAlias = Annotated[str, Field(max_length=LONGEST_ID, coerce_numbers_to_str=True)]


def _one_message(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError("A covariate is a number, a text or null") from None


Covariate: TypeAlias = Annotated[
    StrictStr | StrictInt | StrictFloat | None, WrapValidator(_one_message)
]


@with_config(ConfigDict(extra="forbid", use_attribute_docstrings=True))
class SubjectFields(TypedDict, Generic[Features]):
    id: NotRequired[Code | None]
    """Repeated in the answer. The audit trail keeps only a keyed hash of it."""
    features: Features
    """By name, or as a list in the model's order. Null is a missing value."""
    site: NotRequired[Code | None]
    """Required if the model's recipe adjusts for site."""
    covariates: NotRequired[dict[str, Covariate] | None]
    """Those that the model's recipe adjusts for are required."""


@with_config(ConfigDict(extra="forbid", use_attribute_docstrings=True))
class SubjectIn(SubjectFields[FeatureValues]):
    pass


class PredictOptions(Spec):
    prevalence: dict[str, float] | None = None
    """Each class's share in the population that these subjects come from."""
    coverage: float = Field(0.9, gt=0, lt=1)
    """How often the prediction set is to hold the true class."""
    subclasses: bool = False
    """Also give the posterior of each subclass."""


class PredictRequest(PredictOptions):
    subjects: list[SubjectIn] = Field(min_length=1)


class Prediction(Record):
    id: str | None
    label: str
    """The class with the highest of `probabilities`."""
    probabilities: dict[str, float]
    prediction_set: list[str]
    """The classes that cannot be ruled out at the level `coverage`."""
    out_of_distribution: bool
    """The subject is unlike the training cohort, so the probabilities are not to be trusted."""
    ood_score: float
    imputed: list[str]
    """The features that had no value."""
    subclass_probabilities: dict[str, list[float]] | None = None
    """On request. Each class's list adds up to its probability."""


class PredictAnswer(Record):
    model: str
    version: int
    classes: list[str]
    coverage: float
    prevalence: dict[str, float] | None
    """As given; null means the class mix of the training cohort."""
    predictions: list[Prediction]
