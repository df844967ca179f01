"""A real full disk: a small tmpfs, mounted where only the test's own process can see it."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from neurogsp.simulate import simulate_cohort
from neurogsp_worker.errors import StorageError
from neurogsp_worker.inline import run_job, run_queued
from neurogsp_worker.jobs import Jobs
from tests.support import require
from tests.support.services import add_cohort, scratch_settings
from tests.worker.conftest import ALL_KINDS, submit


def test_a_full_disk_gives_a_clear_error_and_no_half_model(tmp_path):
    script = 'mount -t tmpfs -o size=2m tmpfs "$0" && exec "$@"'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
    try:
        subprocess.run([*on_small_disk, "true"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        require(False, "a tmpfs cannot be mounted in a private namespace")
    scenario = [*on_small_disk, sys.executable, "-m", __name__, tmp_path]
    ran = subprocess.run(scenario, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert ran.returncode == 0, ran.stderr


def fill(disk, leave):
    with (disk / "filler").open("ab", buffering=0) as filler:
        with suppress(OSError):
            while filler.write(bytes(4096)):
                pass
        filler.truncate(filler.tell() - leave)


def scenario(disk):
    jobs = Jobs(scratch_settings(disk / "registry"), ALL_KINDS)
    cohort = simulate_cohort({"HC": 20, "SC": 20}, n_features=500)
    dataset = add_cohort(jobs, cohort)
    assert "disk is full" in run_job(jobs, "scripted", dataset=dataset, flaw="huge").error

    for free in (0, 4096, 40_960):
        (disk / "filler").unlink(missing_ok=True)
        job = submit(jobs, dataset, "training", name="m")
        fill(disk, free)
        run_queued(jobs)
        assert "disk is full" in jobs.get(job.id).error
        with pytest.raises(StorageError, match="disk is full"):
            add_cohort(jobs, cohort)
        assert not list(jobs.registry.root.glob("models/*/versions/*"))
        assert not list(jobs.registry.root.glob("scratch/*"))

    (disk / "filler").unlink()
    assert jobs.result(run_job(jobs, "training", dataset=dataset, name="m")).version == 1
    fill(disk, 0)
    assert len(jobs.delete_dataset(dataset).deleted_jobs) == 5


if __name__ == "__main__":
    scenario(Path(sys.argv[1]))
