from fastapi import APIRouter, Depends, Request, Response

from neurogsp.errors import InputError, LimitError
from neurogsp.explain.options import DEFAULT_TOP, ExplainOptions
from neurogsp_service.access.callers import Scope
from neurogsp_service.datasets.uploads import with_upload
from neurogsp_service.dependencies import SERVICES, served_directly, served_model
from neurogsp_service.documentation import BINARY, json_body
from neurogsp_service.examples import SUBJECTS
from neurogsp_service.explanations import answers
from neurogsp_service.explanations.schemas import (
    MOST_SUBJECTS,
    ExplainAnswer,
    ExplainForm,
    ExplainRequest,
)
from neurogsp_service.operations import DirectRoute, guard
from neurogsp_service.predictions.catalog import Served
from neurogsp_service.predictions.inputs import read_request
from neurogsp_service.services import Services

router = APIRouter(tags=["predictions"], route_class=DirectRoute)

ZIP = "application/zip"
MOST_VALUES = 20_000_000
"""Subjects times features. With the next two, it keeps a call to seconds and tens of megabytes."""
MOST_LISTED = 1_000_000
MOST_MAPPED = 10_000_000
EXAMPLES = {
    "SHAP": {"subjects": SUBJECTS, "method": "shap"},
    "LIME, the three strongest features": {"subjects": SUBJECTS, "method": "lime", "top": 3},
}


@router.post(
    "/v1/models/{name}/explain",
    response_model=ExplainAnswer,
    responses={200: {"content": {ZIP: BINARY["application/octet-stream"]}}},
    dependencies=[Depends(served_model)],
    openapi_extra=guard(Scope.PREDICT, audit="explain", large_body=True)
    | with_upload(json_body(ExplainRequest, EXAMPLES), ExplainForm),
)
async def explain(request: Request) -> Response:
    """How much each feature moved a subject's probabilities, by Kernel SHAP or LIME.

    Send JSON or a file. For a model of images, `Accept: application/zip` adds NIfTI maps.
    """
    services: Services = request.scope[SERVICES]
    served = await served_directly(request)
    subjects, options = await read_request(request, services, served, ExplainOptions)
    maps = ZIP in request.headers.get("accept", "")
    _check(served, len(subjects.X), options, maps)
    version = answers.Version(services.settings.registry, served.name, served.version)
    work = answers.as_maps if maps else answers.as_json
    content = await services.pool.run(work, version, subjects, options)
    return Response(content, media_type=ZIP if maps else "application/json")


def _check(served: Served, n_subjects: int, options: ExplainOptions, maps: bool) -> None:
    if maps and served.schema.space is None:
        raise InputError("This model was not trained on images, so it has no maps. Accept JSON.")
    n_features, n_classes = len(served.model.features), len(served.model.classes)
    most = min(MOST_SUBJECTS, MOST_VALUES // n_features)
    if maps:
        most = min(most, MOST_MAPPED // (n_features * n_classes))
    if n_subjects > max(most, 1):
        raise LimitError(
            f"There are {n_subjects:,} subjects, and this model explains {max(most, 1):,} at a "
            "time. Send them in several calls."
        )
    listed = n_subjects * n_classes * min(options.top or DEFAULT_TOP, n_features)
    if listed > MOST_LISTED:
        raise LimitError(
            f"The answer would list {listed:,} contributions and the limit is {MOST_LISTED:,}. "
            "Lower `top`, or send fewer subjects at a time."
        )
