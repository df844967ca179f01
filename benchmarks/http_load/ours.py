"""Models on a NeuroGSP server, and the requests that ask them."""

from contextlib import closing

import orjson

from benchmarks.http_load.wrk import JSON, Post
from neurogsp.arrays import Floats
from neurogsp.cohort import Cohort
from neurogsp.readers import Dataset
from neurogsp_service.local_server import LocalServer
from neurogsp_worker.inline import run_job
from neurogsp_worker.jobs import Jobs
from neurogsp_worker.settings import Settings


def store_model(server: LocalServer, name: str, cohort: Cohort) -> str:
    """Trains the default recipe before the server starts. Returns the dataset's id."""
    settings = Settings(registry=server.registry, broker_url=None, database_url=None)
    with closing(Jobs(settings)) as jobs:
        dataset = jobs.registry.datasets.add(Dataset(cohort)).id
        jobs.result(run_job(jobs, "training", dataset=dataset, name=name))
    return dataset


def json_post(server: LocalServer, model: str, X: Floats, names: tuple[str, ...] = ()) -> Post:
    subjects = [
        {"id": f"sub-{i:04}", "features": dict(zip(names, row, strict=True)) if names else row}
        for i, row in enumerate(X.tolist())
    ]
    body = orjson.dumps({"subjects": subjects})
    return Post(f"{server.url}/v1/models/{model}/predict", body, JSON | _key(server))


def tensor_post(server: LocalServer, model: str, X: Floats) -> Post:
    """As tritonclient sends it: binary both ways, asking for every output."""
    size = {"binary_data_size": X.nbytes}
    tensor = {"name": "features", "shape": X.shape, "datatype": "FP64", "parameters": size}
    head = orjson.dumps({"inputs": [tensor], "parameters": {"binary_data_output": True}})
    headers = {"Inference-Header-Content-Length": str(len(head))} | _key(server)
    return Post(f"{server.url}/v2/models/{model}/infer", head + X.tobytes(), headers)


def _key(server: LocalServer) -> dict[str, str]:
    return {"Authorization": f"Bearer {server.key}"}
