"""The query parameters of every list."""

from typing import Annotated, TypeAlias

from fastapi import Depends, Query

from neurogsp_worker.paging import Page

__all__ = ["Page", "PageQuery"]


class Paging:
    def __init__(
        self,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        after: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
    ) -> None:
        self.limit = limit
        self.after = after


PageQuery: TypeAlias = Annotated[Paging, Depends()]
