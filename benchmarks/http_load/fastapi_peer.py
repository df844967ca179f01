"""scikit-learn behind FastAPI, as its tutorials have it, but async to spare a thread hop."""

from pathlib import Path

import joblib
import numpy as np
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
pipelines = {path.parent.name: joblib.load(path) for path in Path().glob("*/model.joblib")}


class Subjects(BaseModel):
    rows: list[list[float]]


@app.post("/{name}")
async def predict(name: str, subjects: Subjects) -> list[list[float]]:
    probabilities: list[list[float]] = (
        pipelines[name].predict_proba(np.array(subjects.rows)).tolist()
    )
    return probabilities
