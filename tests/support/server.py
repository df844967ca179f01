"""One real server for the whole session, and what its tests do again and again."""

import time

import pytest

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


def ok(response):
    """The JSON of an answer that must have succeeded."""
    assert response.is_success, response.text
    return response.json()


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
