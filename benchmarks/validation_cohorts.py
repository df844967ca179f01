"""Simulated cohorts and recipes that the validation benchmarks and tests share."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from neurogsp.cohort import Cohort, Context
from neurogsp.simulate import noise_cohort

PAPER_1_COUNTS = {"HC": 25, "BI": 14, "SC": 21}
PAPER_1_MAPS = (2, 40, 48, 34)
_SMOOTHING_VOXELS = 10 / 4 / 2.355  # 10 mm at half height, in voxels of 4 mm.


def gsp_recipe(k: int, components: int, calibrate: bool = False) -> dict[str, Any]:
    """T-score, SVD and a GSP with one subclass a class."""
    return {
        "select": {"method": "t-score", "k": k},
        "reduce": {"method": "svd", "components": components},
        "classifier": {"method": "gsp"},
        "calibrate": calibrate,
    }


def smoothed_maps(effect: float = 0.0, seed: int = 0) -> Cohort:
    """Paper 1's shape, 60 x 130,560. Each patient class is shifted in 1,500 voxels."""
    from scipy.ndimage import gaussian_filter

    cohort = noise_cohort(PAPER_1_COUNTS, int(np.prod(PAPER_1_MAPS)), seed)
    maps = cohort.X.reshape(-1, *PAPER_1_MAPS)
    X = gaussian_filter(maps, _SMOOTHING_VOXELS, mode="wrap", axes=(2, 3, 4)).reshape(len(maps), -1)
    X /= X.std()
    for c in (1, 2):
        X[cohort.y == c, 1500 * (c - 1) : 1500 * c] += effect
    return replace(cohort, X=X)


def with_sites(cohort: Cohort, n_sites: int = 3) -> Cohort:
    """Sites that have nothing to do with the features or the labels."""
    site = np.array([f"site {i % n_sites + 1}" for i in range(len(cohort.y))])
    return replace(cohort, context=Context(site))


def confounded(counts: Mapping[str, int], n_features: int, seed: int) -> Cohort:
    """The features show only the site, and three in four of each class are at the same site."""
    cohort, rng = noise_cohort(counts, n_features, seed), np.random.default_rng([seed, 1])
    second = rng.random(len(cohort.y)) < np.where(cohort.y == 0, 0.25, 0.75)
    context = Context(np.where(second, "south", "north"))
    return replace(cohort, X=cohort.X + second[:, None], context=context)


def related(counts: Mapping[str, int], n_features: int, seed: int, same_label: bool) -> Cohort:
    """Groups of 1 to 3 rows that look much alike: repeat scans, or else families."""
    people, rng = noise_cohort(counts, n_features, seed), np.random.default_rng([seed, 1])
    groups = np.repeat(np.arange(len(people.y)), rng.integers(1, 4, len(people.y)))
    X, y = people.X[groups] + rng.normal(0, 0.3, (len(groups), n_features)), people.y[groups]
    if not same_label:
        y = np.where(rng.random(len(y)) < 0.5, y, rng.choice(people.y, len(y)))
    subjects = tuple(f"sim-{i + 1:03}" for i in range(len(y)))
    return Cohort(X, y, people.classes, people.features, subjects, groups)
