"""Bases of the typed values that cross the library's boundary as JSON."""

from pydantic import BaseModel, ConfigDict


class Spec(BaseModel):
    """Settings from a user. A misspelt field is an error, never a silent default."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )


class Record(BaseModel):
    """A result."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)
