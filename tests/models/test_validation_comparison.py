"""Comparisons, sweeps and the evaluation of a fitted model."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.validation_cohorts import gsp_recipe
from neurogsp.errors import InputError
from neurogsp.simulate import simulate_cohort
from neurogsp.training import train
from neurogsp.validation import bounds, compare, evaluate, validate

GSP = gsp_recipe(k=8, components=3)
SVD_SVM = {"reduce": {"method": "svd"}, "classifier": {"method": "svm"}, "calibrate": False}
COHORT = simulate_cohort({"HC": 56, "SC": 58}, 30, effect=1.5)
BALANCED = {"method": "k-fold", "folds": 4, "balanced": True, "repeats": 2}


def test_each_recipe_scores_as_it_does_alone_and_differences_are_paired():
    blind = GSP | {"classifier": {"method": "gsp", "weight_decay": 1000, "learning_rate": 1e-6}}
    recipes = {"gsp": GSP, "same": GSP, "blind": blind, "pls": "sulcal-svm"}
    result = compare(COHORT, recipes, scheme=BALANCED)
    for own in result.recipes:
        alone = validate(COHORT, recipes[own.name], scheme=BALANCED, permutations=0)
        assert (own.metrics, own.training) == (alone.metrics, alone.training)
    differences = {(d.first, d.second): d.metrics for d in result.differences}
    assert len(differences) == 6
    assert dict(differences["gsp", "same"]["auc"]) == {"value": 0, "low": 0, "high": 0}
    assert differences["gsp", "blind"]["log_loss"].high < 0


def test_a_sweep_over_components_gives_figure_8s_two_curves():
    sweep = {"over": "components", "values": [9, 1, 4]}
    points = compare(COHORT, [SVD_SVM], scheme=BALANCED, sweep=sweep).sweep.points
    assert [point.value for point in points] == [1, 4, 9]
    assert [round(point.bound.penalty, 4) for point in points] == [0.1283, 0.2675, 0.3695]
    four = SVD_SVM | {"reduce": {"method": "svd", "components": 4}}
    alone = validate(COHORT, four, scheme=BALANCED, permutations=0)
    assert points[1].metrics == alone.metrics
    assert len(points[1].split_accuracies) == 8


def test_a_sweep_over_subjects_draws_balanced_samples():
    recipe = SVD_SVM | {"reduce": {"method": "svd", "components": 2}}
    sweep = {"over": "subjects", "values": [12, 40, 112]}
    points = compare(COHORT, [recipe], sweep=sweep).sweep.points
    assert [point.bound.subjects for point in points] == [12, 40, 112]
    assert points[1].bound.penalty == pytest.approx(bounds.concentration_bound(40, 2))
    assert {point.metrics.accuracy.chance for point in points} == {0.5}


def test_a_sweep_over_dropout_gives_the_pac_bayes_bound_at_each_rate():
    points = compare(COHORT, [SVD_SVM], sweep={"over": "dropout"}).sweep.points
    assert [point.bound.dropout for point in points] == [0, 0.25, 0.5, 0.75, 0.95]
    scheme = {"method": "rub", "bound": "pac-bayes", "dropout": 0.5}
    assert points[2].bound == validate(COHORT, SVD_SVM, scheme=scheme, permutations=0).bound


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "two or more"),
        ({"recipes": ["auto"], "sweep": {"over": "components"}}, "no `reduce` step"),
        ({"sweep": {"over": "components", "values": [31]}}, "at most 30"),
        ({"sweep": {"over": "subjects", "values": [200]}}, "from 6 to 112"),
        (
            {"sweep": {"over": "subjects", "values": [20]}, "scheme": {"method": "holdout"}},
            "k-fold",
        ),
    ],
)
def test_an_impossible_comparison_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        compare(COHORT, **{"recipes": [GSP]} | settings)


@pytest.fixture(scope="module")
def model():
    return train(COHORT, GSP)


def test_a_model_is_scored_on_new_subjects_with_names_matched(model):
    new = simulate_cohort({"HC": 50, "SC": 30}, 30, effect=1.5, seed=1)
    posteriors = model.posteriors(new.X)
    result = evaluate(model, new)
    assert result.metrics.auc.value == pytest.approx(roc_auc_score(new.y, posteriors[:, 1]))
    assert result.metrics.log_loss.value == pytest.approx(log_loss(new.y, posteriors))
    assert result.permutation.p_value == 1 / 1001
    assert min(result.set_coverage.values()) > 0.75
    reordered = replace(new, X=new.X[:, ::-1], features=new.features[::-1]).narrow(["SC", "HC"])
    assert evaluate(model, reordered) == result


def test_a_cohort_of_patients_alone_gives_a_sensitivity_and_no_auc(model):
    result = evaluate(model, simulate_cohort({"HC": 5, "SC": 30}, 30, 1.5, seed=2).narrow(["SC"]))
    assert result.per_class[1].sensitivity.value > 0.7
    assert result.per_class[1].specificity is result.metrics.auc is result.permutation is None


def test_a_cohort_that_the_model_cannot_read_is_refused(model):
    with pytest.raises(InputError, match="not 'BI'"):
        evaluate(model, simulate_cohort(n_features=30))
    with pytest.raises(InputError, match="lacks the model's features 'region_030'"):
        evaluate(model, simulate_cohort({"HC": 9, "SC": 9}, 29))
    with pytest.raises(InputError, match="more than half missing"):
        evaluate(model, replace(COHORT, X=np.where(np.arange(114)[:, None] == 3, np.nan, COHORT.X)))
