import io
import json
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest

from benchmarks.geometries import NO_SUBTYPES, WELL_SEPARATED
from neurogsp import Cohort, InputError, Model, train
from neurogsp.conformal import Conformal
from neurogsp.estimator import export_estimator
from neurogsp.simulate import noise_cohort, simulate_cohort
from neurogsp.training import check_training


@pytest.fixture(scope="module")
def cohort():
    return simulate_cohort(effect=0.6)


@pytest.fixture(scope="module")
def model(cohort):
    return train(cohort)


@pytest.fixture(scope="module")
def new():
    return simulate_cohort({"HC": 600, "BI": 400, "SC": 500}, effect=0.6, seed=1)


def test_own_metrics_are_honest(model, new):
    fresh = -np.log(model.posteriors(new.X)[np.arange(1500), new.y]).mean()
    claimed = model.summary.metrics.log_loss
    assert fresh - 0.05 < claimed.value < claimed.high < claimed.chance
    auc = train(noise_cohort(n_features=2000), "ica-gsp").summary.metrics.auc
    assert auc.low < 0.5 < auc.high


@pytest.mark.parametrize("prevalence", [None, {"HC": 0.96, "BI": 0.02, "SC": 0.02}])
def test_sets_cover_each_class_whatever_the_prevalence(model, new, prevalence):
    found = model.predict(new.X, prevalence=prevalence)
    assert all(found.prediction_set[new.y == c, c].mean() > 0.83 for c in range(3))
    assert 1 < found.prediction_set.sum(axis=1).mean() < 2.3
    assert np.array_equal(found.label, found.probabilities.argmax(axis=1))


def test_a_set_is_never_empty(model, new):
    assert model.predict(new.X, coverage=0.01).prediction_set.any(axis=1).all()


def test_conformal_rank_and_small_classes():
    own = np.concatenate([np.arange(1, 20) / 20, np.full(8, 0.9)])
    conformal = Conformal.fit(np.column_stack([own, own]), np.repeat([0, 1], [19, 8]))
    assert conformal.thresholds(0.9).tolist() == [0.1, 0]
    assert conformal.thresholds(0.95).tolist() == [0.05, 0]
    assert conformal.thresholds(0.96).tolist() == [0, 0]


def test_prevalence_follows_bayes_rule(model, new):
    shifted = model.predict(new.X, prevalence={"SC": 0.1, "HC": 0.9, "BI": 0}).probabilities
    plain = model.posteriors(new.X)
    odds = plain[:, 0] / plain[:, 2] * (0.9 / 0.1) / (60 / 50)
    np.testing.assert_allclose(shifted[:, 0] / shifted[:, 2], odds)
    assert not shifted[:, 1].any()
    for bad, cause in [({"HC": 1}, "each of"), ({"HC": 90, "BI": 5, "SC": 5}, "add up to 100")]:
        with pytest.raises(InputError, match=cause):
            model.predict(new.X, prevalence=bad)


def test_unusual_subjects_are_flagged(model, new):
    assert model.predict(new.X).out_of_distribution.mean() < 0.02
    other_units = new.X * np.where(np.arange(147) % 10 == 0, 10, 1)
    other_scanner = new.X + np.random.default_rng(0).normal(0, 0.3, 147)
    for X in (other_units, other_scanner):
        assert model.predict(X).out_of_distribution.mean() > 0.99


def test_shuffled_features_are_flagged_even_in_equal_units():
    population, rng = NO_SUBTYPES["three classes, correlated noise"], np.random.default_rng(0)
    model, X = train(Cohort.from_arrays(*population.draw(200, rng))), population.draw(500, rng)[0]
    assert model.predict(X).out_of_distribution.mean() < 0.02
    assert model.predict(rng.permuted(X, axis=1)).out_of_distribution.mean() > 0.9


def test_subclass_posteriors_add_up_and_tell_the_subtypes():
    X, y = WELL_SEPARATED["opposite subtypes"].draw(150, np.random.default_rng(0))
    model = train(Cohort.from_arrays(X, y))
    found = model.predict(X, subclasses=True)
    assert model.summary.subclasses == {"0": 1, "1": 1, "2": 2}
    sums = np.column_stack([part.sum(axis=1) for part in found.subclass_probabilities])
    np.testing.assert_allclose(sums, found.probabilities)
    assert np.bincount(found.subclass_probabilities[2][y == 2].argmax(axis=1)).tolist() == [25, 25]


@pytest.mark.parametrize(
    "recipe", ["auto", "ica-gsp", {"prepare": {"regress_out": ["age", "sex"], "harmonise": True}}]
)
def test_arrays_and_export_give_the_same_posteriors(cohort, new, recipe):
    model = train(cohort, recipe)
    fields, arrays = model.to_arrays()
    loaded = Model.from_arrays(json.loads(json.dumps(fields)), arrays)
    expected = model.posteriors(new.X, new.context)
    assert np.array_equal(loaded.predict(new.X, new.context).probabilities, expected)
    joblib.dump(export_estimator(loaded), file := io.BytesIO())
    exported = joblib.load(io.BytesIO(file.getvalue()))
    table = pd.DataFrame(new.X, columns=new.features)
    np.testing.assert_allclose(exported.predict_proba(table, new.context), expected)


def test_no_training_row_is_kept(cohort, model):
    encoded = model.encode(cohort.X)
    for array in model.to_arrays()[1].values():
        if 147 in array.shape and array.dtype == float:
            vectors = np.moveaxis(array, array.shape.index(147), -1).reshape(-1, 147)
            vectors = vectors[vectors.std(axis=1) > 0]
            assert abs(np.corrcoef(vectors, encoded)[: len(vectors), len(vectors) :]).max() < 0.9
    assert model.background_weights.min() * 150 >= 5


def test_bad_subjects_are_refused(model, new):
    X = new.X[:3].copy()
    X[1, :73] = np.nan
    assert np.isfinite(model.posteriors(X)).all()
    X[1, 73] = np.nan
    with pytest.raises(InputError, match="Subject 2 lacks 74 of 147"):
        model.predict(X)
    X[0, 4] = np.inf
    with pytest.raises(InputError, match="Subject 1: feature 'region_005' is infinite"):
        model.predict(X)
    with pytest.raises(InputError, match="147 features"):
        model.predict(X[:, 1:])


def test_classes_are_checked_against_the_folds(cohort):
    with pytest.raises(InputError, match="Class 'BI' has 1 subjects"):
        check_training(noise_cohort({"HC": 20, "BI": 1}))
    with pytest.raises(InputError, match="has 3 independent groups"):
        check_training(replace(cohort, groups=np.arange(150) % 3))
    with pytest.raises(InputError, match="only 'HC'"):
        check_training(cohort.narrow(["HC"]))
    with pytest.raises(InputError, match="'iq'"):
        check_training(cohort, {"prepare": {"regress_out": ["iq"]}})


@pytest.mark.parametrize("X", [np.arange(10.0)[:, None], np.ones((10, 3)), np.eye(10)])
def test_degenerate_cohorts_train(X):
    found = train(Cohort.from_arrays(X, np.arange(10) % 2)).predict(X)
    assert np.isfinite(found.probabilities).all()
    assert np.isfinite(found.ood_score).all()
    assert found.prediction_set.all()


@pytest.mark.parametrize("wild", [25, -999])
def test_one_wild_cell_spoils_neither_its_feature_nor_the_flag(wild):
    rng = np.random.default_rng(0)
    y, X = np.arange(680) % 2, rng.normal(2.5, 0.2, (680, 30))
    X[:, 0] += 0.5 * y
    X[3, 0] = wild
    model, new = train(Cohort.from_arrays(X[:80], y[:80])), X[80:]
    assert (model.predict(new).label == y[80:]).mean() > 0.83
    assert model.predict(new).out_of_distribution.mean() < 0.02
    assert model.predict(new + 0.6).out_of_distribution.mean() > 0.99


def test_many_tiny_classes_of_noise_get_the_class_frequencies():
    model = train(noise_cohort(dict.fromkeys("abcdefghij", 5), 40))
    assert model.posteriors(np.random.default_rng(0).normal(size=(200, 40))).max() < 0.3


def test_a_site_of_one_subject_is_refused_before_harmonising(cohort):
    site = np.array(["lone", *cohort.context.site[1:]])
    lone = replace(cohort, context=replace(cohort.context, site=site))
    with pytest.raises(InputError, match=r"One of the splits cannot be adjusted.*'lone'"):
        check_training(lone, {"prepare": {"harmonise": True}})
