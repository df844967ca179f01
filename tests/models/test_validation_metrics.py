"""Metrics, intervals, splits and bounds against independent statements of each."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog
from scipy.stats import binomtest
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

from neurogsp.validation import bounds, intervals, scores
from neurogsp.validation.metrics import HeldOut, summarize
from neurogsp.validation.performance import performance
from neurogsp.validation.results import METRIC_NAMES
from neurogsp.validation.splits import balanced_rows, stratified_folds, stratified_holdout


def predictions(n_classes, n=120, seed=0):
    """With many ties."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % (n_classes + 1) % n_classes)
    raw = rng.integers(1, 6, (n, n_classes)) + 2 * np.eye(n_classes)[y]
    return y, raw / raw.sum(axis=1, keepdims=True)


def held_out(y, posteriors, unit=None):
    unit = np.arange(len(y)) if unit is None else unit
    return HeldOut(y, posteriors, np.zeros(len(y), int), unit, tuple("abc"[: posteriors.shape[1]]))


def scikit_scores(y, posteriors):
    label, given = posteriors.argmax(1), posteriors[:, 1] if y.max() == 1 else posteriors
    return {
        "accuracy": sk.accuracy_score(y, label),
        "balanced_accuracy": sk.balanced_accuracy_score(y, label),
        "auc": sk.roc_auc_score(y, given, multi_class="ovr"),
        "log_loss": sk.log_loss(y, posteriors),
        "brier": sk.brier_score_loss(y, given),
    }


@pytest.mark.parametrize("n_classes", [2, 3])
def test_metrics_and_their_chance_levels_agree_with_scikit_learn(n_classes):
    y, posteriors = predictions(n_classes)
    found = held_out(y, posteriors).metrics()
    guessing = scikit_scores(y, np.tile(np.bincount(y) / len(y), (len(y), 1)))
    for name, expected in scikit_scores(y, posteriors).items():
        estimate = getattr(found, name)
        assert estimate.low < estimate.value == pytest.approx(expected)
        assert estimate.high > estimate.value
        assert estimate.chance == pytest.approx(guessing[name])
        tally = scores.fold_tally(name, y[None], posteriors[None])
        assert scores.score(name, tally)[0] == pytest.approx(expected)


def test_results_by_class_agree_with_scikit_learn():
    y, posteriors = predictions(3)
    prior, label = np.array([0.5, 0.25, 0.25]), posteriors.argmax(1)
    found = performance(held_out(y, posteriors), prior, positive="c")
    level = (posteriors / prior).argmax(1)
    assert found.confusion_matrix == sk.confusion_matrix(y, label).tolist()
    assert found.reliability == found.per_class[2].reliability
    assert found.balanced_accuracy_equal_priors.value == pytest.approx(
        sk.balanced_accuracy_score(y, level)
    )
    for c, own in enumerate(found.per_class):
        case, score = y == c, posteriors[:, c]
        assert own.sensitivity.value == pytest.approx(sk.recall_score(case, label == c))
        assert own.specificity.value == pytest.approx(sk.recall_score(~case, label != c))
        assert own.sensitivity_equal_priors.value == pytest.approx(
            sk.recall_score(case, level == c)
        )
        assert own.auc.value == pytest.approx(sk.roc_auc_score(case, score))
        assert own.roc.pooled_auc == pytest.approx(own.auc.value)
        false, true, _ = sk.roc_curve(case, score, drop_intermediate=False)
        assert own.roc.false_positive_rate == pytest.approx(false)
        assert own.roc.true_positive_rate == pytest.approx(true)
        observed, predicted = calibration_curve(case, score, n_bins=10)
        assert [b.observed for b in own.reliability] == pytest.approx(observed)
        assert [b.predicted for b in own.reliability] == pytest.approx(predicted)


def test_auc_compares_subjects_only_within_a_fold():
    y, posteriors = predictions(2)
    fold = np.random.default_rng(1).integers(4, size=len(y))
    each = [sk.roc_auc_score(y[fold == f], posteriors[fold == f, 1]) for f in range(4)]
    pairs = [np.prod(np.bincount(y[fold == f])) for f in range(4)]
    assert summarize(y, posteriors, fold, "ab").auc.value == pytest.approx(
        np.average(each, weights=pairs)
    )


def test_an_undefined_metric_is_null_with_the_reason():
    y, posteriors = predictions(2)
    found = summarize(y, posteriors, fold_of_row=y, classes="ab")
    assert found.auc is None
    assert "No test set holds both" in found.undefined["auc"]
    assert found.accuracy is not None


def test_repeats_and_relatives_do_not_narrow_an_interval():
    y, posteriors = predictions(2)
    rows = np.tile(np.arange(len(y)), 8)
    once, again = held_out(y, posteriors), held_out(y[rows], posteriors[rows], rows)
    for name in METRIC_NAMES:
        assert dict(again.estimate(name)) == pytest.approx(dict(once.estimate(name)))


@pytest.mark.parametrize("hits", [0, 21, 29, 30])
def test_without_dependence_the_interval_is_wilsons(hits):
    draws = intervals.resampling_weights(30, seed=0)[:, :hits].sum(axis=1) / 30
    found = intervals.proportion(draws, 0.5, 30, inflation=1)
    expected = binomtest(hits, 30).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=0.02)


def test_a_perfect_score_is_not_reported_as_certain():
    y = np.arange(20) % 2
    found = summarize(y, np.eye(2)[y], np.arange(20) // 4, "ab")
    assert found.accuracy.low < 0.85
    assert found.auc.low < 0.9
    assert found.log_loss.high > 0.1


@given(st.lists(st.integers(5, 30), min_size=2, max_size=4), st.integers(2, 5), st.integers(0, 99))
def test_splits_spread_classes_evenly_and_keep_groups_whole(sizes, n_folds, seed):
    rng, y = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    folds = stratified_folds(y, n_folds, None, rng)
    tested = stratified_holdout(y, 0.2, None, rng)
    for c, size in enumerate(sizes):
        assert np.ptp(np.bincount(folds[y == c], minlength=n_folds)) <= 1
        assert abs(tested[y == c].sum() - size * tested.mean()) < 1 + 1e-9
    assert set(np.bincount(y[balanced_rows(y, 5, None, rng)])) == {5}
    groups = np.repeat(np.arange(len(y)), rng.integers(1, 4, len(y)))
    folds = stratified_folds(y[groups], n_folds, groups, rng)
    assert len(set(zip(folds, y[groups], strict=True))) == n_folds * len(sizes)
    for side in (folds, stratified_holdout(y[groups], 0.2, groups, rng)):
        assert len(set(zip(groups, side, strict=True))) == len(y)


def test_the_bounds_give_the_papers_figures():
    found = [bounds.concentration_bound(112, d) for d in (9, 4, 1)]
    assert found == pytest.approx([0.3695, 0.2675, 0.1283], abs=5e-5)
    assert [bounds.vapnik_bound(112, d) for d in (9, 4)] == pytest.approx(
        [0.6372, 0.5035], abs=5e-5
    )
    assert bounds.bayes_rate_bounds(0.602) == pytest.approx((0.602, 0.801))


def test_the_count_of_dichotomies_is_what_hyperplanes_can_separate():
    points = np.random.default_rng(0).normal(size=(6, 3))
    separable = sum(
        linprog(
            np.zeros(3), -np.array(signs)[:, None] * points, -np.ones(6), bounds=(None, None)
        ).success
        for signs in product((-1, 1), repeat=6)
    )
    assert math.exp(bounds.log_dichotomies(6, 3)) == pytest.approx(separable)


def test_pac_bayes_is_equation_6():
    expected = min(
        (1 / (1 - 1 / (2 * lam)) - 1) * 0.1
        + 1 / (1 - 1 / (2 * lam)) * (lam / 112 * ((1 - 0.25) / 2 * 3.0 + math.log(941 / 0.05)))
        for lam in np.linspace(0.6, 10, 941)
    )
    assert bounds.pac_bayes_bound(0.1, 3.0, 112, dropout=0.25) == pytest.approx(expected)


@pytest.mark.parametrize("dropout", [0, 0.5])
def test_pac_bayes_uses_the_error_of_the_randomised_classifier(dropout):
    rng, weights = np.random.default_rng(0), np.array([2.0, -1, 0.5, 1, 0, 0.1])
    rows = np.c_[rng.normal(size=(300, 5)), np.ones(300)]
    y = (rows @ weights > 0).astype(int)
    error, penalty = bounds.randomised_bound(rows[:, :5], y, weights, dropout, 0.05, seed=0)
    norms = np.geomspace(0.25, 256, 41)
    gaps = [abs(bounds.pac_bayes_bound(error, norm**2, 300, dropout) - penalty) for norm in norms]
    mean = norms[np.argmin(gaps)] * weights / np.linalg.norm(weights)
    drawn = (mean + rng.normal(size=(4000, 6))) * (rng.random((4000, 6)) >= dropout)
    assert error == pytest.approx(np.mean((drawn @ rows.T > 0) != y), abs=0.02)
