"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from neurogsp.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk; free the GIL so that heartbeats go on.

    Only fused multiply-add is allowed: other fast-math flags would drop NaN checks and let a
    result depend on its position in a batch. Pass large outputs in: NumPy's allocations get
    huge pages and a kernel's do not, which makes those several times slower to fill.
    """
    return _compile(function, {"contract"})


def _compile(function: Function, fastmath: set[str]) -> Function:
    options = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": fastmath}
    return cast(Function, cast(Any, numba).njit(**options)(function))


def _row_dot(a: Floats, i: int, b: Floats, j: int) -> float:
    total = 0.0
    for k in range(a.shape[1]):
        total += a[i, k] * b[j, k]
    return total


row_dot = _compile(_row_dot, {"contract", "reassoc"})
"""a[i] @ b[j] inside a kernel. Summing in any order lets it use SIMD, without a call to BLAS."""
