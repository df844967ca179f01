"""Statistical Agnostic Mapping (paper 2, section 3.1.2): a linear SVM on each feature alone.

A feature's accuracy is the balanced training accuracy of an SVM with C = 1 and balanced class
weights on the standardised feature, averaged over the pairs of classes.
"""

import numpy as np
from scipy.special import ndtr

from neurogsp.analysis.moments import Moments
from neurogsp.arrays import Floats, Ints
from neurogsp.compiled import kernel
from neurogsp.lanes import WIDTH, Lanes, greater, load, maximum, splat, store


class SingleFeatureSvms:
    """The label-free work on (n, m) columns. NaN is a missing value, left out of that SVM."""

    def __init__(self, X: Floats, n_classes: int) -> None:
        self._n_classes = n_classes
        moments = Moments.of(X)
        columns = np.ascontiguousarray(moments.standardize(X).T)
        self._order = np.argsort(columns, axis=1)
        self._values = np.take_along_axis(columns, self._order, axis=1)
        varies = np.fmax.reduce(X, axis=0) > np.fmin.reduce(X, axis=0)
        self._sizes = np.where(varies, moments.n, 0)

    def accuracies(self, labels: Ints) -> Floats:
        """(B, m), NaN for a constant feature or one with values in a single class."""
        labels = np.ascontiguousarray(labels, dtype=np.int64)
        return _accuracies(self._values, self._order, self._sizes, labels, self._n_classes)

    def strength(self, accuracies: Floats) -> Floats:
        """On one scale for all features: with fewer values, chance strays further from a half."""
        return np.asarray((accuracies - 0.5) * np.sqrt(self._sizes))

    def raise_to_strongest(self, labels: Ints, record: Floats) -> None:
        """Raise each label vector's entry in `record` to its features' greatest strength."""
        labels = np.ascontiguousarray(labels, dtype=np.int64)
        in_lanes = np.resize(labels, (-(-len(labels) // WIDTH), WIDTH, labels.shape[1])).mT
        members = in_lanes[:, None] == np.arange(self._n_classes)[:, None, None]
        indicators = np.ascontiguousarray(members, dtype=np.float32)
        _raise_record(self._values, self._order, self._sizes, labels, indicators, record)


def proportion_test(accuracies: Floats) -> tuple[Floats, Floats]:
    """Eq. 1 along the last axis: z, and its one-sided p-value."""
    null = Moments.of(accuracies.T).mean[..., None]
    above = np.maximum(np.count_nonzero(accuracies > null, axis=-1, keepdims=True), 1)
    z = (accuracies - null) / np.sqrt(np.maximum(null * (1 - null), 1e-12) / above)
    return z, ndtr(-z)


@kernel
def _accuracies(values: Floats, order: Ints, sizes: Ints, labels: Ints, n_classes: int) -> Floats:
    accuracy = np.empty((len(labels), len(values)))
    members, counts = np.empty((n_classes, values.shape[1])), np.empty(n_classes, np.int64)
    for j in range(len(values)):
        for b in range(len(labels)):
            accuracy[b, j] = _accuracy(values[j], order[j, : sizes[j]], labels[b], members, counts)
    return accuracy


@kernel
def _accuracy(values: Floats, order: Ints, labels: Ints, members: Floats, counts: Ints) -> float:
    """`members` and `counts` are scratch space for each class's ascending values."""
    counts[:] = 0
    for i in range(len(order)):
        c = labels[order[i]]
        members[c, counts[c]] = values[i]
        counts[c] += 1
    total = pairs = 0.0
    for c in range(len(counts)):
        for d in range(c):
            if counts[c] and counts[d]:
                total += _pair_accuracy(members[c, : counts[c]], members[d, : counts[d]])
                pairs += 1
    return total / pairs


@kernel
def _pair_accuracy(high: Floats, low: Floats) -> float:
    difference = high.mean() - low.mean()
    if abs(difference) < 1e-12:
        return 0.5
    if difference < 0:
        high, low = low, high
    threshold = _svm_threshold(high, low, abs(difference))
    missed = np.searchsorted(high, threshold) / len(high)
    return float(1 - missed + np.searchsorted(low, threshold) / len(low)) / 2


@kernel
def _svm_threshold(high: Floats, low: Floats, difference: float) -> float:
    """Solve the dual exactly, given each class's ascending values and the gap between the means.

    Start with every multiplier at its bound. Release the outermost subjects of the two classes at
    the same rate until they are no longer beyond the margins. Multipliers are counted in units
    that make both bounds whole numbers.
    """
    n_high, n_low = len(high), len(low)
    unit = (n_high + n_low) / (2 * n_high * n_low)
    w = difference * (n_high + n_low) / 2
    i, j, high_left, low_left = n_high - 1, 0, n_low, n_high
    while w * (high[i] - low[j]) > 2:
        gap, step = high[i] - low[j], min(high_left, low_left)
        w -= step * unit * gap
        if w * gap < 2:
            return float(high[i] + low[j]) / 2
        high_left, low_left = high_left - step, low_left - step
        if high_left == 0:
            i, high_left = i - 1, n_low
        if low_left == 0:
            j, low_left = j + 1, n_high
    # A subject that is partly released lies on its margin; otherwise the margin has some play.
    high_next = high[i] if high_left < n_low else high[i + 1] if i + 1 < n_high else np.inf
    low_next = low[j] if low_left < n_high else low[j - 1] if j > 0 else -np.inf
    least, most = max(high[i] - 1 / w, low_next + 1 / w), min(high_next - 1 / w, low[j] + 1 / w)
    return float(least + most) / 2


@kernel
def _raise_record(
    values: Floats, order: Ints, sizes: Ints, labels: Ints, indicators: Floats, record: Floats
) -> None:
    """No SVM beats the best threshold, and that is cheap to find, so few SVMs are solved."""
    n_classes, n = indicators.shape[1:3]
    members, counts = np.empty((n_classes, n)), np.empty(n_classes, np.int64)
    shares, ceiling = np.empty((n_classes, WIDTH), np.float32), np.empty(WIDTH, np.float32)
    for block in range(len(indicators)):
        own = indicators[block]
        for j in range(len(values)):
            rows, scale = order[j, : sizes[j]], np.sqrt(sizes[j])
            store(ceiling, 0, _best_threshold_gain(own, rows, shares))
            for b in range(block * WIDTH, min((block + 1) * WIDTH, len(labels))):
                if (ceiling[b % WIDTH] + 1e-3) * scale > record[b]:
                    accuracy = _accuracy(values[j], rows, labels[b], members, counts)
                    if (accuracy - 0.5) * scale > record[b]:
                        record[b] = (accuracy - 0.5) * scale


@kernel
def _best_threshold_gain(indicators: Floats, rows: Ints, shares: Floats) -> Lanes:
    """Balanced accuracy over a half, averaged over pairs: half of Kolmogorov's distance.

    `indicators` is (C, n, WIDTH), with a label vector in each lane; `shares` is scratch space.
    """
    n_classes, n = indicators.shape[:2]
    total, pairs = splat(0.0), splat(0.0)
    for c in range(n_classes):
        count = splat(0.0)
        for i in rows:
            count += load(indicators, c * n + i)
        up = greater(count, 0.0) / maximum(count, 1.0)
        store(shares, c, up)
        for d in range(c):
            down, lead, widest = load(shares, d), splat(0.0), splat(0.0)
            for i in rows:
                lead += load(indicators, c * n + i) * up - load(indicators, d * n + i) * down
                widest = maximum(widest, maximum(lead, 0.0 - lead))
            present = greater(up * down, 0.0)
            total += widest * present
            pairs += 2.0 * present
    return total / pairs
