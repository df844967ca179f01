from typing import Annotated

from fastapi import APIRouter, Path, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse

from neurogsp_service.access.callers import Scope
from neurogsp_service.dependencies import JobId, ModelName, ServicesDep, VersionNumber
from neurogsp_service.documentation import BINARY
from neurogsp_service.operations import guard
from neurogsp_service.paging import Page
from neurogsp_service.reports import rendering
from neurogsp_worker.errors import Conflict
from neurogsp_worker.ledger.records import JobStatus

router = APIRouter(tags=["reports"])


@router.get(
    "/v1/jobs/{job_id}/report",
    response_class=HTMLResponse,
    openapi_extra=guard(Scope.TRAIN, audit="read"),
)
async def get_report(job_id: JobId, services: ServicesDep) -> HTMLResponse:
    """The report of a job that has succeeded, as one HTML file. It can name subjects."""
    job = await run_in_threadpool(services.jobs.get, job_id)
    if job.status != JobStatus.SUCCEEDED:
        raise Conflict(f"Job {job.id} has no report: its status is '{job.status}'.")
    return HTMLResponse(await services.pool.run(rendering.job_report, services.registry.root, job))


@router.get(
    "/v1/models/{name}/versions/{version}/card",
    response_class=HTMLResponse,
    openapi_extra=guard(*Scope),
)
async def get_model_card(
    name: ModelName, version: VersionNumber, services: ServicesDep
) -> HTMLResponse:
    """What a version is for, how well it does and how it was made. It names no subject."""
    root = services.registry.root
    return HTMLResponse(await services.pool.run(rendering.model_card, root, name, version))


@router.get("/v1/jobs/{job_id}/files", openapi_extra=guard(Scope.TRAIN))
def list_job_files(job_id: JobId, services: ServicesDep) -> Page[str]:
    """The files that came with a result: whole tables as CSV, and NIfTI maps."""
    job = services.jobs.get(job_id)
    succeeded = job.status == JobStatus.SUCCEEDED
    return Page(items=services.registry.results.info(job.id).files if succeeded else [], next=None)


@router.get(
    "/v1/jobs/{job_id}/files/{file}",
    response_class=Response,
    responses={200: {"content": BINARY}},
    openapi_extra=guard(Scope.TRAIN, audit="read"),
)
def get_job_file(
    job_id: JobId,
    file: Annotated[str, Path(openapi_examples={"The result": {"value": "result.json"}})],
    services: ServicesDep,
) -> Response:
    """One of those files, or `result.json`."""
    content = services.jobs.read(services.jobs.get(job_id), file)
    headers = {"Content-Disposition": f'attachment; filename="{file}"'}
    return Response(content, headers=headers, media_type="application/octet-stream")
