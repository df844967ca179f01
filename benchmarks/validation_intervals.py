"""How often a nominal 95% interval holds the truth. Nothing is timed.

The truth is the score, on 3,000 new subjects, of the model fitted to the whole cohort. Each row is
200 simulated cohorts with 40 correlated features and unequal classes: 60 subjects in three classes,
or 150 in two. The effect is the shift of a tenth of the features, in standard deviations. The
figures are for accuracy, balanced accuracy, AUC, log-loss and Brier score, in that order; each has
a standard error of about 2 points.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from benchmarks.harness import Row
from benchmarks.validation_cohorts import gsp_recipe, with_sites
from neurogsp.cohort import Context
from neurogsp.pipeline import Fold
from neurogsp.recipe import resolve
from neurogsp.simulate import simulate_cohort
from neurogsp.training import RecipeLike
from neurogsp.validation import scores, validate
from neurogsp.validation.results import METRIC_NAMES

SMALL, LARGE = {"HC": 25, "BI": 14, "SC": 21}, {"HC": 100, "SC": 50}
FEATURES, NEW_SUBJECTS, COHORTS = 40, 3000, 200
EFFECTS = (0.0, 0.8, 2.0)


def covered(
    recipe: RecipeLike, scheme: dict[str, Any], counts: dict[str, int], effect: float, seed: int
) -> list[bool]:
    cohort = replace(simulate_cohort(counts, FEATURES, effect, seed), context=Context())
    if scheme["method"] == "leave-site-out":
        cohort = with_sites(cohort, 4)
    metrics = validate(cohort, recipe, scheme=scheme, permutations=0, seed=seed).metrics
    many = {name: count * NEW_SUBJECTS // len(cohort.y) for name, count in counts.items()}
    new = simulate_cohort(many, FEATURES, effect, seed + 10**6)
    posteriors = Fold.of(cohort, seed).fit(resolve(recipe), cohort.y[None]).posteriors(new.X)
    truths = [
        scores.score(m, scores.fold_tally(m, new.y[None], posteriors))[0] for m in METRIC_NAMES
    ]
    estimates = [getattr(metrics, name) for name in METRIC_NAMES]
    return [e.low <= truth <= e.high for e, truth in zip(estimates, truths, strict=True)]


def run() -> Iterator[Row]:
    k_fold, gsp = {"method": "k-fold"}, gsp_recipe(k=8, components=4)
    cases: list[tuple[str, RecipeLike, dict[str, Any], dict[str, int]]] = [
        ("auto, 10 folds", "auto", k_fold, SMALL),
        ("sulcal-svm, 10 folds", "sulcal-svm", k_fold, LARGE),
        ("uncalibrated GSP, 10 folds", gsp, k_fold, SMALL),
        ("uncalibrated GSP, 5 folds 4 times", gsp, k_fold | {"folds": 5, "repeats": 4}, LARGE),
        ("uncalibrated GSP, 40 hold-outs", gsp, {"method": "holdout", "repeats": 40}, SMALL),
        ("uncalibrated GSP, 2 folds", gsp, k_fold | {"folds": 2}, SMALL),
        ("uncalibrated GSP, 4 alike sites left out", gsp, {"method": "leave-site-out"}, SMALL),
    ]
    for name, recipe, scheme, counts in cases:
        for effect in EFFECTS:
            jobs = (delayed(covered)(recipe, scheme, counts, effect, s) for s in range(COHORTS))
            rates = np.mean(Parallel(-1)(jobs), axis=0)
            yield Row(
                f"{name}, {sum(counts.values())} subjects, effect {effect:g}",
                ", ".join(f"{rate:.1%}" for rate in rates),
                measured=f"{rates.min():.1%}",
                target="90%",
                met=bool(rates.min() >= 0.9),
            )
