from dataclasses import replace
from functools import cache
from itertools import combinations
from math import factorial

import numpy as np
import pytest

from benchmarks.peer_explainers import lime_package, shap_package, shapley_by_orderings
from neurogsp.errors import InputError
from neurogsp.explain.cohort import explain_cohort
from neurogsp.explain.maps import file_names
from neurogsp.explain.options import CohortOptions
from neurogsp.explain.subjects import Explainer
from neurogsp.simulate import noise_cohort, simulate_cohort
from neurogsp.training import train

RECIPES = {
    "auto": "auto",
    "selected": {"select": {"method": "t-score", "k": 20}, "classifier": {"method": "svm"}},
    "subclasses": {
        "reduce": {"method": "svd", "components": 5},
        "classifier": {"method": "gsp", "subclasses": [1, 2, 2]},
    },
    "svm": "sulcal-svm",
    "mlp": {"classifier": {"method": "mlp", "batch_size": 32, "learning_rate": 0.01, "epochs": 6}},
    "adjusted": {"prepare": {"scale": False, "regress_out": ["age"], "harmonise": True}},
}


@cache
def model_of(kind, n_features=147):
    return train(simulate_cohort(n_features=n_features, effect=1.2), RECIPES[kind])


def new_subjects(n_features=147):
    return simulate_cohort(n_features=n_features, effect=1.2, seed=1).take(np.arange(3))


def values_of(model, X, method="shap"):
    return next(Explainer(model, method).contributions(X))


def relative_error(values, truth):
    return np.linalg.norm(values - truth) / np.linalg.norm(truth)


def enumerated(model, X):
    """Eq. 8, term by term."""
    row, m = model.encode(X)[0], X.shape[1]

    @cache
    def worth(members):
        rows = np.where(np.isin(np.arange(m), members), row, model.background)
        return model.background_weights @ model.network.posteriors(rows)[0]

    values = np.zeros((len(model.classes), m))
    for j in range(m):
        for size in range(m):
            weight = factorial(size) * factorial(m - size - 1) / factorial(m)
            for others in combinations(set(range(m)) - {j}, size):
                values[:, j] += weight * (worth(tuple(sorted((*others, j)))) - worth(others))
    return values


@pytest.mark.parametrize("kind", ["auto", "subclasses", "mlp"])
def test_shap_is_exact_on_ten_features(kind):
    model, X = model_of(kind, 10), new_subjects(10).X[:1]
    np.testing.assert_allclose(values_of(model, X), enumerated(model, X), atol=1e-12)


def test_sampled_shap_is_close_to_exact_just_past_enumeration():
    model, X = model_of("svm", 13), new_subjects(13).X[:1]
    assert relative_error(values_of(model, X), enumerated(model, X)) < 0.02


@pytest.mark.parametrize("kind", ["auto", "mlp"])
def test_shap_agrees_with_the_package_on_147_features_and_errs_less(kind):
    model, X = model_of(kind), new_subjects().X[:1]
    ours, truth = values_of(model, X), shapley_by_orderings(model, X[0], 400)
    package = shap_package(model)
    thorough = package(X[0], l1_reg=False, nsamples=12_000)
    assert np.corrcoef(ours.ravel(), thorough.ravel())[0, 1] > 0.97
    assert relative_error(ours, truth) < relative_error(package(X[0], l1_reg=False), truth)


def test_shap_of_pooled_features_is_close_to_the_true_values():
    model, X = model_of("auto", 400), new_subjects(400).X[:1]
    assert relative_error(values_of(model, X), shapley_by_orderings(model, X[0], 100)) < 0.2


@pytest.mark.parametrize("kind", ["auto", "svm", "mlp"])
def test_lime_finds_the_packages_top_features(kind):
    model, X = model_of(kind), new_subjects().X[:1]
    ours = Explainer(model, "lime").explain(X, top=10)[0]
    theirs = lime_package(model, simulate_cohort(effect=1.2).X)(X[0], 2)
    expected = {model.features[j]: value for j, value in theirs.local_exp[2]}
    shared = expected.keys() & ours.contributions["SC"].keys()
    assert len(shared) >= 7
    for name in shared:
        assert ours.contributions["SC"][name] == pytest.approx(expected[name], rel=0.4)
    assert ours.fit["SC"].r_squared == pytest.approx(theirs.score, abs=0.05)
    assert ours.fit["SC"].local_prediction == pytest.approx(theirs.local_pred[0], abs=0.15)


@pytest.mark.parametrize("method", ["shap", "lime"])
@pytest.mark.parametrize("kind", RECIPES)
def test_every_kind_of_model_is_explained_up_to_its_posterior(kind, method):
    model, new = model_of(kind), new_subjects()
    new.X[0, 1] = np.nan
    whole = Explainer(model, method).explain(new.X, new.context)[0]
    short = Explainer(model, method).explain(new.X, new.context, top=5)[0]
    assert whole.imputed == ["region_002"]
    for name, served in zip(model.classes, model.posteriors(new.X, new.context)[0], strict=True):
        every, few = whole.contributions[name], short.contributions[name]
        assert short.baseline[name] + sum(few.values()) + short.remainder[name] == pytest.approx(
            served
        )
        assert list(few) == list(every)[:5] == sorted(every, key=lambda f: -abs(every[f]))[:5]
        assert np.count_nonzero(list(every.values())) <= (20 if kind == "selected" else 147)
        if method == "shap":
            assert whole.baseline[name] + sum(every.values()) == pytest.approx(served, abs=1e-9)


@pytest.mark.parametrize("method", ["shap", "lime"])
def test_an_explanation_depends_on_the_seed_and_not_on_the_other_subjects(method):
    model, X = model_of("auto"), new_subjects().X
    alone = Explainer(model, method, 7).explain(X[2:])[0]
    assert Explainer(model, method, 7).explain(X)[2] == alone
    assert Explainer(model, method, 8).explain(X[2:])[0] != alone


def test_a_model_of_130560_features_is_explained():
    cohort = noise_cohort({"HC": 10, "SC": 10}, 130_560)
    cohort.X[cohort.y == 1, :3000] += 2
    model = train(cohort.take(np.arange(19)), "sulcal-svm")
    X, sign = cohort.X[19:], 2 * cohort.y[19] - 1
    for method in ("shap", "lime"):
        values = values_of(model, X, method)[1] * sign
        assert np.mean(np.argsort(-values)[:100] < 3000) > 0.4
        assert values[:3000].sum() > 0.2 * values.sum() > 0
    assert Explainer(model).explain(X, top=130_560)[0].remainder["SC"] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("method", ["shap", "lime"])
def test_a_model_that_learnt_nothing_gets_zeros(method):
    cohort = noise_cohort({"a": 10, "b": 10}, 20)
    model = train(replace(cohort, X=cohort.X * 0), "sulcal-svm")
    assert not values_of(model, cohort.X[:1], method).any()


def test_cohort_shap_finds_planted_features_with_models_that_never_saw_the_subject():
    cohort, options = simulate_cohort({"HC": 40, "SC": 40}, 40, 1.5), CohortOptions(top=4)
    result, importance = explain_cohort(cohort, options)
    assert {feature.name for feature in result.features} == set(cohort.features[:4])
    first, column = result.effects[0], cohort.features.index(result.effects[0].name)
    assert first.values == cohort.X[:, column].tolist()
    assert np.corrcoef(first.values, first.shap["SC"])[0, 1] > 0.7
    assert np.abs(first.shap["SC"]).mean() == pytest.approx(importance[1, column])

    held_out = np.array([subject.fold == 1 for subject in result.subjects])
    model, row = train(cohort.take(~held_out)), np.flatnonzero(held_out)[0]
    assert first.shap["SC"][row] == pytest.approx(values_of(model, cohort.X[[row]])[1, column])
    assert not any("chance" in note for note in result.notes)


def test_cohort_shap_of_noise_says_so():
    result = explain_cohort(noise_cohort({"a": 20, "b": 20}, 15)).result
    assert "not clearly better than chance" in result.notes[0]
    with pytest.raises(InputError, match="Use 6 folds or fewer"):
        explain_cohort(noise_cohort({"a": 20, "b": 6}, 15), CohortOptions(folds=10))


def test_file_names_are_safe_and_distinct():
    assert file_names(["SC vs HC", "../x"]) == ["SC-vs-HC", "x"]
    assert file_names(["a b", "A/b", "对照"]) == ["1-a-b", "2-A-b", "3"]
