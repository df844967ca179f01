"""What a route may ask for in its signature."""

from typing import Annotated, TypeAlias

from fastapi import Depends, Path, Query, Request

from neurogsp.errors import InputError, quoted
from neurogsp_service.call import CALL, Call
from neurogsp_service.examples import MODEL
from neurogsp_service.predictions.catalog import Served
from neurogsp_service.services import Services
from neurogsp_worker.registry.models import PRODUCTION

SERVICES = "neurogsp.services"
"""Where the gateway keeps the `Services` in the ASGI scope."""

ModelName: TypeAlias = Annotated[str, Path(openapi_examples={MODEL: {"value": MODEL}})]
JobId: TypeAlias = Annotated[str, Path(description="Paste the `id` from the submission's answer.")]
VersionNumber: TypeAlias = Annotated[int, Path(ge=1, openapi_examples={"first": {"value": 1}})]
VersionQuery: TypeAlias = Annotated[str, Query(description="A version's number, or an alias.")]


async def services_of(request: Request) -> Services:
    services: Services = request.scope[SERVICES]
    return services


async def call_of(request: Request) -> Call:
    call: Call = request.scope[CALL]
    return call


async def served_model(
    request: Request, name: ModelName, version: VersionQuery = PRODUCTION
) -> Served:
    served: Served = await request.scope[SERVICES].catalog.served(name, version)
    request.scope[CALL].version = served.version
    return served


async def served_directly(request: Request) -> Served:
    """`served_model` for a `DirectRoute`. A misspelt `version` must not mean production."""
    version = PRODUCTION
    if request.scope["query_string"]:
        if unknown := [key for key in request.query_params if key != "version"]:
            raise InputError(f"The query takes only `version`, not {quoted(unknown)}.")
        version = request.query_params.get("version", version)
    named = request.scope["path_params"]
    return await served_model(request, named["name"], named.get("version", version))


ServicesDep: TypeAlias = Annotated[Services, Depends(services_of)]
CallDep: TypeAlias = Annotated[Call, Depends(call_of)]
