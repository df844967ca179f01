"""Predictions as FHIR R4 RiskAssessment resources."""

import re
import uuid
from datetime import UTC, datetime
from typing import Any

import orjson

from neurogsp.errors import InputError
from neurogsp_service.predictions.answer import Answer
from neurogsp_worker.registry.metadata import ModelMetadata

FHIR_JSON = "application/fhir+json"
EXTENSION = "https://neurogsp.invalid/fhir/StructureDefinition/"
"""An extension is named by a URL, which need not resolve."""
MACHINE_OUTPUT = {
    "system": "http://terminology.hl7.org/CodeSystem/v3-ObservationValue",
    "code": "AIAST",
    "display": "Artificial Intelligence asserted",
}
LOGICAL_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")
NOT_A_DEVICE = "Research software, not a certified medical device."
UNUSUAL = "The subject is unlike the training cohort: do not rely on these probabilities."


def as_fhir(metadata: ModelMetadata, answer: Answer) -> bytes:
    """One subject's RiskAssessment, or a Bundle of several."""
    rows = answer.rows()
    for number, row in enumerate(rows, 1):
        if not (row["id"] or "").strip():
            raise InputError(f"Subject {number} has no `id`, and a FHIR answer must name one.")
    now = datetime.now(UTC).isoformat(timespec="seconds")
    outcomes = {name: _outcome(name, metadata) for name in answer.served.model.classes}
    assessments = [_assessment(row, answer, outcomes, now) for row in rows]
    if len(assessments) == 1:
        return orjson.dumps(assessments[0])
    entries = [{"fullUrl": f"urn:uuid:{found['id']}", "resource": found} for found in assessments]
    bundle = {"resourceType": "Bundle", "type": "collection", "timestamp": now, "entry": entries}
    return orjson.dumps(bundle)


def _outcome(name: str, metadata: ModelMetadata) -> dict[str, Any]:
    codes = [code.model_dump(exclude_none=True) for code in metadata.class_codes.get(name, [])]
    return {"coding": codes, "text": name} if codes else {"text": name}


def _assessment(
    row: dict[str, Any], answer: Answer, outcomes: dict[str, Any], now: str
) -> dict[str, Any]:
    return {
        "resourceType": "RiskAssessment",
        "id": str(uuid.uuid4()),
        "meta": {"security": [MACHINE_OUTPUT]},
        "extension": _extensions(row, answer, outcomes),
        "status": "final",
        "method": {"text": f"NeuroGSP model {answer.served.name}, version {answer.served.version}"},
        "subject": _patient(row["id"]),
        "occurrenceDateTime": now,
        "prediction": [
            {
                "outcome": outcomes[name],
                "probabilityDecimal": round(100 * probability, 6),
                # With no `when`, a probability would mean the risk over a lifetime.
                "whenPeriod": {"start": now, "end": now},
            }
            for name, probability in row["probabilities"].items()
        ],
        "note": [{"text": text} for text in _notes(row, answer.options.coverage)],
    }


def _patient(subject: str) -> dict[str, Any]:
    reference = {"reference": f"Patient/{subject}"} if LOGICAL_ID.fullmatch(subject) else {}
    return {**reference, "type": "Patient", "identifier": {"value": subject}}


def _extensions(row: dict[str, Any], answer: Answer, outcomes: dict[str, Any]) -> list[Any]:
    prediction_set = [
        {"url": "coverage", "valueDecimal": answer.options.coverage},
        *({"url": "outcome", "valueCodeableConcept": outcomes[c]} for c in row["prediction_set"]),
    ]
    return [
        {"url": EXTENSION + "prediction-set", "extension": prediction_set},
        {"url": EXTENSION + "out-of-distribution", "valueBoolean": row["out_of_distribution"]},
        {"url": EXTENSION + "ood-score", "valueDecimal": round(row["ood_score"], 6)},
        *({"url": EXTENSION + "imputed-feature", "valueString": f} for f in row["imputed"]),
    ]


def _notes(row: dict[str, Any], coverage: float) -> list[str]:
    """For people, since most viewers show no extension."""
    members = ", ".join(row["prediction_set"]) or "none of the model's classes"
    warning = [UNUSUAL] if row["out_of_distribution"] else []
    return [*warning, f"Not ruled out at {100 * coverage:g}% coverage: {members}.", NOT_A_DEVICE]
