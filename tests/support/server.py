"""One real server for the whole session, and what its tests do again and again."""

import time

import pytest
from click.testing import CliRunner

from neurogsp.simulate import simulate_cohort
from neurogsp_service.cli import main
from neurogsp_service.local_server import LocalServer

# At the shipped priority, a worker gets no time at all on a machine that is busy with other tests.
TEST_SETTINGS = {"NEUROGSP_WORKERS": "1", "NEUROGSP_WORKER_NICE": "0"}


@pytest.fixture(scope="session")
def server():
    with LocalServer(TEST_SETTINGS) as running:
        yield running


@pytest.fixture(scope="session")
def api(server):
    with server.client() as client:
        yield client


@pytest.fixture(scope="session")
def simulated(api):
    """The id of a simulated dataset, on which the model `simulated` is trained."""
    cohort = simulate_cohort({"HC": 40, "BI": 30, "SC": 30}, n_features=20, effect=2)
    rows = [
        {"subject_id": subject, "diagnosis": cohort.classes[label], "site": site, "age": age}
        | dict(zip(cohort.features, values, strict=True))
        for subject, label, site, age, values in zip(
            cohort.subjects,
            cohort.y,
            cohort.context.site,
            cohort.context.covariates["age"].tolist(),
            cohort.X.tolist(),
            strict=True,
        )
    ]
    dataset = ok(api.post("/v1/datasets", json={"subjects": rows}))["id"]
    run_job(api, "training", dataset=dataset, name="simulated")
    return dataset


@pytest.fixture(scope="session")
def newcomers():
    """New subjects of the population of `simulated`."""
    return simulate_cohort({"HC": 10, "BI": 10, "SC": 10}, n_features=20, effect=2, seed=1)


@pytest.fixture(scope="session")
def keys(server):
    """Runs `neurogsp keys` on the server's registry, and gives what it printed."""

    def run(*arguments):
        environment = {"NEUROGSP_REGISTRY": str(server.registry), "NEUROGSP_DATABASE_URL": None}
        result = CliRunner(env=environment).invoke(main, ["keys", *arguments])
        return result.output.strip()

    return run


def ok(response):
    """The JSON of an answer that must have succeeded."""
    assert response.is_success, response.text
    return response.json()


def refusal(response, status):
    """The `detail` of an answer that must be a problem with this status."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    assert response.json()["request_id"] == response.headers["x-request-id"]
    return response.json()["detail"]


def finished(api, job):
    while job["status"] in ("queued", "running"):
        job = ok(api.get(f"/v1/jobs/{job['id']}", params={"wait": 30}))
    return job


def run_job(api, kind, **request):
    """The job, once it has succeeded."""
    job = finished(api, ok(api.post(f"/v1/jobs/{kind}", json=request)))
    assert job["status"] == "succeeded", job["error"]
    return job


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(0.02)
    return value
