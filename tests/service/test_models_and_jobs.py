import io

import joblib
import numpy as np
import pandas
import pytest

from neurogsp_service.jobs.schemas import Job
from tests.support.server import finished, ok, refusal, run_job

QUICK = {"classifier": {"method": "gsp"}, "calibrate": False}


def ask(api, name, newcomers, **query):
    subjects = [{"features": row} for row in newcomers.X.tolist()]
    return api.post(f"/v1/models/{name}/predict", json={"subjects": subjects}, params=query)


def test_a_models_life(api, simulated, newcomers):
    def serving(**query):
        return ok(ask(api, "life", newcomers, **query))["version"]

    run_job(api, "training", dataset=simulated, name="life", recipe=QUICK)
    assert serving() == 1
    run_job(api, "training", dataset=simulated, name="life", recipe=QUICK, classes=["HC", "SC"])
    assert (serving(), serving(version=2)) == (1, 2)
    assert ok(api.get("/v1/models/life/versions/2"))["classes"] == ["HC", "SC"]
    assert "earlier" in refusal(api.post("/v1/models/life/aliases/production/rollback"), 409)

    model = ok(api.put("/v1/models/life/aliases/production", json={"version": 2}))
    assert serving() == 2
    assert (model["versions"], model["aliases"]) == ([1, 2], {"production": 2})
    assert model["features"] == list(newcomers.features)
    assert list(model["provenance"]["datasets"]) == [simulated]
    assert "production" in refusal(api.delete("/v1/models/life/versions/2"), 409)
    ok(api.post("/v1/models/life/aliases/production/rollback"))
    assert serving() == 1

    ok(api.put("/v1/models/life/aliases/trial", json={"version": 2}))
    assert serving(version="trial") == 2
    assert api.delete("/v1/models/life/aliases/trial").status_code == 204
    assert api.delete("/v1/models/life/versions/2").status_code == 204
    assert "'2'" in refusal(ask(api, "life", newcomers, version=2), 404)
    assert api.delete("/v1/models/life").status_code == 204
    assert "'life'" in refusal(ask(api, "life", newcomers), 404)
    assert [change["action"] for change in ok(api.get("/v1/models/life/history"))["items"]] == [
        *("promote", "promote", "rollback", "promote"),
        *("remove-alias", "delete-version", "delete-model"),
    ]


@pytest.mark.parametrize("name", ["../escape", "a/b", "..", "", "x" * 65])
def test_a_name_cannot_leave_the_registry(api, simulated, name):
    response = api.post("/v1/jobs/training", json={"dataset": simulated, "name": name})
    assert "name" in refusal(response, 422)


def test_an_alias_is_never_numeric_nor_a_path(api, simulated):
    assert "number" in refusal(api.put("/v1/models/simulated/aliases/2", json={"version": 1}), 422)
    refusal(api.put("/v1/models/simulated/aliases/%2E%2E", json={"version": 1}), 422)
    refusal(api.get("/v1/models/%2E%2E"), 404)


def test_a_damaged_model_is_not_served(api, server, simulated, newcomers):
    run_job(api, "training", dataset=simulated, name="damaged", recipe=QUICK)
    arrays = server.registry / "models/damaged/versions/1/model.npz"
    arrays.write_bytes(arrays.read_bytes()[:-1])
    assert "damaged (model.npz" in refusal(ask(api, "damaged", newcomers), 503)
    assert api.delete("/v1/models/damaged").status_code == 204


def test_the_exported_estimator_gives_the_served_posteriors(api, simulated, newcomers):
    estimator = joblib.load(io.BytesIO(api.get("/v1/models/simulated/versions/1/export").content))
    rows = ok(ask(api, "simulated", newcomers))["predictions"]
    table = pandas.DataFrame(newcomers.X, columns=newcomers.features)
    served = [[row["probabilities"][name] for name in estimator.classes_] for row in rows]
    np.testing.assert_allclose(estimator.predict_proba(table), served, atol=1e-12)


def test_a_retried_submission_makes_one_job(api, simulated):
    request = {"dataset": simulated, "name": "retried", "recipe": QUICK}
    headers = {"Idempotency-Key": "once"}
    first = api.post("/v1/jobs/training", json=request, headers=headers)
    job = finished(api, ok(first))
    again = api.post("/v1/jobs/training", json=request, headers=headers)
    assert (first.status_code, again.status_code, again.json()) == (202, 202, job)
    assert first.headers["location"] == f"/v1/jobs/{job['id']}"
    assert Job.model_validate(job).root.result.version == 1
    other = api.post("/v1/jobs/training", json=request | {"seed": 1}, headers=headers)
    assert "Idempotency-Key" in refusal(other, 409)


def test_jobs_are_listed_cancelled_and_deleted(api, simulated):
    request = {"dataset": simulated, "permutations": 10_000}
    job = ok(api.post("/v1/jobs/validation", json=request))
    assert (job["result"], job["error"]) == (None, None)
    assert ok(api.post(f"/v1/jobs/{job['id']}/cancel"))["status"] == "cancelled"
    first = ok(api.get("/v1/jobs", params={"limit": 1}))
    second = ok(api.get("/v1/jobs", params={"limit": 1, "after": first["next"]}))
    assert first["items"][0]["id"] == job["id"] != second["items"][0]["id"]
    assert api.delete(f"/v1/jobs/{job['id']}").status_code == 204
    assert job["id"] in refusal(api.get(f"/v1/jobs/{job['id']}"), 404)


def test_a_bad_submission_queues_nothing(api, simulated):
    before = ok(api.get("/v1/jobs"))["items"]
    for request, status, cause in (
        ({"dataset": "absent"}, 404, "'absent'"),
        ({"classes": ["HC", "XX"]}, 422, "'XX'"),
        ({"recipe": "fastest"}, 422, "'auto'"),
        (
            {"recipe": {"select": {"method": "t-score", "k": 0}}},
            422,
            "recipe.select.k: Input should be greater",
        ),
        ({"sead": 1}, 422, "sead"),
    ):
        body = {"dataset": simulated, "name": "never"} | request
        assert cause in refusal(api.post("/v1/jobs/training", json=body), status)
    assert "Content-Type" in refusal(api.post("/v1/jobs/training", data={"name": "x"}), 422)
    assert [job["id"] for job in ok(api.get("/v1/jobs"))["items"]] == [job["id"] for job in before]
