"""Whole jobs, run in this process."""

import logging
import os
import shutil
import stat
from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from neurogsp.errors import InputError
from neurogsp.simulate import simulate_cohort
from neurogsp.training import train
from neurogsp_worker.errors import NotFound, StorageError
from neurogsp_worker.inline import run_job, run_queued
from neurogsp_worker.kinds.base import PartOutput
from neurogsp_worker.ledger import tables
from neurogsp_worker.ledger.claims import Claims, WorkerInfo
from neurogsp_worker.logs import JsonFormatter
from tests.support.services import add_cohort, scratch_settings
from tests.worker.conftest import files_holding, submit


def test_training_stores_what_the_library_trains(jobs, dataset, cohort):
    job = run_job(jobs, "training", dataset=dataset, name="m", seed=3)
    result, stored = jobs.result(job), jobs.registry.models.load("m")
    assert (job.progress, result.version, result.aliases) == (1, 1, ["production"])
    assert np.array_equal(
        stored.model.posteriors(cohort.X), train(cohort, seed=3).posteriors(cohort.X)
    )
    origin = stored.info.provenance
    assert (origin.job, origin.seed, origin.libraries["numpy"]) == (job.id, 3, np.__version__)
    assert origin.datasets == {dataset: jobs.registry.datasets.info(dataset).sha256}


def test_classes_and_positive_set_the_class_order(jobs, dataset):
    job = run_job(jobs, "training", dataset=dataset, name="m", classes=["SC", "HC"], positive="SC")
    assert jobs.result(job).classes == ["HC", "SC"]
    assert jobs.result(job).class_counts == {"HC": 14, "SC": 12}


def test_old_and_new_datasets_together_make_the_next_version(jobs, dataset):
    new = simulate_cohort({"SC": 3, "HC": 4}, n_features=12, seed=1)
    added = add_cohort(jobs, replace(new, subjects=tuple(f"new-{n}" for n in range(7))))
    run_job(jobs, "training", dataset=dataset, name="m")
    result = jobs.result(run_job(jobs, "training", dataset=[dataset, added], name="m"))
    assert (result.version, result.aliases) == (2, [])
    assert result.class_counts == {"HC": 18, "BI": 10, "SC": 15}


def test_what_cannot_work_is_refused_before_it_is_queued(jobs, make_jobs, dataset):
    lonely = add_cohort(jobs, simulate_cohort({"HC": 20, "SC": 1}, n_features=4))
    for request, message in [
        ({"dataset": lonely}, "'SC' has 1 subject"),
        ({"dataset": [dataset, dataset]}, "twice"),
        ({"dataset": dataset, "classes": ["HC", "XX"]}, "No class 'XX'"),
        ({"dataset": dataset, "classes": ["HC", "SC"], "positive": "BI"}, "`positive` is 'BI'"),
    ]:
        with pytest.raises(InputError, match=message):
            submit(jobs, kind="training", name="m", **request)
    with pytest.raises(InputError, match="MiB of memory"):
        submit(make_jobs(worker_memory="1KiB"), dataset, "training", name="m")
    with pytest.raises(NotFound, match="ds_0"):
        submit(jobs, "ds_0", "training", name="m")
    with pytest.raises(ValidationError, match="cannot be a name"):
        submit(jobs, dataset, "training", name="../m")
    assert jobs.page().items == []
    assert not list((jobs.registry.root / "jobs").iterdir())


def test_a_failure_gives_a_reason_and_logs_no_subject(jobs, dataset, caplog):
    caplog.set_level(logging.INFO)
    caplog.handler.setFormatter(JsonFormatter())
    bug = run_job(jobs, "scripted", dataset=dataset, flaw="raise")
    refusal = run_job(jobs, "scripted", dataset=dataset, flaw="refuse")
    assert (bug.status, refusal.status) == ("failed", "failed")
    assert "internal error (KeyError)" in bug.error
    assert refusal.error == "trouble with sim-001"
    assert "in run_part" in caplog.text
    assert "sim-001" not in caplog.text + bug.error


def test_deleting_a_dataset_removes_every_trace_of_its_subjects(jobs, dataset, cohort):
    root = jobs.registry.root
    made = [
        run_job(jobs, "training", dataset=dataset, name="m"),
        run_job(jobs, "scripted", dataset=dataset),
        run_job(jobs, "scripted", dataset=dataset, flaw="refuse"),
        submit(jobs, dataset),
    ]
    output = PartOutput({"subjects": cohort.subjects})
    jobs.registry.results.write_part(made[-1].id, 0, output)
    shutil.copytree(root / "jobs" / made[-1].id, root / "scratch" / f"{made[-1].id}.killed")
    traces = (b"sim-001", cohort.X[0].tobytes())
    assert root / "ledger.sqlite" in files_holding(root, traces[0])
    assert files_holding(root, traces[1])

    deletion = jobs.delete_dataset(dataset)

    with pytest.raises(StorageError):  # A worker that has not heard yet.
        jobs.registry.results.write_part(made[-1].id, 1, output)
    assert [files_holding(root, trace) for trace in traces] == [[], []]
    assert deletion.deleted_jobs == [job.id for job in made]
    assert [(ref.model, ref.version) for ref in deletion.remaining_models] == [("m", 1)]
    assert jobs.page().items == jobs.registry.datasets.page().items == []
    assert jobs.registry.models.load("m").version == 1


def test_files_are_private_whatever_the_umask(make_jobs, cohort, tmp_path):
    before = os.umask(0)
    try:
        jobs = make_jobs(tmp_path / "odd ?%# name")
        run_job(jobs, "training", dataset=add_cohort(jobs, cohort), name="m")
        assert jobs.broker_is_up()
    finally:
        os.umask(before)
    paths = [jobs.registry.root, *jobs.registry.root.rglob("*")]
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o600, 0o700}


def test_a_crash_at_any_write_of_a_training_job_leaves_one_whole_version(
    jobs, make_jobs, dataset, cohort, tmp_path, monkeypatch
):
    """A copy of the registry at each fsync is what kill -9 would leave there."""
    job, wrecks, fsync = submit(jobs, dataset, "training", name="m"), [], os.fsync

    def copying_fsync(descriptor):
        wrecks.append(shutil.copytree(jobs.registry.root, tmp_path / f"wreck{len(wrecks)}"))
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", copying_fsync)
        run_queued(jobs)
    expected = jobs.read(jobs.get(job.id))
    assert len(wrecks) > 10
    for wreck in wrecks:
        survivor = make_jobs(wreck)
        with survivor.database.write() as connection:
            connection.execute(tables.parts.update().values(lease_until=0))
        Claims(survivor.database, survivor.settings, WorkerInfo("w", 1, 2**30)).sweep()
        run_queued(survivor)
        assert survivor.read(survivor.get(job.id)) == expected
        assert survivor.registry.models.index("m") == jobs.registry.models.index("m")
        assert survivor.registry.models.load("m").version == 1


def test_settings_name_a_wrong_url_without_repeating_it(tmp_path):
    with pytest.raises(ValidationError, match="must begin with postgresql") as caught:
        scratch_settings(tmp_path, database_url="mysql://user:secret@host/db")
    assert "secret" not in str(caught.value)
