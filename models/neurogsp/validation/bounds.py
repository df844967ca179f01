"""Paper 2's upper bounds on the gap between training and true error, and paper 1's eq. 12."""

import math

import numpy as np

from neurogsp.arrays import Floats, Ints

LAMBDAS = np.arange(60, 1001) / 100
_DROPOUT_MASKS = 256
_MASKS_AT_ONCE = 16
_WEIGHT_NORMS = np.geomspace(0.25, 256, 41)


def log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def log_dichotomies(n: int, d: int) -> float:
    """Of the labellings of n points that a linear classifier in d dimensions can produce."""
    return math.log(2) + float(
        np.logaddexp.reduce([log_choose(n - 1, k) for k in range(min(d, n))])
    )


def concentration_bound(
    n: int, d: int, significance: float = 0.05, log_choices: float = 0.0
) -> float:
    """Eq. 5. `log_choices` is the log of the number of feature sets that were chosen among."""
    labellings = min(log_dichotomies(n, d) + log_choices, n * math.log(2))
    return math.sqrt((labellings - math.log(significance)) / (2 * n))


def vapnik_bound(n: int, d: int, significance: float = 0.05, log_choices: float = 0.0) -> float:
    """Vapnik's bound with the VC dimension h = d + 1."""
    h = min(d + 1, n)
    growth = h * (math.log(2 * n / h) + 1) + log_choices
    return math.sqrt((growth - math.log(significance / 4)) / n)


def pac_bayes_bound(
    error: float, squared_norm: float, n: int, dropout: float = 0.0, significance: float = 0.05
) -> float:
    """Eq. 6, for a training error and the squared norm of the weights."""
    factor = 1 / (1 - 1 / (2 * LAMBDAS))
    complexity = (1 - dropout) / 2 * squared_norm + math.log(len(LAMBDAS) / significance)
    return float(((factor - 1) * error + factor * LAMBDAS * complexity / n).min())


def randomised_bound(
    rows: Floats, y: Ints, weights: Floats, dropout: float, significance: float, seed: int
) -> tuple[float, float]:
    """Training error and eq. 6 for the classifier that eq. 6 is about (McAllester 2013).

    It adds unit Gaussian noise to the weights and drops each with probability `dropout`. `weights`
    ends with the bias. The bound holds at every scale of the weights at once, so the best is taken.
    """
    from scipy.special import ndtr

    direction = weights / (np.linalg.norm(weights) or 1.0)
    margins = _margins(np.c_[rows, np.ones(len(rows))], direction, dropout, seed) * (2 * y - 1)
    errors = [float(ndtr(-norm * margins).mean()) for norm in _WEIGHT_NORMS]
    bounds = [
        (error, pac_bayes_bound(error, norm**2, len(y), dropout, significance))
        for error, norm in zip(errors, _WEIGHT_NORMS, strict=True)
    ]
    return min(bounds, key=sum)


def _margins(rows: Floats, direction: Floats, dropout: float, seed: int) -> Floats:
    """(masks, n) each row's score in units of the noise that the weights add to it."""
    rng, squares, margins = np.random.default_rng(seed), rows**2, []
    for _ in range(_DROPOUT_MASKS // _MASKS_AT_ONCE if dropout else 1):
        kept = rng.random((_MASKS_AT_ONCE if dropout else 1, len(direction))) >= dropout
        noise = np.sqrt(kept.astype(np.float64) @ squares.T)
        margins.append((kept * direction) @ rows.T / np.where(noise > 0, noise, 1))
    return np.concatenate(margins)


def bayes_rate_bounds(nearest_neighbour: float) -> tuple[float, float]:
    """Paper 1's eq. 12: the best possible accuracy, from that of 1-nearest-neighbour."""
    return nearest_neighbour, (1 + nearest_neighbour) / 2
