import itertools

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import ttest_ind
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge as ScikitRidge
from sklearn.metrics import log_loss
from sklearn.preprocessing import scale

from benchmarks.geometries import NO_SUBTYPES, WELL_SEPARATED
from neurogsp import Context, InputError, RecipeClassifier
from neurogsp.arrays import one_hot
from neurogsp.auto.ridge import PENALTIES, Ridge
from neurogsp.auto.spectrum import Spectrum
from neurogsp.calibration import calibrate
from neurogsp.pipeline import Fold
from neurogsp.recipe import resolve
from neurogsp.simulate import noise_cohort, simulate_cohort
from neurogsp.steps.base import Task
from neurogsp.steps.prepare import Prepare
from neurogsp.steps.svd import principal_axes
from neurogsp.steps.t_score import TScore, strongest

T_SCORE = {"method": "t-score", "threshold": 2}
SEARCHED = {
    "select": {"method": "t-score", "threshold": [1, 3]},
    "reduce": {"method": "svd", "components": [1, 4]},
    "classifier": {"method": "gsp"},
}
RECIPES = {
    "auto": "auto",
    "ica-gsp": "ica-gsp",
    "ppms": {"select": T_SCORE, "classifier": {"method": "gsp", "machine": "ppms"}},
    "wide gsp": {"classifier": {"method": "gsp", "subclasses": [1, 2, 1]}},
    "selected auto": {"select": T_SCORE},
    "reduced auto": {"reduce": {"method": "svd", "components": [2, 8]}},
    "searched": SEARCHED,
}
every_recipe = pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
COUNTS = {"HC": 30, "BI": 12, "SC": 18}


def test_preparation_agrees_with_scikit_learn():
    X = np.random.default_rng(0).normal(5, 3, (20, 1500))
    X[:, 3] = 0.1
    np.testing.assert_allclose(Prepare().fit(X, Context())[1][:, 4:], scale(X[:, 4:]), atol=1e-12)
    X[::3, 0] = np.nan
    encoder, rows = Prepare().fit(X, Context())
    filled = SimpleImputer().fit_transform(X)
    np.testing.assert_allclose(encoder(filled), rows, atol=1e-12)
    assert not rows[:, 3].any()


def test_t_scores_agree_with_scipy():
    cohort = simulate_cohort(COUNTS, 203)
    rows, samples = scale(cohort.X), [cohort.X[cohort.y == c] for c in range(3)]
    pairs = itertools.combinations(samples, 2)
    largest = np.max([abs(ttest_ind(a, b, equal_var=False).statistic) for a, b in pairs], axis=0)
    for step, expected in [
        (TScore(threshold=2), np.flatnonzero(largest > 2)),
        (TScore(k=25), np.sort(np.argsort(-largest)[:25])),
        (TScore(threshold=40), np.sort(np.argsort(-largest)[:10])),
    ]:
        assert step.prepare(rows, Task(3))(cohort.y[None])[0].tolist() == expected.tolist()


def test_ties_keep_the_count():
    assert strongest(np.array([1.0, 5, 1, 1, 7]), 3).tolist() == [0, 1, 4]


@pytest.mark.parametrize(("shape", "count"), [((30, 200), 5), ((200, 30), 5), ((12, 9), 6)])
def test_svd_agrees_with_scikit_learn(shape, count):
    rows = scale(np.random.default_rng(1).normal(size=shape))
    expected = PCA(count, svd_solver="full").fit(rows).components_
    overlap = abs(expected @ principal_axes(rows[None], count)[0])
    np.testing.assert_allclose(overlap, np.eye(count), atol=1e-8)


def test_calibration_minimises_the_loss():
    rng = np.random.default_rng(2)
    y = rng.choice(3, 2000, p=[0.5, 0.2, 0.3])
    scores = 7 * (one_hot(y, 3) + rng.normal(size=(2000, 3)))

    def loss(point):
        return -log_softmax(point[3] * scores + point[:3], axis=1)[np.arange(2000), y].sum()

    found, best = calibrate(scores[None, None], y[None]), minimize(loss, np.zeros(4))
    assert loss(np.append(found.offset, found.sharpness)) == pytest.approx(best.fun, abs=0.01)
    assert 0 < calibrate(-scores[None, None], y[None]).sharpness.item() < 1e-3


@pytest.mark.parametrize("n_features", [5, 60])
@pytest.mark.parametrize("groups", [np.arange(24), np.arange(24) ** 2 // 40])
def test_closed_form_leave_out_equals_refitting(n_features, groups):
    rows, y = scale(np.random.default_rng(3).normal(size=(24, n_features))), np.arange(24) % 3
    spectrum, targets = Spectrum(rows), scale(one_hot(y, 3), with_std=False)
    along = spectrum.left.T @ targets[None]
    found = Ridge(spectrum, groups).left_out_scores(targets[None], along)[0, 4]
    for group in np.unique(groups):
        out = groups == group
        fit = ScikitRidge(PENALTIES[4] * spectrum.squares.mean()).fit(rows[~out], targets[~out])
        expected = fit.predict(rows[out]) - targets[~out].mean(axis=0)
        np.testing.assert_allclose(found[out], expected, atol=1e-8)


@every_recipe
def test_a_batch_equals_single_fits(recipe):
    cohort, new = simulate_cohort(COUNTS, 80), simulate_cohort(COUNTS, 80, seed=1).X
    rng = np.random.default_rng(0)
    labels = np.array([cohort.y, *(rng.permutation(cohort.y) for _ in range(3))])
    together = Fold.of(cohort).posteriors(resolve(recipe), labels, new)
    for own, expected in zip(labels, together, strict=True):
        fits = Fold.of(cohort).fit(resolve(recipe), own[None])
        served = fits.network.compact().posteriors(fits.encoder(new))[0]
        np.testing.assert_allclose(served, expected, atol=2e-3)


@every_recipe
def test_noise_gives_the_class_frequencies(recipe):
    new, excess = noise_cohort({c: 10 * n for c, n in COUNTS.items()}, 300, seed=99), []
    chance = log_loss(new.y, np.tile([0.5, 0.2, 0.3], (600, 1)))
    for seed in range(8):
        cohort = noise_cohort(COUNTS, 300, seed)
        fitted = RecipeClassifier(recipe).fit(cohort.X, cohort.y)
        excess.append(log_loss(new.y, fitted.predict_proba(new.X)) - chance)
    assert -0.01 < np.mean(excess) < (0.02 if recipe == "auto" else 0.04)


def test_noise_in_the_smallest_cohorts_gives_the_class_frequencies():
    new, rng, excess = (
        noise_cohort({"HC": 100, "SC": 100}, 147, seed=99),
        np.random.default_rng(0),
        [],
    )
    for seed in range(10):
        cohort = noise_cohort({"HC": 15, "SC": 15}, 147, seed)
        fits = Fold.of(cohort).fit(
            resolve("auto"), rng.permuted(np.tile(cohort.y, (20, 1)), axis=1)
        )
        excess += [log_loss(new.y, own) - np.log(2) for own in fits.posteriors(new.X)]
    assert 0 < np.mean(excess) < 0.02


def test_repeat_scans_stay_together_in_inner_folds():
    people, new = noise_cohort(COUNTS, 200), noise_cohort(COUNTS, 200, seed=1)
    X = np.repeat(people.X, 3, axis=0) + np.random.default_rng(0).normal(0, 0.1, (180, 200))
    y, groups = np.repeat(people.y, 3), np.repeat(np.arange(60), 3)
    for recipe in ("auto", SEARCHED):
        honest = RecipeClassifier(recipe).fit(X, y, groups).predict_proba(new.X)
        fooled = RecipeClassifier(recipe).fit(X, y).predict_proba(new.X)
        assert log_loss(new.y, honest) < 1.12 < log_loss(new.y, fooled)


@every_recipe
@pytest.mark.parametrize("kind", ["one feature", "constant", "all missing", "separable", "huge"])
def test_degenerate_features_give_finite_posteriors(recipe, kind):
    rng, y = np.random.default_rng(0), np.repeat([0, 1, 2], [10, 2, 8])
    X = {
        "one feature": rng.normal(size=(20, 1)),
        "constant": np.full((20, 30), 0.3),
        "all missing": np.column_stack([np.full((20, 15), np.nan), rng.normal(size=20)]),
        "separable": np.tile(y[:, None], 30).astype(float),
        "huge": rng.normal(size=(20, 30)) * 10.0 ** rng.integers(-150, 150, 30),
    }[kind]
    found = RecipeClassifier(recipe).fit(X, y).predict_proba(np.vstack([X, X[:1] + 1e300]))
    np.testing.assert_allclose(found.sum(axis=1), 1)
    if kind == "constant":
        np.testing.assert_allclose(found[0], [0.5, 0.1, 0.4], atol=0.05)


def test_inner_cross_validation_chooses_the_settings():
    cohort = simulate_cohort(n_features=300)
    chosen = Fold.of(cohort).fit(resolve(SEARCHED), cohort.y[None]).chosen[0]
    assert (chosen.select.threshold, chosen.reduce.components) == (3, 4)


@pytest.mark.parametrize(
    ("population", "subclasses", "slack"),
    [
        (WELL_SEPARATED["opposite subtypes, correlated noise"], [1, 1, 2], 0.08),
        (WELL_SEPARATED["three subtypes around controls"], [1, 3], 0.08),
        (NO_SUBTYPES["three classes, 10 features"], [1, 1, 1], 0.05),
    ],
)
def test_auto_has_subclasses_where_there_are_subtypes(population, subclasses, slack):
    rng = np.random.default_rng(5)
    fitted, (X, y) = RecipeClassifier().fit(*population.draw(200, rng)), population.draw(1000, rng)
    assert fitted.fits_.network.subclass_counts.tolist() == [subclasses]
    assert log_loss(y, fitted.predict_proba(X)) < log_loss(y, population.bayes(X)) + slack


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ("best", "'auto'"),
        ({"selct": T_SCORE}, "recipe.selct"),
        ({"select": T_SCORE | {"k": 3}}, "not both"),
        ({"classifier": {"method": "gsp", "machine": "mdl", "subclasses": [1]}}, "omit"),
    ],
)
def test_a_bad_recipe_names_its_fault(recipe, cause):
    with pytest.raises(InputError, match=cause):
        resolve(recipe)
