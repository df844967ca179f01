import json
import logging
import re
import signal
import socket

import psutil
import pytest
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

from neurogsp_service.cli import main
from neurogsp_service.local_server import LocalServer
from neurogsp_service.problems import answer_error
from neurogsp_worker.logs import JsonFormatter
from tests.support.server import TEST_SETTINGS, eventually, ok, refusal


def test_the_first_start_is_safe_and_ctrl_c_stops_everything():
    with LocalServer(TEST_SETTINGS | {"NEUROGSP_API_KEY": ""}) as server:
        (key,) = re.findall(r"NEUROGSP_API_KEY=(\S+)", server.log.read_text())
        with server.client(key) as api:
            eventually(lambda: ok(api.get("/health/ready"))["status"] == "ok", 60)
            ok(api.get("/v1/audit"))
        process = psutil.Process(server.process.pid)
        listening = [c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"]
        assert listening == ["127.0.0.1"]

        children = process.children(recursive=True)
        assert len(children) >= 3
        for member in (process, *children):  # as a terminal does
            member.send_signal(signal.SIGINT)
        assert server.process.wait(30) == 0
        eventually(lambda: not any(map(is_alive, children)))
        assert not re.search("Traceback|Warning|error", server.log.read_text())
        for path in (server.registry, *server.registry.rglob("*")):
            assert path.stat().st_mode & 0o077 == 0, path
            assert path.is_dir() or key.encode() not in path.read_bytes()

        server.env["NEUROGSP_WORKERS"] = "0"
        server.start()
        with server.client(key) as api:
            ok(api.get("/v1/models"))
        assert server.log.read_text().count("NEUROGSP_API_KEY=") == 1


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_port_in_use_is_named(server, tmp_path):
    port = server.url.rpartition(":")[2]
    runner = CliRunner(env={"NEUROGSP_REGISTRY": str(tmp_path)})
    result = runner.invoke(main, ["serve", "--port", port])
    assert (result.exit_code, f"port {port}: Address already in use" in result.output) == (1, True)


def test_unknown_addresses_and_methods_are_problems(api):
    assert "/docs" in refusal(api.get("/v1/nothing"), 404)
    response = api.get("/v1/models/any/predict")
    refusal(response, 405)
    assert response.headers["allow"] == "POST"
    assert api.head("/health/live").status_code == 200


def test_a_body_past_the_limit_is_refused_declared_or_not(api):
    piece = b" " * 2**19
    assert "1,048,576 bytes" in refusal(api.post("/v1/jobs/training", content=piece * 3), 413)
    refusal(api.post("/v1/jobs/training", content=iter([piece] * 3)), 413)


@pytest.mark.parametrize(("known", "status"), [(False, b"401"), (True, b"413")])
def test_a_refusal_does_not_wait_for_the_body(api, server, known, status):
    head = (
        f"POST /v1/datasets HTTP/1.1\r\nHost: here\r\nContent-Length: {10**12}\r\n"
        f"Authorization: Bearer {server.key if known else 'wrong'}\r\n\r\n"
    )
    with socket.create_connection((api.base_url.host, api.base_url.port), 30) as connection:
        connection.sendall(head.encode())
        assert connection.recv(100).split()[1] == status


def test_a_client_that_offers_http2_is_answered(api, simulated):
    """Java's standard client does so on every request."""
    offer = {
        "Connection": "Upgrade, HTTP2-Settings",
        "Upgrade": "h2c",
        "HTTP2-Settings": "AAMAAABk",
    }
    body = {"subjects": [{"features": [0] * 20}]}
    for _ in range(2):
        assert (
            ok(api.post("/v1/models/simulated/predict", json=body, headers=offer))["version"] == 1
        )


def test_each_request_is_a_json_line_with_its_id(api, server):
    api.get("/v1/models/absent?x=1", headers={"X-Request-ID": "trace-1"})
    (line,) = eventually(lambda: re.findall(r'.*"trace-1".*\n', server.log.read_text()))
    assert (json.loads(line)["route"], json.loads(line)["status"]) == ("/v1/models/{name}", 404)
    unsafe = api.get("/health/live", headers={"X-Request-ID": 'a"b'})
    assert re.fullmatch(r"[\w-]+", unsafe.headers["x-request-id"])


def test_a_crash_shows_its_text_neither_to_the_caller_nor_in_the_log(caplog):
    with caplog.at_level(logging.ERROR):
        response = answer_error(KeyError("patient-zero"), "/v1/any", "id-1")
    line = JsonFormatter().format(caplog.records[0])
    assert response.status_code == 500
    assert (json.loads(line)["exception"], json.loads(line)["request_id"]) == ("KeyError", "id-1")
    assert "patient-zero" not in line + response.body.decode()


def test_metrics_count_latency_and_unusual_subjects(api, simulated, newcomers):
    def sample(name, **labels):
        families = text_string_to_metric_families(api.get("/metrics").text)
        samples = [s for family in families for s in family.samples if s.name == f"neurogsp_{name}"]
        return sum(s.value for s in samples if labels.items() <= s.labels.items())

    def counts():
        return [
            sample("request_duration_seconds_count", route="/v1/models/{name}/predict"),
            sample("subjects_total", model="simulated"),
            sample("out_of_distribution_subjects_total", model="simulated"),
        ]

    before = counts()
    subjects = [{"features": (scale * newcomers.X[0]).tolist()} for scale in (1, 1, 100)]
    ok(api.post("/v1/models/simulated/predict", json={"subjects": subjects}))
    after = counts()
    assert [now - then for now, then in zip(after, before, strict=True)] == [1, 3, 1]
    assert sample("out_of_distribution_share", model="simulated") == after[2] / after[1]
    assert sample("live_workers") == 1
