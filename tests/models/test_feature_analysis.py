import json
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from matplotlib.cbook import boxplot_stats
from scipy import stats
from sklearn.metrics import balanced_accuracy_score
from sklearn.svm import SVC

from neurogsp.analysis.cohort_table import cohort_table
from neurogsp.analysis.features import analyse_features
from neurogsp.analysis.normality import shapiro_p
from neurogsp.analysis.null import null_of
from neurogsp.analysis.options import FeatureOptions
from neurogsp.analysis.results import FeatureAnalysis
from neurogsp.analysis.sam import SingleFeatureSvms
from neurogsp.analysis.univariate import UnivariateTests
from neurogsp.cohort import Cohort, Context
from neurogsp.errors import InputError
from neurogsp.simulate import noise_cohort, simulate_cohort

QUICK = FeatureOptions(permutations=99)


def mixed_cohort(sizes, seed=0):
    """Normal, skewed and tied features, unequal variances and some missing values."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    X = rng.normal(size=(len(y), 24)) * (1 + 0.2 * y[:, None]) + y[:, None] * rng.normal(0, 0.4, 24)
    X[:, 8:16] = np.exp(1.5 * X[:, 8:16])
    X[:, 16:] = np.round(np.exp(X[:, 16:]))
    X[rng.integers(0, len(y), 12), np.arange(0, 24, 2)] = np.nan
    return Cohort.from_arrays(X, y)


def samples_of(cohort, name):
    values = cohort.X[:, cohort.features.index(name)]
    return [values[(cohort.y == c) & ~np.isnan(values)] for c in range(len(cohort.classes))]


@pytest.mark.parametrize("n", [4, 5, 6, 11, 12, 114, 3000])
def test_shapiro_wilk_agrees_with_scipy(n):
    X = np.random.default_rng(n).gamma(np.geomspace(2, 1e4, 20), size=(n, 20))
    np.testing.assert_allclose(shapiro_p(X), stats.shapiro(X, axis=0).pvalue, rtol=1e-4)


@pytest.mark.parametrize("sizes", [(30, 22), (7, 25)])
def test_two_class_tests_agree_with_scipy(sizes):
    cohort = mixed_cohort(sizes)
    features = analyse_features(cohort, QUICK).result.features
    assert {feature.test for feature in features} == {"welch-t", "mann-whitney"}
    for feature in features:
        b, a = samples_of(cohort, feature.name)
        welch = stats.ttest_ind(a, b, equal_var=False)
        if stats.shapiro(np.concatenate([a, b])).pvalue >= 0.05:
            dof = len(a) + len(b) - 2
            d = stats.ttest_ind(a, b).statistic * np.sqrt(1 / len(a) + 1 / len(b))
            expected, effect = welch, d * (1 - 3 / (4 * dof - 1))
        else:
            expected, effect = stats.mannwhitneyu(a, b), np.sign(a[:, None] - b).mean()
        assert (feature.statistic, feature.p_value) == pytest.approx(tuple(expected))
        assert feature.effect_size == pytest.approx(effect)
        assert feature.t_scores == {"1 vs 0": pytest.approx(welch.statistic)}
        assert feature.n == len(a) + len(b)
    p = [feature.p_value for feature in features]
    assert p == sorted(p)
    assert [f.p_fdr for f in features] == pytest.approx(stats.false_discovery_control(p))


@pytest.mark.parametrize("sizes", [(25, 14, 21), (12, 9, 15, 10, 11)])
def test_several_class_tests_agree_with_scipy(sizes):
    cohort = mixed_cohort(sizes)
    features = analyse_features(cohort, QUICK).result.features
    assert {feature.test for feature in features} == {"welch-anova", "kruskal-wallis"}
    for feature in features:
        samples, between = samples_of(cohort, feature.name), len(sizes) - 1
        if feature.test == "welch-anova":
            expected, f = stats.f_oneway(*samples, equal_var=False), stats.f_oneway(*samples)[0]
            effect = f * between / (f * between + feature.n - len(sizes))
        else:
            expected = stats.kruskal(*samples)
            effect = expected.statistic / (feature.n - 1)
        assert (feature.statistic, feature.p_value) == pytest.approx(tuple(expected))
        assert feature.effect_size == pytest.approx(effect)
        assert feature.sam_worst_case is None
        for a, b in combinations(range(len(sizes)), 2):
            t = stats.ttest_ind(samples[b], samples[a], equal_var=False).statistic
            assert feature.t_scores[f"{b} vs {a}"] == pytest.approx(t)


@pytest.mark.parametrize("sizes", [(56, 56), (9, 31), (20, 11, 15)])
def test_sam_accuracy_is_that_of_scikit_learns_svm(sizes):
    rng = np.random.default_rng(1)
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = rng.standard_t(5, (len(y), 25)) + y[:, None] * np.linspace(-5, 5, 25) ** 3 / 20
    Z = stats.zscore(X, ddof=1)

    def accuracy(j, pair):
        rows = np.isin(y, pair)
        x, sign = Z[rows, j], np.where(y[rows] == pair[1], 1, -1)
        w = (
            SVC(kernel="linear", class_weight="balanced", tol=1e-9)
            .fit(x[:, None], sign)
            .coef_[0, 0]
        )
        # Of a range of optimal intercepts, libsvm's rounding may pick an end, not the middle.
        bias = sign - w * x
        hinge = np.maximum(0, 1 - sign * (w * x + bias[:, None]))
        loss = hinge[:, sign > 0].mean(axis=1) + hinge[:, sign < 0].mean(axis=1)
        best = bias[loss < loss.min() + 1e-9]
        return balanced_accuracy_score(sign, np.sign(w * x + (best.min() + best.max()) / 2))

    pairs = list(combinations(range(len(sizes)), 2))
    expected = [np.mean([accuracy(j, pair) for pair in pairs]) for j in range(25)]
    np.testing.assert_allclose(SingleFeatureSvms(X, len(sizes)).accuracies(y[None])[0], expected)


def test_sam_statistic_is_equation_one_with_the_papers_bound():
    features = analyse_features(simulate_cohort({"HC": 56, "SC": 58}), QUICK).result.features
    accuracy = np.array([feature.sam_worst_case for feature in features])
    penalties = [feature.sam_accuracy for feature in features] - accuracy
    np.testing.assert_allclose(penalties, 0.1283, atol=1e-4)
    null = accuracy.mean()
    z = (accuracy - null) / np.sqrt(null * (1 - null) / np.sum(accuracy > null))
    np.testing.assert_allclose([feature.sam_z for feature in features], z)
    np.testing.assert_allclose([feature.sam_p for feature in features], stats.norm.sf(z))


@pytest.mark.parametrize("sizes", [(6, 20), (25, 14, 21)])
def test_the_shortcuts_of_the_null_change_nothing(sizes):
    cohort, n_classes = mixed_cohort(sizes), len(sizes)
    labels = np.random.default_rng(2).permuted(np.tile(cohort.y, (150, 1)), axis=1)
    null, svms = null_of(cohort.X, labels, n_classes, id), SingleFeatureSvms(cohort.X, n_classes)
    every_p = UnivariateTests(cohort.X, n_classes).p_values(labels)
    np.testing.assert_array_equal(null.smallest_p, np.nanmin(every_p, axis=1))
    every_strength = svms.strength(svms.accuracies(labels))
    np.testing.assert_allclose(null.greatest_strength, np.nanmax(every_strength, axis=1))


def test_planted_features_are_found_by_both_approaches():
    cohort = simulate_cohort({"HC": 56, "SC": 58}, effect=1.7)
    result, planted = analyse_features(cohort).result, set(cohort.features[:14])
    assert {feature.name for feature in result.features[:14]} == planted
    assert {f.name for f in result.features if f.p_max_statistic <= 0.05} == planted
    assert len(planted & set(result.agreement_corrected.both)) >= 12
    assert set(result.agreement.both) <= planted
    assert result.features[0].p_max_statistic == 1 / 1001
    plot = result.box_plots[0]
    expected, box = boxplot_stats(samples_of(cohort, plot.feature)[1])[0], plot.boxes["SC"]
    quantiles = [expected[key] for key in ("whislo", "q1", "med", "q3", "whishi")]
    assert [box.low, box.q1, box.median, box.q3, box.high] == pytest.approx(quantiles)


def test_corrected_p_values_hold_their_level_on_noise():
    found = [
        analyse_features(noise_cohort({"a": 25, "b": 12}, 40, seed), QUICK, seed).result.discoveries
        for seed in range(120)
    ]
    assert np.mean([one.uncorrected > 0 for one in found]) > 0.7
    for name in ("fdr", "max_statistic", "sam_max_statistic"):
        assert np.mean([getattr(one, name) > 0 for one in found]) <= 0.09


def test_a_scanner_effect_is_not_taken_for_the_diagnosis():
    rng = np.random.default_rng(0)
    y, site = np.repeat([0, 1, 0, 1], [45, 10, 10, 45]), np.repeat(["a", "b"], 55)
    X = rng.normal(size=(110, 20)) + 3 * (site == "b")[:, None]
    result = analyse_features(Cohort.from_arrays(X, y, context=Context(site)), QUICK).result
    assert (result.discoveries.fdr, result.discoveries.max_statistic) == (20, 0)
    assert "'site'" in result.notes[0]


def test_repeat_scans_do_not_count_as_more_subjects():
    people = noise_cohort({"a": 12, "b": 12}, 30)
    rows = np.repeat(np.arange(24), 5)
    result = analyse_features(replace(people.take(rows), groups=rows), QUICK).result
    assert (result.n_subjects, result.n_units) == (120, 24)
    alone = analyse_features(people, QUICK).result
    assert [f.p_fdr for f in result.features] == pytest.approx([f.p_fdr for f in alone.features])
    assert result.discoveries.max_statistic == result.discoveries.sam_max_statistic == 0


def test_degenerate_features_give_nulls_and_valid_json():
    cohort = mixed_cohort((10, 10))
    X, y = cohort.X[:, :5].copy(), cohort.y
    X[:, 0], X[:, 1], X[y == 1, 2], X[:, 3] = 0.1, np.nan, np.nan, y
    result = analyse_features(Cohort.from_arrays(X, y), QUICK).result
    assert [f.name for f in result.features if f.p_value is not None] == ["x3", "x4"]
    assert all(f.sam_p is f.p_max_statistic is f.test is None for f in result.features[2:])
    assert FeatureAnalysis(**json.loads(json.dumps(result.model_dump(), allow_nan=False))) == result
    assert analyse_features(Cohort.from_arrays(X[:, :2], y), QUICK).result.discoveries.tested == 0


def test_a_tiny_class_is_refused_by_name():
    with pytest.raises(InputError, match="'BI' has 2"):
        analyse_features(noise_cohort({"HC": 9, "BI": 2}, 3))


def test_cohort_table_gives_the_papers_chi_square_and_scipys_t():
    y, sex = np.repeat([1, 1, 0, 0], [35, 23, 29, 27]), np.repeat([1.0, 2, 1, 2], [35, 23, 29, 27])
    age = np.random.default_rng(0).normal(24, 6, 114)
    age[0] = np.nan
    context = Context(np.full(114, "one"), {"sex": sex, "age": age, "iq": np.where(y, age, np.nan)})
    table = cohort_table(Cohort.from_arrays(np.zeros((114, 0)), y, context=context))
    sex_row, age_row, iq_row, site_row = table.covariates
    assert (round(sex_row.statistic, 2), round(sex_row.p_value, 3)) == (0.85, 0.357)
    assert sex_row.levels == {"1": {"0": 29, "1": 35}, "2": {"0": 27, "1": 23}}
    expected = stats.ttest_ind(age[y == 1], age[y == 0], equal_var=False, nan_policy="omit")
    assert (age_row.statistic, age_row.p_value) == pytest.approx(tuple(expected))
    assert (age_row.missing, age_row.spread["1"].n) == (1, 57)
    assert iq_row.p_value is site_row.p_value is None


def test_classes_far_apart_are_not_demoted_to_a_rank_test():
    cohort = noise_cohort({"HC": 20, "SC": 20}, 50)
    cohort.X[:, :10] += np.array([10] + 9 * [2.5]) * cohort.y[:, None]
    first = analyse_features(cohort, QUICK).result.features[0]
    assert (first.name, first.test, first.p_max_statistic) == (cohort.features[0], "welch-t", 0.01)
    oracle = stats.ttest_ind(*samples_of(cohort, first.name), equal_var=False).pvalue
    assert first.p_value == pytest.approx(oracle, rel=1e-6, abs=0)
    as_a_shuffle = null_of(cohort.X, cohort.y[None], 2, lambda _: None).smallest_p
    assert as_a_shuffle == pytest.approx([oracle], rel=1e-6, abs=0)
