from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal

from pydantic import Field, RootModel, create_model

from neurogsp_worker.kinds import KINDS
from neurogsp_worker.kinds.base import Kind
from neurogsp_worker.ledger.records import JobRecord


def _job_of(kind: Kind[Any, Any]) -> type[JobRecord]:
    fields: dict[str, Any] = {
        "kind": Literal[kind.name],
        "result": (kind.Result | None, Field(description="Null until the job has succeeded.")),
    }
    return create_model(f"{kind.name.title().replace('-', '')}Job", __base__=JobRecord, **fields)


JOB_OF_KIND = {name: _job_of(kind) for name, kind in KINDS.items()}
AnyJob: Any = Annotated[reduce(or_, JOB_OF_KIND.values()), Field(discriminator="kind")]


class Job(RootModel[AnyJob]):
    """A job of any kind."""
