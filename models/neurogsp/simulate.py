"""Simulated cohorts, for the demo, the tests and the benchmarks. They describe no real person."""

from collections.abc import Mapping

import numpy as np

from neurogsp.arrays import Floats
from neurogsp.cohort import Cohort, Context

_COUNTS = {"HC": 60, "BI": 40, "SC": 50}


def noise_cohort(
    counts: Mapping[str, int] = _COUNTS, n_features: int = 147, seed: int = 0
) -> Cohort:
    """Independent Gaussian features that have nothing to do with the labels."""
    rng = np.random.default_rng(seed)
    return _cohort(rng.standard_normal((sum(counts.values()), n_features)), counts, rng)


def simulate_cohort(
    counts: Mapping[str, int] = _COUNTS, n_features: int = 147, effect: float = 0.9, seed: int = 0
) -> Cohort:
    """Correlated features, with sites, ages and sexes that do not matter.

    Each class after the first is shifted by `effect` standard deviations in its own tenth of the
    features (at most 20), taken in order from the first. The seed changes the subjects and not
    the population, so another seed gives new subjects for a trained model.
    """
    rng, n = np.random.default_rng(seed), sum(counts.values())
    loadings = np.random.default_rng(n_features).normal(0, 0.25, (4, n_features))
    X = rng.standard_normal((n, n_features)) + rng.standard_normal((n, 4)) @ loadings
    sites, sexes = rng.choice(["north", "south"], n), rng.choice(["F", "M"], n)
    context = Context(sites, {"age": rng.integers(18, 60, n).astype(float), "sex": sexes})
    cohort = _cohort(X, counts, rng, context)
    width = min(max(n_features // 10, 1), 20)
    for c in range(1, len(counts)):
        X[cohort.y == c, (c - 1) * width : c * width] += effect
    X *= 0.25
    X += 2.5
    return cohort


def _cohort(
    X: Floats, counts: Mapping[str, int], rng: np.random.Generator, context: Context | None = None
) -> Cohort:
    y = rng.permutation(np.repeat(np.arange(len(counts)), list(counts.values())))
    features = tuple(f"region_{j + 1:03}" for j in range(X.shape[1]))
    subjects = tuple(f"sim-{i + 1:03}" for i in range(len(y)))
    return Cohort(X, y, tuple(counts), features, subjects, context=context or Context())
