"""SHAP values for a whole cohort, each subject explained by a model that did not train on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from neurogsp.analysis.moments import Moments
from neurogsp.arrays import Bools, Floats, Ints
from neurogsp.cohort import Cohort
from neurogsp.errors import InputError
from neurogsp.explain.kernel_shap import KernelShap
from neurogsp.explain.options import CohortOptions
from neurogsp.explain.results import (
    CohortExplanation,
    FeatureEffects,
    FeatureImportance,
    HeldOutSubject,
)
from neurogsp.explain.subjects import Names, ranked
from neurogsp.pipeline import Fold
from neurogsp.recipe import Recipe, resolve
from neurogsp.steps.prepare import Encoder
from neurogsp.training import background, check_training
from neurogsp.validation.metrics import summarize
from neurogsp.validation.results import Metrics
from neurogsp.validation.schemes import groups_per_class
from neurogsp.validation.splits import stratified_folds

_PLOTTED = 20
_FITTING = 0.5
"""Its share of the progress."""


class Explained(NamedTuple):
    result: CohortExplanation
    importance: Floats
    """(C, m) the mean size of every feature's SHAP values."""


def check_explanation(cohort: Cohort, options: CohortOptions) -> None:
    check_training(cohort, options.recipe)
    if options.folds > (smallest := min(groups_per_class(cohort))):
        raise InputError(
            f"`folds` is {options.folds} and the smallest class has {smallest} unrelated subjects. "
            f"Use {smallest} folds or fewer."
        )


def explain_cohort(
    cohort: Cohort,
    options: CohortOptions | None = None,
    seed: int = 0,
    progress: Callable[[float], object] = lambda _: None,
) -> Explained:
    """`progress` is called with the share that is done; it may raise to stop the work."""
    options, n = options or CohortOptions(), len(cohort.y)
    check_explanation(cohort, options)
    fold_of_row = stratified_folds(
        cohort.y, options.folds, cohort.groups, np.random.default_rng(seed)
    )
    folds, posteriors = [], np.empty((n, len(cohort.classes)))
    for fold in range(options.folds):
        held_out = fold_of_row == fold
        fitted, posteriors[held_out] = _Fitted.of(cohort, held_out, resolve(options.recipe), seed)
        folds.append(fitted)
        progress(_FITTING * (fold + 1) / options.folds)

    def values(row: int, sweep: int) -> Floats:
        progress(_FITTING + (1 - _FITTING) * (sweep + row / n) / 2)
        return folds[fold_of_row[row]].values(cohort, row)

    # Two sweeps, because the values of all subjects and voxels would not fit in memory.
    importance = np.asarray(sum(np.abs(values(row, 0)) for row in range(n))) / n
    order = ranked(importance.mean(axis=0), max(options.top, _PLOTTED))
    plotted = np.array([values(row, 1)[:, order[:_PLOTTED]] for row in range(n)])

    names, clearest = Names(cohort.classes, cohort.features), _clearest(cohort.y, posteriors)
    metrics = summarize(cohort.y, posteriors, fold_of_row, cohort.classes, cohort.groups, seed)
    baselines = [folds[fold].shap.baseline for fold in fold_of_row]
    result = CohortExplanation(
        classes=list(cohort.classes),
        recipe=resolve(options.recipe),
        n_features=len(cohort.features),
        folds=options.folds,
        seed=seed,
        metrics=metrics,
        notes=list(_notes(metrics)),
        features=[
            FeatureImportance(
                name=cohort.features[j],
                importance=importance[:, j].mean(),
                by_class=names.by_class(importance[:, j]),
            )
            for j in order[: options.top]
        ],
        effects=list(_effects(cohort, order[:_PLOTTED], plotted)),
        subjects=[
            HeldOutSubject(
                id=cohort.subjects[row],
                diagnosis=cohort.classes[cohort.y[row]],
                fold=fold_of_row[row] + 1,
                probabilities=names.by_class(posteriors[row]),
                baseline=names.by_class(baselines[row]),
            )
            for row in range(n)
        ],
        example=names.additive(
            cohort.subjects[clearest],
            posteriors[clearest],
            baselines[clearest],
            folds[fold_of_row[clearest]].values(cohort, clearest),
            np.isnan(cohort.X[clearest]),
            _PLOTTED,
        ),
    )
    return Explained(result, importance)


@dataclass(frozen=True)
class _Fitted:
    encoder: Encoder
    shap: KernelShap

    @classmethod
    def of(cls, cohort: Cohort, held_out: Bools, recipe: Recipe, seed: int) -> tuple[Self, Floats]:
        """Also the posteriors of the subjects held out."""
        seen = cohort.take(~held_out)
        fits = Fold.of(seen, seed).fit(recipe, seen.y[None])
        network = fits.network.compact()
        means = background(fits.encoder(seen.X, seen.context), network, seen.groups)
        posteriors = fits.posteriors(cohort.X[held_out], cohort.context.take(held_out))[0]
        return cls(fits.encoder, KernelShap(network, *means, seed)), posteriors

    def values(self, cohort: Cohort, row: int) -> Floats:
        rows = np.array([row])
        return self.shap(self.encoder(cohort.X[rows], cohort.context.take(rows))[0])


def _clearest(y: Ints, posteriors: Floats) -> int:
    return int(posteriors[np.arange(len(y)), y].argmax())


def _effects(cohort: Cohort, columns: Ints, shap: Floats) -> Iterator[FeatureEffects]:
    """`shap` is (n, C, k) for these k columns."""
    values = cohort.X[:, columns].astype(np.float64)
    standard = np.nan_to_num(Moments.of(values).standardize(values))
    for k, column in enumerate(columns):
        partner = _partner(standard, k, shap[:, :, k])
        yield FeatureEffects(
            name=cohort.features[column],
            values=[None if value != value else value for value in values[:, k].tolist()],
            shap=dict(zip(cohort.classes, shap[:, :, k].T.tolist(), strict=True)),
            interacts_with=None if partner is None else cohort.features[columns[partner]],
        )


def _partner(standard: Floats, k: int, shap: Floats) -> int | None:
    """The column whose product with column k best explains what a line in k leaves of `shap`."""
    line = np.stack([np.ones(len(shap)), standard[:, k]], axis=1)
    both = np.hstack([shap, standard * standard[:, k, None]])
    left, products = np.hsplit(both - line @ np.linalg.lstsq(line, both)[0], [shap.shape[1]])
    explained = np.sum((left.T @ products) ** 2, axis=0) / (np.sum(products**2, axis=0) + 1e-12)
    explained[k] = 0
    return int(explained.argmax()) if explained.max() > 1e-20 else None


def _notes(metrics: Metrics) -> Iterator[str]:
    auc = metrics.auc
    if auc is None or auc.low is None or auc.low <= 0.5:
        yield (
            "These models are not clearly better than chance on held-out subjects. "
            "The features below are what they lean on, and may be noise."
        )
    yield "SHAP values describe the models. They are not evidence that a feature causes an illness."
