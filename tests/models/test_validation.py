"""Validation in the library: it is not fooled, and it refuses what cannot work."""

import math
from dataclasses import replace

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.validation_cohorts import confounded, gsp_recipe, related, with_sites
from benchmarks.validation_intervals import covered
from neurogsp.cohort import Cohort, Context
from neurogsp.errors import InputError, LimitError
from neurogsp.pipeline import Fold
from neurogsp.recipe import PRESETS
from neurogsp.simulate import noise_cohort, simulate_cohort
from neurogsp.validation import bounds, validate
from neurogsp.validation.outcomes import ValidationResult

GSP = gsp_recipe(k=8, components=3)
SVM = {"classifier": {"method": "svm"}, "calibrate": False}
SVD_SVM = SVM | {"reduce": {"method": "svd", "components": 4}}
TWO, THREE = {"HC": 30, "SC": 18}, {"HC": 24, "BI": 10, "SC": 14}
RUB, BY_SITE = {"method": "rub"}, {"method": "leave-site-out"}
SCHEMES = [{"method": "k-fold", "folds": 3}, {"method": "holdout", "repeats": 4}, BY_SITE]


def run(cohort, recipe=GSP, **settings):
    return validate(cohort, recipe, **{"permutations": 0} | settings)


def signal(counts=TWO, effect=2.0, n_features=30):
    return replace(simulate_cohort(counts, n_features, effect), context=Context())


def test_a_signal_is_found_and_described():
    cohort = simulate_cohort(n_features=40, effect=2)
    result = validate(cohort, GSP, permutations=19, positive="SC")
    assert result.classes == ["HC", "BI", "SC"]
    assert result.metrics.auc.low > 0.8
    assert result.permutation.p_value == 1 / 20
    assert np.sum(result.confusion_matrix, axis=1).tolist() == [60, 40, 50]
    assert result.training.log_loss < result.metrics.log_loss.value
    assert result.subclass_counts == {"HC": 1, "BI": 1, "SC": 1}
    assert [g.value for g in result.subgroups] == ["north", "south", "F", "M"]
    assert [c.variables for c in result.confounds] == [
        ["site"],
        ["age"],
        ["sex"],
        ["site", "age", "sex"],
    ]
    assert ValidationResult.model_validate_json(result.model_dump_json()) == result


def test_out_of_fold_answers_are_keyed_by_subject_and_match_scikit_learn_on_those_folds():
    cohort = signal(effect=1.0)
    result = run(cohort, SVD_SVM)
    by_id = {subject.id: subject for subject in result.out_of_fold}
    fold = np.array([by_id[subject].fold for subject in cohort.subjects])
    labels, neighbours = np.empty_like(cohort.y), np.empty_like(cohort.y)
    for held in (fold == f for f in range(10)):
        for found, last in (
            (labels, SVC(kernel="linear", class_weight="balanced")),
            (neighbours, KNeighborsClassifier(1)),
        ):
            peer = make_pipeline(StandardScaler(), PCA(4, svd_solver="full"), last)
            found[held] = peer.fit(cohort.X[~held], cohort.y[~held]).predict(cohort.X[held])
    assert [by_id[s].label for s in cohort.subjects] == [cohort.classes[c] for c in labels]
    assert [by_id[s].diagnosis for s in cohort.subjects] == [cohort.classes[c] for c in cohort.y]
    assert result.metrics.accuracy.value == pytest.approx(np.mean(labels == cohort.y))
    assert result.bayes_rate.low == pytest.approx(np.mean(neighbours == cohort.y))


@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: scheme["method"])
@pytest.mark.parametrize("preset", PRESETS)
def test_noise_scores_at_chance(preset, scheme):
    cohorts = [with_sites(noise_cohort(THREE, 100, seed)) for seed in range(6)]
    found = [run(cohort, preset, scheme=scheme).metrics for cohort in cohorts]
    assert np.mean([metrics.auc.value for metrics in found]) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("preset", PRESETS)
def test_no_label_of_a_test_set_reaches_its_posteriors(preset):
    cohort = simulate_cohort(TWO, 20)
    recipe = PRESETS[preset].model_dump()
    recipe["prepare"]["regress_out"] = ["age", "sex"]
    north = cohort.context.site == "north"
    flipped = replace(cohort, y=np.where(north, 1 - cohort.y, cohort.y))
    first, second = (
        np.array([s.probabilities["SC"] for s in run(c, recipe, scheme=BY_SITE).out_of_fold])
        for c in (cohort, flipped)
    )
    assert np.array_equal(first[north], second[north])
    assert not np.allclose(first[~north], second[~north])


@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: scheme["method"])
def test_groups_reach_every_split(scheme, monkeypatch):
    cohort, trained, fold_of = with_sites(related(TWO, 60, 0, same_label=True), 6), [], Fold.of

    def spy(train, seed):
        trained.extend([train] * (train.X.shape[1] == 60))
        return fold_of(train, seed)

    monkeypatch.setattr(Fold, "of", spy)
    result = run(cohort, GSP | {"calibrate": True}, scheme=scheme, permutations=1)
    assert len(trained) > result.n_splits
    size = np.bincount(cohort.groups)
    for train in trained:
        assert all(np.sum(train.groups == group) == size[group] for group in train.groups)
    assert result.n_groups == 48
    assert result.metrics.auc.low < 0.5


def test_repeated_ids_and_duplicate_rows_are_caught_unless_kept_together():
    twice = signal().take(np.r_[:48, 3])
    with pytest.raises(InputError, match="Rows 4 and 49 have the same subject id"):
        run(twice)
    renamed = replace(twice, subjects=(*twice.subjects[:-1], "copy"))
    with pytest.raises(InputError, match="'sim-004' and 'copy' are duplicate rows"):
        run(renamed)
    assert run(replace(twice, groups=np.r_[:48, 3])).n_groups == 48


def test_intervals_cover_the_whole_cohort_models_score():
    scheme = {"method": "k-fold", "folds": 5}
    hits = [covered(GSP, scheme, THREE, effect, seed) for effect in (0, 1.2) for seed in range(25)]
    assert np.mean(hits, axis=0).min() >= 0.88


def test_holdout_is_paper_1s_and_balanced_reshuffles_are_paper_2s():
    held = run(signal({"HC": 25, "BI": 14, "SC": 21}), scheme={"method": "holdout"})
    assert (held.n_splits, np.sum(held.confusion_matrix)) == (200, 2000)
    reshuffled = run(signal(), scheme={"method": "k-fold", "balanced": True, "repeats": 3})
    assert np.sum(reshuffled.confusion_matrix, axis=1).tolist() == [54, 54]
    assert reshuffled.metrics.accuracy.chance == 0.5


def test_the_default_folds_shrink_to_the_smallest_class():
    result = run(signal({"HC": 30, "SC": 4}))
    assert result.scheme.folds == 4
    assert "only 4 folds" in result.notes[0]


def test_sites_with_one_class_each_give_a_null_auc_and_unknown_sites_take_no_part():
    cohort = signal()
    site = np.array([f"{y}{i % 2}" if i else "" for i, y in enumerate(cohort.y)])
    result = validate(replace(cohort, context=Context(site)), GSP, scheme=BY_SITE)
    assert result.metrics.auc is None
    assert "No test set" in result.metrics.undefined["auc"]
    assert result.permutation is None
    assert cohort.subjects[0] not in {subject.id for subject in result.out_of_fold}
    assert "no site" in result.notes[0]
    assert "no permutation test" in result.notes[1]


@pytest.mark.parametrize(
    "X", [np.ones((48, 3)), np.arange(48.0)[:, None], np.full((48, 2), np.nan)]
)
@pytest.mark.parametrize("scheme", [None, RUB])
def test_degenerate_features_give_finite_results(X, scheme):
    result = run(Cohort.from_arrays(X, signal().y), scheme=scheme, permutations=5)
    assert ValidationResult.model_validate_json(result.model_dump_json()) == result


def test_a_confounded_site_is_pointed_out_and_combat_removes_it():
    cohort = confounded({"HC": 70, "SC": 50}, 30, seed=0)
    plain, harmonised = run(cohort), run(cohort, GSP | {"prepare": {"harmonise": True}})
    (site,) = plain.confounds
    assert site.associated
    assert not site.adjusted
    assert site.metrics.auc.value == pytest.approx(0.75, abs=0.08)
    assert sum(site.counts["north"].values()) == np.sum(cohort.context.site == "north")
    assert plain.metrics.auc.value > 0.65 > harmonised.metrics.auc.value
    assert harmonised.confounds[0].adjusted


def test_rub_subtracts_the_papers_bound_where_no_earlier_step_saw_the_labels():
    cohort = signal({"HC": 56, "SC": 58}, effect=3)
    result = run(cohort, SVD_SVM, scheme=RUB | {"balanced": True, "repeats": 3})
    bound = result.bound
    assert (bound.subjects, round(bound.penalty, 4)) == (112, 0.2675)
    assert bound.resubstitution == pytest.approx(result.training.accuracy)
    assert result.metrics.accuracy.value == bound.worst_case == bound.resubstitution - bound.penalty
    assert result.metrics.auc is result.metrics.log_loss is result.confusion_matrix is None
    assert result.bounds[2].resubstitution < bound.resubstitution


def test_rub_pays_for_selection_and_for_pls():
    cohort = signal({"HC": 200, "SC": 200}, n_features=12)
    selected = run(cohort, SVM | {"select": {"method": "t-score", "k": 2}}, scheme=RUB).bound
    dichotomies = math.comb(12, 2) * 2 * (1 + 399)
    assert selected.penalty == pytest.approx(math.sqrt(math.log(dichotomies / 0.05) / 800))
    by_pls = run(cohort, "sulcal-svm", scheme=RUB).bound
    assert by_pls.penalty == pytest.approx(bounds.concentration_bound(400, 12))


@pytest.mark.parametrize(
    ("cohort", "recipe", "reason"),
    [
        (noise_cohort({"HC": 56, "SC": 56}, 147), "sulcal-svm", "vacuous"),
        (signal(THREE), SVD_SVM, "two classes"),
        (signal({"HC": 90, "SC": 90}, n_features=2), "auto", "linear"),
        (signal(), {"classifier": {"method": "gsp", "subclasses": [1, 2]}}, "linear"),
        (signal(), {"classifier": {"method": "mlp", "epochs": 1}, "calibrate": False}, "linear"),
        (related(TWO, 5, 0, same_label=True), SVD_SVM, "independent"),
    ],
)
def test_rub_gives_no_number_where_the_bound_does_not_hold(cohort, recipe, reason):
    result = run(cohort, recipe, scheme=RUB)
    assert result.bound.worst_case is result.bound.penalty is result.metrics.accuracy is None
    assert reason in result.bound.reason


@pytest.mark.parametrize("recipe", ["sulcal-svm", SVM | {"select": {"method": "t-score", "k": 1}}])
def test_no_bound_certifies_noise(recipe):
    for seed in range(10):
        result = run(noise_cohort({"HC": 60, "SC": 52}, 147, seed), recipe, scheme=RUB)
        assert all((bound.worst_case or 0) < bound.chance for bound in result.bounds)


def test_the_audit_shows_paper_2s_protocols_finding_a_signal_in_noise():
    names = ["sulcal-svm", "sulcal-pac-bayes", "sulcal-selection"]
    audits = run(noise_cohort({"HC": 56, "SC": 56}, 147, seed=1), audit=names).audit
    assert audits[0].published == pytest.approx(0.73, abs=0.02)
    for audit in audits:
        assert min(audit.published, audit.shuffled.value) > 0.62
        assert audit.leak_free.low < 0.5


def test_the_audit_shows_paper_1s_protocol_finding_a_signal_in_noise():
    cohort = noise_cohort({"HC": 12, "BI": 8, "SC": 10}, 8000)
    (audit,) = run(cohort, audit=True).audit
    assert min(audit.published, audit.shuffled.value) > 0.75
    assert audit.leak_free.low < audit.leak_free.chance


HARMONISED = {"prepare": {"harmonise": True}}
ONE_AWAY = replace(signal(), context=Context(np.array(["home"] * 47 + ["away"])))
PATIENTS_AWAY = replace(signal(), context=Context(np.where(signal().y, "away", "home")))


@pytest.mark.parametrize(
    ("cohort", "settings", "message"),
    [
        (signal({"HC": 30, "SC": 1}), {}, "'SC' has 1 subjects.*at least 3"),
        (signal({"HC": 30}), {}, "two classes"),
        (signal(THREE), {"scheme": {"method": "k-fold", "folds": 12}}, "'BI' has 10.*2 to 10"),
        (signal(), {"scheme": {"method": "k-fold", "subjects": 40}}, "from 6 to 36"),
        (signal(), {"scheme": {"method": "holdout", "test_share": 0.02}}, "at least 0.04"),
        (signal(), {"scheme": {"method": "k-fold", "fold": 3}}, "scheme.k-fold.fold"),
        (signal(), {"scheme": BY_SITE}, "no site column"),
        (with_sites(signal()), {"scheme": BY_SITE, "recipe": HARMONISED}, "ComBat cannot"),
        (PATIENTS_AWAY, {"scheme": BY_SITE}, "Without site 'away', class 'SC' has 0"),
        (PATIENTS_AWAY, {"permutations": 10}, "No label can be shuffled"),
        (ONE_AWAY, {"recipe": HARMONISED}, "'away' as the site.*Merge"),
        (signal(), {"recipe": {"prepare": {"regress_out": ["iq"]}}}, "covariate 'iq'"),
        (signal(), {"recipe": {"classifier": {"method": "gsp", "subclasses": [1]}}}, "1 counts"),
        (signal(THREE), {"audit": ["sulcal-svm"]}, "for two classes"),
        (signal(), {"positive": "BI"}, "use one of 'HC', 'SC'"),
    ],
)
def test_what_the_cohort_cannot_support_is_refused(cohort, settings, message):
    with pytest.raises(InputError, match=message):
        run(cohort, **settings)


def test_too_many_predictions_are_refused_with_the_repeats_that_fit():
    with pytest.raises(LimitError, match="at most 500 `repeats`"):
        run(noise_cohort({"a": 2000, "b": 2000}, 2), scheme={"method": "k-fold", "repeats": 1000})


def test_a_sample_that_a_family_or_two_would_fill_is_refused():
    cohort = replace(noise_cohort({"HC": 12, "SC": 12}, 5), groups=np.arange(24) // 4)
    cohort = replace(cohort, y=cohort.groups % 2)
    with pytest.raises(InputError, match=r"fewer than 3 unrelated groups\. Draw at least 18"):
        run(cohort, SVM, scheme={"subjects": 6})


def test_perfect_scores_of_a_few_subjects_are_not_certain():
    assert run(signal({"HC": 5, "SC": 5}, effect=20), SVM).metrics.auc.low < 0.5
    metrics = run(signal({"HC": 60, "BI": 6, "SC": 6}, effect=8), SVM).metrics
    assert metrics.balanced_accuracy.low < 0.8 < metrics.accuracy.low
