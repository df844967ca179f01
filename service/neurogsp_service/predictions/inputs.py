"""From a request to checked subjects and options, for predictions and explanations alike."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

from fastapi import Request
from starlette.requests import ClientDisconnect

from neurogsp.errors import LimitError
from neurogsp.readers import Limits
from neurogsp.readers.subjects import SubjectReader, Subjects
from neurogsp.spec import Spec
from neurogsp_service.call import CALL, Call
from neurogsp_service.datasets.uploads import is_upload
from neurogsp_service.predictions import json_input
from neurogsp_service.predictions.catalog import Served
from neurogsp_service.predictions.files import read_upload
from neurogsp_service.services import Services

Options = TypeVar("Options", bound=Spec)
Parsed = TypeVar("Parsed")

INLINE_BYTES = 4 * 2**20
"""A body of this size takes some milliseconds to parse. Larger ones go to the pool."""


async def read_request(
    request: Request, services: Services, served: Served, options: type[Options]
) -> tuple[Subjects, Options]:
    call: Call = request.scope[CALL]
    if call.headers.get(b"content-type") != b"application/json" and is_upload(request):
        return await read_upload(request, services, served, options)
    parse = partial(json_input.read_subjects, served.spelt_names)
    subjects, fields = await parse_body(request, services, served, parse)
    call.subjects = subjects.ids
    return subjects, options.model_validate(fields) if fields else _defaults(options)


async def parse_body(
    request: Request,
    services: Services,
    served: Served,
    parse: Callable[[bytearray, SubjectReader, Limits], Parsed],
) -> Parsed:
    settings = services.settings
    chunks, size, more = [], 0, True
    while more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        chunks.append(message["body"])
        size, more = size + len(chunks[-1]), message["more_body"]
        if size > settings.json_bytes:
            raise LimitError(
                f"The body is larger than {settings.json_bytes:,} bytes. Send fewer subjects at "
                "a time, or send them as a file."
            )
    body = bytearray().join(chunks)
    if size <= INLINE_BYTES:
        return parse(body, served.reader, settings.limits)
    return await services.pool.run(parse, body, served.reader, settings.limits)


@cache
def _defaults(options: type[Spec]) -> Any:
    return options.model_validate({})
