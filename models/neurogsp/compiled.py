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


def inlined(function: Function) -> Function:
    """A few lines of a kernel's innermost loop, where a call would cost more than the work."""
    return _compile(function, set(), forceinline=True, _nrt=False)


def _compile(function: Function, fastmath: set[str], **options: bool) -> Function:
    options |= {"cache": True, "nogil": True}
    return cast(
        Function, cast(Any, numba).njit(function, error_model="numpy", fastmath=fastmath, **options)
    )


def _row_dot(a: Floats, i: int, b: Floats, j: int) -> float:
    total = 0.0
    for k in range(a.shape[1]):
        total += a[i, k] * b[j, k]
    return total


row_dot = _compile(_row_dot, {"contract", "reassoc"})
"""a[i] @ b[j] inside a kernel. Summing in any order lets it use SIMD, without a call to BLAS."""
