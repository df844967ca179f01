"""From a request to checked subjects and options, for predictions and explanations alike."""

from collections.abc import Callable
from typing import TypeVar

from fastapi import Request
from starlette.requests import ClientDisconnect

from neurogsp.errors import LimitError
from neurogsp.readers import Limits
from neurogsp.readers.subjects import SubjectReader, Subjects
from neurogsp.spec import Spec
from neurogsp_service.call import CALL
from neurogsp_service.predictions import json_input
from neurogsp_service.predictions.catalog import Served
from neurogsp_service.services import Services

Options = TypeVar("Options", bound=Spec)
Parsed = TypeVar("Parsed")

INLINE_BYTES = 4 * 2**20
"""A body of this size takes some milliseconds to parse. Larger ones go to the pool."""


async def read_json(
    request: Request, services: Services, served: Served, options: type[Options]
) -> tuple[Subjects, Options]:
    subjects, fields = await parse_body(request, services, served, json_input.read_subjects)
    request.scope[CALL].subjects = subjects.ids
    return subjects, options.model_validate(fields)


async def parse_body(
    request: Request,
    services: Services,
    served: Served,
    parse: Callable[[bytearray, SubjectReader, Limits], Parsed],
) -> Parsed:
    settings = services.settings
    body = bytearray()
    more = True
    while more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += message["body"]
        more = message["more_body"]
        if len(body) > settings.json_bytes:
            raise LimitError(
                f"The body is larger than {settings.json_bytes:,} bytes. Send fewer subjects at "
                "a time, or send them as a file."
            )
    if len(body) <= INLINE_BYTES:
        return parse(body, served.reader, settings.limits)
    return await services.pool.run(parse, body, served.reader, settings.limits)
