"""A cohort with the account of how it was read, and what a model remembers of that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field

from neurogsp.arrays import Arrays, Strings
from neurogsp.cohort import Cohort, Context
from neurogsp.imaging.space import ImageSpace
from neurogsp.quality import Quality
from neurogsp.spec import Record

Role: TypeAlias = Literal["subject", "label", "site", "keep_together", "covariate", "ignored"]


class Exclusion(Record):
    name: str
    reason: str


class Description(Record):
    files: list[str] = Field(default_factory=list)
    roles: dict[str, Role] = Field(default_factory=dict)
    """The role of each column that is not a feature."""
    ignored_columns: list[Exclusion] = Field(default_factory=list)
    excluded_subjects: list[Exclusion] = Field(default_factory=list)
    excluded_features: list[Exclusion] = Field(default_factory=list)
    unmatched_subjects: list[Exclusion] = Field(default_factory=list)
    """Left out because they are not in every file."""
    quality: Quality | None = None
    """The quality control that was run, on the whole cohort and without the labels."""
    measures: list[str] = Field(default_factory=list)
    """The BrainVISA measures that were read."""
    numbered: bool = False
    """There was no id column, so subjects are numbered from 1 in the order of the rows."""
    notes: list[str] = Field(default_factory=list)


@dataclass(frozen=True)
class InputSchema:
    """What a model version needs to read new subjects. It names no subject."""

    roles: Mapping[str, str] = field(default_factory=dict)
    """Every column of the upload that is not a feature, the excluded ones too."""
    sites: tuple[str, ...] = ()
    covariates: Mapping[str, list[str] | None] = field(default_factory=dict)
    """Each covariate's categories, or None for a number."""
    measures: tuple[str, ...] = ()
    space: ImageSpace | None = None

    def to_arrays(self) -> tuple[dict[str, Any], Arrays]:
        document = {
            "roles": dict(self.roles),
            "sites": list(self.sites),
            "covariates": dict(self.covariates),
            "measures": list(self.measures),
        }
        return document, self.space.to_arrays() if self.space else {}

    @classmethod
    def from_arrays(cls, document: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        return cls(
            document["roles"],
            tuple(document["sites"]),
            document["covariates"],
            tuple(document["measures"]),
            ImageSpace.from_arrays(arrays),
        )


@dataclass(frozen=True)
class Dataset:
    cohort: Cohort
    description: Description = field(default_factory=Description)
    space: ImageSpace | None = None
    """Set when the features are voxels; they are then exactly `space.feature_names()`."""
    group_names: Strings | None = None
    """(n,) the `keep_together` values, by which a family is known across datasets."""

    @property
    def schema(self) -> InputSchema:
        context, description = self.cohort.context, self.description
        excluded = {feature.name: "excluded" for feature in description.excluded_features}
        return InputSchema(
            {**excluded, **description.roles},
            () if context.site is None else tuple(_categories(context.site)),
            {
                name: _categories(values.astype(str)) if values.dtype.kind == "U" else None
                for name, values in context.covariates.items()
            },
            tuple(description.measures),
            self.space,
        )

    def to_arrays(self) -> tuple[dict[str, Any], Arrays]:
        cohort = self.cohort
        document = {
            "classes": list(cohort.classes),
            "features": [] if self.space else list(cohort.features),
            "subjects": list(cohort.subjects),
            "covariates": list(cohort.context.covariates),
            "description": self.description.model_dump(mode="json"),
        }
        arrays = {
            "X": cohort.X,
            "y": cohort.y,
            "groups": cohort.groups,
            "group_names": self.group_names,
            "site": cohort.context.site,
            **{f"covariate_{i}": v for i, v in enumerate(cohort.context.covariates.values())},
            **(self.space.to_arrays() if self.space else {}),
        }
        return document, {name: array for name, array in arrays.items() if array is not None}

    @classmethod
    def from_arrays(cls, document: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        space = ImageSpace.from_arrays(arrays)
        covariates = {
            name: arrays[f"covariate_{i}"] for i, name in enumerate(document["covariates"])
        }
        cohort = Cohort(
            arrays["X"],
            arrays["y"],
            tuple(document["classes"]),
            space.feature_names() if space else tuple(document["features"]),
            tuple(document["subjects"]),
            arrays.get("groups"),
            Context(arrays.get("site"), covariates),
        )
        description = Description.model_validate(document["description"])
        return cls(cohort, description, space, arrays.get("group_names"))


def _categories(values: Strings) -> list[str]:
    return [name for name in np.unique(values).tolist() if name]
