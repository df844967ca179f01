"""The OpenAPI document, and Swagger UI served without a CDN."""

from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from fastapi import APIRouter, FastAPI, Request
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse, RedirectResponse, Response
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.exceptions import HTTPException

from neurogsp_service.operations import PUBLIC
from neurogsp_service.problems import (
    PROBLEM_JSON,
    InferenceError,
    Problem,
    speaks_inference_protocol,
)

DESCRIPTION = """\
Brain-imaging features in, calibrated posteriors out. Research software, not a medical device.

To try it, press **Authorize** and paste your key. Then:

1. `POST /v1/datasets` with its JSON example, a small simulated cohort. Copy the `id`.
2. `POST /v1/jobs/training` with that id, and `GET /v1/jobs/{job_id}` until it has succeeded.
3. `POST /v1/models/example/predict` as it stands.
"""
ASSETS = {
    "swagger-ui.css": "swagger",
    "swagger-ui-bundle.js": "swagger",
    "favicon.png": "fastapi",
}
BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
REFERENCE = "#/components/schemas/{model}"
BODY_MODELS: list[type[BaseModel]] = []
"""Of the bodies that routes read themselves, which FastAPI therefore does not know."""

router = APIRouter(include_in_schema=False)


def json_body(model: type[BaseModel], examples: Mapping[str, object]) -> dict[str, Any]:
    """The `openapi_extra` of a route that reads its own JSON. `examples` go by their summaries."""
    BODY_MODELS.append(model)
    content = {
        "schema": {"$ref": REFERENCE.format(model=model.__name__)},
        "examples": {summary: {"value": value} for summary, value in examples.items()},
    }
    return {"requestBody": {"required": True, "content": {"application/json": content}}}


def complete_document(app: FastAPI) -> dict[str, Any]:
    """FastAPI's document, with what the gateway adds to every route."""
    document = FastAPI.openapi(app)
    components = document["components"]
    if "securitySchemes" in components:
        return document
    components["securitySchemes"] = {
        "key": {"type": "http", "scheme": "bearer", "description": "An API key or an OIDC token."}
    }
    models = [(model, "validation") for model in (Problem, InferenceError, *BODY_MODELS)]
    own = models_json_schema(models, ref_template=REFERENCE)[1]["$defs"]  # type: ignore[arg-type]
    schemas = own | components["schemas"]
    components["schemas"] = {
        name: schemas[name] for name in sorted(schemas) if not name.endswith("ValidationError")
    }
    for path, operations in document["paths"].items():
        for operation in operations.values():
            _add_errors_and_scopes(operation, path)
    return document


def _add_errors_and_scopes(operation: dict[str, Any], path: str) -> None:
    if speaks_inference_protocol(path):
        content = {
            "application/json": {"schema": {"$ref": REFERENCE.format(model="InferenceError")}}
        }
    else:
        content = {PROBLEM_JSON: {"schema": {"$ref": REFERENCE.format(model="Problem")}}}
    operation["responses"].pop("422", None)
    operation["responses"] |= {
        "4XX": {
            "description": "Refused. The answer names the cause and the fix.",
            "content": content,
        },
        "5XX": {"description": "Something that the server needs is down.", "content": content},
    }
    if scopes := operation.get("x-scopes"):
        operation["description"] = (
            f"{operation.get('description', '')}\n\nScope: {' or '.join(scopes)}."
        )


@router.get("/", openapi_extra=PUBLIC)
async def home() -> Response:
    return RedirectResponse("docs")


@router.get("/openapi.json", openapi_extra=PUBLIC)
def openapi_document(request: Request) -> Response:
    return JSONResponse(request.app.openapi())


@router.get("/docs", openapi_extra=PUBLIC)
async def swagger_ui() -> HTMLResponse:
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="NeuroGSP",
        swagger_js_url="docs/swagger-ui-bundle.js",
        swagger_css_url="docs/swagger-ui.css",
        swagger_favicon_url="docs/favicon.png",
        swagger_ui_parameters={
            "tryItOutEnabled": True,
            "defaultModelsExpandDepth": 0,
            "showExtensions": False,
            "validatorUrl": None,
        },
    )


@router.get("/docs/{asset}", openapi_extra=PUBLIC)
def swagger_asset(asset: str) -> Response:
    if asset not in ASSETS:
        raise HTTPException(404, "Swagger UI has no such file.")
    return FileResponse(str(files("fastapi_standalone_docs") / "static" / ASSETS[asset] / asset))
