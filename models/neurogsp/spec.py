"""Bases of the typed values that cross the library's boundary as JSON."""

from typing import Any, get_args

from pydantic import BaseModel, ConfigDict, model_validator


class Spec(BaseModel):
    """Settings from a user. A misspelt field is an error, never a silent default."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _null_is_the_default(cls, given: Any) -> Any:
        """Java and .NET clients send null for a field that was not set."""
        if not isinstance(given, dict):
            return given
        return {name: v for name, v in given.items() if v is not None or cls._keeps_null(name)}

    @classmethod
    def _keeps_null(cls, name: str) -> bool:
        field = cls.model_fields.get(name)
        return field is None or field.is_required() or type(None) in get_args(field.annotation)


class Record(BaseModel):
    """A result."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)
