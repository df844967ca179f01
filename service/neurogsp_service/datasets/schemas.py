from typing import Annotated, Any, TypeAlias

from pydantic import Field, WithJsonSchema

from neurogsp.readers import Description, ReadOptions
from neurogsp_worker.registry.datasets import DatasetInfo

Files: TypeAlias = list[Annotated[bytes, WithJsonSchema({"type": "string", "format": "binary"})]]


def blank_examples(schema: dict[str, Any]) -> None:
    """Or Swagger UI fills each optional field of a form with 'string', and sends that."""
    for name, field in schema["properties"].items():
        if name != "file":
            field.pop("default", None)
            field["examples"] = [[] if field.get("type") == "array" else ""]


class UploadOptions(ReadOptions):
    name: str | None = Field(None, max_length=200)
    """Your own name for the dataset."""


class DatasetForm(UploadOptions, json_schema_extra=blank_examples):
    file: Files
    """Tables, BrainVISA files or NIfTI maps, loose or zipped. They are joined on the subject id."""


class DatasetRequest(UploadOptions):
    subjects: list[dict[str, Any]] = Field(min_length=1)
    """Rows by column name, or `{id, label, features, site, covariates, keep_together}`."""


class DatasetDetail(Description, DatasetInfo):
    """A dataset, with how it was read."""
