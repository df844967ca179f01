"""The label-permutation test: what is shuffled, and that it holds its level."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from benchmarks.validation_cohorts import confounded, gsp_recipe, related
from neurogsp.cohort import Cohort, Context
from neurogsp.pipeline import Fold
from neurogsp.recipe import resolve
from neurogsp.simulate import noise_cohort, simulate_cohort
from neurogsp.validation import permutation, scores, validate
from neurogsp.validation.results import METRIC_NAMES
from neurogsp.validation.schemes import KFold
from neurogsp.validation.settings import PermutationSettings
from neurogsp.validation.shuffles import Shuffles, shuffled_labels
from neurogsp.validation.trials import fit_seed

GSP, TWO = gsp_recipe(k=8, components=3), {"HC": 30, "SC": 18}
THREE_FOLDS = {"method": "k-fold", "folds": 3}


def permuted(cohort, recipe=GSP, folds=3, seed=0, **settings):
    settings = PermutationSettings(**settings)
    test = permutation.PermutationTest(cohort, resolve(recipe), KFold(folds=folds), settings, seed)
    return test, test.finish({part: part.run(lambda _: None) for part in test.parts})


def test_a_shuffle_depends_only_on_the_seed_and_its_number():
    cohort = simulate_cohort(TWO, 2)
    whole = shuffled_labels(cohort, 7, range(30))
    assert np.array_equal(whole[11:19], shuffled_labels(cohort, 7, range(11, 19)))
    assert not np.array_equal(whole, shuffled_labels(cohort, 8, range(30)))
    north = cohort.context.site == "north"
    assert set(whole[:, north].sum(axis=1)) == {cohort.y[north].sum()}


def test_every_arrangement_is_equally_likely():
    shuffles = Shuffles(np.array([0, 1, 1, 0, 0, 1]), np.array([0, 1, 0, 1, 0, 1]), None, 0)
    counts = Counter(map(tuple, shuffles.labels(range(1, 4501))))
    assert len(counts) == 9
    assert all(420 < count < 580 for count in counts.values())


def test_repeat_scans_are_shuffled_as_whole_subjects():
    cohort = related(TWO, 2, 0, same_label=True)
    for labels in shuffled_labels(cohort, 0, range(20)):
        by_subject = set(zip(cohort.groups, labels, strict=True))
        assert Counter(label for _, label in by_subject) == {0: 30, 1: 18}
        assert not np.array_equal(labels, cohort.y)


def test_families_swap_their_sets_of_labels():
    cohort = related(TWO, 2, 0, same_label=False)

    def families(labels):
        return [tuple(sorted(labels[cohort.groups == group])) for group in range(48)]

    for labels in shuffled_labels(cohort, 0, range(10)):
        assert Counter(families(labels)) == Counter(families(cohort.y))
        assert families(labels) != families(cohort.y)


def test_discordant_twins_are_shuffled_within_each_pair():
    pairs = Shuffles(np.arange(20) % 2, np.zeros(20, int), np.arange(20) // 2, 0)
    labels = pairs.labels(range(1, 200))
    assert (labels.reshape(-1, 2).sum(axis=1) == 1).all()
    assert labels[:, 0].mean() == pytest.approx(0.5, abs=0.1)


def test_ties_count_against_the_observed_score():
    null = np.array([0.1, 0.3, 0.9, 0.2])
    assert permutation.p_value("auc", 0.1 + 0.2, null) == 3 / 5
    assert permutation.p_value("log_loss", 0.2, null) == 3 / 5
    flat = Cohort.from_arrays(np.ones((48, 3)), np.arange(48) % 2)
    assert permuted(flat, permutations=30)[1].p_value == 1


@pytest.mark.parametrize("statistic", METRIC_NAMES)
def test_without_sites_or_groups_the_observed_score_is_the_reported_one(statistic):
    cohort = replace(simulate_cohort(TWO, 30, effect=2), context=Context())
    recipe = GSP | {"calibrate": True}
    result = validate(cohort, recipe, scheme=THREE_FOLDS, permutations=19, statistic=statistic)
    assert result.permutation.observed == pytest.approx(getattr(result.metrics, statistic).value)
    assert result.permutation.p_value == 1 / 20
    assert len(result.permutation.null_scores) == 19


def test_a_null_score_is_that_of_the_whole_pipeline_fitted_to_the_shuffle_alone():
    cohort, recipe = simulate_cohort(n_features=30), resolve(GSP | {"calibrate": True})
    test, result = permuted(cohort, recipe, permutations=6, statistic="log_loss")
    labels, losses = test.shuffles.labels(range(5, 6)), []
    for number, split in enumerate(test.splits):
        fold = Fold.of(cohort.take(split.train), fit_seed(0, number))
        posteriors = fold.fit(recipe, labels[:, split.train]).posteriors(cohort.X[split.test])
        losses += list(scores.per_prediction("log_loss", labels[:, split.test], posteriors)[0])
    assert result.null_scores[4] == pytest.approx(np.mean(losses))


def test_one_seed_gives_one_result_however_the_work_is_cut(monkeypatch):
    run = partial(validate, simulate_cohort(TWO, 30), GSP, scheme=THREE_FOLDS, permutations=40)
    whole, shares = run(), []
    monkeypatch.setattr(permutation.cost, "fit_seconds", lambda *_: 0.2)
    assert run(n_jobs=3, progress=shares.append) == whole
    assert len(shares) > 12
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)
    assert run(seed=1).permutation != whole.permutation


@pytest.mark.parametrize(
    "make",
    [
        partial(noise_cohort, TWO, 30),
        partial(confounded, TWO, 30),
        partial(related, TWO, 30, same_label=True),
        partial(related, TWO, 30, same_label=False),
    ],
    ids=["plain", "confounded site", "repeat scans", "families"],
)
def test_noise_gives_uniform_p_values(make):
    p = np.array(
        [permuted(make(seed), seed=seed, permutations=19)[1].p_value for seed in range(60)]
    )
    assert np.mean(p <= 0.05) <= 0.12
    assert p.mean() == pytest.approx(0.525, abs=0.11)


def test_shuffling_across_sites_lets_a_scanner_pass_for_a_diagnosis():
    cohort = confounded({"HC": 60, "SC": 60}, 30, seed=0)
    within, across = (permuted(cohort, permutations=99, within_site=w)[1] for w in (True, False))
    assert across.p_value == 0.01
    assert np.mean(within.null_scores) > 0.65
    assert (within.within_site, across.within_site) == (True, False)
