"""Turn out-of-fold class scores into posteriors: softmax(sharpness * scores + offset)."""

from dataclasses import dataclass

import numpy as np

from neurogsp.arrays import Floats, Ints, plain
from neurogsp.compiled import kernel

_DOUBT = 0.5
"""Subjects' worth of wrong labels that are assumed, so that a perfect split is not certainty."""
_FAINTEST = 1e-3
"""In units of the scores' spread. Without signal the posteriors are the prior, but keep rank."""


@dataclass(frozen=True)
class Calibration:
    """Of A candidates for each of B label vectors."""

    sharpness: Floats
    """(B, A)"""
    offset: Floats
    """(B, A, C)"""
    loss: Floats
    """(B, A) summed over the rows. It has seen their labels: for choosing, never for reporting."""


def calibrate(scores: Floats, labels: Ints, groups: Ints | None = None) -> Calibration:
    """Fit (B, A, n, C) scores, each from a fit that did not see its row, to (B, n) labels."""
    people = labels.shape[1] if groups is None else len(np.unique(groups))
    return Calibration(*_calibrate(plain(scores, np.float64), plain(labels, np.int64), people))


def summed_loss(scores: Floats, labels: Ints) -> Floats:
    """Cross-entropy (eq. 8) of (..., n, C) scores, summed over the (..., n) labels."""
    scores = scores - scores.max(axis=-1, keepdims=True)
    own = np.take_along_axis(scores, labels[..., None], axis=-1)[..., 0]
    loss: Floats = (np.log(np.exp(scores).sum(axis=-1)) - own).sum(axis=-1)
    return loss


@kernel
def _calibrate(scores: Floats, labels: Ints, people: int) -> tuple[Floats, Floats, Floats]:
    n_labels, n_candidates, n, n_classes = scores.shape
    sharpness, loss = np.empty((n_labels, n_candidates)), np.empty((n_labels, n_candidates))
    offset = np.empty((n_labels, n_candidates, n_classes))
    unit, prior = np.empty((n, n_classes)), np.empty(n_classes)
    for b in range(n_labels):
        prior[:] = 0.5 / (n + 0.5 * n_classes)
        for i in range(n):
            prior[labels[b, i]] += 1 / (n + 0.5 * n_classes)
        loss_of_prior = 0.0
        for i in range(n):
            loss_of_prior -= np.log(prior[labels[b, i]])
        for a in range(n_candidates):
            spread = 1e-200
            for i in range(n):
                centre = scores[b, a, i].sum() / n_classes
                for c in range(n_classes):
                    unit[i, c] = scores[b, a, i, c] - centre
                    spread += unit[i, c] ** 2 / (n * n_classes)
            spread = max(np.sqrt(spread), 1e-9)
            unit /= spread
            fitted, loss[b, a] = _newton(unit, labels[b], prior)
            kept = _belief((loss_of_prior - loss[b, a]) * people / n, people)
            sharpness[b, a] = kept * fitted[-1] / spread
            for c in range(n_classes):
                offset[b, a, c] = kept * fitted[c] + (1 - kept) * np.log(prior[c])
    return sharpness, offset, loss


@kernel
def _belief(gain: float, n: int) -> float:
    """The share of a fit to keep, from how much summed loss it gains over the class frequencies.

    Among a few dozen subjects, noise alone often gains a little, and new subjects would pay for
    it. The constants were set on simulated noise; the effect fades with size and with the gain.
    """
    return 1 - min(0.7 * (30 / n) ** 2, 0.95) * float(np.exp(-max(gain, 0.0) / 8))


@kernel
def _newton(scores: Floats, labels: Ints, prior: Floats) -> tuple[Floats, float]:
    """The offsets followed by the sharpness, and the loss there."""
    size = len(prior) + 1
    point, step = np.full(size, _FAINTEST), np.zeros(size)
    for c in range(size - 1):
        point[c] = np.log(prior[c])
    gradient, hessian, best = np.empty(size), np.empty((size, size)), np.inf
    for _ in range(60):
        loss = _objective(scores, labels, prior, point, gradient, hessian)
        if loss > best + 1e-9:
            step /= 2
            point += step
            continue
        best = loss
        for c in range(size):
            step[c] = gradient[c]
            hessian[c, c] += 1e-6  # The offsets are only defined up to a constant.
        _solve(hessian, step, point[-1] - _FAINTEST)
        gain = 0.0
        for c in range(size):
            gain += step[c] * gradient[c]
        if gain < 1e-4:
            break
        point -= step
    return point, best


@kernel
def _solve(matrix: Floats, vector: Floats, most_for_last: float) -> None:
    """Gaussian elimination in place, with the last unknown capped and the others following it."""
    size = len(vector)
    for p in range(size):
        for row in range(p + 1, size):
            factor = matrix[row, p] / matrix[p, p]
            vector[row] -= factor * vector[p]
            for column in range(p, size):
                matrix[row, column] -= factor * matrix[p, column]
    vector[-1] = min(vector[-1] / matrix[-1, -1], most_for_last)
    for p in range(size - 2, -1, -1):
        for column in range(p + 1, size):
            vector[p] -= matrix[p, column] * vector[column]
        vector[p] /= matrix[p, p]


@kernel
def _objective(
    scores: Floats, labels: Ints, prior: Floats, point: Floats, gradient: Floats, hessian: Floats
) -> float:
    n, n_classes = scores.shape
    doubt, last, loss = _DOUBT / (n + _DOUBT), n_classes, 0.0
    gradient[:], hessian[:], p = 0.0, 0.0, np.empty(n_classes)
    for i in range(n):
        top, total, expected = -np.inf, 0.0, 0.0
        for c in range(n_classes):
            p[c] = point[last] * scores[i, c] + point[c]
            top = max(top, p[c])
        for c in range(n_classes):
            target = (1 - doubt) * (labels[i] == c) + doubt * prior[c]
            loss -= target * (p[c] - top)
            gradient[c] -= target
            gradient[last] -= target * scores[i, c]
            p[c] = 1.0 if p[c] == top else np.exp(p[c] - top)
            total += p[c]
        loss += np.log(total)
        for c in range(n_classes):
            p[c] /= total
            expected += p[c] * scores[i, c]
        gradient[last] += expected
        for c in range(n_classes):
            gradient[c] += p[c]
            hessian[c, c] += p[c]
            hessian[c, last] += p[c] * (scores[i, c] - expected)
            hessian[last, last] += p[c] * (scores[i, c] - expected) ** 2
            for other in range(n_classes):
                hessian[c, other] -= p[c] * p[other]
    for c in range(n_classes):
        hessian[last, c] = hessian[c, last]
    return loss
