from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import mimeparse
from fastapi import APIRouter, Depends, Request, Response

from neurogsp_service.access.callers import Scope
from neurogsp_service.call import CALL
from neurogsp_service.datasets.uploads import with_upload
from neurogsp_service.dependencies import SERVICES, served_directly, served_model
from neurogsp_service.documentation import json_body
from neurogsp_service.examples import CLASS_MEANS, SUBJECTS
from neurogsp_service.operations import DirectRoute, guard
from neurogsp_service.predictions.answer import Answer, as_json
from neurogsp_service.predictions.fhir import FHIR_JSON, as_fhir
from neurogsp_service.predictions.files import PredictForm, as_csv
from neurogsp_service.predictions.inputs import read_request
from neurogsp_service.predictions.schemas import PredictAnswer, PredictOptions, PredictRequest
from neurogsp_service.predictions.scoring import score
from neurogsp_service.services import Services

router = APIRouter(tags=["predictions"], route_class=DirectRoute)

EXAMPLES = {
    "One subject": {"subjects": SUBJECTS},
    "A list with a missing value, at a clinic's prevalence": {
        "subjects": [{"id": "new-2", "features": [4.1, None, 7.5, 1.5]}],
        "prevalence": dict(zip(CLASS_MEANS, (0.8, 0.12, 0.08), strict=True)),
        "subclasses": True,
    },
}
OTHER_ANSWERS: dict[str, Any] = {
    "text/csv": {"schema": {"type": "string"}},
    FHIR_JSON: {
        "schema": {
            "type": "object",
            "required": ["resourceType"],
            "properties": {"resourceType": {"enum": ["RiskAssessment", "Bundle"]}},
        }
    },
}


@router.post(
    "/v1/models/{name}/predict",
    response_model=PredictAnswer,
    responses={200: {"content": OTHER_ANSWERS}},
    dependencies=[Depends(served_model)],
    openapi_extra=guard(Scope.PREDICT, audit="predict", large_body=True)
    | with_upload(json_body(PredictRequest, EXAMPLES), PredictForm),
)
async def predict(request: Request) -> Response:
    """Calibrated posteriors for one subject or many.

    Send JSON or a file. `Accept` chooses the answer: JSON, CSV or FHIR R4.
    """
    services: Services = request.scope[SERVICES]
    served = await served_directly(request)
    subjects, options = await read_request(request, services, served, PredictOptions)
    accept = request.scope[CALL].headers.get(b"accept", b"").decode("latin-1")
    media_type, render = _format(accept, services, served.name)
    return Response(await score(services, served, subjects, options, render), media_type=media_type)


def _format(accept: str, services: Services, name: str) -> tuple[str, Callable[[Answer], bytes]]:
    media_type = _preferred(accept)
    if media_type == FHIR_JSON:
        return FHIR_JSON, partial(as_fhir, services.registry.models.metadata(name))
    return media_type, as_csv if media_type == "text/csv" else as_json


@lru_cache(maxsize=64)
def _preferred(accept: str) -> str:
    """JSON where the header leaves the choice, or names no form that there is."""
    with suppress(mimeparse.MimeTypeParseException):
        if match := mimeparse.best_match([*OTHER_ANSWERS, "application/json"], accept):
            return str(match)
    return "application/json"
