"""Settings of explanations."""

from typing import Literal, TypeAlias

from pydantic import Field

from neurogsp.recipe import RecipeInput
from neurogsp.spec import Spec

Method: TypeAlias = Literal["shap", "lime"]
DEFAULT_TOP = 1000


class ExplainOptions(Spec):
    method: Method = "shap"
    top: int | None = Field(default=None, ge=1)
    """List this many features for each class. By default all are listed, up to 1,000."""
    seed: int = Field(default=0, ge=0, le=2**32 - 1)


class CohortOptions(Spec):
    recipe: RecipeInput = "auto"
    folds: int = Field(default=5, ge=2, le=20)
    top: int = Field(default=DEFAULT_TOP, ge=1, le=50_000)
    """List this many features in the result. The table beside it has them all."""
