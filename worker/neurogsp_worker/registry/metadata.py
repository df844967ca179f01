"""What only a model's owner can say about it. It holds for all versions, and can be edited."""

from pydantic import Field

from neurogsp.report.study import Study
from neurogsp.spec import Spec


class Coding(Spec):
    """A FHIR Coding, such as SNOMED CT's 58214004 for schizophrenia."""

    system: str = Field(pattern=r"^\S+$", max_length=200)
    code: str = Field(pattern=r"^\S+( \S+)*$", max_length=100)
    display: str | None = Field(None, pattern=r"\S", max_length=200)


class ModelMetadata(Spec):
    class_codes: dict[str, list[Coding]] = Field(default_factory=dict)
    """The codes of each class in FHIR answers."""
    study: Study = Study()
    """Intended use and the other TRIPOD+AI items, for the model card."""
