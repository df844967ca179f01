"""What explanations return. Every figure is a probability, or a change in one."""

from neurogsp.recipe import Recipe
from neurogsp.spec import Record
from neurogsp.validation.results import Metrics


class LimeFit(Record):
    """How well the linear model of the listed features mimics the classifier."""

    r_squared: float
    local_prediction: float


class Explanation(Record):
    """For each class, baseline + contributions + remainder is the served probability."""

    id: str | None
    label: str
    probabilities: dict[str, float]
    baseline: dict[str, float]
    """SHAP: the mean probability over the background. LIME: the linear model's intercept."""
    contributions: dict[str, dict[str, float]]
    """By class, then by feature, largest in size first."""
    remainder: dict[str, float]
    """The features not listed and, for LIME, what its linear model misses."""
    imputed: list[str]
    fit: dict[str, LimeFit] | None = None
    """LIME only, by class."""
    quartiles: dict[str, int] | None = None
    """LIME only: the subject's quartile (1 is the lowest) of each listed feature. A contribution
    is the effect of lying in that quartile."""


class FeatureImportance(Record):
    name: str
    importance: float
    """Mean size of the SHAP value over subjects and classes."""
    by_class: dict[str, float]


class FeatureEffects(Record):
    """The points of a summary or dependence plot, in the order of `subjects`."""

    name: str
    values: list[float | None]
    shap: dict[str, list[float]]
    """By class."""
    interacts_with: str | None
    """The plotted feature that best explains the scatter of this one's SHAP values."""


class HeldOutSubject(Record):
    id: str
    diagnosis: str
    fold: int
    probabilities: dict[str, float]
    baseline: dict[str, float]


class CohortExplanation(Record):
    """SHAP values of each subject under a model that was trained without that subject."""

    classes: list[str]
    recipe: Recipe
    n_features: int
    folds: int
    seed: int
    metrics: Metrics
    """Of the held-out posteriors. A model at chance has explanations too, but they are noise."""
    notes: list[str]
    features: list[FeatureImportance]
    """Most important first, at most `top` of them."""
    effects: list[FeatureEffects]
    """The twenty most important features."""
    subjects: list[HeldOutSubject]
    example: Explanation
    """The subject whose own diagnosis got the highest probability."""
