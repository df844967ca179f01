"""Two API processes and a worker that share only Redis, PostgreSQL and the registry."""

import signal
import time
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import psutil
import pytest
from click.testing import CliRunner

from benchmarks.servers import Worker, gone, signal_each, wait_for
from neurogsp.readers import Dataset
from neurogsp.simulate import simulate_cohort
from neurogsp_service.cli import main
from neurogsp_service.local_server import LocalServer
from neurogsp_worker.registry import Registry
from tests.support.server import TEST_SETTINGS, finished, ok, run_job

COHORT = simulate_cohort({"HC": 20, "SC": 20}, n_features=12)
SUBJECTS = {"subjects": [{"features": COHORT.X[0].tolist()}]}


@pytest.fixture(scope="module")
def hospital(redis_server, postgres_server):
    env = {
        "NEUROGSP_BROKER_URL": redis_server.url[:-1] + "8",
        "NEUROGSP_DATABASE_URL": postgres_server.new_database(),
        "NEUROGSP_LEASE_SECONDS": "4",
    }
    with ExitStack() as stack:
        first = stack.enter_context(LocalServer(env))
        second = stack.enter_context(LocalServer(env, first.registry))
        env["NEUROGSP_REGISTRY"] = str(first.registry)
        worker = stack.enter_context(Worker(env | TEST_SETTINGS))
        a, b = (stack.enter_context(server.client()) for server in (first, second))
        dataset = Registry(first.registry).datasets.add(Dataset(COHORT)).id
        for seed in range(2):
            run_job(a, "training", dataset=dataset, name="m", seed=seed)
        yield SimpleNamespace(**locals())


def predict(api, **options):
    return api.post("/v1/models/m/predict", json=SUBJECTS, **options)


def within_a_second(condition):
    """Only a request sent after the second has passed may not see the old state."""
    deadline = time.monotonic() + 1
    while True:
        is_late = time.monotonic() > deadline
        if condition():
            return
        assert not is_late
        time.sleep(0.02)


def test_a_promotion_and_a_rollback_reach_the_other_api(hospital):
    assert ok(predict(hospital.b))["version"] == 1
    ok(hospital.a.put("/v1/models/m/aliases/production", json={"version": 2}))
    within_a_second(lambda: ok(predict(hospital.b))["version"] == 2)
    ok(hospital.b.post("/v1/models/m/aliases/production/rollback"))
    within_a_second(lambda: ok(predict(hospital.a))["version"] == 1)


def test_a_revoked_key_reaches_every_api(hospital):
    def keys(*arguments):
        result = CliRunner().invoke(main, ["keys", *arguments], env=hospital.env)
        assert result.exit_code == 0, result.output
        return result.stdout.strip()

    headers = {"Authorization": f"Bearer {keys('create', 'ward', '--scope', 'predict')}"}

    def statuses():
        return {predict(api, headers=headers).status_code for api in (hospital.a, hospital.b)}

    wait_for(lambda: statuses() == {200}, "the new key to work")
    keys("revoke", "ward")
    within_a_second(lambda: statuses() == {401})


def test_a_submission_retried_at_the_other_api_makes_one_job(hospital):
    request = {
        "json": {"dataset": hospital.dataset, "name": "once"},
        "headers": {"Idempotency-Key": "k"},
    }
    first, retry = (
        ok(api.post("/v1/jobs/training", **request)) for api in (hospital.a, hospital.b)
    )
    assert first["id"] == retry["id"]
    assert finished(hospital.b, retry)["result"]["version"] == 1


def test_predictions_go_on_while_the_database_is_away(hospital, postgres_server):
    expected = ok(predict(hospital.a))
    postgres_server.stop()
    try:
        assert hospital.a.get("/v1/jobs").status_code == 503
        assert ok(predict(hospital.a))["predictions"] == expected["predictions"]
    finally:
        postgres_server.start()
    ok(hospital.a.get("/v1/jobs"))


def test_everything_is_killed_in_the_middle_of_a_permutation_job(hospital, redis_server):
    a, b = hospital.a, hospital.b
    request = {"dataset": hospital.dataset, "permutations": 300}
    expected = run_job(a, "validation", **request)["result"]
    job = ok(a.post("/v1/jobs/validation", json=request))
    parts = hospital.first.registry / "jobs" / job["id"] / "parts"
    wait_for((parts / "1.npz").exists, "the first parts")
    hospital.worker.kill()
    hospital.first.process.kill()
    redis_server.kill()
    try:
        first_part = (parts / "0.npz").stat()
        assert ok(b.get(f"/v1/jobs/{job['id']}"))["status"] == "running"
        assert ok(predict(b))["version"] == 1
        wait_for(lambda: "broker" in ok(b.get("/health/ready"))["down"], "readiness to say so")
    finally:
        redis_server.start()
    hospital.first.start()
    hospital.worker.start()

    def has_ended():
        with suppress(FileNotFoundError):
            assert (parts / "0.npz").stat().st_mtime_ns == first_part.st_mtime_ns, "it was redone"
        return not parts.exists()

    wait_for(has_ended, "the job to end")
    assert finished(a, job)["result"] == expected


def test_serve_replaces_its_worker_and_takes_it_along_when_killed():
    with LocalServer(TEST_SETTINGS) as server, server.client() as api:
        dataset = Registry(server.registry).datasets.add(Dataset(COHORT)).id
        wait_for(lambda: "Worker ready" in server.log.read_text(), "the worker")
        root = psutil.Process(server.process.pid)
        (supervisor,) = (child for child in root.children() if child.children())
        signal_each([supervisor], signal.SIGKILL)
        run_job(api, "training", dataset=dataset, name="m")
        family = root.children(recursive=True)
        root.kill()
        wait_for(lambda: all(map(gone, family)), "every process to end", 30)
