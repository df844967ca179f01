"""Rough seconds on one core. They size a job's parts; no result depends on them."""

import math

from neurogsp.recipe import Recipe
from neurogsp.steps.base import INNER_FOLDS

_CLASSIFIER_SECONDS = {"fixed": 2e-4, "ppms": 2e-3, "svm": 4e-4, "mlp": 0.3, "auto": 3e-3}
_SEARCH_SECONDS = 4e-3
_SMALL_COHORT = 100


def shared_seconds(recipe: Recipe, n: int, m: int) -> float:
    """The label-free work of one fold."""
    decomposition = 0.0 if recipe.select else 1e-10 * min(n, m) * (n * m + 3 * min(n, m) ** 2)
    return _fits(recipe, m) * (5e-4 + 8e-9 * n * m + decomposition)


def fit_seconds(recipe: Recipe, n: int, m: int) -> float:
    """Each label vector's share of one fold."""
    classifier = recipe.classifier
    kind = getattr(classifier, "machine", classifier.method)
    seconds = _CLASSIFIER_SECONDS.get(kind, _SEARCH_SECONDS) * max(1, n / _SMALL_COHORT)
    kept = min(m, getattr(recipe.select, "k", None) or m // 50 + 10) if recipe.select else m
    if recipe.select:
        seconds += (2e-10 if recipe.select.method == "t-score" else 2e-9) * n * m
        seconds += 1e-10 * min(n, kept) * n * kept + 5e-8 * min(n, kept) ** 2
    return _fits(recipe, m) * (seconds + 1e-9 * n * kept)


def _fits(recipe: Recipe, m: int) -> int:
    """Fits for each one that is asked for: inner cross-validation adds its own."""
    choices = math.prod(len(step.candidates()) for step in (recipe.select, recipe.reduce) if step)
    return 1 + (INNER_FOLDS * choices if recipe.needs_calibration(m) or choices > 1 else 0)
