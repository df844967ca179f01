"""Puts the service together. Run as a module, it prints the OpenAPI document."""

import json
from functools import partial
from importlib.metadata import version
from typing import NoReturn

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from neurogsp_service import documentation
from neurogsp_service.audit import routes as audit
from neurogsp_service.datasets import routes as datasets
from neurogsp_service.explanations import routes as explanations
from neurogsp_service.health import routes as health
from neurogsp_service.inference import routes as inference
from neurogsp_service.jobs import routes as jobs
from neurogsp_service.models import routes as models
from neurogsp_service.predictions import routes as predictions
from neurogsp_service.reports import routes as reports


def create_app() -> FastAPI:
    """The routes and their document. They are served only behind a `Gateway`."""
    app = FastAPI(
        title="NeuroGSP",
        version=version("neurogsp"),
        description=documentation.DESCRIPTION,
        openapi_url=None,
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        strict_content_type=False,
        # Its spans would record exception text, which can quote a patient's data.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        exception_handlers=dict.fromkeys(
            (Exception, HTTPException, RequestValidationError), _leave_to_gateway
        ),
    )
    app.openapi = partial(documentation.complete_document, app)  # type: ignore[method-assign]
    # In the order of Swagger UI's page.
    app.include_router(datasets.router)
    app.include_router(jobs.router)
    app.include_router(reports.router)
    app.include_router(predictions.router)
    app.include_router(explanations.router)
    app.include_router(models.router)
    app.include_router(inference.router)
    app.include_router(audit.router)
    app.include_router(health.router)
    app.include_router(documentation.router)
    return app


async def _leave_to_gateway(_request: Request, error: Exception) -> NoReturn:
    raise error


if __name__ == "__main__":
    print(json.dumps(create_app().openapi(), indent=1))
