"""Removing covariates and site effects from each feature. No label is ever used.

One linear model holds the sites and the covariates together. The sites' shifts and scales are then
shrunk across features as in ComBat (Johnson, Li and Rabinovic 2007, with parametric priors).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from neurogsp.arrays import Arrays, Floats, Ints, Strings, one_hot
from neurogsp.cohort import Context
from neurogsp.errors import InputError, quoted

Coding = Mapping[str, tuple[float, float] | tuple[str, ...]]
"""For each covariate: the mean and spread of a number, or the categories."""

MOST_CATEGORIES = 50
FEWEST_FEATURES_TO_SHRINK = 3
TINY_VARIANCE = 1e-10


@dataclass(frozen=True)
class Adjustment:
    """z becomes (z - design @ slopes - shift[site]) / scale[site]."""

    coding: Coding
    sites: tuple[str, ...]
    """Empty without harmonisation; `shift` and `scale` then have one row."""
    slopes: Floats
    shift: Floats
    scale: Floats

    @property
    def needs_site(self) -> bool:
        return bool(self.sites)

    @property
    def covariates(self) -> tuple[str, ...]:
        return tuple(self.coding)

    def apply(self, Z: Floats, context: Context | None) -> Floats:
        context = context or Context()
        site = _site_positions(self.sites, context, len(Z))
        adjusted = Z - self.shift[site].astype(Z.dtype, copy=False)
        if self.coding:
            adjusted -= _design(self.coding, context, len(Z)).astype(Z.dtype) @ self.slopes
        if self.sites:
            adjusted /= self.scale[site]
        return adjusted

    def example_context(self, n: int) -> Context:
        """Valid made-up values for `n` subjects."""
        covariates: dict[str, Floats | Strings] = {
            name: np.resize(np.array(code), n)
            if isinstance(code[0], str)
            else code[0] + float(code[1]) * np.linspace(-1, 1, n)
            for name, code in self.coding.items()
        }
        return Context(np.resize(np.array(self.sites), n) if self.sites else None, covariates)

    def to_arrays(self) -> tuple[dict[str, Any], Arrays]:
        coding = [[name, list(code)] for name, code in self.coding.items()]
        arrays = {"slopes": self.slopes, "shift": self.shift, "scale": self.scale}
        return {"coding": coding, "sites": list(self.sites)}, arrays

    @classmethod
    def from_arrays(cls, settings: Mapping[str, Any], arrays: Arrays) -> Self:
        coding = {name: tuple(code) for name, code in settings["coding"]}
        sites = tuple(settings["sites"])
        return cls(coding, sites, arrays["slopes"], arrays["shift"], arrays["scale"])


def fit_adjustment(
    Z: Floats, context: Context | None, covariates: Sequence[str], harmonise: bool
) -> Adjustment:
    """Fit to imputed, standardised training rows. The adjusted training rows have mean zero."""
    context, n = context or Context(), len(Z)
    coding = {name: _code(name, _covariate(context, name)) for name in covariates}
    sites = tuple(np.unique(_site(context)).tolist()) if harmonise else ()
    site = _site_positions(sites, context, n)
    n_sites = max(len(sites), 1)
    design = np.hstack([one_hot(site, n_sites), _design(coding, context, n)])
    fitted = np.linalg.pinv(design, rcond=1e-10).astype(Z.dtype) @ Z
    means, slopes = fitted[:n_sites], fitted[n_sites:]
    if n_sites == 1:
        return Adjustment(coding, sites, slopes, means, np.ones_like(means))
    shift, scale = _combat(Z - design.astype(Z.dtype) @ fitted, means, site)
    adjustment = Adjustment(coding, sites, slopes, shift, scale)
    return replace(adjustment, shift=shift + scale * adjustment.apply(Z, context).mean(axis=0))


def check_adjustment(
    context: Context, covariates: Sequence[str], harmonise: bool, train: Ints, test: Ints
) -> None:
    """Raise what fitting to the `train` rows and adjusting the `test` rows would raise."""
    for name in covariates:
        _covariate(context, name)
    if harmonise:
        _site(context)
    fitted = fit_adjustment(np.zeros((len(train), 0)), context.take(train), covariates, harmonise)
    fitted.apply(np.zeros((len(test), 0)), context.take(test))


def _combat(residuals: Floats, site_means: Floats, site: Ints) -> tuple[Floats, Floats]:
    """Each site's (shift, scale) for every feature."""
    sizes = np.bincount(site)
    squares = np.stack([(residuals[site == s] ** 2).sum(axis=0) for s in range(len(sizes))])
    pooled = squares.sum(axis=0, dtype=np.float64) / len(site)
    varies = pooled > TINY_VARIANCE
    spread = np.sqrt(pooled[varies])
    grand_mean = sizes @ site_means[:, varies] / len(site)
    shift, scale = site_means.copy(), np.ones_like(site_means)
    for s, size in enumerate(sizes):
        offset = (site_means[s, varies] - grand_mean) / spread
        offset, variance = _shrink(offset, squares[s, varies] / pooled[varies], int(size))
        shift[s, varies] = grand_mean + offset * spread
        scale[s, varies] = np.sqrt(np.where(variance > TINY_VARIANCE, variance, 1))
    return shift, scale


def _shrink(offset: Floats, squares: Floats, n: int) -> tuple[Floats, Floats]:
    """One site's empirical-Bayes offsets and variances, in units of the pooled spread."""
    variance = squares / (n - 1) if n > 1 else np.ones_like(squares)
    if len(offset) < FEWEST_FEATURES_TO_SHRINK or variance.mean() < TINY_VARIANCE:
        return offset, variance
    prior_mean, prior_variance = offset.mean(), offset.var(ddof=1)
    # The inverse-gamma prior that has the variances' own first two moments.
    shape = 2 + variance.mean() ** 2 / max(variance.var(ddof=1), TINY_VARIANCE)
    rate = variance.mean() * (shape - 1)
    shrunk = offset
    for _ in range(100):
        trust = n * prior_variance / (n * prior_variance + np.maximum(variance, TINY_VARIANCE))
        previous, shrunk = shrunk, prior_mean + trust * (offset - prior_mean)
        variance = (rate + (squares + n * (offset - shrunk) ** 2) / 2) / (n / 2 + shape - 1)
        if np.abs(shrunk - previous).max() < 1e-7:
            break
    return shrunk, variance


def _code(name: str, values: Floats | Strings) -> tuple[float, float] | tuple[str, ...]:
    if values.dtype.kind != "U":
        numbers = values.astype(np.float64)
        return float(numbers.mean()), float(numbers.std()) or 1.0
    categories = tuple(np.unique(values).tolist())
    if len(categories) > MOST_CATEGORIES:
        raise InputError(
            f"Covariate {quoted([name])} has {len(categories)} categories; at most "
            f"{MOST_CATEGORIES} can be regressed out. If it is a number, remove the text from it."
        )
    return categories


def _design(coding: Coding, context: Context, n: int) -> Floats:
    columns: list[Floats] = [np.empty((n, 0))]
    for name, code in coding.items():
        values = _covariate(context, name)
        if isinstance(code[0], str):
            positions = _positions(f"value of {quoted([name])}", code, values.astype(str))
            columns.append(one_hot(positions, len(code))[:, 1:])
        elif values.dtype.kind == "U":
            raise InputError(f"Covariate {quoted([name])} must be a number, as it was in training.")
        else:
            columns.append(((values.astype(np.float64) - code[0]) / float(code[1]))[:, None])
    return np.hstack(columns)


def _covariate(context: Context, name: str) -> Floats | Strings:
    if name not in context.covariates:
        given = f"only {quoted(context.covariates)}" if context.covariates else "none"
        raise InputError(
            f"The recipe regresses out the covariate {quoted([name])}, but the subjects have "
            f"{given}. Give it for every subject."
        )
    values = context.covariates[name]
    missing = values == "" if values.dtype.kind == "U" else ~np.isfinite(values)
    _refuse_missing(np.flatnonzero(missing), f"The covariate {quoted([name])}", "regresses it out")
    return values


def _site(context: Context) -> Strings:
    if context.site is None:
        raise InputError("The recipe harmonises sites, so every subject needs a `site`.")
    _refuse_missing(np.flatnonzero(context.site == ""), "The site", "harmonises sites")
    return context.site


def _refuse_missing(rows: Ints, what: str, use: str) -> None:
    if len(rows):
        raise InputError(
            f"{what} is missing for {len(rows)} of the subjects, first in row {rows[0] + 1}, and "
            f"the recipe {use}. Fill it in, or leave those subjects out."
        )


def _site_positions(sites: tuple[str, ...], context: Context, n: int) -> Ints:
    return _positions("site", sites, _site(context)) if sites else np.zeros(n, dtype=np.int64)


def _positions(what: str, known: Sequence[object], values: Strings) -> Ints:
    position = {value: i for i, value in enumerate(known)}
    listed = values.tolist()
    if unseen := sorted(set(listed) - set(position)):
        raise InputError(
            f"No training subject had {quoted(unseen)} as the {what}, so it cannot be adjusted "
            f"for. Training had {quoted(known)}."
        )
    return np.array([position[value] for value in listed], dtype=np.int64)
