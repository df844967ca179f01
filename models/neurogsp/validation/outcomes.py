"""What a validation, a comparison and an evaluation return."""

from pydantic import Field

from neurogsp.recipe import Recipe
from neurogsp.spec import Record
from neurogsp.validation.results import (
    AuditedProtocol,
    Confound,
    Difference,
    Performance,
    Permutation,
    RecipeResult,
    Subgroup,
    SubjectPosterior,
    SweepResult,
)
from neurogsp.validation.schemes import Scheme


class Outcome(Record):
    classes: list[str]
    """The order of every list and matrix over classes."""
    positive: str | None
    """The case class, where one was named."""
    counts: dict[str, int]
    n_subjects: int
    n_features: int
    n_groups: int | None
    """Families or people whose rows were kept together."""
    seed: int
    confounds: list[Confound]
    notes: list[str]
    """What was left out or done differently for this cohort, and why."""


class SubjectResults(Record):
    subgroups: list[Subgroup] = Field(default_factory=list)
    out_of_fold: list[SubjectPosterior] = Field(default_factory=list)
    """Each subject's posteriors, from models that never saw it."""


class ValidationResult(SubjectResults, RecipeResult, Outcome):
    recipe: Recipe
    scheme: Scheme
    n_splits: int
    permutation: Permutation | None
    audit: list[AuditedProtocol]


class ComparedRecipe(RecipeResult):
    name: str
    recipe: Recipe


class ComparisonResult(Outcome):
    scheme: Scheme
    n_splits: int
    recipes: list[ComparedRecipe]
    differences: list[Difference]
    sweep: SweepResult | None


class EvaluationResult(SubjectResults, Performance, Outcome):
    """A fitted model on subjects that it never saw."""

    recipe: Recipe
    permutation: Permutation | None
    coverage: float
    """The level asked of the prediction sets."""
    set_coverage: dict[str, float]
    """For each class, the share of its subjects whose prediction set holds it."""
    mean_set_size: float
    out_of_distribution: float
    """The share of subjects flagged as unlike the training cohort."""
