"""Is this accuracy real? Names load on first use, so that the types import quickly."""

from typing import TYPE_CHECKING

from neurogsp.lazy import lazy_names

if TYPE_CHECKING:
    from neurogsp.validation.comparison import compare
    from neurogsp.validation.evaluation import evaluate
    from neurogsp.validation.validation import validate

__all__ = ["compare", "evaluate", "validate"]

__getattr__ = lazy_names(
    __name__, compare="comparison", evaluate="evaluation", validate="validation"
)
