"""Lists, a page at a time."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from neurogsp.spec import Record

Item = TypeVar("Item")


class Page(Record, Generic[Item]):
    items: list[Item]
    next: str | None
    """Pass this as `after` to get the next page; null on the last."""


def page_of(keys: Sequence[str], limit: int, fetch: Callable[[str], Item | None]) -> Page[Item]:
    """The first `limit` keys' items. `fetch` gives None for one deleted meanwhile."""
    items = [item for key in keys[:limit] if (item := fetch(key)) is not None]
    return Page(items=items, next=keys[limit - 1] if len(keys) > limit else None)
