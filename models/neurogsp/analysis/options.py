"""Settings of a feature analysis."""

from pydantic import Field

from neurogsp.spec import Spec


class FeatureOptions(Spec):
    permutations: int = Field(default=1000, ge=1, le=10_000)
    """Shuffles of the labels, for the max-statistic p-values."""
    alpha: float = Field(default=0.05, gt=0, lt=1)
    """The level at which a feature counts as found."""
    top: int = Field(default=5000, ge=1, le=50_000)
    """List this many features in the result. The table beside it has them all."""
