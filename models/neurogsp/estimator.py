"""Recipes and trained models as scikit-learn classifiers."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from neurogsp.arrays import Floats, Ints
from neurogsp.cohort import Context
from neurogsp.errors import InputError
from neurogsp.model import Model
from neurogsp.pipeline import Fits, Fold
from neurogsp.recipe import resolve
from neurogsp.training import RecipeLike


class PosteriorClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """What the estimators share."""

    random_state: Any

    def predict(self, X: ArrayLike, **options: Any) -> NDArray[Any]:
        best = self.predict_proba(X, **options).argmax(axis=1)
        labels: NDArray[Any] = self.classes_[best]
        return labels

    def _learn_classes(self, labels: ArrayLike) -> Ints:
        check_classification_targets(labels)
        self.classes_, y = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("Fitting needs two classes or more; the labels have one class.")
        return y

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))


class RecipeClassifier(PosteriorClassifier):
    """A whole recipe: a preset's name, a `Recipe`, or its JSON. NaN is a missing value."""

    def __init__(self, recipe: RecipeLike = "auto", random_state: Any = 0) -> None:
        self.recipe = recipe
        self.random_state = random_state

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        context: Context | None = None,
    ) -> Self:
        """Rows of one group stay together in inner folds; `context` has sites and covariates."""
        rows, y = validate_data(self, X, y, dtype=np.float64, ensure_all_finite="allow-nan")
        labels = self._learn_classes(y)
        codes = None if groups is None else np.unique(groups, return_inverse=True)[1]
        fold = Fold(rows, len(self.classes_), context=context, groups=codes, seed=self._seed())
        fits = fold.fit(resolve(self.recipe), labels[None])
        self.fits_ = Fits(fits.encoder, fits.network.compact(), fits.chosen)
        return self

    def predict_proba(self, X: ArrayLike, context: Context | None = None) -> Floats:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan", reset=False)
        posteriors: Floats = self.fits_.posteriors(rows, context)[0]
        return posteriors

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def export_estimator(model: Model) -> RecipeClassifier:
    """A fitted estimator with the model's posteriors. Its classes are in the model's order."""
    estimator = RecipeClassifier(model.recipe)
    estimator.fits_ = Fits(model.encoder, model.network, [model.summary.fitted_recipe])
    estimator.classes_ = np.array(model.classes)
    estimator.n_features_in_ = len(model.features)
    estimator.feature_names_in_ = np.array(model.features, dtype=object)
    return estimator
