"""Which software computed a result."""

import platform
from functools import cache
from importlib.metadata import version


@cache
def library_versions() -> dict[str, str]:
    libraries = ("neurogsp", "numpy", "scipy", "scikit-learn", "numba")
    return {name: version(name) for name in libraries} | {"python": platform.python_version()}
