"""Paper 1's selection: features whose T-score (eq. 1) is large for some pair of classes."""

from collections.abc import Callable, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from neurogsp.arrays import Floats, Ints
from neurogsp.compiled import kernel
from neurogsp.lanes import WIDTH, load, maximum, splat, store
from neurogsp.steps.base import Selector, Task

Threshold = Annotated[float, Field(ge=0)]
_PAPERS_THRESHOLD = 4.0
_LABELS_AT_ONCE = 16


class TScore(Selector):
    method: Literal["t-score"] = "t-score"
    threshold: (
        Threshold | Annotated[tuple[Threshold, ...], Field(min_length=1, max_length=10)] | None
    ) = None
    """Keep |T| above this, 4 by default. Give several for inner cross-validation to choose from."""
    k: int | None = Field(None, ge=1)
    """Keep this many of the strongest instead."""
    min_features: int = Field(10, ge=1)
    """With a threshold, the strongest this many are kept in any case."""

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.k is not None and self.threshold is not None:
            raise ValueError("give `k` or `threshold`, not both")
        return self

    def candidates(self) -> Sequence[Self]:
        if not isinstance(self.threshold, tuple):
            return [self]
        return [self.model_copy(update={"threshold": level}) for level in self.threshold]

    def keeps_all(self, n_features: int) -> bool:
        return (self.k or self.min_features) >= n_features

    def prepare(self, rows: Floats, task: Task) -> Callable[[Ints], list[Ints]]:
        blocks = np.empty((-(-rows.shape[1] // WIDTH), len(rows), WIDTH), np.float32)
        _fill_blocks(rows, blocks)

        def fit(labels: Ints) -> list[Ints]:
            chosen = []
            for first in range(0, len(labels), _LABELS_AT_ONCE):
                some = labels[first : first + _LABELS_AT_ONCE]
                counts = (some[:, None, :] == np.arange(task.n_classes)[:, None]).sum(axis=2)
                squares = np.empty((len(some), len(blocks) * WIDTH), np.float32)
                _largest_t_squared(blocks, np.argsort(some, kind="stable"), counts, squares)
                chosen += [self._choose(own[: rows.shape[1]]) for own in squares]
            return chosen

        return fit

    def _choose(self, t_squared: Floats) -> Ints:
        if self.k is None:
            level = _PAPERS_THRESHOLD if self.threshold is None else self.threshold
            above = np.flatnonzero(t_squared > np.square(level))
            if len(above) >= self.min_features:
                return above
        return strongest(t_squared, self.k or self.min_features)


def strongest(strength: Floats, k: int) -> Ints:
    """Ascending positions of the k largest; of equals, the first."""
    k = min(k, len(strength))
    cut = np.partition(strength, -k)[-k]
    chosen = np.flatnonzero(strength >= cut)
    if len(chosen) == k:
        return chosen
    return np.delete(chosen, np.flatnonzero(strength[chosen] == cut)[k - len(chosen) :])


@kernel
def _fill_blocks(rows: Floats, blocks: Floats) -> None:
    """(blocks, n, WIDTH): a block stays in cache while every label vector passes over it."""
    n, m = rows.shape
    for block in range(len(blocks)):
        for i in range(n):
            for lane in range(WIDTH):
                j = block * WIDTH + lane
                blocks[block, i, lane] = rows[i, j] if j < m else 0.0


@kernel
def _largest_t_squared(blocks: Floats, by_class: Ints, counts: Ints, largest: Floats) -> None:
    """Eq. 1 squared, at its largest over the pairs of classes that have two or more rows."""
    n_blocks, n = blocks.shape[:2]
    n_labels, n_classes = counts.shape
    mean = np.empty((n_classes, WIDTH), np.float32)
    variance_of_mean = np.empty_like(mean)
    for block in range(n_blocks):
        for b in range(n_labels):
            start, best = 0, splat(0.0)
            for c in range(n_classes):
                size, total, squares = counts[b, c], splat(0.0), splat(0.0)
                for position in range(start, start + size):
                    x = load(blocks, block * n + by_class[b, position])
                    total += x
                    squares += x * x
                start += size
                if size < 2:
                    continue
                own_mean = total * (1 / size)
                # The floor is rounding error: a feature constant in each class stays finite.
                spread = maximum(squares - total * own_mean, squares * 1e-6 + 1e-30)
                own_variance = spread * (1 / (size * (size - 1)))
                store(mean, c, own_mean)
                store(variance_of_mean, c, own_variance)
                for other in range(c):
                    if counts[b, other] >= 2:
                        gap = own_mean - load(mean, other)
                        t_squared = gap * gap / (own_variance + load(variance_of_mean, other))
                        best = maximum(best, t_squared)
            store(largest, b * n_blocks + block, best)
