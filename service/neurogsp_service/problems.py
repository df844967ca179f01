"""Every error becomes an answer here: RFC 9457 problem details that never repeat the input."""

import errno
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from neurogsp.errors import InputError, LimitError
from neurogsp.spec import Record
from neurogsp_worker import errors

PROBLEM_JSON = "application/problem+json"
MOST_FIELD_ERRORS = 20
RETRY_AFTER_S = str(errors.QueueFull.retry_after_seconds)

STATUS_OF_ERROR: dict[type[Exception], int] = {
    LimitError: 413,
    InputError: 422,
    errors.NotFound: 404,
    errors.Conflict: 409,
    errors.QueueFull: 429,
    errors.Unavailable: 503,
    errors.Damaged: 503,
    errors.StorageError: 507,
}

logger = logging.getLogger(__name__)


class FieldError(Record):
    field: str
    message: str


class Problem(Record):
    """RFC 9457 problem details."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    """The cause, and what to do about it."""
    request_id: str
    errors: list[FieldError]


class InferenceError(Record):
    """The Open Inference Protocol's own form of an error."""

    error: str


def unauthorised(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def speaks_inference_protocol(path: str) -> bool:
    return path == "/v2" or path.startswith("/v2/")


def answer_error(error: Exception, path: str, request_id: str) -> Response:
    fields = _field_errors(error)
    status, detail = (422, _listed(fields)) if fields else _diagnose(error)
    if status >= 500:
        logger.error("The request failed.", exc_info=error, extra={"request_id": request_id})
    headers = {"Retry-After": RETRY_AFTER_S} if status in (429, 503) else {}
    if isinstance(error, HTTPException):
        headers.update(error.headers or {})
    if speaks_inference_protocol(path):
        return Response(json.dumps({"error": detail}), status, headers, "application/json")
    problem = Problem.model_construct(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=detail,
        request_id=request_id,
        errors=fields,
    )
    # Unlike pydantic's, the standard encoder can escape a name that holds half a surrogate pair.
    return Response(json.dumps(problem.model_dump()), status, headers, PROBLEM_JSON)


def _diagnose(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    for kind in type(error).__mro__:
        if status := STATUS_OF_ERROR.get(kind):
            return status, str(error)
    if isinstance(error, ClientDisconnect):
        return 400, "The connection closed before the whole body had arrived."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return 507, "The server's disk is full. Free some space and try again."
    return 500, "The server failed. Its log has the details under this request's id."


def _field_errors(error: Exception) -> list[FieldError]:
    if not isinstance(error, RequestValidationError | ValidationError):
        return []
    if isinstance(error, ValidationError) and error.title in _names_of(Record):
        return []  # A result that does not fit its type is our fault, not the caller's.
    body = getattr(error, "body", None)
    return [_field_error(found, body) for found in error.errors()[:MOST_FIELD_ERRORS]]


def _names_of(base: type) -> set[str]:
    return {base.__name__}.union(*map(_names_of, base.__subclasses__()))


def _field_error(found: Mapping[str, Any], body: object) -> FieldError:
    place, message = found["loc"], found["msg"].removeprefix("Value error, ")
    if found["type"] == "json_invalid":
        place, message = place[:1], f"This is not valid JSON: {found['ctx']['error']}"
    elif found["type"] == "extra_forbidden":
        message = "There is no such field; check its spelling"
    elif isinstance(found.get("input"), bytes):
        message = "Send JSON, with the header Content-Type: application/json"
    if len(place) > 1 and place[0] in ("body", "query", "path", "header"):
        if place[0] == "body" and isinstance(body, dict):
            place = [*_present(place[1:], body), *place[-1:] * (found["type"] == "missing")]
        else:
            place = place[1:]
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in place)
    return FieldError.model_construct(field="".join(steps).lstrip(".") or "body", message=message)


def _present(place: Sequence[Any], value: Any) -> Iterator[str | int]:
    """The steps that lead through the body. Pydantic's path names the members of unions too."""
    for step in place:
        keys = range(len(value)) if isinstance(value, list) else value
        if isinstance(value, dict | list) and step in keys:
            value = value[step]
            yield step


def _listed(fields: Sequence[FieldError]) -> str:
    return " ".join(f"{found.field}: {found.message.rstrip('.')}." for found in fields)
