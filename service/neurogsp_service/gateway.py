"""The one door: every request is identified, authorised, limited, audited and logged here.

It stands outside FastAPI so that a caller is checked before any of the body is read, and so that
a `DirectRoute` pays for nothing else.
"""

import itertools
import re
import secrets
import time

from fastapi import FastAPI, Request
from starlette import types as asgi
from starlette.exceptions import HTTPException

from neurogsp_service.call import CALL, Call
from neurogsp_service.dependencies import SERVICES
from neurogsp_service.operations import CHANGES, Action, Operation, operations_of
from neurogsp_service.problems import answer_error
from neurogsp_service.services import Services

SMALL_BODY_BYTES = 2**20
REFUSALS = (401, 403, 429)
SAFE_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
NEVER_CACHED = (b"cache-control", b"no-store")


class Gateway:
    def __init__(self, app: FastAPI, services: Services) -> None:
        self.app = app
        self.services = services
        self._operations = sorted(operations_of(app), key=lambda found: found.direct is None)
        self._process = secrets.token_hex(6)
        self._numbers = itertools.count(1)

    async def __call__(self, scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        started = time.perf_counter()
        headers = dict(scope["headers"])
        scope[SERVICES] = self.services
        scope[CALL] = call = Call(self._request_id(headers.get(b"x-request-id")), None, headers)
        exchange = Exchange(self.services, call, receive, send)
        try:
            exchange.operation = operation = self._match(scope, call)
            await self._admit(operation, call, headers.get(b"authorization", b""))
            exchange.begin(int(headers.get(b"content-length", 0)))
            if operation.direct:
                response = await operation.direct(Request(scope, exchange.receive))
                await response(scope, receive, exchange.send)
            else:
                await self.app(scope, exchange.receive, exchange.send)
        except Exception as error:
            if exchange.status:
                raise
            await answer_error(error, scope["path"], call.request_id)(scope, receive, exchange.send)
        finally:
            exchange.measure(scope["method"], time.perf_counter() - started)

    def _request_id(self, given: bytes | None) -> str:
        if given and SAFE_REQUEST_ID.fullmatch(given):
            return given.decode()
        return f"{self._process}-{next(self._numbers)}"

    def _match(self, scope: asgi.Scope, call: Call) -> Operation:
        method = "GET" if scope["method"] == "HEAD" else scope["method"]
        allowed = []
        for operation in self._operations:
            if match := operation.pattern.match(scope["path"]):
                if operation.method == method:
                    scope["path_params"] = named = match.groupdict()
                    call.note_path(named)
                    return operation
                allowed.append(operation.method)
        if allowed:
            methods = ", ".join(allowed)
            raise HTTPException(
                405, f"This address takes {methods}. /docs lists every call.", {"Allow": methods}
            )
        raise HTTPException(404, "There is nothing at this address. /docs lists every call.")

    async def _admit(self, operation: Operation, call: Call, authorization: bytes) -> None:
        if operation.scopes is None:
            return
        call.caller = caller = await self.services.authenticator.caller(authorization)
        if not caller.holds_any(operation.scopes):
            needed = " or ".join(operation.scopes)
            raise HTTPException(403, f"This call needs a key with the scope {needed}.")
        self.services.rate_limit.spend(caller.name)


class Exchange:
    """Stands between one request's route and its connection."""

    operation: Operation | None = None
    status = 0
    _began: int | None = None
    _received = 0
    _limit = SMALL_BODY_BYTES

    def __init__(
        self, services: Services, call: Call, receive: asgi.Receive, send: asgi.Send
    ) -> None:
        self._services = services
        self._call = call
        self._receive = receive
        self._send = send

    def begin(self, content_length: int) -> None:
        assert self.operation is not None
        if self.operation.large_body:
            self._limit = self._services.settings.limits.upload_bytes
        if content_length > self._limit:
            raise self._too_large()
        if self.operation.action in CHANGES:
            self._began = self._audit(self.operation.action, None)

    async def receive(self) -> asgi.Message:
        message = await self._receive()
        self._received += len(message.get("body", b""))
        if self._received > self._limit:
            raise self._too_large()
        return message

    async def send(self, message: asgi.Message) -> None:
        if message["type"] == "http.response.start":
            status = message["status"]
            action = "refused" if status in REFUSALS else self.operation and self.operation.action
            if action:
                try:
                    self._audit(action, status)
                except HTTPException:
                    # An error gives nothing away, and a change already has its first record.
                    if status < 400 and self._began is None:
                        raise
            self.status = status
            request_id = (b"x-request-id", self._call.request_id.encode())
            message["headers"] = [*message["headers"], request_id, NEVER_CACHED]
        await self._send(message)

    def measure(self, method: str, seconds: float) -> None:
        # The template, not the path: a path or query may hold whatever the caller put there.
        route = self.operation.template if self.operation else "unmatched"
        self._services.metrics.count_request(self.operation, self.status, seconds)
        self._services.request_log.add(self._call, method, route, self.status, seconds)

    def _audit(self, action: Action, status: int | None) -> int:
        assert self.operation is not None
        route = f"{self.operation.method} {self.operation.template}"
        try:
            return self._services.audit.append(self._call, action, route, status, self._began)
        except OSError as error:
            reason = error.strerror or "the disk is full"
            detail = f"The audit trail cannot be written ({reason}), so the call is not answered."
            raise HTTPException(503, detail) from error

    def _too_large(self) -> HTTPException:
        return HTTPException(413, f"The body is larger than the limit of {self._limit:,} bytes.")
