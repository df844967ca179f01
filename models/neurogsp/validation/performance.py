"""Held-out predictions in detail: by class, by subgroup and by subject."""

import numpy as np

from neurogsp.arrays import Bools, Floats, Ints, one_hot
from neurogsp.cohort import Cohort
from neurogsp.readers.names import SEX_NAMES, bare, category
from neurogsp.validation import intervals, scores
from neurogsp.validation.metrics import HeldOut
from neurogsp.validation.outcomes import SubjectResults
from neurogsp.validation.results import (
    ClassResult,
    Estimate,
    Performance,
    ReliabilityBin,
    RocCurve,
    Subgroup,
    SubjectPosterior,
)

RELIABILITY_BINS = 10
_MOST_ROC_POINTS = 400
_MOST_SUBGROUPS = 100


def performance(held_out: HeldOut, prior: Floats, positive: str | None) -> Performance:
    """`prior`, (N, C) or (C,), holds the class frequencies that each model was trained with."""
    y, posteriors, n_classes = held_out.y, held_out.posteriors, len(held_out.classes)
    label, level_label = posteriors.argmax(axis=1), (posteriors / prior).argmax(axis=1)
    confusion = np.bincount(y * n_classes + label, minlength=n_classes**2).reshape(n_classes, -1)
    shown = slice(None) if positive is None else [held_out.classes.index(positive)]
    truth = one_hot(y, n_classes)[:, shown] > 0
    units = np.repeat(held_out.unit, truth.shape[1])
    reliability = _reliability(truth.ravel(), posteriors[:, shown].ravel(), units)[0]
    # Class by class, or one's excess would cancel another's shortfall.
    classes = zip(truth.T, posteriors[:, shown].T, strict=True)
    error = float(np.mean([_reliability(*own, held_out.unit)[1] for own in classes]))
    return Performance(
        metrics=held_out.metrics(),
        confusion_matrix=confusion.tolist(),
        per_class=[_one_class(held_out, c, label, level_label) for c in range(n_classes)],
        balanced_accuracy_equal_priors=held_out.estimate("balanced_accuracy", level_label),
        reliability=reliability,
        calibration_error=error,
    )


def _one_class(held_out: HeldOut, c: int, label: Ints, level_label: Ints) -> ClassResult:
    is_case, score = held_out.y == c, held_out.posteriors[:, c]
    own = np.arange(len(held_out.classes)) == c
    return ClassResult(
        name=held_out.classes[c],
        sensitivity=_rate(held_out, label == c, own),
        specificity=_rate(held_out, label != c, ~own),
        sensitivity_equal_priors=_rate(held_out, level_label == c, own),
        specificity_equal_priors=_rate(held_out, level_label != c, ~own),
        auc=held_out.class_auc(c),
        roc=roc_curve(is_case, score) if 0 < is_case.sum() < len(is_case) else None,
        reliability=_reliability(is_case, score, held_out.unit)[0],
    )


def _rate(held_out: HeldOut, answer: Bools, among: Bools) -> Estimate | None:
    """How often some classes get an answer. Chance is how often everyone gets it."""
    if not (n := held_out.units_per_class[among].sum()):
        return None
    draws = scores.ratio(*held_out.tally(answer.astype(np.float64))[..., among].sum(axis=-1))
    return intervals.proportion(draws, float(answer.mean()), n, held_out.inflation)


def roc_curve(is_case: Bools, score: Floats) -> RocCurve:
    levels, level = np.unique(-score, return_inverse=True)
    false, true = (
        np.r_[0, np.bincount(level[side], minlength=len(levels)).cumsum() / side.sum()]
        for side in (~is_case, is_case)
    )
    shown = np.unique(np.linspace(0, len(levels), _MOST_ROC_POINTS).round().astype(np.int64))
    return RocCurve(
        false_positive_rate=false[shown].tolist(),
        true_positive_rate=true[shown].tolist(),
        pooled_auc=float(np.trapezoid(true, false)),
    )


def _reliability(truth: Bools, score: Floats, unit: Ints) -> tuple[list[ReliabilityBin], float]:
    bin_of = np.searchsorted(np.linspace(0, 1, RELIABILITY_BINS + 1)[1:-1], score)
    bins, error = [], 0.0
    for inside in (bin_of == b for b in np.unique(bin_of)):
        predicted, observed = float(score[inside].mean()), float(truth[inside].mean())
        subjects = len(np.unique(unit[inside]))
        bins.append(ReliabilityBin(predicted=predicted, observed=observed, subjects=subjects))
        error += abs(predicted - observed) * float(inside.mean())
    return bins, error


def subject_results(held_out: HeldOut, cohort: Cohort, rows: Ints) -> SubjectResults:
    """`rows` holds each prediction's row of the cohort."""
    return SubjectResults(
        subgroups=_subgroups(held_out, cohort, rows),
        out_of_fold=_by_subject(held_out, cohort, rows),
    )


def _subgroups(held_out: HeldOut, cohort: Cohort, rows: Ints) -> list[Subgroup]:
    covariates = cohort.context.covariates
    sex = next((v for name, v in covariates.items() if bare(name) in SEX_NAMES), None)
    found = []
    for variable, values in (("site", cohort.context.site), ("sex", sex)):
        if values is None:
            continue
        names = np.array([category(value) for value in values.tolist()])
        known = sorted(set(names[rows].tolist()) - {""})
        for name in known if len(known) <= _MOST_SUBGROUPS else []:
            inside = names[rows] == name
            sizes = np.bincount(cohort.y[np.unique(rows[inside])], minlength=len(cohort.classes))
            counts = dict(zip(cohort.classes, sizes.tolist(), strict=True))
            metrics = held_out.take(inside).metrics()
            found.append(Subgroup(variable=variable, value=name, counts=counts, metrics=metrics))
    return found


def _by_subject(held_out: HeldOut, cohort: Cohort, rows: Ints) -> list[SubjectPosterior]:
    tested, first, times = np.unique(rows, return_index=True, return_counts=True)
    sums = np.stack([np.bincount(rows, column)[tested] for column in held_out.posteriors.T], axis=1)
    means = sums / times[:, None]
    return [
        SubjectPosterior(
            id=cohort.subjects[row],
            diagnosis=cohort.classes[cohort.y[row]],
            label=cohort.classes[mean.argmax()],
            probabilities=dict(zip(cohort.classes, mean.tolist(), strict=True)),
            fold=fold,
            times_tested=count,
        )
        for row, mean, fold, count in zip(
            tested.tolist(), means, held_out.fold[first].tolist(), times.tolist(), strict=True
        )
    ]
