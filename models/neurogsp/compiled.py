"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk; free the GIL so that heartbeats go on.

    Only fused multiply-add is allowed: other fast-math flags would drop NaN checks and let a
    result depend on its position in a batch. Pass large outputs in: NumPy's allocations get
    huge pages and a kernel's do not, which makes those several times slower to fill.
    """
    options = {"cache": True, "nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
    return cast(Function, cast(Any, numba).njit(**options)(function))
