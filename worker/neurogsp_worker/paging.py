"""Lists, a page at a time."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Generic, TypeVar

from neurogsp.spec import Record

Item = TypeVar("Item")


class Page(Record, Generic[Item]):
    items: list[Item]
    next: str | None
    """Pass this as `after` to get the next page; null on the last."""


def page_of(keys: Iterable[str], limit: int, fetch: Callable[[str], Item | None]) -> Page[Item]:
    """The first `limit` items. `fetch` gives None for a key that has none."""
    present = ((key, item) for key in keys if (item := fetch(key)) is not None)
    found = list(islice(present, limit + 1))
    items = [item for _, item in found[:limit]]
    return Page(items=items, next=found[limit - 1][0] if len(found) > limit else None)
