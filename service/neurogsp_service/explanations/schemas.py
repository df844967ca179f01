from pydantic import Field

from neurogsp.explain.options import ExplainOptions, Method
from neurogsp.explain.results import Explanation
from neurogsp.readers import FileOptions
from neurogsp.spec import Record
from neurogsp_service.datasets.schemas import Files, blank_examples
from neurogsp_service.predictions.schemas import SubjectIn

MOST_SUBJECTS = 1000


class ExplainRequest(ExplainOptions):
    subjects: list[SubjectIn] = Field(min_length=1, max_length=MOST_SUBJECTS)


class ExplainForm(ExplainOptions, FileOptions, json_schema_extra=blank_examples):
    file: Files
    """Subjects, in any of the formats that a dataset may have."""


class ExplainAnswer(Record):
    model: str
    version: int
    method: Method
    seed: int
    classes: list[str]
    explanations: list[Explanation]
    """In the order of the request's subjects."""
