"""Find subclasses as Gaussian clusters with one shared covariance.

The posterior of such a mixture is exactly a GSP (eq. 4-6). Fitting the clusters uses the features'
own distribution as well as the labels, so it needs fewer subjects than eq. 11 does. Each class
starts with too many clusters, which are merged down to one; the best stage on the way is kept.

Rows are centred and whitened. `share[i, j]` is row i's share in subclass j of its own class.
"""

import numpy as np

from neurogsp.arrays import Floats, Ints
from neurogsp.compiled import kernel

_MOST_SUBCLASSES = 6
_SMALLEST_SUBCLASS = 5
_ROUNDS, _ROUNDS_AFTER_MERGE = 10, 2
_SHRINKAGE = 0.05


@kernel
def starting_count(n_rows: int) -> int:
    return min(max(int(np.sqrt(n_rows) / 2), 1), _MOST_SUBCLASSES)


@kernel
def fit_mixture(rows: Floats, stretch: Floats, labels: Ints, weights: Floats, counts: Ints) -> None:
    """Fill (C, M, d + 1) weights and (C,) counts. `stretch` (d,) scales the rows for the start."""
    share = np.zeros((len(rows), weights.shape[1]))
    for c in range(len(counts)):
        counts[c] = _split_class(rows, stretch, np.flatnonzero(labels == c), share)
    means, sizes = np.zeros(weights.shape), np.zeros(weights.shape[:2])
    trial, tried, best = np.zeros(weights.shape), counts.copy(), -np.inf
    rounds = _ROUNDS
    while rounds:
        for _ in range(rounds):
            _estimate(rows, labels, share, tried, means, sizes, trial)
            _assign(rows, labels, share, tried, trial)
        log_volume = _estimate(rows, labels, share, tried, means, sizes, trial)
        score = _criterion(labels, share, tried, sizes, log_volume, rows.shape[1])
        if score > best:
            best = score
            for c in range(len(counts)):
                counts[c] = tried[c]
                for j in range(counts[c]):
                    for k in range(weights.shape[2]):
                        weights[c, j, k] = trial[c, j, k]
                    # The class mix is calibration's to add.
                    weights[c, j, -1] -= np.log(sizes[c, : counts[c]].sum())
        merged = _merge_closest(labels, share, tried, means, sizes, trial)
        rounds = _ROUNDS_AFTER_MERGE if merged else 0


@kernel
def _criterion(
    labels: Ints, share: Floats, counts: Ints, sizes: Floats, log_volume: float, d: int
) -> float:
    """The log-likelihood, up to a constant, less a price for each subclass."""
    score = -len(labels) * log_volume
    for c in range(len(counts)):
        for j in range(counts[c]):
            if counts[c] > 1 and sizes[c, j] < _SMALLEST_SUBCLASS:
                return -np.inf
            score += sizes[c, j] * np.log(sizes[c, j]) - d - np.log(len(labels))
    for i in range(len(labels)):
        for j in range(counts[labels[i]]):
            if 1e-4 < share[i, j] < 1:
                score -= share[i, j] * np.log(share[i, j])
    return score


@kernel
def _split_class(rows: Floats, stretch: Floats, members: Ints, share: Floats) -> int:
    """Halve the widest part along its widest direction, until there are enough parts."""
    count = starting_count(len(members))
    part, side, width = np.zeros(len(members), np.int64), np.zeros(len(members)), np.zeros(count)
    stale = (0, 0)
    for new in range(1, count):
        for j in range(new):
            if j in stale:
                width[j] = _widest_direction(
                    rows, stretch, members, np.flatnonzero(part == j), side
                )
        widest = int(width.argmax())
        for i in range(len(members)):
            if part[i] == widest and side[i] > 0:
                part[i] = new
        stale = (widest, new)
    for i in range(len(members)):
        share[members[i], part[i]] = 1
    return count


@kernel
def _widest_direction(
    rows: Floats, stretch: Floats, members: Ints, own: Ints, side: Floats
) -> float:
    """The scatter along it, by power iteration; `side` gets each row's position."""
    d = rows.shape[1]
    centred, centre, scatter = np.empty((len(own), d)), np.zeros(d), np.zeros((d, d))
    for i in range(len(own)):
        for k in range(d):
            centred[i, k] = rows[members[own[i]], k] * stretch[k]
            centre[k] += centred[i, k] / len(own)
    for i in range(len(own)):
        for k in range(d):
            centred[i, k] -= centre[k]
        for k in range(d):
            for other in range(d):
                scatter[k, other] += centred[i, k] * centred[i, other]
    direction, image, width = np.ones(d), np.empty(d), 0.0
    for _ in range(30):
        for k in range(d):
            image[k] = _dot(scatter[k], direction, d)
        width = np.sqrt(_dot(image, image, d))
        for k in range(d):
            direction[k] = image[k] / (width + 1e-100)
    for i in range(len(own)):
        side[own[i]] = _dot(centred[i], direction, d)
    return width


@kernel
def _dot(a: Floats, b: Floats, size: int) -> float:
    total = 0.0
    for k in range(size):
        total += a[k] * b[k]
    return total


@kernel
def _estimate(
    rows: Floats,
    labels: Ints,
    share: Floats,
    counts: Ints,
    means: Floats,
    sizes: Floats,
    weights: Floats,
) -> float:
    """Means, sizes and weights from the shares. Gives half the covariance's log determinant."""
    n, d = rows.shape
    means[:], sizes[:] = 0.0, 1e-3
    for i in range(n):
        c = labels[i]
        for j in range(counts[c]):
            sizes[c, j] += share[i, j]
            for k in range(d):
                means[c, j, k] += share[i, j] * rows[i, k]
    within = np.eye(d)  # The total covariance, from which the subclass means' is taken.
    for c in range(len(counts)):
        for j in range(counts[c]):
            for k in range(d):
                means[c, j, k] /= sizes[c, j]
                for other in range(k + 1):
                    within[k, other] -= sizes[c, j] / n * means[c, j, k] * means[c, j, other]
    log_volume = _factorise(within)
    for c in range(len(counts)):
        for j in range(counts[c]):
            w = weights[c, j]
            for k in range(d):
                w[k] = (means[c, j, k] - _dot(within[k], w, k)) / within[k, k]
            w[-1] = np.log(sizes[c, j]) - _dot(w, w, d) / 2
            for k in range(d - 1, -1, -1):
                w[k] /= within[k, k]
                for other in range(k):
                    w[other] -= within[k, other] * w[k]
    return log_volume


@kernel
def _factorise(matrix: Floats) -> float:
    """Cholesky's lower factor in place, after shrinking toward the diagonal."""
    log_determinant = 0.0
    for k in range(len(matrix)):
        for other in range(k):
            rest = (1 - _SHRINKAGE) * matrix[k, other] - _dot(matrix[k], matrix[other], other)
            matrix[k, other] = rest / matrix[other, other]
        matrix[k, k] = np.sqrt(max(matrix[k, k] - _dot(matrix[k], matrix[k], k), 0.0) + 1e-6)
        log_determinant += np.log(matrix[k, k])
    return log_determinant


@kernel
def _assign(rows: Floats, labels: Ints, share: Floats, counts: Ints, weights: Floats) -> None:
    for i in range(len(rows)):
        c, top, total = labels[i], -np.inf, 0.0
        if counts[c] == 1:
            continue
        for j in range(counts[c]):
            output = weights[c, j, -1]
            for k in range(rows.shape[1]):
                output += rows[i, k] * weights[c, j, k]
            share[i, j], top = output, max(top, output)
        for j in range(counts[c]):
            share[i, j] = 1.0 if share[i, j] == top else np.exp(share[i, j] - top)
            total += share[i, j]
        for j in range(counts[c]):
            share[i, j] /= total


@kernel
def _merge_closest(
    labels: Ints, share: Floats, counts: Ints, means: Floats, sizes: Floats, weights: Floats
) -> bool:
    """Merge the two subclasses of a class that add least to the scatter (Ward's rule)."""
    least, found = np.inf, (-1, 0, 0)
    for c in range(len(counts)):
        for a in range(counts[c]):
            for b in range(a):
                scatter = 0.0
                for k in range(means.shape[2] - 1):
                    gap = means[c, a, k] - means[c, b, k]
                    scatter += gap * (weights[c, a, k] - weights[c, b, k])
                scatter *= sizes[c, a] * sizes[c, b] / (sizes[c, a] + sizes[c, b])
                if scatter < least:
                    least, found = scatter, (c, a, b)
    c, a, b = found
    if c < 0:
        return False
    counts[c] -= 1
    for i in range(len(labels)):
        if labels[i] == c:
            share[i, b] += share[i, a]
            share[i, a] = share[i, counts[c]]
    return True
