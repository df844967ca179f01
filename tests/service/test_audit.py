from contextlib import closing

import httpx
import psutil
import pytest

from neurogsp_service.audit import trail
from neurogsp_service.audit.schemas import AuditQuery
from neurogsp_service.audit.search import search
from neurogsp_service.audit.trail import AuditTrail
from neurogsp_service.call import Call
from neurogsp_service.local_server import LocalServer
from tests.support import require
from tests.support.server import ok, refusal

PREDICT = "/v1/models/simulated/predict"


def subjects(*ids):
    return {"subjects": [{"id": subject, "features": [0] * 20} for subject in ids]}


def records(api, **filters):
    return ok(api.get("/v1/audit", params=filters))["items"]


def test_an_admin_finds_who_asked_about_a_subject(api, keys, simulated):
    key = {"Authorization": f"Bearer {keys('create', 'radiology', '--scope', 'predict')}"}
    ok(
        api.post(
            PREDICT, json=subjects("MRN-1", "MRN-2"), headers=key | {"X-Request-ID": "visit-9"}
        )
    )
    ok(api.post("/v1/models/simulated/explain", json=subjects("MRN-2") | {"method": "lime"}))
    ok(api.post(PREDICT, json=subjects("MRN-3")))
    refusal(api.delete("/v1/models/simulated", headers=key), 403)
    explained, predicted = records(api, subject="MRN-2")
    assert (explained["action"], explained["version"]) == ("explain", 1)
    assert explained["subjects"] == predicted["subjects"][1:]
    assert [
        predicted[field] for field in ("caller", "request_id", "model", "version", "status")
    ] == [*("radiology", "visit-9", "simulated", 1, 200)]
    assert [record["action"] for record in records(api, caller="radiology")] == [
        "refused",
        "predict",
    ]


def test_changes_and_strangers_are_recorded_once_each(api, simulated):
    assert [r["status"] for r in records(api, action="upload") if r["dataset"] == simulated] == [
        201
    ]
    assert records(api, action="train", model="simulated")[-1]["dataset"] == simulated
    for response, action in (
        (api.put("/v1/models/simulated/aliases/audited", json={"version": 1}), "promote"),
        (api.delete("/v1/models/simulated/aliases/audited"), "delete"),
        (api.get("/v1/jobs", headers={"Authorization": ""}), "refused"),
    ):
        (record,) = records(api, request_id=response.headers["x-request-id"])
        assert (record["action"], record["status"]) == (action, response.status_code)


def test_a_prediction_that_cannot_be_recorded_is_not_given_and_kill_loses_none(
    api, server, simulated
):
    require(hasattr(psutil, "RLIMIT_FSIZE"), "another process's limits can be set only on Linux")
    with LocalServer({"NEUROGSP_WORKERS": "0"}, server.registry) as other, other.client() as client:
        ok(client.post(PREDICT, json=subjects("before")))
        process = psutil.Process(other.process.pid)
        usual = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (0, usual[1]))
        assert "audit trail" in refusal(client.post(PREDICT, json=subjects("unrecorded")), 503)
        assert "audit trail" in refusal(client.delete("/v1/models/simulated"), 503)
        ready = client.get("/health/ready")
        assert (ready.status_code, "audit" in ready.json()["down"]) == (503, True)
        process.rlimit(psutil.RLIMIT_FSIZE, usual)
        answered = [client.post(PREDICT, json=subjects("last words")) for _ in range(20)]
        other.process.kill()
        other.process.wait()
        with pytest.raises(httpx.TransportError):
            client.get("/health/live")
    found = [record["request_id"] for record in records(api, subject="last words")]
    assert found == [response.headers["x-request-id"] for response in reversed(answered)]


def test_pages_run_newest_first_across_processes_and_files(tmp_path, monkeypatch):
    monkeypatch.setattr(trail, "FILE_BYTES", 1000)
    monkeypatch.setattr(trail.time, "time_ns", lambda: 10**18)  # so that times tie across files
    with closing(AuditTrail(tmp_path)) as one, closing(AuditTrail(tmp_path)) as two:
        for number in range(30):
            (one, two)[number % 2].append(Call(str(number), subjects=["s"]), "predict", "r", 200)
    with next(one.folder.glob("*.jsonl")).open("ab") as file:
        file.write(b'{"time":10')
    found, after = [], None
    while not found or after:
        page = search(one.folder, AuditQuery(limit=7, after=after), two.hashes(["s"])[0])
        found, after = found + page.items, page.next
    assert sorted(int(record.request_id) for record in found) == list(range(30))
    assert [r.time for r in found] == sorted((r.time for r in found), reverse=True)
    window = AuditQuery(since=found[9].time, until=found[3].time)
    assert search(one.folder, window, None).items == found[4:10]


def test_a_change_cut_short_stays_visible_and_hashes_are_keyed(tmp_path):
    with closing(AuditTrail(tmp_path / "a")) as ours, closing(AuditTrail(tmp_path / "b")) as other:
        ours.append(Call("cut short"), "delete", "r", None)
        began = ours.append(Call("whole"), "delete", "r", None)
        ours.append(Call("whole"), "delete", "r", 204, began)
    found = search(ours.folder, AuditQuery(), None).items
    assert [(r.request_id, r.status) for r in found] == [("whole", 204), ("cut short", None)]
    assert ours.hashes(["s"]) != other.hashes(["s"])
