"""`python -m neurogsp_service.precompile`: compile every kernel now, so that no user waits.

numba compiles a kernel for the types it is called with. So this uses the real service, in a
scratch registry, on small simulated cohorts in both precisions that a dataset can have.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from neurogsp.cohort import Cohort
from neurogsp.readers import Dataset
from neurogsp.recipe import PRESETS
from neurogsp.simulate import simulate_cohort
from neurogsp_service.client import Client
from neurogsp_service.client.requests import Subject
from neurogsp_service.local_server import LocalServer
from neurogsp_worker.registry import Registry

_SVD = {"method": "svd", "components": 3}
RECIPES: list[Any] = [
    *PRESETS,
    *({"reduce": _SVD, "classifier": {"method": "gsp", "machine": m}} for m in ("cv", "ppms")),
    {"prepare": {"regress_out": ["age"], "harmonise": True}, "classifier": {"method": "gsp"}},
    {"select": {"method": "both"}, "classifier": {"method": "mlp"}},
]
SCHEME = {"method": "k-fold", "folds": 2}


def precompile() -> None:
    settings = {"NEUROGSP_WORKERS": "1", "NEUROGSP_WORKER_NICE": "0"}
    with LocalServer(settings) as server, Client(server.url, server.key) as client:
        for n_features, precision in ((8, np.float64), (80, np.float32)):
            cohort = simulate_cohort({"a": 20, "b": 20}, n_features, effect=2)
            cohort = replace(cohort, X=cohort.X.astype(precision))
            cohort.X[-1, -1] = np.nan
            dataset = Registry(server.registry).datasets.add(Dataset(cohort)).id
            _use_everything(client, dataset, _subjects(cohort))


def _use_everything(client: Client, dataset: str, subjects: list[Subject]) -> None:
    for number, recipe in enumerate(RECIPES):
        model = f"{dataset}-{number}"
        client.train(dataset, model, recipe=recipe)
        client.validate(dataset, recipe=recipe, scheme=SCHEME, permutations=2)
        client.predict(model, subjects)
        client.explain(model, subjects[:1], method="shap")
        client.explain(model, subjects[:1], method="lime")
    client.validate(dataset, recipe="sulcal-svm", scheme={"method": "rub"}, permutations=2)
    client.explain_cohort(dataset)
    client.jobs.report(client.analyse_features(dataset).id)  # Also fills matplotlib's font cache.


def _subjects(cohort: Cohort) -> list[Subject]:
    """Enough of them to take the path of a large request."""
    subject: Subject = {
        "features": dict(zip(cohort.features, cohort.X[0].tolist(), strict=True)),
        "site": str(np.asarray(cohort.context.site)[0]),
        "covariates": {"age": 40},
    }
    return [subject] * 500


if __name__ == "__main__":
    precompile()
