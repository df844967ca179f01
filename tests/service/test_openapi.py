import json
from pathlib import Path

import pytest
import schemathesis
from fastapi import APIRouter
from hypothesis import HealthCheck, Phase, given, settings, strategies
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from neurogsp_service.app import create_app
from neurogsp_service.examples import PASTE_DATASET, PASTE_SECOND_DATASET
from neurogsp_service.operations import operations_of
from tests.support.server import finished, ok

STORED = Path(__file__).parents[2] / "openapi" / "openapi.json"
DOCUMENT = create_app().openapi()
OPERATIONS = [
    (method.upper(), path, operation)
    for path, methods in DOCUMENT["paths"].items()
    for method, operation in methods.items()
]
SCHEMA = schemathesis.openapi.from_dict(DOCUMENT)
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def test_the_stored_document_is_current(api):
    fix = "python -m neurogsp_service.app > openapi/openapi.json"
    assert json.loads(STORED.read_text()) == ok(api.get("/openapi.json")), f"Run `{fix}`."


def test_every_response_is_typed():
    for method, path, operation in OPERATIONS:
        for status, response in operation["responses"].items():
            schemas = [media.get("schema") for media in response.get("content", {}).values()]
            assert status == "204" or (schemas and all(schemas)), (method, path, status)


def test_a_route_that_declares_no_access_stops_the_start():
    app, router = create_app(), APIRouter()
    router.get("/forgotten")(lambda: None)
    app.include_router(router)
    with pytest.raises(TypeError, match="/forgotten"):
        list(operations_of(app))


def first_example(described):
    return next(iter(described["examples"].values()))["value"] if "examples" in described else None


@pytest.fixture(scope="module")
def walked(api):
    """Sends every example as it stands, pasting where it says so. Gives what was pasted."""
    pasted, datasets, answers = {}, [], []
    for method, path, operation in OPERATIONS:
        if method == "DELETE" or path.endswith(("/rollback", "/{file}")):
            continue
        parameters = [p for p in operation.get("parameters", []) if p["in"] == "path"]
        url = path.format(**{p["name"]: first_example(p) or pasted[p["name"]] for p in parameters})
        content = operation.get("requestBody", {}).get("content", {}).get("application/json")
        for example in content["examples"].values() if content else [{"value": None}]:
            text = json.dumps(example["value"])
            for hint, dataset in zip((PASTE_DATASET, PASTE_SECOND_DATASET), datasets, strict=False):
                text = text.replace(hint, dataset)
            response = api.request(method, url, json=json.loads(text))
            answers.append((method, path, response))
            if response.status_code == 201:
                datasets.append(response.json()["id"])
                pasted["dataset_id"] = datasets[0]
            if response.status_code == 202:
                job = finished(api, response.json())
                assert job["status"] == "succeeded", job
                pasted["job_id"] = job["id"]
                answers.append(("GET", "/v1/jobs/{job_id}", api.get(f"/v1/jobs/{job['id']}")))
    return pasted, answers


def test_each_example_succeeds_within_the_schema(walked):
    for method, path, response in walked[1]:
        assert response.is_success, (method, path, response.text)
        SCHEMA[path][method].validate_response(response)


def test_each_path_parameter_has_an_example_or_says_what_to_paste():
    for method, path, operation in OPERATIONS:
        for parameter in operation.get("parameters", []):
            if parameter["required"] and not first_example(parameter):
                assert "paste" in parameter.get("description", "").lower(), (method, path)


# `--hypothesis-profile=long` makes this a long run.
# Schemathesis's own `parametrize` gives all operations one test id, so xdist would run only one.
@pytest.mark.parametrize(("method", "path"), [operation[:2] for operation in OPERATIONS])
@given(data=strategies.data())
@settings(
    max_examples=settings().max_examples // 5,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
def test_schemathesis_finds_no_failure(method, path, api, server, walked, data):
    modes = schemathesis.GenerationMode
    case = data.draw(strategies.one_of(map(SCHEMA[path][method].as_strategy, modes)))
    if case.method.upper() != "DELETE" and "name" in (case.path_parameters or {}):
        case.path_parameters["name"] = "example"
    if isinstance(case.body, dict) and case.path.startswith("/v1/jobs/") and "dataset" in case.body:
        case.body["dataset"] = walked[0]["dataset_id"]
    headers = {"Authorization": f"Bearer {server.key}"}
    response = case.call_and_validate(server.url, headers=headers, checks=CHECKS)
    if response.status_code == 202:
        api.delete(f"/v1/jobs/{response.json()['id']}")
