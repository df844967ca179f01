"""Paper 1's reduction: project on the leading right singular vectors (eq. 2-3)."""

from collections.abc import Callable, Sequence
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from neurogsp.arrays import Floats, Ints
from neurogsp.steps.base import Reducer, Task

Dimension = Annotated[int, Field(ge=1, le=5000)]


class Svd(Reducer):
    sees_labels: ClassVar[bool] = False

    method: Literal["svd"] = "svd"
    components: Dimension | Annotated[tuple[Dimension, ...], Field(min_length=1, max_length=10)] = (
        10
    )
    """A number, or several for inner cross-validation to choose from. At most the rank is kept."""

    def candidates(self) -> Sequence[Self]:
        if isinstance(self.components, int):
            return [self]
        return [self.model_copy(update={"components": size}) for size in self.components]

    def prepare(self, rows: Floats, task: Task) -> Callable[[Ints], Floats]:
        assert isinstance(self.components, int)
        axes = principal_axes(rows, self.components)
        return lambda labels: axes


def principal_axes(rows: Floats, count: int) -> Floats:
    """(S, k, d) from (S, n, k), by decomposing the smaller side. Axes past the rank are zero."""
    n, k = rows.shape[1:]
    count = min(count, n, k)
    across = rows.transpose(0, 2, 1)
    values, vectors = leading_eigenvectors(rows @ across if n < k else across @ rows, count)
    # An eigenvector's sign is arbitrary; the row that lies farthest along an axis settles it.
    scores = vectors if n < k else rows @ vectors
    sign = np.sign(np.take_along_axis(scores, np.abs(scores).argmax(axis=1)[:, None], axis=1))
    real = values > 1e-10 * values[:, :1]
    vectors = vectors * sign * real[:, None]
    axes: Floats = (
        across @ (vectors / np.sqrt(np.where(real, values, 1))[:, None]) if n < k else vectors
    )
    return axes


def leading_eigenvectors(squares: Floats, count: int) -> tuple[Floats, Floats]:
    """Eigenvalues (S, d), largest first, and vectors (S, n, d) of symmetric matrices."""
    size = squares.shape[1]
    if 4 * count > size:
        values, vectors = np.linalg.eigh(squares)
        return values[:, : -count - 1 : -1], vectors[..., : -count - 1 : -1]
    from scipy.linalg.lapack import dsyevx

    values, vectors = np.empty((len(squares), count)), np.empty((len(squares), size, count))
    for s, square in enumerate(squares):
        # Finding the eigenvalues' last bits would take a fifth of a permutation test's time.
        tolerance = 1e-11 * square.diagonal().max()
        found = dsyevx(square.T, range="I", il=size - count + 1, iu=size, lower=1, abstol=tolerance)
        values[s], vectors[s] = found[0][count - 1 :: -1], found[1][:, ::-1]
    return values, vectors
