import asyncio
import inspect
import time
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Body, Header, Query, Response
from fastapi.concurrency import run_in_threadpool

from neurogsp_service.access.callers import Scope
from neurogsp_service.dependencies import CallDep, JobId, ServicesDep
from neurogsp_service.examples import MODEL, PASTE_DATASET, PASTE_SECOND_DATASET
from neurogsp_service.jobs.schemas import JOB_OF_KIND, Job
from neurogsp_service.operations import guard
from neurogsp_service.paging import Page, PageQuery
from neurogsp_worker.jobs import Jobs
from neurogsp_worker.kinds import KINDS
from neurogsp_worker.kinds.base import Kind
from neurogsp_worker.ledger.records import UNFINISHED, JobRecord, JobStatus

router = APIRouter(tags=["jobs"])

EXAMPLE_FIELDS = {
    "dataset": PASTE_DATASET,
    "name": MODEL,
    "model": MODEL,
    "recipes": {"auto": "auto", "paper 1": "ica-gsp"},
}
"""A kind's example has those of these that its request takes."""

IdempotencyKey = Annotated[
    str | None,
    Header(max_length=255, description="Send the same key when retrying: it makes only one job."),
]


def _add_submission(kind: Kind[Any, Any]) -> None:
    def submit(
        request: Any, services: ServicesDep, call: CallDep, idempotency_key: IdempotencyKey = None
    ) -> Response:
        call.dataset = ",".join(request.dataset_ids)[:4000]
        call.model = getattr(request, "name", None) or getattr(request, "model", None)
        job = services.jobs.submit(
            kind.name, request, idempotency_key=idempotency_key, owner=call.caller_name
        )
        call.job = job.id
        return _answer(services.jobs, job, 202, {"Location": f"/v1/jobs/{job.id}"})

    example = {name: v for name, v in EXAMPLE_FIELDS.items() if name in kind.Request.model_fields}
    if "model" in example:  # A stored model is not scored on the subjects that it learnt from.
        example["dataset"] = PASTE_SECOND_DATASET
    body = Body(openapi_examples={"The simulated cohort": {"value": example}})
    submit.__annotations__["request"] = Annotated[kind.Request, body]
    router.add_api_route(
        f"/v1/jobs/{kind.name}",
        submit,
        methods=["POST"],
        name=f"submit_{kind.name.replace('-', '_')}",
        description=inspect.getdoc(kind),
        status_code=202,
        response_model=JOB_OF_KIND[kind.name],
        openapi_extra=guard(Scope.TRAIN, audit="train" if kind.name == "training" else "submit"),
    )


for _kind in KINDS.values():
    _add_submission(_kind)


@router.get("/v1/jobs", openapi_extra=guard(Scope.TRAIN))
def list_jobs(
    services: ServicesDep,
    page: PageQuery,
    status: JobStatus | None = None,
    kind: str | None = None,
    dataset: str | None = None,
) -> Page[JobRecord]:
    """Newest first, without their results."""
    return services.jobs.page(page.after, page.limit, status=status, kind=kind, dataset=dataset)


@router.get("/v1/jobs/{job_id}", response_model=Job, openapi_extra=guard(Scope.TRAIN, audit="read"))
async def get_job(
    job_id: JobId,
    services: ServicesDep,
    wait: Annotated[
        float, Query(ge=0, le=60, description="Seconds to wait for the job to end first.")
    ] = 0,
) -> Response:
    """A job's progress, and its result once it has succeeded."""
    started = time.monotonic()
    while True:
        job = await run_in_threadpool(services.jobs.get, job_id)
        waited = time.monotonic() - started
        if job.status not in UNFINISHED or waited >= wait:
            return await run_in_threadpool(_answer, services.jobs, job)
        await asyncio.sleep(min(0.02 + waited / 20, 0.25, wait - waited))


@router.post(
    "/v1/jobs/{job_id}/cancel", response_model=Job, openapi_extra=guard(Scope.TRAIN, audit="cancel")
)
def cancel_job(job_id: JobId, services: ServicesDep) -> Response:
    """Stop a job. One that has already ended is left as it is."""
    return _answer(services.jobs, services.jobs.cancel(job_id))


@router.delete(
    "/v1/jobs/{job_id}", status_code=204, openapi_extra=guard(Scope.TRAIN, audit="delete")
)
def delete_job(job_id: JobId, services: ServicesDep) -> None:
    """Remove a job with its result. A model that it trained stays."""
    services.jobs.delete(job_id)


def _answer(
    jobs: Jobs, job: JobRecord, status: int = 200, headers: dict[str, str] | None = None
) -> Response:
    # A result can run to many megabytes. It was checked when stored, so it goes out as it is.
    result = orjson.Fragment(jobs.read(job)) if job.status == JobStatus.SUCCEEDED else None
    body = orjson.dumps(job.model_dump(mode="json") | {"result": result})
    return Response(body, status, headers, "application/json")
