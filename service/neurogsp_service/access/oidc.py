"""Bearer tokens signed by an OpenID Connect issuer."""

import asyncio
import math
import ssl
import time
from typing import Any

import httpx
import jwt
from starlette.exceptions import HTTPException

from neurogsp_service.access.callers import Caller, Scope
from neurogsp_service.problems import unauthorised

ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "EdDSA"]
CLOCK_SKEW_S = 30
KEYS_KEPT_S = 300
SHORTEST_REFETCH_S = 5
"""Tokens with made-up key ids must not turn into a flood of requests to the issuer."""


class Issuer:
    def __init__(self, url: str, audience: str, scope_claim: str, scope_prefix: str) -> None:
        self._url = url
        self._audience = audience
        self._scope_claim = scope_claim
        self._scopes = {scope_prefix + scope: scope for scope in Scope}
        self._keys: list[jwt.PyJWK] = []
        self._fetched = self._tried = -math.inf
        self._fetching = asyncio.Lock()

    async def caller(self, token: bytes) -> Caller:
        try:
            claims = jwt.decode(
                token,
                await self._signing_key(jwt.get_unverified_header(token).get("kid")),
                algorithms=ALGORITHMS,
                audience=self._audience,
                issuer=self._url,
                leeway=CLOCK_SKEW_S,
                options={"require": ["exp", "sub"]},
            )
        except jwt.PyJWTError as error:
            raise unauthorised(f"The token is not valid: {error}.") from None
        return Caller(f"oidc:{claims['sub']}", self._granted(claims))

    def _granted(self, claims: dict[str, Any]) -> frozenset[Scope]:
        claim = claims.get(self._scope_claim)
        names = claim if isinstance(claim, list) else str(claim).split()
        return frozenset(scope for name, scope in self._scopes.items() if name in names)

    async def _signing_key(self, key_id: str | None) -> jwt.PyJWK:
        if self._find(key_id) is None or time.monotonic() - self._fetched > KEYS_KEPT_S:
            async with self._fetching:
                if time.monotonic() - self._tried > SHORTEST_REFETCH_S:
                    await self._fetch_keys()
        if key := self._find(key_id):
            return key
        if self._fetched < self._tried:
            raise HTTPException(503, "The signing keys of the OIDC issuer could not be fetched.")
        raise unauthorised("The token is signed with a key that the issuer does not publish.")

    def _find(self, key_id: str | None) -> jwt.PyJWK | None:
        return next((key for key in self._keys if key_id in (None, key.key_id)), None)

    async def _fetch_keys(self) -> None:
        discovery = f"{self._url.rstrip('/')}/.well-known/openid-configuration"
        try:
            # The system's trust store is where a hospital keeps its own certificate authority.
            trust = await asyncio.to_thread(ssl.create_default_context)
            async with httpx.AsyncClient(timeout=5, verify=trust) as client:
                address = (await client.get(discovery)).raise_for_status().json()["jwks_uri"]
                published = (await client.get(address)).raise_for_status().json()
            keys = jwt.PyJWKSet.from_dict(published).keys
        except (httpx.HTTPError, jwt.PyJWTError, KeyError, ValueError):
            self._tried = time.monotonic()
        else:
            self._keys = [key for key in keys if key.public_key_use != "enc"]
            self._fetched = self._tried = time.monotonic()
