"""Array type names. Shapes use n subjects, m features, C classes and B label vectors."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Strings: TypeAlias = NDArray[np.str_]
Arrays: TypeAlias = dict[str, NDArray[Any]]


def one_hot(labels: Ints, n_classes: int) -> Floats:
    """Indicator vectors along a new last axis."""
    return np.eye(n_classes)[labels]
