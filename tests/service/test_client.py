import resource
import socket
import subprocess
import sys

import httpx
import pytest

from neurogsp_service.client import ApiError, Client, ClientError, JobFailed, Unreachable, answers
from neurogsp_service.client.connection import Connection
from neurogsp_service.client.uploads import multipart, named_files
from tests.support.server import ok

HEAVY = {"numpy", "numba", "fastapi", "sqlalchemy", "matplotlib"}


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url, server.key) as connected:
        yield connected


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("main(['--help'], standalone_mode=False)", HEAVY | {"httpx", "pydantic", "rich"}),
        ("[main.get_command(None, n) for n in ('demo', 'validate', 'predict', 'models')]", HEAVY),
    ],
)
def test_commands_and_client_load_no_heavy_module(code, unwanted):
    script = f"import sys; from neurogsp_service.cli import main; {code}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not unwanted & set(loaded.stdout.splitlines()[-1].split())


def test_every_typed_field_is_in_the_openapi_document(api):
    schemas = ok(api.get("/openapi.json"))["components"]["schemas"]
    for name, answer in vars(answers).items():
        if isinstance(answer, type) and issubclass(answer, answers.Answer) and answer.model_fields:
            schema = schemas["TrainingJob" if name == "Job" else name]
            assert set(answer.model_fields) <= set(schema["properties"]), name


def test_subjects_in_memory_get_the_servers_answer(client, api, simulated, newcomers):
    subjects = [{"id": "a", "features": newcomers.X[0].tolist()}]
    body = {"subjects": subjects, "coverage": 0.8}
    expected = ok(api.post("/v1/models/simulated/predict", json=body))["predictions"][0]
    prediction = client.predict("simulated", subjects, coverage=0.8).predictions[0]
    assert prediction.model_dump(exclude_unset=True) == expected
    explanation = client.explain("simulated", subjects, version=1, top=3).explanations[0]
    assert len(explanation.contributions["SC"]) == 3


def test_a_refusal_carries_the_servers_words(client):
    with pytest.raises(ApiError, match="There is no model 'a\\?b#c'") as refused:
        client.models.get("a?b#c")
    assert refused.value.status == 404
    assert refused.value.request_id
    with pytest.raises(ClientError, match="only dots"):
        client.datasets.delete("..")


def test_waiting_ends_in_a_timeout_or_a_failure(client, simulated):
    request = {"dataset": simulated, "permutations": 100_000}
    job = client.jobs.submit("validation", "client-once", **request)
    assert client.jobs.submit("validation", "client-once", **request).id == job.id
    with pytest.raises(TimeoutError):
        client.jobs.wait(job.id, timeout=0.05)
    client.jobs.cancel(job.id)
    with pytest.raises(JobFailed, match="was cancelled"):
        client.jobs.wait(job.id)
    with pytest.raises(ApiError, match="has no report"):
        client.jobs.report(job.id)


def test_lists_follow_every_page(client, server, simulated):
    client.jobs.cancel(client.jobs.submit("validation", dataset=simulated).id)
    one_by_one = Connection(server.url, server.key, 60, 0).pages(answers.Job, "/v1/jobs", limit="1")
    listed = [job.id for job in client.jobs.list()]
    assert [job.id for job in one_by_one] == listed
    assert len(listed) > 1


def test_a_submission_is_sent_again_with_the_same_key(client, simulated, monkeypatch):
    real, sent = httpx.Client.send, []

    def lose_first_answer(self, request, **options):
        response = real(self, request, **options)
        sent.append(response.json()["id"])
        if len(sent) == 1:
            raise httpx.ReadError("lost")
        return response

    monkeypatch.setattr(httpx.Client, "send", lose_first_answer)
    job = client.jobs.submit("validation", dataset=simulated)
    assert sent == [job.id, job.id]
    client.jobs.cancel(job.id)


def test_a_server_that_is_down_is_named(closed_port):
    with Client(closed_port, "key") as client, pytest.raises(Unreachable, match=closed_port):
        client.models.get("any")


def test_a_proxy_never_sees_a_local_call(server, simulated, closed_port, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", closed_port)
    with Client(server.url, server.key) as client:
        assert client.models.get("simulated").name == "simulated"


def test_more_files_than_can_be_open_are_sent_under_their_folders(tmp_path):
    for i in range(300):
        (tmp_path / "maps" / f"sub-{i}").mkdir(parents=True)
        (tmp_path / "maps" / f"sub-{i}" / "dmn.nii").write_text(f"<{i}>")
    (tmp_path / "maps" / ".DS_Store").touch()
    assert set(named_files([tmp_path / "maps"])) == {f"maps/sub-{i}/dmn.nii" for i in range(300)}
    shares, limits = [], resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        request = httpx.Request("POST", "/", **multipart(tmp_path / "maps", {}, shares.append))
        body = request.read()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert all(f"<{i}>".encode() in body for i in range(300))
    assert int(request.headers["Content-Length"]) == len(body)
    assert shares[-1] == 1
