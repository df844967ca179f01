"""Whether feature analysis finds what is there and nothing else, on simulated cohorts.

A false alarm is a cohort of noise in which any feature is at or under 0.05. There are 400 cohorts
of each kind, with 199 shuffles each; a rate up to 7.2% is within two standard errors of 5%. Planted
features are 14 of 147, shifted by one standard deviation in 58 of 114 subjects, in 50 cohorts.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from benchmarks.harness import Row
from benchmarks.validation_cohorts import confounded, related
from neurogsp.analysis.features import analyse_features
from neurogsp.analysis.options import FeatureOptions
from neurogsp.cohort import Cohort
from neurogsp.simulate import noise_cohort, simulate_cohort

COHORTS, PLANTED = 400, 14
OPTIONS = FeatureOptions(permutations=199)
SULCAL, UNEQUAL = {"HC": 56, "SC": 58}, {"HC": 25, "BI": 14, "SC": 21}
CORRECTIONS = {"fdr": "FDR", "max_statistic": "max-statistic", "sam_max_statistic": "SAM"}


def _skewed(seed: int) -> Cohort:
    cohort = simulate_cohort(UNEQUAL, effect=0, seed=seed)
    holes = np.random.default_rng([seed, 1]).random(cohort.X.shape) < 0.05
    return replace(cohort, X=np.where(holes, np.nan, np.exp(2 * cohort.X)))


CONFOUNDED = "a site confounded with diagnosis"
KINDS: dict[str, Callable[[int], Cohort]] = {
    "114 x 147": lambda seed: noise_cohort(SULCAL, 147, seed),
    "three classes, skewed, correlated, 5% missing": _skewed,
    CONFOUNDED: lambda seed: confounded(SULCAL, 147, seed),
    "repeat scans": lambda seed: related({"HC": 20, "SC": 14}, 147, seed, same_label=True),
    "families": lambda seed: related({"HC": 20, "SC": 14}, 147, seed, same_label=False),
}


def run() -> Iterator[Row]:
    for kind, make in KINDS.items():
        found = [analyse_features(make(s), OPTIONS, s).result.discoveries for s in range(COHORTS)]
        for field, name in CORRECTIONS.items():
            rate = float(np.mean([getattr(one, field) > 0 for one in found]))
            what = f"False alarms, {name}: {kind}"
            if field == "fdr" and kind == CONFOUNDED:
                yield Row(f"{what} (FDR does not allow for it)", f"{rate:.1%}")
            else:
                yield Row(what, f"{rate:.1%}", "", f"{rate:.1%}", "5%, up to 7.2%", rate <= 0.072)
    yield from _planted()


def _planted() -> Iterator[Row]:
    cohorts = [simulate_cohort(SULCAL, effect=1.0, seed=seed) for seed in range(50)]
    planted = set(cohorts[0].features[:PLANTED])
    features = [f for cohort in cohorts for f in analyse_features(cohort).result.features]
    for field, name in zip(
        ("p_fdr", "p_max_statistic", "sam_p_max_statistic"), CORRECTIONS.values(), strict=True
    ):
        hits = [f.name in planted for f in features if getattr(f, field) <= 0.05]
        share, others = sum(hits) / (PLANTED * len(cohorts)), hits.count(False) / len(cohorts)
        yield Row(
            f"Planted features found, {name}", f"{share:.0%}, with {others:.2f} others a cohort"
        )
