"""Scores checked subjects, and lays the result out as `schemas.PredictAnswer` describes."""

from dataclasses import dataclass
from itertools import compress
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
        asked = options.prevalence, options.coverage, options.subclasses
        predictions = served.model.predict(subjects.X, subjects.context, *asked, subjects.ids)
        return cls(served, subjects, options, predictions)

    @property
    def n_flagged(self) -> int:
        return int(self.predictions.out_of_distribution.tolist().count(True))

    def rows(self) -> list[dict[str, Any]]:
        """A `schemas.Prediction` for each subject, as plain values."""
        classes, found = self.served.model.classes, self.predictions
        # Filled class by class: for many subjects that takes half the time of row by row.
        by_subject: list[dict[str, float]] = [{} for _ in self.subjects.ids]
        sets: list[list[str]] = [[] for _ in self.subjects.ids]
        columns = zip(found.probabilities.T.tolist(), found.prediction_set.T.tolist(), strict=True)
        for name, (column, included) in zip(classes, columns, strict=True):
            for probabilities, probability in zip(by_subject, column, strict=True):
                probabilities[name] = probability
            for members in compress(sets, included):
                members.append(name)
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
                by_subject,
                sets,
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
