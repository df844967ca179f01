"""What each route demands, declared beside it and published in the OpenAPI document."""

import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute, iter_route_contexts

from neurogsp_service.access.callers import Scope

Action: TypeAlias = Literal[
    "predict", "explain", "upload", "train", "submit", "cancel", "promote", "rollback", "edit",
    "delete", "read", "export", "audit", "create-key", "revoke-key", "refused",
]  # fmt: skip
CHANGES: frozenset[Action] = frozenset(
    {"upload", "train", "submit", "cancel", "promote", "rollback", "edit", "delete"}
)
PUBLIC: dict[str, Any] = {"security": []}


def guard(*scopes: Scope, audit: Action | None = None, large_body: bool = False) -> dict[str, Any]:
    """A route's `openapi_extra`: any one of `scopes` may call it, and so may an admin.

    `large_body` raises the limit on the body from a megabyte to the limit on uploads.
    """
    return {
        "security": [{"key": []}],
        "x-scopes": [*dict.fromkeys(scope.value for scope in (*scopes, Scope.ADMIN))],
        **({"x-audit": audit} if audit else {}),
        **({"x-large-body": True} if large_body else {}),
    }


class DirectRoute(APIRoute):
    """A route whose endpoint takes only the request, and which the gateway calls itself.

    FastAPI still documents it, but its middleware and dependency solving cost more than a whole
    prediction.
    """


@dataclass(frozen=True, slots=True)
class Operation:
    template: str
    pattern: re.Pattern[str]
    method: str
    scopes: tuple[Scope, ...] | None
    """None for a public route."""
    action: Action | None
    large_body: bool
    direct: Callable[[Request], Awaitable[Response]] | None


def operations_of(app: FastAPI) -> Iterator[Operation]:
    for route in iter_route_contexts(app.routes):
        extra = getattr(route, "openapi_extra", None) or {}
        if "security" not in extra:
            raise TypeError(f"{route.path} needs openapi_extra=guard(...) or PUBLIC.")
        for method in route.methods or ():
            yield Operation(
                str(route.path_format),
                route.path_regex,
                method,
                tuple(map(Scope, extra["x-scopes"])) if extra["security"] else None,
                extra.get("x-audit"),
                extra.get("x-large-body", False),
                route.endpoint if isinstance(route.original_route, DirectRoute) else None,
            )
