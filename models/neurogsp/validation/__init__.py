"""Is this accuracy real? Names load on first use, so that the types import quickly."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from neurogsp.validation.comparison import compare
    from neurogsp.validation.evaluation import evaluate
    from neurogsp.validation.validation import validate

__all__ = ["compare", "evaluate", "validate"]

_MODULES = {"compare": "comparison", "evaluate": "evaluation", "validate": "validation"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
