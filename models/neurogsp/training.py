"""Train a model to serve: fit the recipe, and measure it on subjects that it did not see."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from neurogsp.arrays import Floats, Ints
from neurogsp.cohort import Cohort
from neurogsp.conformal import Conformal
from neurogsp.errors import InputError, LimitError, quoted
from neurogsp.model import Member, Model, Summary
from neurogsp.network import Network
from neurogsp.novelty import Novelty
from neurogsp.pipeline import Fits, Fold
from neurogsp.recipe import Recipe, resolve
from neurogsp.steps.adjust import check_adjustment
from neurogsp.validation.confounds import confounds
from neurogsp.validation.intervals import cross_validated
from neurogsp.validation.metrics import HeldOut
from neurogsp.validation.performance import performance
from neurogsp.validation.splits import Split, group_codes, splits_of, stratified_folds

FOLDS = 5
MOST_CLASSES = 10
SMALLEST_MEAN = 5
"""No stored mean is of fewer subjects."""
_BACKGROUND_ROWS = 8

RecipeLike = str | Recipe | Mapping[str, Any]


def check_class_count(cohort: Cohort) -> None:
    if len(cohort.classes) < 2:
        raise InputError(f"This needs two classes or more; there is only {quoted(cohort.classes)}.")
    if len(cohort.classes) > MOST_CLASSES:
        raise LimitError(
            f"There are {len(cohort.classes)} classes and the limit is {MOST_CLASSES}. "
            "Check the label column, or narrow the job with `classes`."
        )


def check_adjustable(cohort: Cohort, recipes: Sequence[Recipe], splits: Sequence[Split]) -> None:
    """A site or category that falls wholly in a test set cannot be adjusted for."""
    needs = {(recipe.prepare.regress_out, recipe.prepare.harmonise) for recipe in recipes}
    for covariates, harmonise in sorted(needs - {((), False)}):
        for split in splits:
            try:
                check_adjustment(cohort.context, covariates, harmonise, split.train, split.test)
            except InputError as error:
                raise InputError(
                    f"One of the splits cannot be adjusted. {error} Merge or leave out the "
                    "smallest sites and categories, or drop the adjustment from the recipe."
                ) from None


def check_training(cohort: Cohort, recipe: RecipeLike = "auto", seed: int = 0) -> None:
    """Refuse, at little cost, what `train` could not do."""
    recipe = resolve(recipe)
    check_class_count(cohort)
    groups = group_codes(cohort.groups, len(cohort.y))
    unit = "subjects" if cohort.groups is None else "independent groups of subjects"
    for c, name in enumerate(cohort.classes):
        if (count := len(np.unique(groups[cohort.y == c]))) < FOLDS:
            raise InputError(
                f"Class {name!r} has {count} {unit}; training is measured on {FOLDS} folds and "
                f"needs at least {FOLDS} in each class. Add some, or leave it out with `classes`."
            )
    recipe.classifier.check(len(cohort.classes))
    recipe.prepare.fit(cohort.X[:, :2], cohort.context)
    check_adjustable(cohort, [recipe], splits_of(_folds(cohort, seed)))


def _folds(cohort: Cohort, seed: int) -> Ints:
    rng = np.random.default_rng(seed)
    return stratified_folds(cohort.y, FOLDS, cohort.groups, rng, cohort.context.site)


def training_memory(n_subjects: int, n_features: int, recipe: RecipeLike = "auto") -> int:
    """About the most bytes that one fit needs, the cohort included."""
    recipe = resolve(recipe)
    copies = 13 if recipe.needs_calibration(n_features) else 5
    smaller = min(n_subjects, n_features)
    return 8 * (copies * n_subjects * n_features + 6 * smaller**2 + 1000 * n_subjects)


def train(
    cohort: Cohort,
    recipe: RecipeLike = "auto",
    seed: int = 0,
    progress: Callable[[float], object] | None = None,
) -> Model:
    """`progress` is called with the share that is done; it may raise to stop the work."""
    recipe = resolve(recipe)
    check_training(cohort, recipe, seed)
    y, n = cohort.y, len(cohort.y)
    fold_of_row = _folds(cohort, seed)
    posteriors, measures = np.empty((n, len(cohort.classes))), np.empty((2, n))
    for fold in range(FOLDS):
        held_out = fold_of_row == fold
        fits, novelty = _fit(cohort.take(~held_out), recipe, seed)
        rows = fits.encoder.standardise(cohort.X[held_out], cohort.context.take(held_out))
        posteriors[held_out] = fits.network.posteriors(fits.encoder.finish(rows))[0]
        measures[:, held_out] = novelty.measures(rows)
        if progress:
            progress((fold + 1) / (FOLDS + 1))
    fits, novelty = _fit(cohort, recipe, seed)
    network = fits.network.compact()
    members = _members(network, cohort.classes)
    units, inflation = group_codes(cohort.groups, n), cross_validated(1 - 1 / FOLDS)
    scored = HeldOut(y, posteriors, fold_of_row, units, cohort.classes, seed, inflation)
    summary = Summary(
        class_counts=cohort.counts,
        n_features_used=network.layers[0].weights.shape[1],
        fitted_recipe=fits.chosen[0],
        subclasses=max(members, key=lambda member: member.weight).subclasses,
        members=members,
        folds=FOLDS,
        confounds=confounds(cohort, recipe.prepare, seed),
        **dict(performance(scored, np.bincount(y) / n, None)),
    )
    encoded = fits.encoder(cohort.X, cohort.context)
    return Model(
        cohort.features,
        recipe,
        summary,
        fits.encoder,
        network,
        Conformal.fit(posteriors, y),
        novelty.limited_by(measures),
        np.isnan(cohort.X).mean(axis=0) < 0.5,
        *background(encoded, network, cohort.groups),
        np.sqrt(np.einsum("ij,ij->j", encoded, encoded) / n),
    )


def _fit(cohort: Cohort, recipe: Recipe, seed: int) -> tuple[Fits, Novelty]:
    fits = Fold.of(cohort, seed).fit(recipe, cohort.y[None])
    return fits, Novelty.fit(fits.encoder.standardise(cohort.X, cohort.context))


def _members(network: Network, classes: tuple[str, ...]) -> list[Member]:
    return [
        Member(
            weight=weight,
            subclasses={
                name: units.stop - units.start
                for name, units in zip(classes, network.unit_slices(j), strict=True)
            },
        )
        for j, weight in enumerate(network.share[0].tolist())
    ]


def background(rows: Floats, network: Network, groups: Ints | None = None) -> tuple[Floats, Floats]:
    """A few means of encoded rows that the network sees as alike, and their weights."""
    outputs = network.outputs(rows)[0]
    if groups is not None:  # Repeat scans of one person must not make up a mean.
        first = np.unique(groups, return_index=True)[1]
        rows, outputs = rows[first], outputs[first]
    parts = [np.arange(len(rows))]
    while len(parts) < _BACKGROUND_ROWS and len(parts[0]) >= 2 * SMALLEST_MEAN:
        part = parts.pop(0)
        centred = outputs[part] - outputs[part].mean(axis=0)
        widest = np.linalg.eigh(centred.T @ centred)[1][:, -1]
        parts += np.array_split(part[np.argsort(centred @ widest, kind="stable")], 2)
        parts.sort(key=len, reverse=True)
    sizes = np.array([len(part) for part in parts])
    return np.stack([rows[part].mean(axis=0) for part in parts]), sizes / sizes.sum()
