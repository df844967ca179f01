"""Subjects from files, and answers as CSV."""

from typing import TypeVar

from fastapi import Request

from neurogsp.readers import FileOptions, Limits, SourceFile
from neurogsp.readers.subjects import SubjectReader, Subjects
from neurogsp.report.sheets import csv_text
from neurogsp.spec import Spec
from neurogsp_service.call import CALL
from neurogsp_service.datasets.schemas import Files, blank_examples
from neurogsp_service.datasets.uploads import option_values, receive
from neurogsp_service.predictions.answer import Answer
from neurogsp_service.predictions.catalog import Served
from neurogsp_service.predictions.schemas import PredictOptions
from neurogsp_service.services import Services

Options = TypeVar("Options", bound=Spec)


class PredictForm(PredictOptions, FileOptions, json_schema_extra=blank_examples):
    file: Files
    """New subjects, in any of the formats that a dataset may have."""


async def read_upload(
    request: Request, services: Services, served: Served, options: type[Options]
) -> tuple[Subjects, Options]:
    limits = services.settings.limits
    with services.registry.disk.scratch() as folder:
        upload = await receive(request, folder, limits)
        fields = option_values(upload.fields)
        about_files = {
            name: fields.pop(name) for name in FileOptions.model_fields if name in fields
        }
        chosen, file_options = options.model_validate(fields), FileOptions(**about_files)
        subjects = await services.pool.run(_read, upload.files, served.reader, file_options, limits)
    request.scope[CALL].subjects = subjects.ids
    return subjects, chosen


def _read(
    files: list[SourceFile], reader: SubjectReader, options: FileOptions, limits: Limits
) -> Subjects:
    from neurogsp.readers import read_subjects

    return read_subjects(files, reader, options, limits, files[0].path.parent)


def as_csv(answer: Answer) -> bytes:
    """One row a subject; lists are joined by semicolons."""
    served, rows = answer.served, answer.rows()
    table = [
        {
            "id": row["id"],
            "label": row["label"],
            **{f"p_{name}": p for name, p in row["probabilities"].items()},
            "prediction_set": ";".join(row["prediction_set"]),
            "out_of_distribution": str(row["out_of_distribution"]).lower(),
            "ood_score": row["ood_score"],
            "imputed": ";".join(row["imputed"]),
            "model": served.name,
            "version": served.version,
            **{
                f"subclass_{name}_{k + 1}": p
                for name, parts in row.get("subclass_probabilities", {}).items()
                for k, p in enumerate(parts)
            },
        }
        for row in rows
    ]
    return csv_text(list(table[0]), (list(row.values()) for row in table)).encode()
