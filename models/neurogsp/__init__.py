"""NeuroGSP's science as a library. Names load on first use, so that importing it is quick."""

import importlib
from typing import TYPE_CHECKING, Any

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

_MODULES = {
    "Cohort": "cohort",
    "Context": "cohort",
    "GSPClassifier": "gsp.estimator",
    "InputError": "errors",
    "Model": "model",
    "Recipe": "recipe",
    "RecipeClassifier": "estimator",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
