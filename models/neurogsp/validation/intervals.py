"""95% intervals from a bootstrap over subjects, or over groups where there are any.

Each function takes `draws`: the figure on the cohort itself, then on every resample.
"""

import math

import numpy as np

from neurogsp.arrays import Floats
from neurogsp.validation.results import Estimate, Interval

RESAMPLES = 500
Z = 1.959964
_TEN_FOLD_SHARE = 0.9


def cross_validated(training_share: float = _TEN_FOLD_SHARE) -> float:
    """The factor on the bootstrap's variance, for models trained on a share of the cohort.

    Each subject also trained the other folds' models, which a bootstrap of fixed predictions
    cannot see: that doubles the variance. Models of a smaller share stray further from the model
    of the whole cohort; that part of the factor was set by the coverage in simulations.
    """
    return 2 * max(1.0, _TEN_FOLD_SHARE / training_share) ** 2


def resampling_weights(n_units: int, seed: int) -> Floats:
    """(1 + RESAMPLES, n_units): how often each unit is drawn. The first row is all ones."""
    rng = np.random.default_rng(seed)
    weights = np.ones((1 + RESAMPLES, n_units))
    for row in weights[1:]:
        row[:] = np.bincount(rng.integers(n_units, size=n_units), minlength=n_units)
    return weights


def _variance(draws: Floats) -> float:
    return float(np.nanmean((draws - draws[0]) ** 2))


def proportion(draws: Floats, chance: float, n: float, inflation: float) -> Estimate:
    """Wilson's interval, at the sample size that has the bootstrap's variance.

    A perfect score, of the whole or of one small class, does not vary between resamples, so that
    size is at most the `n` units that were scored.
    """
    value, variance = float(draws[0]), _variance(draws)
    spread = value * (1 - value)
    effective = min(spread / variance, n) if min(spread, variance) > 1e-12 else n
    pull = Z**2 * inflation / effective
    centre = (value + pull / 2) / (1 + pull)
    half = math.sqrt(pull * max(spread, 0) + pull**2 / 4) / (1 + pull)
    low, high = max(0.0, min(centre - half, value)), min(1.0, max(centre + half, value))
    return Estimate(value=value, low=low, high=high, chance=chance)


def loss(draws: Floats, chance: float, n: float, inflation: float, ceiling: float) -> Estimate:
    """An interval on the log scale, since a few confident mistakes skew a loss upwards.

    A cohort of `n` can miss such mistakes altogether, so the upper end leaves room for as many
    guesses at chance as Wilson's interval allows after no error.
    """
    value = float(draws[0])
    reach = Z * math.sqrt(inflation * _variance(draws)) / max(value, 1e-12)
    unseen = Z**2 * inflation / (n + Z**2 * inflation)
    high = max(value * math.exp(reach), value + unseen * (chance - value))
    return Estimate(
        value=value, low=value * math.exp(-reach), high=min(high, ceiling), chance=chance
    )


def difference(first: Floats, second: Floats, inflation: float) -> Interval:
    """First minus second, from draws on the same resamples."""
    draws = first - second
    value, half = float(draws[0]), Z * math.sqrt(inflation * _variance(draws))
    return Interval(value=value, low=value - half, high=value + half)
