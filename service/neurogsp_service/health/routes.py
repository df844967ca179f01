from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from neurogsp_service.access.callers import Scope
from neurogsp_service.dependencies import ServicesDep
from neurogsp_service.health.schemas import Liveness, Readiness
from neurogsp_service.operations import PUBLIC, guard

router = APIRouter(tags=["health"])
NOT_READY = {"model": Readiness, "description": "Predictions cannot be answered."}


@router.get("/v2/health/live", openapi_extra=PUBLIC, name="inference_server_live")
@router.get("/health/live", openapi_extra=PUBLIC)
async def live() -> Liveness:
    """The process answers."""
    return Liveness()


@router.get(
    "/v2/health/ready",
    openapi_extra=PUBLIC,
    responses={503: NOT_READY},
    name="inference_server_ready",
)
@router.get("/health/ready", openapi_extra=PUBLIC, responses={503: NOT_READY})
async def ready(services: ServicesDep, response: Response) -> Readiness:
    """What is down. The status is 200 for as long as predictions can be answered."""
    readiness = await services.probes.readiness()
    response.status_code = 200 if readiness.ready else 503
    return readiness


@router.get("/metrics", openapi_extra=guard(*Scope), response_class=PlainTextResponse)
def metrics(services: ServicesDep) -> Response:
    """This process's metrics, for Prometheus."""
    return Response(services.metrics.exposition(), media_type=CONTENT_TYPE_LATEST)
