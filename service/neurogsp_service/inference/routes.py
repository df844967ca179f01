from collections.abc import Callable
from functools import partial
from importlib.metadata import version as installed_version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Path, Request, Response

from neurogsp.errors import InputError, quoted
from neurogsp_service.access.callers import Scope
from neurogsp_service.call import CALL
from neurogsp_service.dependencies import SERVICES, ModelName, ServicesDep, served_directly
from neurogsp_service.documentation import BINARY, json_body
from neurogsp_service.inference.request import Inference, read_inference
from neurogsp_service.inference.response import JSON_LENGTH, OUTPUTS, respond
from neurogsp_service.inference.schemas import (
    InferenceModel,
    InferenceRequest,
    InferenceResponse,
    InferenceServer,
    ModelReady,
    TensorMetadata,
)
from neurogsp_service.operations import DirectRoute, guard
from neurogsp_service.predictions.catalog import Served
from neurogsp_service.predictions.inputs import parse_body
from neurogsp_service.predictions.schemas import PredictOptions
from neurogsp_service.predictions.scoring import score

router = APIRouter(tags=["Open Inference Protocol"])

ANY_KEY = guard(*Scope)
EXAMPLE = {
    "inputs": [
        {"name": "features", "shape": [1, 4], "datatype": "FP64", "data": [3.8, 1.6, 7.2, 1.9]}
    ]
}
INFER = guard(Scope.PREDICT, audit="predict", large_body=True) | json_body(
    InferenceRequest, {"One subject": EXAMPLE}
)


@router.get("/v2", openapi_extra=ANY_KEY)
async def inference_server() -> InferenceServer:
    """The server's name, version and extensions."""
    return InferenceServer(version=installed_version("neurogsp"))


async def inference_model(request: Request, services: ServicesDep) -> InferenceModel:
    """The tensors that a model needs, and those that it gives."""
    served = await served_directly(request)
    model, covariates = served.model, served.schema.covariates
    inputs = [TensorMetadata(name="features", datatype="FP64", shape=[-1, len(model.features)])]
    for name in ["site"] * model.needs_site + [*model.needs_covariates]:
        is_text = name == "site" or covariates.get(name) is not None
        inputs.append(
            TensorMetadata(name=name, datatype="BYTES" if is_text else "FP64", shape=[-1])
        )
    sizes = {"n": -1, "C": len(model.classes)}
    return InferenceModel(
        name=served.name,
        versions=[str(number) for number in services.registry.models.index(served.name).versions],
        inputs=inputs,
        outputs=[
            TensorMetadata(name=name, datatype=datatype, shape=[sizes[axis] for axis in axes])
            for name, (datatype, axes, _) in OUTPUTS.items()
        ],
    )


async def inference_model_ready(request: Request) -> ModelReady:
    """Whether the model loads and can be served."""
    return ModelReady(name=(await served_directly(request)).name)


async def infer(request: Request) -> Response:
    """Posteriors for a (subjects, features) tensor, sent as JSON or as binary data."""
    services, call = request.scope[SERVICES], request.scope[CALL]
    served = await served_directly(request)
    parse = partial(read_inference, request.headers.get(JSON_LENGTH))
    inference = await parse_body(request, services, served, parse)
    call.subjects = inference.subjects.ids
    render = partial(respond, inference.request, call.request_id)
    return await score(services, served, inference.subjects, _options(inference, served), render)


def _options(inference: Inference, served: Served) -> PredictOptions:
    fields: dict[str, Any] = {}
    if inference.request.parameters:
        fields["coverage"] = inference.request.parameters.coverage
    if (shares := inference.prevalence) is not None:
        classes = served.model.classes
        if len(shares) != len(classes):
            raise InputError(f"`prevalence` needs a value for each of {quoted(classes)}, in order.")
        fields["prevalence"] = dict(zip(classes, shares, strict=True))
    return PredictOptions.model_validate(fields)


def _in_production(name: ModelName) -> None:
    """Documents the path."""


def _of_version(
    name: ModelName, version: Annotated[str, Path(openapi_examples={"first": {"value": "1"}})]
) -> None:
    """Documents the path."""


def _add_model_routes(path: str, parameters: Callable[..., None]) -> None:
    def add(ending: str, endpoint: Callable[..., Any], **own: Any) -> None:
        name = endpoint.__name__ + parameters.__name__
        router.add_api_route(
            path + ending, endpoint, name=name, dependencies=[Depends(parameters)], **own
        )

    add("", inference_model, openapi_extra=ANY_KEY)
    add("/ready", inference_model_ready, openapi_extra=ANY_KEY)
    add(
        "/infer",
        infer,
        methods=["POST"],
        openapi_extra=INFER,
        route_class_override=DirectRoute,
        response_model=InferenceResponse,
        responses={200: {"content": BINARY}},
    )


_add_model_routes("/v2/models/{name}", _in_production)
_add_model_routes("/v2/models/{name}/versions/{version}", _of_version)
