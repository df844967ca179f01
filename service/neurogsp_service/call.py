"""One request, as the log and the audit trail see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from neurogsp_service.access.callers import Caller

CALL = "neurogsp.call"
"""Where the gateway keeps the `Call` in the ASGI scope."""

FIELD_OF_PARAMETER = {"name": "model", "alias": "alias", "dataset_id": "dataset", "job_id": "job"}


@dataclass(slots=True)
class Call:
    """The gateway fills in what the URL tells; a route adds what only it can know."""

    request_id: str
    caller: Caller | None = None
    headers: Mapping[bytes, bytes] = field(default_factory=dict)
    model: str | None = None
    version: int | None = None
    alias: str | None = None
    dataset: str | None = None
    job: str | None = None
    subjects: Sequence[str | None] = ()
    """Ids, None where a subject came without one. Only keyed hashes of them are written."""

    @property
    def caller_name(self) -> str | None:
        return self.caller.name if self.caller else None

    def note_path(self, named: Mapping[str, str]) -> None:
        # Anyone can send a path, with no key, so what reaches the audit trail is cut short.
        for parameter, text in named.items():
            if attribute := FIELD_OF_PARAMETER.get(parameter):
                setattr(self, attribute, text[:64])
            elif parameter == "version" and text.isdecimal() and len(text) < 10:
                self.version = int(text)
