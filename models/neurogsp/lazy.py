"""A package's public names, imported at first use so that commands and servers start quickly."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_names(package: str, **module_of_name: str) -> Callable[[str], Any]:
    """A module-level `__getattr__` (PEP 562)."""

    def attribute(name: str) -> Any:
        if name not in module_of_name:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{module_of_name[name]}"), name)

    return attribute
