"""Covariate regression and ComBat."""

import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from neurogsp.cohort import Context
from neurogsp.errors import InputError
from neurogsp.steps.adjust import Adjustment, fit_adjustment

N, M = 90, 25
RNG = np.random.default_rng(0)
SITE = np.repeat([0, 1, 2], [50, 30, 10])
AGE, MALE = RNG.uniform(20, 60, N) + 5 * SITE, RNG.random(N) < 0.5
CONTEXT = Context(np.array(["a", "b", "c"])[SITE], {"age": AGE, "sex": np.where(MALE, "M", "F")})
Z = RNG.normal(size=(N, M)) * RNG.uniform(0.5, 2, (3, M))[SITE] + RNG.normal(size=(3, M))[SITE]
Z += np.c_[AGE / 10, MALE] @ RNG.normal(size=(2, M))


def plain_combat():
    """Johnson, Li and Rabinovic's equations, without the covariates put back."""
    design = np.c_[np.eye(3)[SITE], AGE, MALE]
    beta = np.linalg.lstsq(design, Z)[0]
    sigma = (Z - design @ beta).std(axis=0)
    standard = (Z - np.bincount(SITE) @ beta[:3] / N - design[:, 3:] @ beta[3:]) / sigma
    for s in range(3):
        own = standard[s == SITE]
        n, gamma_hat, delta = len(own), own.mean(axis=0), own.var(axis=0, ddof=1)
        tau, mean, spread = gamma_hat.var(ddof=1), delta.mean(), delta.var(ddof=1)
        lam, theta = (mean**2 + 2 * spread) / spread, (mean**3 + mean * spread) / spread
        for _ in range(200):
            gamma = (n * tau * gamma_hat + delta * gamma_hat.mean()) / (n * tau + delta)
            delta = (theta + ((own - gamma) ** 2).sum(axis=0) / 2) / (n / 2 + lam - 1)
        standard[s == SITE] = (own - gamma) / np.sqrt(delta)
    return standard * sigma


def test_regressing_out_leaves_the_least_squares_residuals_of_the_training_fit():
    train, covariates = np.arange(N) % 3 > 0, np.c_[AGE, MALE]
    fitted = fit_adjustment(Z[train], CONTEXT.take(train), ["age", "sex"], harmonise=False)
    expected = Z - LinearRegression().fit(covariates[train], Z[train]).predict(covariates)
    assert fitted.apply(Z, replace(CONTEXT, site=None)) == pytest.approx(expected)


def test_harmonising_is_combat():
    expected = plain_combat()
    found = fit_adjustment(Z, CONTEXT, ["age", "sex"], harmonise=True).apply(Z, CONTEXT)
    assert found == pytest.approx(expected - expected.mean(axis=0), abs=1e-6)


def test_a_stored_adjustment_treats_one_new_subject_as_it_does_in_a_batch():
    fitted = fit_adjustment(Z, CONTEXT, ["sex", "age"], harmonise=True)
    fields, arrays = fitted.to_arrays()
    loaded = Adjustment.from_arrays(json.loads(json.dumps(fields, sort_keys=True)), arrays)
    one = np.array([85])
    assert loaded.apply(Z[one], CONTEXT.take(one)) == pytest.approx(fitted.apply(Z, CONTEXT)[one])
    assert (loaded.needs_site, loaded.covariates) == (True, ("sex", "age"))
    assert np.isfinite(loaded.apply(Z[:4], loaded.example_context(4))).all()


@pytest.mark.parametrize("width", [1, 2, M])
def test_constant_features_a_lone_subject_and_a_covariate_equal_to_site_stay_finite(width):
    rows = np.c_[Z[:, :width], np.zeros(N)]
    site = np.where(np.arange(N) == 0, "lone", CONTEXT.site)
    context = Context(site, {"scanner": SITE.astype(float)})
    adjusted = fit_adjustment(rows, context, ["scanner"], harmonise=True).apply(rows, context)
    assert np.abs(adjusted).max() < 50
    assert not adjusted[:, -1].any()


@pytest.mark.parametrize(
    ("site", "covariates", "message"),
    [
        (["elsewhere"], {"age": [30.0], "sex": ["F"]}, "'elsewhere' as the site.*'a', 'b', 'c'"),
        (None, {"age": [30.0], "sex": ["F"]}, "needs a `site`"),
        ([""], {"age": [30.0], "sex": ["F"]}, "site is missing"),
        (["a"], {"sex": ["F"]}, "covariate 'age'"),
        (["a"], {"age": [np.nan], "sex": ["F"]}, "'age' is missing"),
        (["a"], {"age": ["old"], "sex": ["F"]}, "'age' must be a number"),
        (["a"], {"age": [30.0], "sex": ["X"]}, "'X' as the value of 'sex'"),
    ],
)
def test_a_subject_that_cannot_be_adjusted_is_refused_by_name(site, covariates, message):
    fitted = fit_adjustment(Z, CONTEXT, ["age", "sex"], harmonise=True)
    context = Context(site and np.array(site), {k: np.array(v) for k, v in covariates.items()})
    with pytest.raises(InputError, match=message):
        fitted.apply(Z[:1], context)
