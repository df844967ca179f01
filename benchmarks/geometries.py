"""Simulated populations whose Bayes posterior is known: mixtures with one shared covariance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from neurogsp.arrays import Floats, Ints

Centres = tuple[tuple[float, ...], ...]


@dataclass(frozen=True)
class Population:
    classes: tuple[Centres, ...]
    """Each class's subtypes, as points in a few hidden directions, in units of the noise."""
    n_features: int = 147
    nuisance: int = 0
    """Strong factors that all subjects share and that say nothing of the class."""
    support: int | None = None
    """How many features the hidden directions touch; all by default."""
    prior: tuple[float, ...] | None = None

    @cached_property
    def _structure(self) -> tuple[Floats, Floats]:
        rng = np.random.default_rng(self.n_features + self.nuisance)
        points = np.array([point for subtypes in self.classes for point in subtypes])
        support = self.support or self.n_features
        directions = np.zeros((points.shape[1], self.n_features))
        directions[:, :support] = np.linalg.qr(rng.normal(size=(support, points.shape[1])))[0].T
        strengths = 0.7 / np.sqrt(np.arange(1, self.nuisance + 1))[:, None]
        return points @ directions, strengths * rng.normal(size=(self.nuisance, self.n_features))

    @cached_property
    def _subtypes(self) -> tuple[Ints, Floats]:
        sizes = np.array([len(subtypes) for subtypes in self.classes])
        prior = np.array(self.prior or [1 / len(sizes)] * len(sizes))
        return np.repeat(np.arange(len(sizes)), sizes), np.repeat(prior / sizes, sizes)

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """Subtypes come in their exact shares, so that no class is left too small."""
        (means, loadings), (class_of, shares) = self._structure, self._subtypes
        subtype = rng.permutation(np.searchsorted(shares.cumsum(), (np.arange(n) + 0.5) / n))
        noise = rng.normal(size=(n, self.n_features))
        X = means[subtype] + noise + rng.normal(size=(n, self.nuisance)) @ loadings
        return X, class_of[subtype]

    def bayes(self, X: Floats) -> Floats:
        (means, loadings), (class_of, shares) = self._structure, self._subtypes
        weights = np.linalg.solve(np.eye(self.n_features) + loadings.T @ loadings, means.T)
        scores = X @ weights - (means * weights.T).sum(axis=1) / 2 + np.log(shares)
        posteriors: Floats = softmax(scores, axis=1) @ np.eye(len(self.classes))[class_of]
        return posteriors


def _opposite(gap: float) -> tuple[Centres, ...]:
    return ((0, 0),), ((gap, 0),), ((0, gap), (0, -gap))


_CROSSED = (((3, 0), (-3, 0)), ((0, 3), (0, -3)))
_RING = (((0, 0),), ((5, 0), (-2.5, 4.3), (-2.5, -4.3)))
_BOTH = (((0, 0, 0),), ((4, 0, 0), (-4, 0, 0)), ((0, 4, 0), (0, -2, 3.5)))
_ALTERNATING = (((-6,), (2,)), ((-2,), (6,)))
_LINEAR = (((0, 0),), ((2.5, 0),), ((1, 2.5),))
_UNEQUAL = (0.5, 0.2, 0.3)

WELL_SEPARATED = {
    "opposite subtypes": Population(_opposite(5)),
    "opposite subtypes, correlated noise": Population(_opposite(6), nuisance=5, prior=_UNEQUAL),
    "three subtypes around controls": Population(_RING, n_features=100, nuisance=3),
    "alternating along a line": Population(_ALTERNATING, n_features=60),
}
OVERLAPPING = {
    "crossed subtypes": Population(_CROSSED, n_features=80),
    "two diagnoses with subtypes": Population(_BOTH, nuisance=3),
    "opposite subtypes in 20 features": Population(_opposite(4), support=20, prior=_UNEQUAL),
    "opposite subtypes, 20 features in all": Population(_opposite(3), n_features=20),
}
NO_SUBTYPES = {
    "three classes": Population(_LINEAR, prior=_UNEQUAL),
    "three classes, correlated noise": Population(_LINEAR, nuisance=10),
    "three classes, 10 features": Population(_LINEAR, n_features=10, nuisance=2, prior=_UNEQUAL),
    "two classes, 20 of 400 features": Population((((0,),), ((3,),)), n_features=400, support=20),
}
NOISE = Population((((0,),), ((0,),), ((0,),)), prior=_UNEQUAL)
