"""SHAP values for a whole cohort, each subject explained by a model that did not train on it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from neurogsp.analysis.moments import Moments
from neurogsp.arrays import Floats, Ints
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
from neurogsp.training import background, check_training
from neurogsp.validation.metrics import summarize
from neurogsp.validation.results import Metrics
from neurogsp.validation.schemes import groups_per_class
from neurogsp.validation.splits import splits_of, stratified_folds

_PLOTTED = 20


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
    options = options or CohortOptions()
    check_explanation(cohort, options)
    rng, recipe = np.random.default_rng(seed), resolve(options.recipe)
    fold_of_row = stratified_folds(cohort.y, options.folds, cohort.groups, rng)
    posteriors, baselines, values = _held_out(cohort, fold_of_row, recipe, seed, progress)
    importance = np.asarray(sum(np.abs(own, dtype=np.float64) for own in values)) / len(values)
    order = ranked(importance.mean(axis=0), max(options.top, _PLOTTED))
    clearest = int(posteriors[np.arange(len(values)), cohort.y].argmax())
    names = Names(cohort.classes, cohort.features)
    metrics = summarize(cohort.y, posteriors, fold_of_row, cohort.classes, cohort.groups, seed)
    result = CohortExplanation(
        classes=list(cohort.classes),
        recipe=recipe,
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
        effects=list(_effects(cohort, order[:_PLOTTED], values[..., order[:_PLOTTED]])),
        subjects=[
            HeldOutSubject(
                id=cohort.subjects[row],
                diagnosis=cohort.classes[cohort.y[row]],
                fold=fold_of_row[row] + 1,
                probabilities=names.by_class(posteriors[row]),
                baseline=names.by_class(baselines[row]),
            )
            for row in range(len(values))
        ],
        example=names.additive(
            cohort.subjects[clearest],
            posteriors[clearest],
            baselines[clearest],
            values[clearest],
            np.isnan(cohort.X[clearest]),
            _PLOTTED,
        ),
    )
    return Explained(result, importance)


def _held_out(
    cohort: Cohort,
    fold_of_row: Ints,
    recipe: Recipe,
    seed: int,
    progress: Callable[[float], object],
) -> tuple[Floats, Floats, Floats]:
    """Posteriors (n, C), baselines (n, C) and SHAP values (n, C, m)."""
    (n, m), n_classes, done = cohort.X.shape, len(cohort.classes), 0
    posteriors, baselines = np.empty((2, n, n_classes))
    values = np.empty((n, n_classes, m), np.float32)
    for split in splits_of(fold_of_row):
        seen = cohort.take(split.train)
        fits = Fold.of(seen, seed).fit(recipe, seen.y[None])
        network = fits.network.compact()
        means = background(fits.encoder(seen.X, seen.context), network, seen.groups)
        shap = KernelShap(network, *means, seed)
        rows = fits.encoder(cohort.X[split.test], cohort.context.take(split.test))
        posteriors[split.test], baselines[split.test] = network.posteriors(rows)[0], shap.baseline
        for subject, row in zip(split.test, rows, strict=True):
            values[subject], done = shap(row), done + 1
            progress(done / n)
    return posteriors, baselines, values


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
