"""What validation reports on simulated cohorts that hold no signal. Nothing is timed.

Cohorts have 30 and 18 subjects (24, 10 and 14 for three classes) and 40 features. Scores are means
over 30 cohorts, with their standard error; the target is to be within three of those of chance.
Rates are over 200 cohorts, where a true 5% gives at most 8.5% in 99 runs of 100. Each permutation
test has 5 folds and 19 shuffles, the fewest that can give p = 0.05. The audit is run on cohorts of
the papers' sizes, and the voxels are smoothed as in paper 1.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, get_args

import numpy as np
from joblib import Parallel, delayed

from benchmarks.harness import Row
from benchmarks.validation_cohorts import confounded, gsp_recipe, related, smoothed_maps, with_sites
from neurogsp.cohort import Cohort
from neurogsp.recipe import PRESETS
from neurogsp.simulate import noise_cohort
from neurogsp.training import RecipeLike
from neurogsp.validation import validate
from neurogsp.validation.outcomes import ValidationResult
from neurogsp.validation.results import AuditedProtocol, BoundName

TWO, THREE, FEATURES = {"HC": 30, "SC": 18}, {"HC": 24, "BI": 10, "SC": 14}, 40
COHORTS, MOST_FALSE_ALARMS = 200, 0.085
QUICK = gsp_recipe(k=8, components=3)
FIVE_FOLDS = {"method": "k-fold", "folds": 5}
SCHEMES: dict[str, dict[str, Any]] = {
    "k-fold": {"method": "k-fold"},
    "balanced k-fold": FIVE_FOLDS | {"balanced": True, "repeats": 2},
    "hold-out": {"method": "holdout", "repeats": 10},
    "leave-site-out": {"method": "leave-site-out"},
}
Maker = Callable[[int], Cohort]


def run() -> Iterator[Row]:
    yield from _scores()
    yield from _bounds()
    yield from _false_alarms()
    yield from _audit()


def _noise(counts: dict[str, int], seed: int) -> Cohort:
    return noise_cohort(counts, FEATURES, seed)


def _results(
    make: Maker, recipe: RecipeLike, count: int, **settings: Any
) -> list[ValidationResult]:
    jobs = (delayed(validate)(make(seed), recipe, seed=seed, **settings) for seed in range(count))
    return list(Parallel(-1)(jobs))


def _scores() -> Iterator[Row]:
    for preset in PRESETS:
        for name, scheme in SCHEMES.items():
            results = _results(
                lambda seed: with_sites(_noise(THREE, seed)),
                preset,
                30,
                scheme=scheme,
                permutations=0,
            )
            pairs = [(r.metrics.auc, r.metrics.balanced_accuracy) for r in results]
            scores = np.array([(auc.value, rate.value) for auc, rate in pairs if auc and rate])
            mean, error = scores.mean(axis=0), scores.std(axis=0, ddof=1) / np.sqrt(len(scores))
            yield Row(
                f"{preset}, {name}, three classes: AUC; balanced accuracy",
                "; ".join(f"{m:.3f} ± {e:.3f}" for m, e in zip(mean, error, strict=True)),
                target="0.5; 0.333",
                met=bool((np.abs(mean - [1 / 2, 1 / 3]) <= 3 * error).all()),
            )


def _bounds() -> Iterator[Row]:
    svm = {"classifier": {"method": "svm"}, "calibrate": False}
    recipes: dict[str, RecipeLike] = {
        **{str(name): name for name in PRESETS},
        "SVD to 1, SVM": svm | {"reduce": {"method": "svd", "components": 1}},
        "best feature, SVM": svm | {"select": {"method": "t-score", "k": 1}},
    }
    for name, recipe in recipes.items():
        results = _results(
            partial(_noise, TWO), recipe, COHORTS, scheme={"method": "rub"}, permutations=0
        )
        above = [[(b.worst_case or 0) > b.chance for b in result.bounds] for result in results]
        rates = np.mean(above, axis=0)
        yield Row(
            f"{name}: RUB above chance ({', '.join(get_args(BoundName))})",
            ", ".join(f"{rate:.1%}" for rate in rates),
            target="at most 5%",
            met=bool(rates.max() <= 0.05),
        )


def _false_alarms() -> Iterator[Row]:
    cases: list[tuple[str, Maker, RecipeLike]] = [
        *((f"{name}, two classes", partial(_noise, TWO), name) for name in PRESETS),
        ("three classes, calibrated GSP", partial(_noise, THREE), QUICK | {"calibrate": True}),
        ("site confounded with diagnosis, GSP", partial(confounded, TWO, FEATURES), QUICK),
        ("repeat scans, GSP", partial(related, TWO, FEATURES, same_label=True), QUICK),
        ("families, GSP", partial(related, TWO, FEATURES, same_label=False), QUICK),
    ]
    for name, make, recipe in cases:
        results = _results(make, recipe, COHORTS, scheme=FIVE_FOLDS, permutations=19)
        rate = np.mean([r.permutation.p_value <= 0.05 for r in results if r.permutation])
        met = bool(rate <= MOST_FALSE_ALARMS)
        yield Row(f"p <= 0.05: {name}", f"{rate:.1%}", target="about 5%", met=met)


def _audit() -> Iterator[Row]:
    (first,) = validate(smoothed_maps(), QUICK, permutations=0, audit=True, n_jobs=-1).audit
    yield _audit_row("paper 1, 60 x 130,560", [first], published=0.99, chance=1 / 3)
    make = partial(noise_cohort, {"HC": 56, "SC": 56}, 147)
    audits = [r.audit for r in _results(make, QUICK, 10, permutations=0, audit=["sulcal-svm"])]
    yield _audit_row("paper 2, 112 x 147, 10 cohorts", [a[0] for a in audits], 0.73, chance=0.5)


def _audit_row(what: str, audits: list[AuditedProtocol], published: float, chance: float) -> Row:
    leaky, shuffled, leak_free = np.mean(
        [(audit.published, audit.shuffled.value, audit.leak_free.value) for audit in audits], axis=0
    )
    return Row(
        f"Audit of {what}: as published; shuffled; leak-free",
        f"{leaky:.0%}; {shuffled:.0%}; {leak_free:.0%}",
        target=f"{published:.0%}; the same; about {chance:.0%}",
        met=bool(abs(leaky - published) < 0.03 and abs(leak_free - chance) < 0.1),
    )
