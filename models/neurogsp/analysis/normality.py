"""The Shapiro-Wilk test of many columns at once, by Royston's approximation (AS R94).

SciPy gives the same p-values, but too slowly to repeat in every fold of a voxel study.
"""

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.special import ndtr, ndtri

from neurogsp.arrays import Floats

FEWEST_VALUES = 4
_END_CORRECTIONS = (
    (0, 0.221157, -0.147981, -2.071190, 4.434685, -2.706056),
    (0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633),
)


def shapiro_p(X: Floats) -> Floats:
    """Each column's p-value without its NaNs; NaN where it is constant or too short."""
    ordered = np.sort(X, axis=0)
    sizes = np.count_nonzero(~np.isnan(X), axis=0)
    p = np.full(X.shape[1], np.nan)
    for n in np.unique(sizes[sizes >= FEWEST_VALUES]).tolist():
        columns = (sizes == n) & (ordered[0] < ordered[n - 1])
        values = ordered[:n, columns].astype(np.float64, copy=False)
        values -= values.mean(axis=0)
        w = (_coefficients(n) @ values) ** 2 / np.einsum("ij,ij->j", values, values)
        p[columns] = _upper_tail(np.log(np.maximum(1 - w, 1e-300)), n)
    return p


def _coefficients(n: int) -> Floats:
    expected = ndtri((np.arange(1, n + 1) - 0.375) / (n + 0.25))
    a: Floats = expected / np.linalg.norm(expected)
    ends = 2 if n > 5 else 1
    for i in range(ends):
        a[-1 - i] += polyval(n**-0.5, _END_CORRECTIONS[i])
        a[i] = -a[-1 - i]
    middle = a[ends:-ends]
    middle *= np.sqrt((1 - 2 * np.sum(a[:ends] ** 2)) / np.sum(middle**2))
    return a


def _upper_tail(log_shortfall: Floats, n: int) -> Floats:
    """From ln(1 - W), which is close to normal after one more transform in small samples."""
    if n <= 11:
        y = -np.log(np.maximum(0.459 * n - 2.273 - log_shortfall, 1e-300))
        mean = polyval(n, (0.544, -0.39978, 0.025054, -6.714e-4))
        log_sd = polyval(n, (1.3822, -0.77857, 0.062767, -0.0020322))
    else:
        y = log_shortfall
        mean = polyval(np.log(n), (-1.5861, -0.31082, -0.083751, 0.0038915))
        log_sd = polyval(np.log(n), (-0.4803, -0.082676, 0.0030302))
    return np.asarray(ndtr((mean - y) / np.exp(log_sd)))
