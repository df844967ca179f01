"""scikit-learn behind BentoML. This runs in BentoML's own environment."""

from pathlib import Path
from typing import Any

import bentoml
import joblib
import numpy as np


@bentoml.service(workers=1, logging={"access": {"enabled": False}})
class Pipelines:
    def __init__(self) -> None:
        self.pipelines = {p.parent.name: joblib.load(p) for p in Path().glob("*/model.joblib")}

    @bentoml.api  # type: ignore[untyped-decorator]
    async def predict(self, name: str, rows: list[list[float]]) -> Any:
        return self.pipelines[name].predict_proba(np.array(rows)).tolist()
