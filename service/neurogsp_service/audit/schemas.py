from datetime import datetime

from pydantic import AwareDatetime, Field

from neurogsp.spec import Record, Spec
from neurogsp_service.operations import Action


class AuditQuery(Spec):
    subject: str | None = None
    """A subject's id as it was sent. It is hashed before the search."""
    caller: str | None = None
    action: Action | None = None
    model: str | None = None
    request_id: str | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    limit: int = Field(100, ge=1, le=1000)
    after: str | None = Field(None, pattern=r"^[0-9]{1,18}\.[0-9a-f-]{1,40}$")
    """The `next` of the page before."""


class AuditRecord(Record):
    time: datetime
    request_id: str
    caller: str | None
    """Null when no valid key was shown."""
    action: Action
    route: str
    status: int | None
    """The HTTP status. Null for a change that is under way, or that a crash cut short."""
    model: str | None
    version: int | None
    alias: str | None
    dataset: str | None
    job: str | None
    n_subjects: int
    subjects: list[str]
    """Keyed hashes of the subjects' ids."""
