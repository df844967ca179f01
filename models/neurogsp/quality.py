"""Quality control of a cohort (paper 2, section 2.2; paper 1's outlier). It sees no label."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
from pydantic import Field

from neurogsp.arrays import Bools, Floats, Ints
from neurogsp.spec import Spec

MEASURE_SUFFIX = re.compile(
    r"(:.*|[_. ](length|(mean|max)_?depth|depth_?(mean|max)|thickness|thickavg|surfavg|area"
    r"|volume))$",
    re.IGNORECASE,
)
MAD_TO_SD = 1.4826


class SvdOutliers(Spec):
    components: int = Field(10, ge=1, le=1000)
    limit: float = Field(6, gt=0)
    """Robust standard deviations of the subjects' distances from the centre."""


class Quality(Spec):
    """The checks run in this order; one that is left out is not done."""

    max_missing_regions: float | None = Field(None, ge=0, le=1)
    """Exclude subjects that lack more than this share of the regions."""
    exclude_regions: tuple[str, ...] = ()
    """Exclude regions whose name holds one of these, in any letter case."""
    complete_regions_only: bool = False
    """Exclude regions that any remaining subject lacks."""
    max_deviation: float | None = Field(None, gt=0)
    """Exclude subjects with a feature more than this many standard deviations from its mean."""
    svd_outliers: SvdOutliers | None = None
    """Exclude subjects far from the rest after an SVD of all features."""


QualityInput: TypeAlias = Literal["sulcal", "fmri"] | Quality

PRESETS = {
    "sulcal": Quality(
        max_missing_regions=0.15,
        exclude_regions=("insula",),
        complete_regions_only=True,
        max_deviation=6,
    ),
    "fmri": Quality(svd_outliers=SvdOutliers()),
}


@dataclass
class Findings:
    """Reasons for exclusion, by row and by column."""

    subjects: dict[int, str] = field(default_factory=dict)
    features: dict[int, str] = field(default_factory=dict)

    def kept(self, shape: tuple[int, ...]) -> tuple[Ints, Ints]:
        rows = np.delete(np.arange(shape[0]), list(self.subjects))
        return rows, np.delete(np.arange(shape[1]), list(self.features))


def check_quality(X: Floats, features: Sequence[str], quality: Quality) -> Findings:
    found = Findings()
    if (
        quality.max_missing_regions is not None
        or quality.exclude_regions
        or quality.complete_regions_only
    ):
        _check_regions(X, features, quality, found)
    rows, columns = found.kept(X.shape)
    if quality.max_deviation and rows.size and columns.size:
        deviation = np.abs(_standardised(X[np.ix_(rows, columns)]))
        for i in np.flatnonzero(deviation.max(axis=1) > quality.max_deviation):
            name = features[columns[deviation[i].argmax()]]
            found.subjects[int(rows[i])] = (
                f"{name} is {deviation[i].max():.1f} SD from its mean; "
                f"the limit is {quality.max_deviation:g}"
            )
    rows, columns = found.kept(X.shape)
    if quality.svd_outliers and rows.size > 2 and columns.size:
        excess = _svd_excess(X[np.ix_(rows, columns)], quality.svd_outliers.components)
        for i in np.flatnonzero(excess > quality.svd_outliers.limit):
            found.subjects[int(rows[i])] = (
                f"{excess[i]:.1f} robust SD from the others after an SVD of all features; "
                f"the limit is {quality.svd_outliers.limit:g}"
            )
    return found


def _check_regions(X: Floats, features: Sequence[str], quality: Quality, found: Findings) -> None:
    regions, region_of = np.unique(
        [MEASURE_SUFFIX.sub("", name) for name in features], return_inverse=True
    )
    lacks: Bools = np.zeros((len(X), len(regions)), bool)
    rows, columns = np.nonzero(np.isnan(X))
    lacks[rows, region_of[columns]] = True

    if (share := quality.max_missing_regions) is not None:
        for i in np.flatnonzero(lacks.mean(axis=1) > share):
            found.subjects[int(i)] = (
                f"{lacks[i].sum()} of {len(regions)} regions are missing; "
                f"the limit is {share * 100:g}%"
            )
    misses = lacks[found.kept(X.shape)[0]].sum(axis=0)
    named = [name.casefold() for name in quality.exclude_regions]
    for j, region in enumerate(region_of):
        if any(name in regions[region].casefold() for name in named):
            found.features[j] = "its region is excluded by name"
        elif quality.complete_regions_only and misses[region]:
            found.features[j] = f"its region is missing in {misses[region]} of the subjects"


def _standardised(X: Floats) -> Floats:
    """Z-scores, in place. A missing value and a constant feature count as average."""
    missing = np.isnan(X)
    present = np.maximum(len(X) - missing.sum(axis=0), 1)
    X[missing] = 0
    X -= X.sum(axis=0, dtype=np.float64) / present
    X[missing] = 0
    spread = np.sqrt(np.einsum("ij,ij->j", X, X) / present)
    X /= np.where(spread > 0, spread, 1)
    return X


def _svd_excess(X: Floats, components: int) -> Floats:
    """How unusual each subject's distance from the centre is, in the leading components."""
    Z = _standardised(X)
    if len(Z) <= Z.shape[1]:
        variances, vectors = np.linalg.eigh(Z @ Z.T)
        scores = (vectors * np.sqrt(np.maximum(variances, 0)))[:, -components:]
    else:
        scores = Z @ np.linalg.eigh(Z.T @ Z)[1][:, -components:]
    distance = np.linalg.norm(scores, axis=1)
    typical = np.median(distance)
    # A Gaussian cloud's spread is the floor, so that a very uniform cohort flags nobody.
    floor = typical / np.sqrt(2 * scores.shape[1])
    spread = max(MAD_TO_SD * np.median(np.abs(distance - typical)), floor, 1e-12)
    excess: Floats = (distance - typical) / spread
    return excess
