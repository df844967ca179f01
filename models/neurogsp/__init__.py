"""NeuroGSP's science as a library. Names load on first use, so that importing it is quick."""

from typing import TYPE_CHECKING

from neurogsp.lazy import lazy_names

if TYPE_CHECKING:
    from neurogsp.cohort import Cohort, Context
    from neurogsp.errors import InputError
    from neurogsp.estimator import RecipeClassifier
    from neurogsp.gsp.estimator import GSPClassifier
    from neurogsp.model import Model
    from neurogsp.recipe import Recipe
    from neurogsp.training import train

__all__ = [
    "Cohort",
    "Context",
    "GSPClassifier",
    "InputError",
    "Model",
    "Recipe",
    "RecipeClassifier",
    "train",
]

__getattr__ = lazy_names(
    __name__,
    Cohort="cohort",
    Context="cohort",
    GSPClassifier="gsp.estimator",
    InputError="errors",
    Model="model",
    Recipe="recipe",
    RecipeClassifier="estimator",
    train="training",
)
