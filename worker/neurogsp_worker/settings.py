"""Settings that the API and the workers share, read from NEUROGSP_* environment variables."""

from pathlib import Path

from pydantic import ByteSize, Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from neurogsp.readers import Limits


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="NEUROGSP_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        frozen=True,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )

    registry: Path = Field(Path("~/.neurogsp"), validate_default=True)
    """The directory for datasets, models, results and the default SQLite files."""
    broker_url: SecretStr | None = None
    """Redis. Unset means the embedded broker."""
    database_url: SecretStr | None = None
    """PostgreSQL. Unset means SQLite."""
    limits: Limits = Field(default_factory=Limits)
    """On uploads; each is set as NEUROGSP_LIMITS__NAME."""

    workers: int | None = Field(None, ge=0, le=256)
    """Processes that run jobs. Unset: one a core, up to 8; none in `serve` when Redis is used."""
    worker_memory: ByteSize | None = None
    """What one worker's jobs may use together, such as 16GiB. Unset: 80% of the machine's."""
    worker_nice: int = Field(19, ge=0, le=19)
    """How far jobs yield the processor to predictions."""
    max_queued_jobs: int = Field(1000, ge=1)
    """Submissions are refused while this many jobs are unfinished."""
    max_attempts: int = Field(5, ge=1)
    """Tries of one part of a job before the job fails."""
    part_time_limit: float = Field(4 * 3600, gt=0)
    """Seconds that one try may take."""
    lease_seconds: float = Field(10, ge=1)
    """How long a worker may be silent before its parts go to another."""

    @field_validator("registry")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @field_validator("broker_url")
    @classmethod
    def _redis(cls, url: SecretStr | None) -> SecretStr | None:
        return _require_scheme(url, "redis://", "rediss://", "redis+socket://")

    @field_validator("database_url")
    @classmethod
    def _postgresql(cls, url: SecretStr | None) -> SecretStr | None:
        return _require_scheme(url, "postgresql://", "postgres://", "postgresql+psycopg://")


def _require_scheme(url: SecretStr | None, *schemes: str) -> SecretStr | None:
    if url is not None and not url.get_secret_value().startswith(schemes):
        raise ValueError(f"the URL must begin with {' or '.join(schemes)}, or be left unset")
    return url
