from pydantic import Field, StrictInt

from neurogsp.model import Summary
from neurogsp.spec import Record, Spec
from neurogsp_worker.registry.metadata import ModelMetadata
from neurogsp_worker.registry.models import ModelIndex
from neurogsp_worker.registry.version import Provenance, VersionInfo


class Inputs(Record):
    features: list[str]
    """In the model's order."""
    needs_site: bool
    needs_covariates: list[str]
    sites: list[str]
    """Those seen in training."""


class ModelVersion(Inputs, VersionInfo):
    model: str
    aliases: list[str]
    summary: Summary


class ModelDetail(Inputs, ModelIndex):
    """The features, classes and provenance are those of the version in production."""

    classes: list[str]
    provenance: Provenance
    metadata: ModelMetadata


class AliasTarget(Spec):
    version: StrictInt = Field(ge=1)
