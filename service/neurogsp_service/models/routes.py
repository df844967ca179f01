from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Path, Response
from fastapi.concurrency import run_in_threadpool

from neurogsp_service.access.callers import Scope
from neurogsp_service.dependencies import CallDep, ModelName, ServicesDep, VersionNumber
from neurogsp_service.documentation import BINARY
from neurogsp_service.models.export import joblib_bytes
from neurogsp_service.models.schemas import AliasTarget, ModelDetail, ModelVersion
from neurogsp_service.operations import guard
from neurogsp_service.paging import Page, PageQuery
from neurogsp_worker.registry.history import Change
from neurogsp_worker.registry.metadata import ModelMetadata
from neurogsp_worker.registry.models import PRODUCTION, ModelIndex, ModelStore
from neurogsp_worker.registry.version import StoredModel

router = APIRouter(tags=["models"])

ANY_KEY = guard(*Scope)
SNOMED = "http://snomed.info/sct"
METADATA_EXAMPLE = {
    "class_codes": {
        "SC": [{"system": SNOMED, "code": "58214004", "display": "Schizophrenia"}],
        "BI": [{"system": SNOMED, "code": "13746004", "display": "Bipolar disorder"}],
    }
}


async def _store_to_change(name: ModelName, services: ServicesDep) -> AsyncIterator[ModelStore]:
    """This process serves the change from the very next request on."""
    try:
        yield services.registry.models
    finally:
        services.catalog.forget_aliases(name)


Store = Annotated[ModelStore, Depends(_store_to_change, scope="function")]
Alias = Annotated[str, Path(openapi_examples={PRODUCTION: {"value": PRODUCTION}})]


@router.get("/v1/models", openapi_extra=ANY_KEY)
def list_models(services: ServicesDep, page: PageQuery) -> Page[ModelIndex]:
    """Every model with its versions and aliases, by name."""
    return services.registry.models.page(page.after, page.limit)


@router.get("/v1/models/{name}", openapi_extra=ANY_KEY)
def get_model(name: ModelName, services: ServicesDep) -> ModelDetail:
    """A model's versions and aliases, and what its production version takes and gives."""
    return _detail(services.registry.models, name)


@router.get("/v1/models/{name}/versions/{version}", openapi_extra=ANY_KEY)
def get_version(name: ModelName, version: VersionNumber, services: ServicesDep) -> ModelVersion:
    """A version's features, classes, provenance and out-of-fold metrics."""
    store = services.registry.models
    stored = store.load(name, version)
    return ModelVersion(
        model=name,
        aliases=[alias for alias, target in store.index(name).aliases.items() if target == version],
        summary=stored.model.summary,
        **dict(stored.info),
        **_inputs(stored),
    )


@router.put("/v1/models/{name}/aliases/{alias}", openapi_extra=guard(audit="promote"))
def promote(
    name: ModelName,
    alias: Alias,
    target: Annotated[AliasTarget, Body(openapi_examples={"first": {"value": {"version": 1}}})],
    store: Store,
    call: CallDep,
) -> ModelDetail:
    """Point an alias at a version. `production` is the one that predictions use by default."""
    store.set_alias(name, alias, target.version, by=call.caller_name)
    call.version = target.version
    return _detail(store, name)


@router.post("/v1/models/{name}/aliases/{alias}/rollback", openapi_extra=guard(audit="rollback"))
def roll_back(name: ModelName, alias: Alias, store: Store, call: CallDep) -> ModelDetail:
    """Undo the alias's last promotion. To try it, first train and promote a second version."""
    store.rollback(name, alias, by=call.caller_name)
    detail = _detail(store, name)
    call.version = detail.aliases.get(alias)
    return detail


@router.delete(
    "/v1/models/{name}/aliases/{alias}", status_code=204, openapi_extra=guard(audit="delete")
)
def remove_alias(
    name: ModelName,
    alias: Annotated[str, Path(description="Paste an alias other than `production`.")],
    store: Store,
    call: CallDep,
) -> None:
    """Remove an alias. Its version stays."""
    store.remove_alias(name, alias, by=call.caller_name)


@router.get("/v1/models/{name}/history", openapi_extra=ANY_KEY)
def get_history(name: ModelName, services: ServicesDep) -> Page[Change]:
    """Every promotion, rollback and deletion, oldest first. It outlives the model."""
    return Page(items=services.registry.models.history(name), next=None)


@router.put("/v1/models/{name}/metadata", openapi_extra=guard(audit="edit"))
def set_metadata(
    name: ModelName,
    metadata: Annotated[
        ModelMetadata, Body(openapi_examples={"SNOMED CT": {"value": METADATA_EXAMPLE}})
    ],
    services: ServicesDep,
) -> ModelDetail:
    """Replace the class codes for FHIR, and the intended use and study items of the model card."""
    services.registry.models.set_metadata(name, metadata)
    return _detail(services.registry.models, name)


@router.get(
    "/v1/models/{name}/versions/{version}/export",
    response_class=Response,
    responses={200: {"content": BINARY}},
    openapi_extra=guard(Scope.TRAIN, audit="export"),
)
async def export_version(
    name: ModelName, version: VersionNumber, services: ServicesDep
) -> Response:
    """A joblib file of a scikit-learn estimator that gives the same posteriors."""
    stored = await run_in_threadpool(services.registry.models.load, name, version)
    content = await services.pool.run(joblib_bytes, stored.model)
    headers = {"Content-Disposition": f'attachment; filename="{name}-{version}.joblib"'}
    return Response(content, headers=headers, media_type="application/octet-stream")


@router.delete(
    "/v1/models/{name}/versions/{version}", status_code=204, openapi_extra=guard(audit="delete")
)
def delete_version(
    name: ModelName,
    version: Annotated[int, Path(ge=1, description="Paste a version that no alias points at.")],
    store: Store,
    call: CallDep,
) -> None:
    """Remove a version for good. Its number is not used again."""
    store.delete_version(name, version, by=call.caller_name)


@router.delete("/v1/models/{name}", status_code=204, openapi_extra=guard(audit="delete"))
def delete_model(name: ModelName, store: Store, call: CallDep) -> None:
    """Remove a model with all its versions. Its history stays."""
    store.delete(name, by=call.caller_name)


def _detail(store: ModelStore, name: str) -> ModelDetail:
    stored = store.load(name)
    return ModelDetail(
        classes=stored.info.classes,
        provenance=stored.info.provenance,
        metadata=store.metadata(name),
        **dict(store.index(name)),
        **_inputs(stored),
    )


def _inputs(stored: StoredModel) -> dict[str, Any]:
    return {
        "features": stored.model.features,
        "needs_site": stored.model.needs_site,
        "needs_covariates": stored.model.needs_covariates,
        "sites": stored.schema.sites,
    }
