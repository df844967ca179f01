"""Validation, comparison and evaluation as jobs."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.validation_cohorts import gsp_recipe
from neurogsp.errors import InputError
from neurogsp.simulate import simulate_cohort
from neurogsp.validation import compare, evaluate, validate
from neurogsp_worker.inline import run_job
from tests.support.services import add_cohort

GSP = gsp_recipe(k=8, components=3)
ADJUSTED = GSP | {"prepare": {"harmonise": True, "regress_out": ["age", "sex"]}}
COUNTS = {"HC": 30, "SC": 24}
COHORT, NEW = (simulate_cohort(COUNTS, 20, effect=2, seed=seed) for seed in (0, 1))


def result_of(jobs, kind, **request):
    job = run_job(jobs, kind, **request)
    assert job.error is None
    return jobs.result(job)


@pytest.mark.parametrize("scheme", [{"method": "k-fold", "folds": 4}, {"method": "rub"}])
def test_a_validation_job_gives_the_librarys_result(jobs, scheme):
    settings = {"recipe": ADJUSTED, "scheme": scheme, "permutations": 30, "seed": 5}
    found = result_of(jobs, "validation", dataset=add_cohort(jobs, COHORT), **settings)
    assert found == validate(COHORT, **settings, n_jobs=2)


def test_a_comparison_job_gives_the_librarys_result(jobs):
    settings = {"recipes": [GSP, "sulcal-svm"], "sweep": {"over": "components", "values": [1, 2]}}
    found = result_of(jobs, "comparison", dataset=add_cohort(jobs, COHORT), **settings)
    assert found == compare(COHORT, **settings)


def test_shuffles_leave_only_their_scores_behind(jobs):
    dataset = add_cohort(jobs, COHORT)
    few, many = (
        len(jobs.read(run_job(jobs, "validation", dataset=dataset, recipe=GSP, permutations=count)))
        for count in (1, 301)
    )
    assert many - few < 300 * 22


def test_a_refused_request_queues_nothing(jobs):
    scheme = {"method": "k-fold", "folds": 25}
    with pytest.raises(InputError, match="from 2 to 24 `folds`"):
        run_job(jobs, "validation", dataset=add_cohort(jobs, COHORT), scheme=scheme)
    assert not jobs.page().items


@pytest.fixture
def trained_on(jobs):
    dataset = add_cohort(jobs, COHORT)
    result_of(jobs, "training", dataset=dataset, name="m", recipe=ADJUSTED, positive="SC")
    return dataset


def test_a_stored_model_is_scored_on_a_dataset_that_spells_its_names_differently(jobs, trained_on):
    covariates = {name.title(): values for name, values in NEW.context.covariates.items()}
    respelt = replace(
        NEW,
        classes=("hc", "sc"),
        features=tuple(name.upper() for name in NEW.features),
        context=replace(NEW.context, site=np.char.upper(NEW.context.site), covariates=covariates),
    )
    found = result_of(jobs, "evaluation", dataset=add_cohort(jobs, respelt), model="m")
    expected = evaluate(jobs.registry.models.load("m").model, NEW, positive="SC")
    assert (found.model, found.version, found.positive) == ("m", 1, "SC")
    assert (found.metrics, found.permutation) == (expected.metrics, expected.permutation)
    assert [c.variables for c in found.confounds] == [c.variables for c in expected.confounds]
    assert "54 subject ids" in found.notes[0]


def test_a_model_is_never_scored_on_its_own_training_subjects(jobs, trained_on):
    with pytest.raises(InputError, match="trained on this dataset"):
        run_job(jobs, "evaluation", dataset=trained_on, model="m")
    one_old = replace(NEW, X=np.vstack([NEW.X[:-1], COHORT.X[7]]).astype(np.float32))
    with pytest.raises(InputError, match="same features as one of these"):
        run_job(jobs, "evaluation", dataset=add_cohort(jobs, one_old), model="m")


def test_the_result_says_when_the_training_dataset_is_gone(jobs, trained_on):
    jobs.delete_dataset(trained_on)
    found = result_of(jobs, "evaluation", dataset=add_cohort(jobs, NEW), model="m", permutations=0)
    assert "can no longer be read" in found.notes[0]
