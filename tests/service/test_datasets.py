import csv
import io
import json

import pandas as pd
import pytest

from neurogsp_service.examples import DATASET, FEATURES
from tests.support.server import ok, run_job

TABLE = pd.DataFrame(DATASET)
CSV = TABLE.to_csv(index=False)
TEXT_CSV = {"Content-Type": "text/csv"}
PREDICT = "/v1/models/from-files/predict"


def upload(api, content=CSV, **fields):
    return api.post("/v1/datasets", files={"file": ("cohort.csv", content)}, data=fields)


@pytest.fixture(scope="module")
def model(api):
    dataset = ok(upload(api, TABLE.assign(remark="fine").to_csv()))["id"]
    run_job(api, "training", dataset=dataset, name="from-files")


def test_a_dataset_is_stored_listed_and_really_deleted(api, server):
    response = upload(api, CSV.replace("simulated-", "to-be-erased-"), name="pilot")
    dataset = ok(response)
    assert response.status_code == 201
    assert (dataset["n_subjects"], dataset["n_features"], dataset["name"]) == (36, 4, "pilot")
    assert dataset["classes"] == {"BI": 12, "HC": 12, "SC": 12}
    assert dataset["roles"] == {"subject_id": "subject", "diagnosis": "label"}
    url = response.headers["Location"]
    assert ok(api.get(url)) == dataset
    assert ok(api.get("/v1/datasets?limit=1"))["items"][0]["id"] == dataset["id"]
    ok(api.delete(url))
    assert api.get(url).status_code == api.delete(url).status_code == 404
    files = [path for path in (server.log, *server.registry.rglob("*.json")) if path.is_file()]
    assert not any(b"to-be-erased" in path.read_bytes() for path in files)


def test_every_kind_of_body_gives_the_same_dataset(api):
    nested = [
        {"id": row["subject_id"], "label": row["diagnosis"], "features": [row[f] for f in FEATURES]}
        for row in DATASET
    ]
    by_name = [
        row | {"features": dict(zip(FEATURES, row["features"], strict=True))} for row in nested
    ]
    classes = {"HC": "control", "SC": "patient", "BI": None}
    options = {"classes": classes, "ignore": ["amygdala", "thalamus"]}
    answers = [
        upload(api, classes=json.dumps(classes), ignore=options["ignore"], label=""),
        upload(api, classes="HC=control,SC=patient,BI=", ignore="amygdala, thalamus"),
        api.post(
            "/v1/datasets",
            content=CSV,
            headers=TEXT_CSV,
            params={name: json.dumps(value) for name, value in options.items()},
        ),
        *(
            api.post("/v1/datasets", json=body | options)
            for body in (
                {"subjects": DATASET},
                {"subjects": by_name},
                {"subjects": nested, "features": FEATURES},
                TABLE.to_dict("list"),
            )
        ),
    ]
    for answer in map(ok, answers):
        assert (answer["classes"], answer["n_features"]) == ({"control": 12, "patient": 12}, 2)


@pytest.mark.parametrize(
    ("request_parts", "named"),
    [
        ({"files": {"file": ("a.csv", CSV + CSV.splitlines()[1])}}, "line 38 repeats"),
        ({"files": {"file": ("a.csv", CSV)}, "data": {"lable": "dx"}}, "lable"),
        ({"files": {"file": ("a.csv", CSV)}, "data": {"classes": "{1: 2"}}, "`classes`"),
        ({"files": {"file": ("a.csv", CSV)}, "data": {"encoding": "rot13"}}, "encoding"),
        ({"files": {"file": ("a.xlsx", CSV)}}, "a.xlsx"),
        ({"files": {"table": ("a.csv", CSV)}}, "`file`"),
        ({"files": {"label": (None, "dx")}}, "no file"),
        (
            {"content": "--b\r\n", "headers": {"Content-Type": "multipart/form-data; boundary=b"}},
            "whole",
        ),
        ({"json": {"subjects": DATASET, "lable": "dx"}}, "lable"),
        ({"json": {"subjects": []}}, "no subjects"),
        ({"content": '[{"dx": "HC", "a": 1, "a": 2}]'}, "repeats 'a'"),
        ({"content": '[{"dx": "HC", "a": 1}, {"dx": "SC", "a": 1e999}]'}, "subject 2, column 'a'"),
    ],
)
def test_a_bad_upload_names_the_cause_and_leaves_nothing(api, server, request_parts, named):
    before = ok(api.get("/v1/datasets"))
    response = api.post("/v1/datasets", **request_parts)
    assert response.status_code == 422
    assert named in response.json()["detail"]
    assert ok(api.get("/v1/datasets")) == before
    assert not list((server.registry / "scratch").glob("upload.*"))


def test_a_file_gets_the_answers_that_json_gets(api, model):
    new = TABLE[:3].assign(amygdala=[1.5, None, 1.25])
    rows = json.loads(new.set_index("subject_id")[list(FEATURES)].to_json(orient="index"))
    options = {"prevalence": {"HC": 0.8, "BI": 0.1, "SC": 0.1}, "coverage": 0.8}
    subjects = [{"id": subject, "features": features} for subject, features in rows.items()]
    expected = ok(api.post(PREDICT, json={"subjects": subjects, **options}))
    assert expected["predictions"][1]["imputed"] == ["amygdala"]

    german = new.assign(remark="x").iloc[:, ::-1].to_csv(sep=";", decimal=",")
    fields = {name: json.dumps(value) for name, value in options.items()}
    assert ok(api.post(PREDICT, files={"file": ("new.csv", german)}, data=fields)) == expected
    refusal = api.post(PREDICT, content=german.replace("thalamus", "pons"), headers=TEXT_CSV)
    assert refusal.status_code == 422
    assert "Missing: 'thalamus'" in refusal.text


def test_the_answer_as_csv_keeps_ids_as_text(api, model):
    content = TABLE[:2].assign(subject_id=["007", "=1+1"]).to_csv(index=False)
    expected = ok(api.post(PREDICT, content=content, headers=TEXT_CSV))["predictions"]
    response = api.post(PREDICT, content=content, headers=TEXT_CSV | {"Accept": "text/csv"})
    rows = list(csv.DictReader(io.StringIO(response.text)))
    assert [row["id"] for row in rows] == ["007", "'=1+1"]
    for row, prediction in zip(rows, expected, strict=True):
        assert row["label"] == prediction["label"]
        assert float(row["p_SC"]) == prediction["probabilities"]["SC"]


MATRIX, LABELS, DOSE = TABLE[list(FEATURES)].to_numpy().tolist(), [*TABLE.diagnosis], [1.5] * 36
RECORDS = [
    {"label": label, "features": row, "covariates": {"dose": 1.5}}
    for label, row in zip(LABELS, MATRIX, strict=True)
]


@pytest.mark.parametrize(
    "body",
    [
        {"subjects": RECORDS},
        {"records": RECORDS},
        {"features": MATRIX, "labels": LABELS, "covariates": {"dose": DOSE}},
        {"X": MATRIX, "y": LABELS, "feature_names": [*FEATURES], "covariates": {"dose": DOSE}},
    ],
)
def test_json_in_its_usual_shapes_keeps_covariates_out_of_the_features(api, body):
    dataset = ok(api.post("/v1/datasets", json=body))
    assert (dataset["n_features"], dataset["roles"]["dose"]) == (4, "covariate")
