"""uvicorn's HTTP protocol, with one packet for a small answer, and no body lost to an upgrade."""

import asyncio
import sys
from typing import Any, cast

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HELD_BYTES = 2**14


class Corked:
    """Holds small writes until the event loop's next turn. A system call costs a prediction."""

    def __init__(self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop) -> None:
        self._transport = transport
        self._loop = loop
        self._held = b""
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._held:
            self._loop.call_soon(self._flush)
        self._held += data
        if len(self._held) > HELD_BYTES:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, b""
        if held and not self.is_closing():
            self._transport.write(held)


class Connection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.transport = cast(asyncio.Transport, Corked(transport, self.loop))

    def on_body(self, body: bytes) -> None:
        if not self.cycle.body:
            # uvicorn would copy every chunk into a bytearray and out again.
            self.cycle.body = b""  # type: ignore[assignment]
        super().on_body(body)

    def _should_upgrade(self) -> bool:
        return self._get_upgrade() is not None

    def handle_websocket_upgrade(self) -> None:
        """Declines any upgrade, by reading the request again without the offer.

        Java's HTTP client offers HTTP/2 on every request, and uvicorn would drop the body.
        """
        offer = sys.exception()
        assert isinstance(offer, httptools.HttpParserUpgrade)
        start = b"%s %s HTTP/1.1" % (self.parser.get_method(), self.url)
        headers = [b"%s: %s" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.data_received(b"\r\n".join([start, *headers, b"", self._data[offer.args[0] :]]))

    def data_received(self, data: bytes) -> None:
        self._data = data
        super().data_received(data)
        self._data = b""
