"""Starts MLServer, BentoML and plain FastAPI on the same scikit-learn pipelines."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import httpx
import joblib
import orjson

from benchmarks.http_load.wrk import JSON, Post
from benchmarks.servers import Server, free_port
from neurogsp.arrays import Floats

HERE = Path(__file__).resolve().parent
TOOLS = HERE.parents[1] / ".tools"
LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Peer:
    name: str
    command: Callable[[Path, int], list[str]]
    """Sets up a folder that holds <model>/model.joblib, and says how to serve it on a port."""
    health: str
    request: Callable[[str, Floats], tuple[str, object]]
    """The path and JSON body that ask a model for the probabilities of these rows."""


def environment(name: str, *packages: str) -> Path:
    """A peer's own environment, with our scikit-learn and with uvicorn's fast parts."""
    folder = TOOLS / name
    wanted = [*packages, *(f"{p}=={version(p)}" for p in ("scikit-learn", "httptools", "uvloop"))]
    record = folder / "installed.txt"
    if not record.exists() or record.read_text(encoding="utf-8").split() != wanted:
        # pip finds no versions that satisfy MLServer; uv does.
        subprocess.run(["uv", "venv", "-q", "--clear", "-p", sys.executable, folder], check=True)
        subprocess.run(["uv", "pip", "install", "-q", "-p", folder, *wanted], check=True)
        record.write_text("\n".join(wanted), encoding="utf-8")
    return folder / "bin"


def _mlserver(folder: Path, port: int) -> list[str]:
    ports = {"http_port": port, "grpc_port": free_port(), "metrics_port": free_port()}
    settings = {"parallel_workers": 0, "debug": False, "host": LOOPBACK, **ports}
    (folder / "settings.json").write_bytes(orjson.dumps(settings))
    for model in folder.glob("*/model.joblib"):
        described = {"name": model.parent.name, "implementation": "mlserver_sklearn.SKLearnModel"}
        model.with_name("model-settings.json").write_bytes(orjson.dumps(described))
    tools = environment("mlserver", "mlserver==1.7.1", "mlserver-sklearn==1.7.1")
    return [str(tools / "mlserver"), "start", "."]


def _bentoml(folder: Path, port: int) -> list[str]:
    shutil.copy(HERE / "bentoml_peer.py", folder)
    tool = environment("bentoml", "bentoml==1.4.40") / "bentoml"
    return [str(tool), "serve", "bentoml_peer:Pipelines", f"--host={LOOPBACK}", f"--port={port}"]


def _fastapi(folder: Path, port: int) -> list[str]:
    shutil.copy(HERE / "fastapi_peer.py", folder)
    options = [f"--host={LOOPBACK}", f"--port={port}", "--no-access-log"]
    return [sys.executable, "-m", "uvicorn", "fastapi_peer:app", *options]


def _tensor(name: str, X: Floats) -> tuple[str, object]:
    tensor = {"name": "rows", "shape": X.shape, "datatype": "FP64", "data": X.ravel().tolist()}
    return f"/v2/models/{name}/infer", {"inputs": [tensor], "outputs": [{"name": "predict_proba"}]}


PEERS = (
    Peer("MLServer", _mlserver, "/v2/health/ready", _tensor),
    Peer(
        "BentoML", _bentoml, "/readyz", lambda n, X: ("/predict", {"name": n, "rows": X.tolist()})
    ),
    Peer("FastAPI", _fastapi, "/docs", lambda name, X: (f"/{name}", {"rows": X.tolist()})),
)


class Running(Server):
    def __init__(self, peer: Peer, pipelines: Mapping[str, Any]) -> None:
        super().__init__()
        for name, pipeline in pipelines.items():
            (self.folder / name).mkdir()
            joblib.dump(pipeline, self.folder / name / "model.joblib")
        port = free_port()
        self.peer, self.url = peer, f"http://{LOOPBACK}:{port}"
        self.command = peer.command(self.folder, port)
        quiet = {"BENTOML_DO_NOT_TRACK": "True", "BENTOML_HOME": str(self.folder / "bentoml-home")}
        environ = {**os.environ, **quiet, "OPENBLAS_NUM_THREADS": "1"}
        self.options = {"cwd": self.folder, "env": environ}

    def is_up(self) -> bool:
        try:
            return httpx.get(self.url + self.peer.health, trust_env=False).is_success
        except httpx.TransportError:
            return False

    def stop(self) -> None:
        self.kill()

    def post(self, name: str, X: Floats) -> Post:
        path, body = self.peer.request(name, X)
        return Post(self.url + path, orjson.dumps(body), JSON)
