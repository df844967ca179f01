"""Lists, a page at a time."""

import logging
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from neurogsp.spec import Record
from neurogsp_worker.errors import Damaged, NotFound

Item = TypeVar("Item")
logger = logging.getLogger(__name__)


class Page(Record, Generic[Item]):
    items: list[Item]
    next: str | None
    """Pass this as `after` to get the next page; null on the last."""


def page_of(keys: Iterable[str], limit: int, fetch: Callable[[str], Item]) -> Page[Item]:
    """The first `limit` items. One that is gone or damaged does not hide the others."""
    found: list[tuple[str, Item]] = []
    for key in keys:
        try:
            found.append((key, fetch(key)))
        except NotFound:
            continue
        except Damaged as error:
            logger.error("Left out of a list", extra={"cause": str(error)})
        if len(found) > limit:
            break
    items = [item for _, item in found[:limit]]
    return Page(items=items, next=found[limit - 1][0] if len(found) > limit else None)
