"""The walk through Swagger UI: a small simulated cohort, and the model `example` trained on it."""

import random
from typing import Any

MODEL = "example"
PASTE_DATASET = "PASTE the id from POST /v1/datasets"
PASTE_SECOND_DATASET = "PASTE the id from the second example of POST /v1/datasets"
FEATURES = ("hippocampus", "amygdala", "thalamus", "ventricles")
CLASS_MEANS = {"HC": (4.2, 1.7, 7.6, 1.4), "BI": (4.1, 1.3, 7.5, 1.6), "SC": (3.7, 1.6, 7.1, 2.0)}


def _simulated_rows(seed: int, per_class: int = 12) -> list[dict[str, Any]]:
    noise = random.Random(seed)
    return [
        {
            "subject_id": f"simulated-{seed}-{number + 1}",
            "diagnosis": diagnosis,
            **{
                feature: round(noise.gauss(mean, 0.2), 2)
                for feature, mean in zip(FEATURES, CLASS_MEANS[diagnosis], strict=True)
            },
        }
        for number, diagnosis in enumerate([*CLASS_MEANS] * per_class)
    ]


DATASET = _simulated_rows(seed=1)
SECOND_DATASET = _simulated_rows(seed=2)
SUBJECTS = [{"id": "new-1", "features": dict(zip(FEATURES, (3.8, 1.6, 7.2, 1.9), strict=True))}]
