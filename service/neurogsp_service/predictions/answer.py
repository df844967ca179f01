"""Scores checked subjects, and lays the result out as `schemas.PredictAnswer` describes."""

from dataclasses import dataclass
from itertools import compress, repeat
from typing import Any

import orjson

from neurogsp.model import Predictions
from neurogsp.readers.subjects import Subjects
from neurogsp_service.predictions.catalog import Served
from neurogsp_service.predictions.schemas import PredictOptions


@dataclass(slots=True)
class Answer:
    served: Served
    subjects: Subjects
    options: PredictOptions
    predictions: Predictions

    @classmethod
    def of(cls, served: Served, subjects: Subjects, options: PredictOptions) -> "Answer":
        predictions = served.model.predict(
            subjects.X, subjects.context, options.prevalence, options.coverage, options.subclasses
        )
        return cls(served, subjects, options, predictions)

    @property
    def n_flagged(self) -> int:
        return int(self.predictions.out_of_distribution.tolist().count(True))

    def rows(self) -> list[dict[str, Any]]:
        """A `schemas.Prediction` for each subject, as plain values."""
        classes, found = self.served.model.classes, self.predictions
        rows: list[dict[str, Any]] = [
            {
                "id": subject,
                "label": classes[label],
                "probabilities": probabilities,
                "prediction_set": members,
                "out_of_distribution": flagged,
                "ood_score": score,
                "imputed": imputed,
            }
            for subject, label, probabilities, members, flagged, score, imputed in zip(
                self.subjects.ids,
                found.label.tolist(),
                map(dict, map(zip, repeat(classes), found.probabilities.tolist())),
                map(list, map(compress, repeat(classes), found.prediction_set.tolist())),
                found.out_of_distribution.tolist(),
                found.ood_score.tolist(),
                self.subjects.imputed,
                strict=True,
            )
        ]
        if found.subclass_probabilities is not None:
            by_class = [part.tolist() for part in found.subclass_probabilities]
            for row, *parts in zip(rows, *by_class, strict=True):
                row["subclass_probabilities"] = dict(zip(classes, parts, strict=True))
        return rows


def as_json(answer: Answer) -> bytes:
    return orjson.dumps(
        {
            "model": answer.served.name,
            "version": answer.served.version,
            "classes": answer.served.model.classes,
            "coverage": answer.options.coverage,
            "prevalence": answer.options.prevalence,
            "predictions": answer.rows(),
        }
    )
