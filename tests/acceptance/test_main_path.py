"""A real table, as it is: upload, train, predict, restart."""

import csv
import io
from collections import Counter
from contextlib import ExitStack

import numpy as np
import pytest

from benchmarks.servers import Worker
from neurogsp_service.local_server import LocalServer
from tests.support.server import TEST_SETTINGS, ok, run_job

NOT_FEATURES = ("subject_id", "diagnosis", "site", "age", "sex")


def train(api, name, table):
    dataset = ok(api.post("/v1/datasets", files={"file": ("cnp-cognitive.csv", table)}))
    run_job(api, "training", dataset=dataset["id"], name=name)
    return dataset


@pytest.mark.parametrize("broker", ["embedded", "redis"])
def test_cnp_cognitive_from_upload_to_posteriors(broker, shared_data, request):
    table = (shared_data / "tables" / "cnp-cognitive.csv").read_text()
    header, *lines = table.splitlines()
    rows = list(csv.DictReader(io.StringIO(table)))
    held_out, seen = rows[::4], [i for i in range(len(rows)) if i % 4]
    subjects = [
        {
            "id": row["subject_id"],
            "features": {
                k: float(v) if v else None for k, v in row.items() if k not in NOT_FEATURES
            },
        }
        for row in held_out
    ]

    def answers(api):
        paths = (f"/v1/models/{name}/predict" for name in ("whole", "part"))
        return [ok(api.post(path, json={"subjects": subjects})) for path in paths]

    with ExitStack() as running:
        if broker == "redis":
            server = LocalServer({"NEUROGSP_BROKER_URL": request.getfixturevalue("redis_url")})
            running.enter_context(Worker(server.env | TEST_SETTINGS))
        else:
            server = LocalServer(TEST_SETTINGS)
        api = running.enter_context(running.enter_context(server).client())
        dataset = train(api, "whole", table)
        train(api, "part", "\n".join([header, *(lines[i] for i in seen)]))
        before = answers(api)
        server.stop()
        server.env["NEUROGSP_WORKERS"] = "0"
        server.start()
        assert answers(api) == before

    assert (dataset["n_subjects"], dataset["n_features"]) == (229, 369)
    assert dataset["classes"] == {"HC": 130, "BI": 49, "SC": 50}
    for prediction in before[0]["predictions"]:
        assert prediction["probabilities"].keys() == {"HC", "BI", "SC"}
        assert sum(prediction["probabilities"].values()) == pytest.approx(1)
    counts, truth = Counter(rows[i]["diagnosis"] for i in seen), [r["diagnosis"] for r in held_out]
    given = [p["probabilities"][t] for p, t in zip(before[1]["predictions"], truth, strict=True)]
    assert -np.log(given).mean() < -np.log([counts[t] / len(seen) for t in truth]).mean()
