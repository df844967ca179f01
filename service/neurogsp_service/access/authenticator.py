"""From an Authorization header to a caller, without waiting for the database."""

import asyncio
import contextlib
import math
import threading
import time
from typing import TYPE_CHECKING

from neurogsp_service.access.callers import Caller, Scope
from neurogsp_service.access.keys import KeyStore, digest_of
from neurogsp_service.problems import unauthorised
from neurogsp_service.settings import Settings
from neurogsp_worker.errors import Unavailable

if TYPE_CHECKING:
    from neurogsp_service.access.oidc import Issuer

TRUSTED_FOR_S = 60
"""Long enough to ride out a database's restart. After it, a revocation may have been missed."""
CONFIGURED_CALLER = Caller("$NEUROGSP_API_KEY", frozenset({Scope.ADMIN}))


class Authenticator:
    def __init__(self, settings: Settings, store: KeyStore) -> None:
        self._store = store
        key = settings.api_key
        self._configured = key and digest_of(key.get_secret_value().strip().encode())
        self._issuer = _issuer(settings)
        self._callers: dict[str, Caller] = {}
        self._read_at = self._tried_at = -math.inf
        self._reading = threading.Lock()
        self._looking_again = asyncio.Lock()

    @property
    def keys_are_fresh(self) -> bool:
        return time.monotonic() - self._read_at < TRUSTED_FOR_S

    async def caller(self, authorization: bytes) -> Caller:
        scheme, _, token = authorization.partition(b" ")
        token = token.strip()
        if scheme.lower() != b"bearer" or not token:
            raise unauthorised("Send a key in the header `Authorization: Bearer KEY`.")
        digest = digest_of(token)
        if digest == self._configured:
            return CONFIGURED_CALLER
        if self._issuer and token.count(b".") == 2:
            return await self._issuer.caller(token)
        if digest not in self._callers:
            await self._look_again()
        if not self.keys_are_fresh:
            raise Unavailable("The database cannot be reached, so this key cannot be checked.")
        if caller := self._callers.get(digest):
            return caller
        raise unauthorised("This key is not known, or was revoked.")

    def refresh(self) -> None:
        with self._reading, contextlib.suppress(Unavailable):
            self._tried_at = started = time.monotonic()
            self._callers = self._store.callers_by_digest()
            self._read_at = started

    async def _look_again(self) -> None:
        """A key works the moment it is made; any number of wrong ones share one query."""
        asked = time.monotonic()
        async with self._looking_again:
            if self._tried_at < asked:
                await asyncio.to_thread(self.refresh)


def _issuer(settings: Settings) -> "Issuer | None":
    if not (settings.oidc_issuer and settings.oidc_audience):
        return None
    from neurogsp_service.access.oidc import Issuer

    return Issuer(
        settings.oidc_issuer,
        settings.oidc_audience,
        settings.oidc_scope_claim,
        settings.oidc_scope_prefix,
    )
