"""Array type names. Shapes use n subjects, m features, C classes and B label vectors."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Strings: TypeAlias = NDArray[np.str_]
Arrays: TypeAlias = dict[str, NDArray[Any]]


def plain(array: Any, dtype: type) -> NDArray[Any]:
    """Contiguous, aligned and writable, so that a kernel is compiled for one kind of array only."""
    if isinstance(array, np.ndarray) and array.dtype == dtype and array.flags.carray:
        return array  # `require` takes longer to find that out than a prediction does to run.
    return np.require(array, dtype, ["C", "A", "W"])


def one_hot(labels: Ints, n_classes: int) -> Floats:
    """Indicator vectors along a new last axis."""
    return np.eye(n_classes)[labels]


def prefixed(arrays: Arrays, prefix: str) -> Arrays:
    """Name a part's arrays within a whole; `section` takes them out again."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def section(arrays: Arrays, prefix: str) -> Arrays:
    start = f"{prefix}."
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}
