import csv
import io
import json

import numpy as np
import pytest
from fhir.resources.R4B.bundle import Bundle
from fhir.resources.R4B.riskassessment import RiskAssessment

from neurogsp_service.predictions.schemas import PredictAnswer
from neurogsp_worker.registry import Registry
from tests.support.server import eventually, ok, refusal, run_job

pytestmark = pytest.mark.usefixtures("simulated")
PREDICT = "/v1/models/simulated/predict"
FHIR = {"Accept": "application/fhir+json"}


@pytest.fixture
def named(newcomers):
    return dict(zip(newcomers.features, newcomers.X[0].tolist(), strict=True))


def one(api, features, **fields):
    return api.post(PREDICT, json={"subjects": [{"id": "s1", "features": features}], **fields})


def everyone(api, cohort, headers=None, **fields):
    subjects = [
        {"id": s, "features": row}
        for s, row in zip(cohort.subjects, cohort.X.tolist(), strict=True)
    ]
    return ok(api.post(PREDICT, json={"subjects": subjects, **fields}, headers=headers))


def posteriors(answer):
    return np.array([[*row["probabilities"].values()] for row in answer["predictions"]])


def test_the_answer_is_the_stored_models_and_fits_its_schema(api, server, newcomers):
    answer = everyone(api, newcomers)
    model = Registry(server.registry).models.load("simulated").model
    assert PredictAnswer.model_validate(answer).model_dump(exclude_unset=True) == answer
    assert (answer["model"], answer["version"], answer["coverage"]) == ("simulated", 1, 0.9)
    assert [row["id"] for row in answer["predictions"]] == list(newcomers.subjects)
    assert list(answer["predictions"][0]["probabilities"]) == list(model.classes)
    np.testing.assert_allclose(posteriors(answer), model.posteriors(newcomers.X), atol=1e-12)
    truth = [newcomers.classes[label] for label in newcomers.y]
    assert (
        np.mean([r["label"] == t for r, t in zip(answer["predictions"], truth, strict=True)]) > 0.7
    )


def test_features_are_matched_by_name_in_any_order(api, named):
    in_order = ok(one(api, named))
    assert ok(one(api, dict(reversed(named.items())))) == in_order
    assert ok(one(api, list(named.values()))) == in_order
    assert ok(one(api, named | {"age": 40, "diagnosis": "SC"})) == in_order


def test_missing_unknown_and_repeated_names_are_listed(api, named):
    del named["region_003"]
    body = json.dumps({"subjects": [{"features": named | {"novel": 1, "TWICE": 2}}]})
    detail = refusal(api.post(PREDICT, content=body.replace("TWICE", "region_007")), 422)
    for fault in ("Missing: 'region_003'", "training: 'novel'", "Repeated: 'region_007'"):
        assert fault in detail


def test_null_is_imputed_and_reported_until_most_are_missing(api, named):
    (prediction,) = ok(one(api, named | {"region_002": None}))["predictions"]
    assert prediction["imputed"] == ["region_002"]
    assert "half" in refusal(one(api, dict.fromkeys(named) | {"region_001": 1.0}), 422)


@pytest.mark.parametrize(
    "value", ["NaN", "-Infinity", "1e999", "9" * 30, '"NaN"', '"1.5"', "true", "[1.5]", "{}"]
)
def test_what_is_no_finite_number_is_refused_by_name(api, named, value):
    body = json.dumps({"subjects": [{"features": named | {"region_005": "HERE"}}]})
    assert "region_005" in refusal(api.post(PREDICT, content=body.replace('"HERE"', value)), 422)


def test_lists_within_a_list_cannot_shift_values(api, named):
    values = list(named.values())
    assert "region_001" in refusal(one(api, [values[:2], [], *values[2:]]), 422)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("", "not valid JSON"),
        ('{"subjects": [}', "column 15"),
        ("[]", "JSON object"),
        ("{}", "`subjects` must be a list"),
        ('{"subjects": []}', "at least one"),
        ('{"subjects": [7]}', "subjects[0]"),
        ('{"subjects": [{"id": "a"}]}', "subjects[0].features: Field required"),
        ('{"subjects": [{"id": "a", "features": "text"}]}', "`features` must be"),
        ('{"subjects": [{"id": "a", "features": [1, 2]}]}', "2 feature values"),
        ('{"subjects": [{"id": [], "features": ROW}]}', "subjects[0].id"),
        ('{"subjects": [{"features": ROW, "sight": "a"}]}', "subjects[0].sight"),
        ('{"subjects": [{"features": ROW, "features": ROW}]}', "twice"),
        ('{"subjects": [{"features": ROW}], "coverage": 90}', "coverage"),
        ('{"subjects": [{"features": ROW}], "covrage": 0.8}', "covrage"),
        ('{"subjects": [{"features": ROW}], "prevalence": {"HC": 1}}', "'BI'"),
    ],
)
def test_a_malformed_request_is_told_its_cause(api, body, cause):
    assert cause in refusal(api.post(PREDICT, content=body.replace("ROW", str([0] * 20))), 422)


def test_a_misspelt_query_does_not_fall_back_to_production(api, named):
    response = api.post(f"{PREDICT}?verison=2", json={"subjects": [{"features": named}]})
    assert "verison" in refusal(response, 422)


def test_a_file_gives_and_refuses_what_json_does(api, named):
    def as_file(features, **headers):
        text = (
            ",".join(["subject_id", *features])
            + "\n"
            + ",".join(map(str, ["s1", *features.values()]))
        )
        return api.post(PREDICT, files={"file": ("new.csv", text)}, headers=headers)

    assert ok(as_file(named)) == ok(one(api, named))
    (row,) = csv.DictReader(
        io.StringIO(as_file(named, Accept="text/csv").content.decode("utf-8-sig"))
    )
    assert float(row["p_SC"]) == ok(one(api, named))["predictions"][0]["probabilities"]["SC"]
    del named["region_003"]
    assert "Missing: 'region_003'" in refusal(as_file(named), 422)


def test_prevalence_follows_bayes_moves_the_label_and_leaves_the_sets(api, newcomers):
    plain = everyone(api, newcomers)
    prevalence = {"HC": 0.98, "BI": 0.015, "SC": 0.005}
    shifted = everyone(api, newcomers, prevalence=prevalence)
    study = {"HC": 0.4, "BI": 0.3, "SC": 0.3}
    expected = posteriors(plain) * [prevalence[c] / study[c] for c in plain["classes"]]
    np.testing.assert_allclose(posteriors(shifted), expected / expected.sum(axis=1, keepdims=True))
    pairs = list(zip(plain["predictions"], shifted["predictions"], strict=True))
    assert any(before["label"] != after["label"] for before, after in pairs)
    for before, after in pairs:
        assert after["label"] == max(after["probabilities"], key=after["probabilities"].get)
        assert after["prediction_set"] == before["prediction_set"]


def test_sets_grow_with_coverage(api, newcomers):
    def members(coverage):
        rows = everyone(api, newcomers, coverage=coverage)["predictions"]
        return {(row["id"], name) for row in rows for name in row["prediction_set"]}

    assert members(0.5) < members(0.9) < members(0.999)
    assert len(members(0.999)) == 3 * len(newcomers.y)


def test_subclass_posteriors_add_up_to_their_class(api, named):
    (row,) = ok(one(api, named, subclasses=True))["predictions"]
    sums = {name: sum(parts) for name, parts in row["subclass_probabilities"].items()}
    assert sums == pytest.approx(row["probabilities"])


def test_other_units_are_out_of_distribution(api, named):
    (usual,) = ok(one(api, named))["predictions"]
    (scaled,) = ok(one(api, {name: 1e300 * value for name, value in named.items()}))["predictions"]
    assert (usual["out_of_distribution"], scaled["out_of_distribution"]) == (False, True)
    assert scaled["ood_score"] > 1 > usual["ood_score"]
    assert sum(scaled["probabilities"].values()) == pytest.approx(1)


def test_site_and_covariates_are_needed_where_the_recipe_uses_them(api, simulated, named):
    recipe = {
        "prepare": {"harmonise": True, "regress_out": ["age"]},
        "classifier": {"method": "gsp"},
    }
    run_job(api, "training", dataset=simulated, name="adjusted", recipe=recipe)

    def ask(**fields):
        body = {"subjects": [{"features": named, **fields}]}
        return api.post("/v1/models/adjusted/predict", json=body)

    assert "`site`" in refusal(ask(covariates={"age": 30}), 422)
    assert "'age'" in refusal(ask(site="north"), 422)
    assert "'elsewhere'" in refusal(ask(site="elsewhere", covariates={"age": 30}), 422)
    expected = posteriors(ok(ask(site="north", covariates={"age": 30})))
    tensors = [
        {"name": "features", "shape": [1, 20], "datatype": "FP64", "data": [*named.values()]},
        {"name": "site", "shape": [1], "datatype": "BYTES", "data": ["north"]},
        {"name": "age", "shape": [1], "datatype": "INT32", "data": [30]},
    ]
    outputs = ok(api.post("/v2/models/adjusted/infer", json={"inputs": tensors}))["outputs"]
    assert outputs[0]["data"] == expected[0].tolist()
    inputs = ok(api.get("/v2/models/adjusted"))["inputs"]
    assert [tensor["name"] for tensor in inputs] == ["features", "site", "age"]


def test_a_body_for_the_pool_is_answered_and_refused_alike(api, newcomers):
    subjects = [{"features": row} for row in newcomers.X.tolist()] * 400
    answer = ok(api.post(PREDICT, json={"subjects": subjects}))
    np.testing.assert_allclose(posteriors(answer)[-30:], posteriors(everyone(api, newcomers)))
    response = api.post(PREDICT, json={"subjects": [*subjects, {"features": [], "sight": 1}]})
    assert "subjects[12000].sight" in refusal(response, 422)


def test_no_value_or_id_reaches_a_log_nor_a_value_an_error(api, server, named):
    secret = named | {"region_001": 0.7654321}
    subject = {"id": "patient-zero", "features": secret}
    ok(api.post(PREDICT, json={"subjects": [subject]}))
    api.get("/v1/audit", params={"subject": "patient-zero"})
    refused = [
        api.post(PREDICT, json={"subjects": [subject | {"features": secret | {"x": "7654321"}}]}),
        api.post(PREDICT, json={"subjects": [subject | {"covariates": {"age": [7654321]}}]}),
        api.post("/v1/jobs/training", json={"subjects": [subject]}),
    ]
    assert [(r.status_code, "7654321" in r.text) for r in refused] == [(422, False)] * 3
    eventually(lambda: refused[-1].headers["x-request-id"] in server.log.read_text())
    for path in (server.log, *server.registry.glob("audit/*.jsonl")):
        assert "0.7654321" not in path.read_text()
        assert "patient-zero" not in path.read_text()


def test_fhir_for_one_subject(api, named):
    snomed = {"system": "http://snomed.info/sct", "code": "58214004"}
    ok(api.put("/v1/models/simulated/metadata", json={"class_codes": {"SC": [snomed]}}))
    body = {"subjects": [{"id": "p-1", "features": named}]}
    response = api.post(PREDICT, json=body, headers=FHIR)
    (plain,) = ok(api.post(PREDICT, json=body))["predictions"]
    assert response.headers["content-type"] == FHIR["Accept"]
    risk = RiskAssessment.model_validate_json(response.text)
    assert (risk.subject.reference, risk.meta.security[0].code) == ("Patient/p-1", "AIAST")
    percentages = {p.outcome.text: float(p.probabilityDecimal) / 100 for p in risk.prediction}
    assert percentages == pytest.approx(plain["probabilities"], abs=1e-7)
    codes = {p.outcome.text: p.outcome.coding and p.outcome.coding[0].code for p in risk.prediction}
    assert codes == {"HC": None, "BI": None, "SC": "58214004"}
    assert all(p.whenPeriod for p in risk.prediction)
    extensions = {e.url.rpartition("/")[2]: e for e in risk.extension}
    members = [e.valueCodeableConcept.text for e in extensions["prediction-set"].extension[1:]]
    assert members == plain["prediction_set"]
    assert extensions["out-of-distribution"].valueBoolean is False


def test_fhir_bundles_several_and_needs_ids(api, newcomers, named):
    bundle = Bundle.model_validate(everyone(api, newcomers, FHIR))
    assert tuple(e.resource.subject.identifier.value for e in bundle.entry) == newcomers.subjects
    odd = ok(
        api.post(PREDICT, json={"subjects": [{"id": "../x y", "features": named}]}, headers=FHIR)
    )
    assert odd["subject"] == {"type": "Patient", "identifier": {"value": "../x y"}}
    assert "`id`" in refusal(
        api.post(PREDICT, json={"subjects": [{"features": named}]}, headers=FHIR), 422
    )


@pytest.mark.parametrize(
    ("accept", "media_type"),
    [
        ("text/csv;q=0.1, application/json", "application/json"),
        ("application/fhir+json; fhirVersion=4.0, */*;q=0.5", "application/fhir+json"),
        ("nonsense", "application/json"),
    ],
)
def test_accept_is_weighed(api, named, accept, media_type):
    body = {"subjects": [{"id": "s1", "features": named}]}
    assert api.post(PREDICT, json=body, headers={"Accept": accept}).headers["content-type"] == (
        media_type
    )


def test_null_is_the_default_and_a_refusal_names_the_subject(api, named):
    assert ok(one(api, named, coverage=None, subclasses=None)) == ok(one(api, named))
    assert "'s1' lacks 15" in refusal(one(api, [None] * 15 + [1] * 5), 422)
