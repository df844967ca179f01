"""Registries and backups written by every format version still work."""

import json
import shutil

import numpy as np
import pytest

from neurogsp_worker.backup import restore
from neurogsp_worker.inline import run_queued
from neurogsp_worker.registry.manifest import FORMAT_VERSION
from tests.worker.store_registry import STORED


@pytest.mark.parametrize("source", ["registry", "backup"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_registry_serves_and_trains(make_jobs, tmp_path, version, source):
    shutil.unpack_archive(STORED / f"format-{version}.tar.xz", tmp_path)
    expected, jobs = (
        json.loads((tmp_path / "expected.json").read_text()),
        make_jobs(tmp_path / source),
    )
    if source == "backup":
        assert restore(jobs.settings, tmp_path / "backup.tar") == []
    models, cohort = jobs.registry.models, jobs.registry.datasets.load(expected["dataset"]).cohort

    for number, posteriors in expected["posteriors"].items():
        model = models.load("m", number).model
        np.testing.assert_allclose(
            model.posteriors(cohort.X, cohort.context), posteriors, atol=1e-6
        )
    assert [change.version for change in models.history("m")] == [1, 2]
    run_queued(jobs)
    was_queued, validation, *_ = (jobs.result(job) for job in jobs.page().items)
    assert was_queued.version == len(expected["posteriors"]) + 1
    assert len(validation.permutation.null_scores) == 19
