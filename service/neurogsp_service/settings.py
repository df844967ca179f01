"""The API's own settings, on top of those that it shares with the workers."""

from typing import Self
from urllib.parse import urlsplit

from pydantic import ByteSize, Field, FilePath, SecretStr, model_validator

from neurogsp_worker import settings

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


class Settings(settings.Settings):
    api_key: SecretStr | None = None
    """An admin key. With none here or in the database, the first start makes one."""
    rate_limit: float = Field(100_000, gt=0)
    """Requests a second for each key, in each API process."""
    json_bytes: ByteSize = ByteSize(256 * 2**20)
    """The largest JSON or tensor body of a prediction or an explanation."""
    model_cache: ByteSize = ByteSize(512 * 2**20)
    """Memory for loaded models. Those used longest ago make room."""
    pool_size: int = Field(2, ge=1, le=64)
    """Processes that read files, explain predictions and draw reports."""

    tls_certificate: FilePath | None = None
    tls_key: FilePath | None = None
    """Unset if the certificate's file holds the key too."""
    tls_client_ca: FilePath | None = None
    """If set, clients must show a certificate signed by this authority."""

    oidc_issuer: str | None = None
    oidc_audience: str | None = None
    oidc_scope_claim: str = "scope"
    oidc_scope_prefix: str = ""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.tls_key or self.tls_client_ca) and not self.tls_certificate:
            raise ValueError("the other TLS settings need NEUROGSP_TLS_CERTIFICATE")
        if bool(self.oidc_issuer) != bool(self.oidc_audience):
            raise ValueError("set NEUROGSP_OIDC_ISSUER and NEUROGSP_OIDC_AUDIENCE together")
        issuer = urlsplit(self.oidc_issuer or "https:")
        if issuer.scheme != "https" and issuer.hostname not in LOOPBACK_NAMES:
            raise ValueError("NEUROGSP_OIDC_ISSUER must begin with https://")
        return self
