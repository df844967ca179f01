from typing import Annotated, TypeAlias

from fastapi import APIRouter, Path, Request, Response

from neurogsp_service.access.callers import Scope
from neurogsp_service.datasets.schemas import (
    DatasetDetail,
    DatasetForm,
    DatasetRequest,
    UploadOptions,
)
from neurogsp_service.datasets.storing import store_files, store_json
from neurogsp_service.datasets.uploads import is_upload, option_values, receive, with_upload
from neurogsp_service.dependencies import CallDep, ServicesDep
from neurogsp_service.documentation import json_body
from neurogsp_service.examples import DATASET, SECOND_DATASET
from neurogsp_service.operations import guard
from neurogsp_service.paging import Page, PageQuery
from neurogsp_worker.jobs import DatasetDeletion
from neurogsp_worker.registry.datasets import DatasetInfo

router = APIRouter(tags=["datasets"])

DatasetId: TypeAlias = Annotated[str, Path(description="Paste the `id` from the upload's answer.")]
EXAMPLES = {
    "A small simulated cohort": {"name": "simulated example", "subjects": DATASET},
    "A second simulated cohort, to score the model on": {
        "name": "second simulated example",
        "subjects": SECOND_DATASET,
    },
}


@router.post(
    "/v1/datasets",
    status_code=201,
    openapi_extra=guard(Scope.TRAIN, audit="upload", large_body=True)
    | with_upload(json_body(DatasetRequest, EXAMPLES), DatasetForm),
)
async def upload_dataset(
    request: Request, response: Response, services: ServicesDep, call: CallDep
) -> DatasetDetail:
    """Store a labelled cohort, from files or JSON.

    The answer gives the role of each column that is no feature, and every exclusion with its
    reason. With a CSV file as the whole body, the options go in the query.
    """
    settings = services.settings
    query = {name: request.query_params.getlist(name) for name in request.query_params}
    with services.registry.disk.scratch() as folder:
        upload = await receive(request, folder, settings.limits)
        fields = option_values(query | upload.fields)
        where = (settings.registry, settings.limits)
        if is_upload(request):
            options = UploadOptions.model_validate(fields)
            detail = await services.pool.run(store_files, upload.files, options, *where)
        else:
            detail = await services.pool.run(store_json, upload.files[0], fields, *where)
    call.dataset = detail.id
    response.headers["Location"] = f"/v1/datasets/{detail.id}"
    return detail


@router.get("/v1/datasets", openapi_extra=guard(Scope.TRAIN))
def list_datasets(paging: PageQuery, services: ServicesDep) -> Page[DatasetInfo]:
    """Newest first."""
    return services.registry.datasets.page(paging.after, paging.limit)


@router.get("/v1/datasets/{dataset_id}", openapi_extra=guard(Scope.TRAIN, audit="read"))
def get_dataset(dataset_id: DatasetId, services: ServicesDep) -> DatasetDetail:
    """What the upload answered."""
    store = services.registry.datasets
    return DatasetDetail(**dict(store.info(dataset_id)), **dict(store.description(dataset_id)))


@router.delete("/v1/datasets/{dataset_id}", openapi_extra=guard(Scope.TRAIN, audit="delete"))
def delete_dataset(dataset_id: DatasetId, services: ServicesDep) -> DatasetDeletion:
    """Remove the subjects' data, with the jobs, results and reports made from it.

    Models trained on it remain, and are listed.
    """
    return services.jobs.delete_dataset(dataset_id)
