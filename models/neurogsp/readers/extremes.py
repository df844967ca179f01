"""Numbers that are no measures: a program's code for a missing value."""

from collections.abc import Sequence

import numpy as np

from neurogsp.arrays import Floats
from neurogsp.errors import InputError, quoted

CODES = (-99, -999, -9999, -99999, 999, 9999, 99999)
LARGEST = 1e100  # Squares of sums stay finite. SPSS and Stata write about 1e308 for no value.


def check_extremes(X: Floats, features: Sequence[str]) -> list[str]:
    ends = np.stack([np.fmin.reduce(X), np.fmax.reduce(X)]).astype(np.float64)
    if len(huge := np.flatnonzero((np.abs(ends) > LARGEST).any(axis=0))):
        raise InputError(
            f"{quoted(features[j] for j in huge.tolist())} has a value beyond {LARGEST:g}. Leave "
            "the cell empty if that stands for no value, or use a larger unit."
        )
    candidates = np.flatnonzero(np.isin(ends, CODES).any(axis=0)).tolist()
    if not (coded := [features[j] for j in candidates if _stands_apart(X[:, j])]):
        return []
    return [
        f"{quoted(coded)} has a value such as -999, far from all others. It was read as a number; "
        "if it stands for no value, leave those cells empty."
    ]


def _stands_apart(column: Floats) -> bool:
    is_code = np.isin(column, CODES)
    rest = column[~is_code & ~np.isnan(column)]
    if not len(rest):
        return False
    codes = column[is_code]
    return bool(max(rest.min() - codes.min(), codes.max() - rest.max()) > np.ptp(rest))
