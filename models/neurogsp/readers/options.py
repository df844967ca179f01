"""What a caller says about an upload, and how large an upload may be."""

from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, Field, field_validator

from neurogsp.errors import LimitError
from neurogsp.quality import QualityInput
from neurogsp.spec import Spec

Name = Annotated[str, Field(min_length=1, max_length=500)]
Names = Annotated[tuple[Name, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class SourceFile(NamedTuple):
    name: str
    """The user's name for the file. It gives the format and, for some formats, the subject."""
    path: Path


class Limits(Spec):
    upload_bytes: int = Field(2 * 1024**3, gt=0)
    unpacked_bytes: int = Field(8 * 1024**3, gt=0)
    """After archives and compressed files are unpacked."""
    files: int = Field(10_000, gt=0)
    subjects: int = Field(100_000, gt=0)
    features: int = Field(500_000, gt=0)
    values: int = Field(200_000_000, gt=0)
    """Subjects times features."""

    def check(self, what: str, amount: int, source: str = "The upload") -> None:
        if amount > (limit := getattr(self, what)):
            raise LimitError(
                f"{source} has more than {limit:,} {what.replace('_', ' ')}. Send less, or have "
                f"the server's NEUROGSP_LIMITS__{what.upper()} raised."
            )

    def check_shape(self, subjects: int, features: int, source: str = "The upload") -> None:
        self.check("subjects", subjects, source)
        self.check("features", features, source)
        self.check("values", subjects * features, source)


class FileOptions(Spec):
    """Settles what a file leaves open."""

    subject: Names = ()
    """The id column; several names where the files differ."""
    encoding: Name | None = None
    """Such as utf-8, cp1252 or shift_jis."""
    delimiter: Literal[",", ";", "\t", "|", " "] | None = None
    """The character, or one of the words comma, semicolon, tab and space."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    sheet: Name | None = None
    """A workbook's sheet, by name or by number from 1."""

    @field_validator("delimiter", "decimal", mode="before")
    @classmethod
    def _spelt_out(cls, value: object) -> object:
        words = dict(comma=",", semicolon=";", tab="\t", space=" ", point=".") | {r"\t": "\t"}  # noqa: C408
        return words.get(value, value) if isinstance(value, str) else value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("not a text encoding; use a name such as utf-8 or cp1252") from None
        return name


class ReadOptions(FileOptions):
    """Column roles. A role that is left out goes to the column with its usual name."""

    label: Name | None = None
    """The diagnosis column."""
    site: Name | None = None
    """The site or scanner column."""
    keep_together: Name | None = None
    """The family or person column: rows that share a value never fall on both sides of a split."""
    covariates: Names = ()
    """Columns that describe a subject but are no features, besides age and sex."""
    features: Names = ()
    """The feature columns, where not all the rest are. `*` matches any text."""
    ignore: Names = ()
    """Columns to leave out. `*` matches any text."""
    classes: dict[str, Name | None] = Field(default_factory=dict)
    """From raw label to class name; null leaves those subjects out."""
    quality: QualityInput | None = None
    """Quality control: `sulcal` (paper 2), `fmri` (paper 1) or your own checks."""
    measures: Names = ()
    """BrainVISA measures; by default length, mean depth and maximum depth in Talairach space."""
    mask: Name | None = None
    """The name of the mask among NIfTI files; by default the one with `mask` in its name."""
