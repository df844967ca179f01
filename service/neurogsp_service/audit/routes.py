from typing import Annotated

from fastapi import APIRouter, Query

from neurogsp_service.access.callers import Scope
from neurogsp_service.audit.schemas import AuditQuery, AuditRecord
from neurogsp_service.audit.search import search
from neurogsp_service.dependencies import ServicesDep
from neurogsp_service.operations import guard
from neurogsp_worker.paging import Page

router = APIRouter(tags=["audit"])


@router.get("/v1/audit", openapi_extra=guard(Scope.ADMIN, audit="audit"))
async def search_audit_trail(
    query: Annotated[AuditQuery, Query()], services: ServicesDep
) -> Page[AuditRecord]:
    """Who did what, newest first, across all API processes. A record must match every filter."""
    subject_hash = next(iter(services.audit.hashes([query.subject])), None)
    return await services.pool.run(search, services.audit.folder, query, subject_hash)
