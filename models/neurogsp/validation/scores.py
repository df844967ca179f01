"""The five metrics, each stated once as a ratio of sums.

Sums can be added over folds that ran on different workers, and re-weighted by a bootstrap.
A tally has the shape (2, ..., C): numerators and denominators, for each true class.
"""

import numpy as np

from neurogsp.arrays import Floats, Ints, one_hot
from neurogsp.validation.concordance import batch_pairs
from neurogsp.validation.results import MetricName

LOWER_IS_BETTER: tuple[MetricName, ...] = ("log_loss", "brier")


def per_prediction(metric: MetricName, labels: Ints, posteriors: Floats) -> Floats:
    """What each prediction adds to a metric other than AUC."""
    n_classes = posteriors.shape[-1]
    if metric == "log_loss":
        truth = np.take_along_axis(posteriors, labels[..., None], axis=-1)[..., 0]
        return -np.log(np.maximum(truth.astype(np.float64), np.finfo(np.float64).eps))
    if metric == "brier":
        squared: Floats = ((posteriors - one_hot(labels, n_classes)) ** 2).sum(axis=-1)
        return squared * brier_scale(n_classes)
    hits: Floats = (posteriors.argmax(axis=-1) == labels).astype(np.float64)
    return hits


def brier_scale(n_classes: int) -> float:
    """As in scikit-learn: with two classes only one probability is scored."""
    return 0.5 if n_classes == 2 else 1.0


def fold_tally(metric: MetricName, labels: Ints, posteriors: Floats) -> Floats:
    """(2, B, C) from one fold's labels (B, n) and posteriors (B, n, C)."""
    if metric == "auc":
        return batch_pairs(labels, posteriors)
    member = one_hot(labels, posteriors.shape[-1])
    values = per_prediction(metric, labels, posteriors)
    return np.stack([(member * values[..., None]).sum(axis=1), member.sum(axis=1)])


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """NaN where nothing was counted."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return numerator / denominator


def score(metric: MetricName, tally: Floats) -> Floats:
    """The metric from its tally. A mean over classes leaves out those with nothing counted."""
    if metric in ("auc", "balanced_accuracy"):
        return ratio(np.nansum(ratio(*tally), axis=-1), (tally[1] > 0).sum(axis=-1))
    return ratio(*tally.sum(axis=-1))


def chance(metric: MetricName, counts: Ints) -> float:
    """The score of answering everyone with the class frequencies."""
    shares = counts[counts > 0] / counts.sum()
    return {
        "accuracy": float(shares.max()),
        "balanced_accuracy": 1 / len(shares),
        "auc": 0.5,
        "log_loss": float((shares * np.log(1 / shares)).sum()),
        "brier": float(1 - (shares**2).sum()) * brier_scale(len(counts)),
    }[metric]
