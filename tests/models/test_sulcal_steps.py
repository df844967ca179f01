import numpy as np
import pytest
from scipy import stats
from sklearn.cross_decomposition import PLSRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from neurogsp.model import Model
from neurogsp.pipeline import Fold
from neurogsp.recipe import resolve
from neurogsp.simulate import noise_cohort, simulate_cohort
from neurogsp.steps.base import Task
from neurogsp.steps.mlp import Mlp, balanced_rows
from neurogsp.steps.parametric import Parametric
from neurogsp.steps.pls import Pls
from neurogsp.steps.sam import Both, Sam
from neurogsp.steps.svm import Svm
from neurogsp.training import train

TWO, THREE = {"HC": 56, "SC": 30}, {"HC": 30, "BI": 15, "SC": 25}
SVM, QUICK_MLP = {"method": "svm"}, {"method": "mlp", "batch_size": 16, "learning_rate": 0.01}
RECIPES = [
    "sulcal-svm",
    {"select": {"method": "parametric", "alpha": 0.05}, "classifier": SVM},
    {"select": {"method": "sam"}, "reduce": {"method": "pls"}, "classifier": SVM},
    {"select": {"method": "both", "alpha": 0.05}, "classifier": QUICK_MLP | {"epochs": 6}},
]


def standard(counts, n_features=40, **settings):
    cohort = simulate_cohort(counts, n_features, **settings)
    return stats.zscore(cohort.X), cohort.y, Task(len(counts))


@pytest.mark.parametrize("counts", [TWO, THREE])
@pytest.mark.parametrize("n_features", [12, 147])
def test_pls_agrees_with_scikit_learn(counts, n_features):
    rows, y, task = standard(counts, n_features)
    labels = np.stack([y, np.roll(y, 1)])
    for own, ours in zip(labels, Pls(components=6).prepare(rows[None], task)(labels), strict=True):
        pls = PLSRegression(6, scale=False, tol=1e-20, max_iter=10_000)
        expected = pls.fit(rows, np.eye(len(counts))[own]).x_rotations_
        np.testing.assert_allclose(ours, expected, atol=1e-6)


def test_pls_stops_at_the_rank():
    rows, y, task = standard(THREE, 2)
    projection = Pls(components=5).prepare(np.tile(rows, 3)[None], task)(y[None])[0]
    assert (np.abs(projection).sum(axis=0) > 0).tolist() == [True, True, False, False, False]


@pytest.mark.parametrize("counts", [TWO, THREE, THREE | {"AD": 12}])
@pytest.mark.parametrize("n_features", [5, 147])
def test_svm_is_scikit_learns_with_balanced_weights(counts, n_features):
    rows, y, task = standard(counts, n_features)
    scores = Svm(C=0.5).prepare(rows[None], task)(y[None]).outputs(rows)[0]
    svc = SVC(C=0.5, kernel="linear", class_weight="balanced", decision_function_shape="ovo")
    margins = svc.fit(rows, y).decision_function(rows).reshape(len(y), -1)
    first, second = np.triu_indices(len(counts), 1)
    differences = np.eye(len(counts))[first] - np.eye(len(counts))[second]
    expected = np.linalg.lstsq(differences, margins.T * (-1 if len(counts) == 2 else 1))[0]
    np.testing.assert_allclose(scores, expected.T, atol=5e-3)


def test_the_preset_decides_as_scikit_learns_pipeline():
    cohort, new = simulate_cohort(TWO), simulate_cohort(TWO, seed=1)
    recipe = resolve("sulcal-svm").model_copy(update={"calibrate": False})
    posteriors = Fold.of(cohort).posteriors(recipe, cohort.y[None], new.X)[0]
    reduce = make_pipeline(StandardScaler(), PLSRegression(4, scale=False)).fit(cohort.X, cohort.y)
    svc = SVC(kernel="linear", class_weight="balanced").fit(reduce.transform(cohort.X), cohort.y)
    log_odds = np.log(posteriors[:, 1] / posteriors[:, 0])
    np.testing.assert_allclose(log_odds, svc.decision_function(reduce.transform(new.X)), atol=0.02)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("counts", [{"HC": 12, "SC": 7}, {"HC": 9, "BI": 5, "SC": 6}])
def test_mlp_is_scikit_learns_on_balanced_classes(counts):
    rows, y, task = standard(counts, 10)
    balanced = balanced_rows(y, task.seed)
    assert set(balanced) == set(range(len(y)))
    assert set(np.bincount(y[balanced])) == {max(counts.values())}
    mlp = MLPClassifier((32, 16), batch_size=1, max_iter=18, random_state=0)
    expected = mlp.fit(rows[balanced], y[balanced]).predict_proba(rows)
    np.testing.assert_allclose(
        Mlp().prepare(rows[None], task)(y[None]).posteriors(rows)[0], expected
    )


def test_parametric_selection_follows_scipys_p_values():
    rows, y, task = standard(TWO, 60)
    rows[:, ::3] = stats.zscore(np.exp(rows[:, ::3]))
    a, b = rows[y == 0], rows[y == 1]
    p = np.where(
        stats.shapiro(rows, axis=0).pvalue >= 0.05,
        stats.ttest_ind(a, b, equal_var=False).pvalue,
        stats.mannwhitneyu(a, b).pvalue,
    )
    for step, expected in [
        (Parametric(), np.argsort(p)[:9]),
        (Parametric(alpha=0.2), np.flatnonzero(p < 0.2)),
        (Parametric(alpha=0.2, k=3), np.argsort(p)[:3]),
        (Parametric(alpha=1e-99), [p.argmin()]),
    ]:
        assert step.prepare(rows, task)(y[None])[0].tolist() == sorted(expected)


def test_both_is_the_union_or_the_intersection():
    rows, y, task = standard(TWO, 147, effect=1.2)

    def chosen(step):
        return set(step.prepare(rows, task)(y[None])[0])

    parametric, sam = chosen(Parametric(alpha=0.05)), chosen(Sam(alpha=0.05))
    assert sam != parametric
    assert chosen(Sam()) <= set(range(14))
    assert chosen(Both(alpha=0.05)) == parametric | sam
    assert chosen(Both(alpha=0.05, found_by="each")) == parametric & sam


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_fit_ignores_its_batch_and_survives_absent_classes(recipe):
    cohort = simulate_cohort(THREE, 30)
    cohort.X[:, 5] = 1
    recipe = resolve(recipe).model_copy(update={"calibrate": False})
    labels = np.stack([cohort.y, np.roll(cohort.y, 1), cohort.y // 2 * 2, cohort.y * 0])
    together = Fold.of(cohort).posteriors(recipe, labels, cohort.X)
    for own, expected in zip(labels, together, strict=True):
        alone = Fold.of(cohort).posteriors(recipe, own[None], cohort.X)[0]
        np.testing.assert_allclose(alone, expected, atol=1e-6, equal_nan=False)
    assert 1 not in together[2].argmax(axis=1)


@pytest.mark.parametrize("recipe", RECIPES)
def test_models_learn_are_calibrated_and_keep_no_training_row(recipe):
    cohort = simulate_cohort(TWO, 60, effect=1.2)
    new = simulate_cohort({"HC": 560, "SC": 300}, 60, effect=1.2, seed=1)
    fields, arrays = train(cohort, recipe).to_arrays()
    posteriors = Model.from_arrays(fields, arrays).posteriors(new.X)
    assert -np.log(posteriors[np.arange(860), new.y]).mean() < 0.5
    assert posteriors[:, 1].mean() == pytest.approx(300 / 860, abs=0.08)
    rows = np.vstack([cohort.X, stats.zscore(cohort.X)])
    for array in arrays.values():
        assert array.dtype != object
        if 60 in array.shape:
            stored = np.moveaxis(array, array.shape.index(60), -1).reshape(-1, 1, 60)
            assert np.abs(stored - rows).max(axis=2).min() > 0.1


@pytest.mark.parametrize("recipe", RECIPES[:3])
def test_noise_scores_at_chance(recipe):
    auc = [train(noise_cohort(TWO, seed=s), recipe).summary.metrics.auc.value for s in range(6)]
    assert np.mean(auc) == pytest.approx(0.5, abs=0.08)
