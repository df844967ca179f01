"""LIME (paper 2, eq. 7) in the form that the `lime` package uses for tables.

Neighbours are drawn feature by feature and described by whether each feature lies in the same
quartile as the subject's. A linear model of those indicators is fitted to the posteriors, with more
weight on neighbours that match in more features. A model keeps no training row, so neighbours and
quartiles are those of a normal distribution with the training mean and spread.

The indicators are independent, with or without the weights, so each coefficient is the difference
between two weighted means. The part of it that is linear in the features is known in closed form,
and only the rest is sampled. For a weak feature the rest is far below the sampling noise and is
taken as zero, which is what makes a model of 100,000 voxels explainable.
"""

from dataclasses import dataclass

import numpy as np

from neurogsp.arrays import Bools, Floats, Ints
from neurogsp.explain.first_layer import FirstLayer
from neurogsp.network import Network

NEIGHBOURS = 5000
_EDGE, _OUTER_MEAN, _INNER_MEAN = 0.6744897501960817, 1.2711062907364277, 0.3246628308693029
_EDGES = (-_EDGE, 0.0, _EDGE)
_QUARTILE_MEANS = np.array(
    [
        [-_OUTER_MEAN, -_INNER_MEAN, _INNER_MEAN, _OUTER_MEAN],
        np.array([1, -1, -1, 1]) * _EDGE * _OUTER_MEAN / np.sqrt(2),
    ]
)
"""Of a standard normal z and of (z^2 - 1) / sqrt 2, its square standardised."""
_WEAK = 1 / 500
"""A feature's share of the variance of the first layer's outputs."""


@dataclass(frozen=True)
class Surrogate:
    """The linear model of one subject's neighbourhood."""

    coefficients: Floats
    """(C, m)"""
    quartiles: Ints
    """(m,) from 0 to 3."""
    mean: Floats
    """(C,) of the neighbours' posteriors."""
    variance: Floats
    match_rate: float
    """The weighted share of neighbours that match in any one feature."""

    def restricted(self, listed: Floats) -> tuple[Floats, Floats]:
        """Each class's intercept and R squared with only these (C, k) of its coefficients."""
        rate = self.match_rate
        explained = rate * (1 - rate) * np.sum(listed**2, axis=1)
        r_squared = np.minimum(explained / np.maximum(self.variance, 1e-300), 1)
        return self.mean - rate * listed.sum(axis=1), r_squared


class Lime:
    def __init__(self, network: Network, spread: Floats, seed: int = 0) -> None:
        """`spread` is each encoded feature's standard deviation in training."""
        layer, rng = FirstLayer(network), np.random.default_rng(seed)
        self._spread = np.maximum(spread, 1e-300)
        self._mismatch_cost = 0.5 / (0.75**2 * len(spread))
        own, powers = self._spread[layer.columns, None], len(layer.weights)
        weights = layer.weights * np.stack([own, np.sqrt(2) * own**2])[:powers]
        variance = np.square(weights).sum(axis=(0, 2))
        strong = variance > _WEAK * variance.sum()
        self._strong = layer.columns[strong]

        z = rng.standard_normal((NEIGHBOURS, len(self._strong)))
        self._quartiles = _quartile(z)
        draws = np.stack([z, (z * z - 1) / np.sqrt(2)])[:powers]
        sums = (draws @ weights[:, strong]).sum(axis=0) + _sum_of_many(weights[:, ~strong], rng)
        centre = layer.bias + weights[1:].sum(axis=(0, 1)) / np.sqrt(2)
        self._posteriors = layer.posteriors(centre + sums)
        centred = self._posteriors - self._posteriors.mean(axis=0)
        slopes = np.linalg.lstsq(sums - sums.mean(axis=0), centred, rcond=1e-6)[0]
        self._nonlinear = centred - sums @ slopes
        self._slopes = np.zeros((powers, centred.shape[1], len(spread)))
        self._slopes[..., layer.columns] = (weights @ slopes).mT

    def __call__(self, encoded: Floats, missing: Bools) -> Surrogate:
        """A missing feature lies in no quartile and gets no coefficient."""
        quartiles = _quartile(encoded / self._spread)
        matches = (self._quartiles == quartiles[self._strong]).astype(np.float32)
        closeness = np.exp(self._mismatch_cost * matches.sum(axis=1, dtype=np.float64))
        closeness /= closeness.sum()
        rate = float(1 / (1 + 3 * np.exp(-self._mismatch_cost)))

        nonlinear = (self._nonlinear - closeness @ self._nonlinear).T * closeness
        # The mean outside a quartile is minus a third of the mean inside it.
        shifts = 4 / 3 * _QUARTILE_MEANS[: len(self._slopes), None, quartiles]
        coefficients = np.sum(self._slopes * shifts, axis=0)
        coefficients[:, self._strong] += (
            nonlinear.astype(np.float32) @ matches / (rate * (1 - rate))
        )
        coefficients[:, missing] = 0
        mean = closeness @ self._posteriors
        variance = closeness @ (self._posteriors - mean) ** 2
        return Surrogate(coefficients, quartiles, mean, variance, rate)


def _quartile(standard: Floats) -> Ints:
    return np.asarray(np.sum([standard > edge for edge in _EDGES], axis=0, dtype=np.int8))


def _sum_of_many(weights: Floats, rng: np.random.Generator) -> Floats:
    """Draws of what many weak features add up to, which is normal, without drawing each."""
    variances, axes = np.linalg.eigh((weights.mT @ weights).sum(axis=0))
    scaled: Floats = axes * np.sqrt(np.maximum(variances, 0))
    return rng.standard_normal((NEIGHBOURS, len(variances))) @ scaled.T
