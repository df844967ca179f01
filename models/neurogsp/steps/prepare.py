"""The label-free first step: impute, scale and adjust, feature by feature."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import Field

from neurogsp.arrays import Arrays, Floats, plain, prefixed, section
from neurogsp.cohort import Context
from neurogsp.compiled import kernel
from neurogsp.spec import Spec
from neurogsp.steps.adjust import Adjustment, fit_adjustment

_FARTHEST = 1e9
"""Standard deviations. Keeps every later sum finite, whatever is sent."""
_SWAMPED = 0.25
"""A feature's spread without its far values, over that with them."""


class Prepare(Spec):
    """Features are always centred, and a missing value takes the training mean."""

    scale: bool = True
    """Give every feature the same variance."""
    clip: float | None = Field(None, gt=0)
    """Pull values in to this many standard deviations, so that outliers weigh less."""
    regress_out: tuple[str, ...] = ()
    """Covariates whose linear effect is removed."""
    harmonise: bool = False
    """Remove the sites' shifts and scales (ComBat)."""

    def fit(self, X: Floats, context: Context) -> tuple["Encoder", Floats]:
        """The encoder, and the training rows encoded and centred."""
        X = _plain(X)
        mean, deviation = _moments(X, np.zeros(X.shape[1]), np.full(X.shape[1], np.inf))
        if self.clip:
            _discount_wild_values(X, mean, deviation)
        varies = deviation > 0
        if not self.scale and varies.any():
            deviation = np.full_like(deviation, np.sqrt(np.mean(deviation[varies] ** 2)))
        factor = np.divide(1, deviation, out=np.zeros_like(mean), where=varies)
        rows, adjustment, centre = _standardise(X, mean, factor, np.empty(X.shape)), None, None
        if self.regress_out or self.harmonise:
            adjustment = fit_adjustment(rows, context, self.regress_out, self.harmonise)
            rows = adjustment.apply(rows, context)
        if self.clip or adjustment:
            centre = (np.clip(rows, -self.clip, self.clip) if self.clip else rows).mean(axis=0)
        encoder = Encoder(mean, factor, adjustment, self.clip, centre)
        return encoder, encoder.finish(rows)


@dataclass(frozen=True)
class Encoder:
    mean: Floats
    factor: Floats
    """Zero for a feature that did not vary."""
    adjustment: Adjustment | None
    clip: float | None
    centre: Floats | None

    def __call__(self, X: Floats, context: Context | None = None) -> Floats:
        return self.finish(self.standardise(X, context))

    def standardise(self, X: Floats, context: Context | None = None) -> Floats:
        """Everything but the clipping, which would hide an unusual subject."""
        rows = _standardise(_plain(X), self.mean, self.factor, np.empty(X.shape))
        return self.adjustment.apply(rows, context or Context()) if self.adjustment else rows

    def finish(self, rows: Floats) -> Floats:
        if self.centre is None:
            return rows
        return _clip(rows, self.clip or _FARTHEST, self.centre, np.empty(rows.shape))

    def to_arrays(self) -> tuple[dict[str, Any], Arrays]:
        fields, arrays = self.adjustment.to_arrays() if self.adjustment else (None, {})
        arrays = prefixed(arrays, "adjustment") | {"mean": self.mean, "factor": self.factor}
        if self.centre is not None:
            arrays["centre"] = self.centre
        return {"clip": self.clip, "adjustment": fields}, arrays

    @classmethod
    def from_arrays(cls, fields: dict[str, Any], arrays: Arrays) -> Self:
        adjustment = None
        if fields["adjustment"] is not None:
            adjustment = Adjustment.from_arrays(fields["adjustment"], section(arrays, "adjustment"))
        return cls(
            arrays["mean"], arrays["factor"], adjustment, fields["clip"], arrays.get("centre")
        )


def _plain(X: Floats) -> Floats:
    """In one of the two forms that the kernels are compiled for."""
    return plain(X, np.float32 if X.dtype == np.float32 else np.float64)


def _discount_wild_values(X: Floats, mean: Floats, deviation: Floats) -> None:
    """A slipped decimal point or a -999 must not set the scale, or the feature's rest is flat."""
    for _ in range(3):  # One wild value can hide a lesser one.
        tame_mean, tame = _moments(X, mean, 3 * deviation)
        if not (swamped := (tame > 0) & (tame < _SWAMPED * deviation)).any():
            return
        mean[swamped], deviation[swamped] = tame_mean[swamped], tame[swamped]


@kernel
def _moments(X: Floats, centre: Floats, reach: Floats) -> tuple[Floats, Floats]:
    """Mean and standard deviation of each column's known values within `reach` of `centre`."""
    n, m = X.shape
    mean, deviation, known = np.zeros(m), np.zeros(m), np.zeros(m)
    for first in range(0, m, 1024):  # A strip stays in cache for its second pass.
        last = min(first + 1024, m)
        total, squares, count = mean[first:last], deviation[first:last], known[first:last]
        middle, limit = centre[first:last], reach[first:last]
        for i in range(n):
            row = X[i, first:last]
            for j in range(len(row)):
                near = abs(row[j] - middle[j]) <= limit[j]
                total[j] += row[j] if near else 0.0
                count[j] += 1.0 if near else 0.0
        for j in range(len(total)):
            total[j] /= max(count[j], 1.0)
        for i in range(n):
            row = X[i, first:last]
            for j in range(len(row)):
                near = abs(row[j] - middle[j]) <= limit[j]
                squares[j] += (row[j] - total[j]) ** 2 if near else 0.0
    for j in range(m):
        spread = np.sqrt(deviation[j] / max(known[j], 1.0))
        deviation[j] = spread if 1e-11 * abs(mean[j]) < spread < np.inf else 0.0
    return mean, deviation


@kernel
def _standardise(X: Floats, mean: Floats, factor: Floats, rows: Floats) -> Floats:
    for i in range(X.shape[0]):
        for j in range(X.shape[1]):
            z = (X[i, j] - mean[j]) * factor[j]
            rows[i, j] = min(max(z, -_FARTHEST), _FARTHEST) if z == z else 0.0
    return rows


@kernel
def _clip(rows: Floats, limit: float, centre: Floats, clipped: Floats) -> Floats:
    for i in range(rows.shape[0]):
        for j in range(rows.shape[1]):
            clipped[i, j] = min(max(rows[i, j], -limit), limit) - centre[j]
    return clipped
