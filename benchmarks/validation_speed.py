"""Permutation tests and paper 1's experiment, against scikit-learn's `permutation_test_score`.

NeuroGSP is timed over HTTP from submission to result, with 10 folds and 1,000 permutations, on two
warm workers. The peer gets two warm processes and the matching pipeline: SelectKBest, scaling, PCA
and LogisticRegression, or LogisticRegressionCV against `auto`. It is timed on fewer permutations,
and their cost is scaled to 1,000; its own set-up and the fit to the true labels are not counted.
The 60 x 130,560 cohort is simulated, with smoothed voxels. Memory is the largest peak resident size
of any of the server's processes.
"""

import io
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import SHARED_DATA, Row, duration, seconds, speedup
from benchmarks.peers import LOGISTIC, peers
from benchmarks.validation_cohorts import gsp_recipe, smoothed_maps
from neurogsp.cohort import Cohort
from neurogsp.readers import Limits, ReadOptions, SourceFile, read_dataset
from neurogsp.simulate import simulate_cohort
from neurogsp.validation import validate
from neurogsp_service.client import Client
from neurogsp_service.local_server import LocalServer

PERMUTATIONS, WORKERS = 1000, 2
PEER = "scikit-learn"
MLSP = SHARED_DATA / "tables" / "mlsp2014.csv"
MACHINES = {
    machine: {
        "select": {"method": "t-score", "threshold": 4},
        "reduce": {"method": "svd", "components": 10},
        "classifier": {"method": "gsp", "machine": machine},
        "calibrate": False,
    }
    for machine in ("ppms", "cv", "aic", "mdl")
}


@dataclass(frozen=True)
class Service:
    server: LocalServer
    client: Client

    def upload(self, cohort: Cohort) -> str:
        file = io.BytesIO()
        np.savez(file, X=cohort.X, diagnosis=np.array(cohort.classes)[cohort.y])
        with self.server.client() as http:
            answer = http.post("/v1/datasets", files={"file": ("cohort.npz", file.getvalue())})
        return str(answer.raise_for_status().json()["id"])

    def time(self, dataset: str, recipe: Any, permutations: int = PERMUTATIONS) -> float:
        """After a short job that loads the compiled kernels into every worker."""
        self.client.validate(dataset, recipe=recipe, permutations=1)
        return seconds(
            lambda: self.client.validate(dataset, recipe=recipe, permutations=permutations), 1
        )

    def peak_bytes(self) -> int:
        server = psutil.Process(self.server.process.pid)
        statuses = [Path(f"/proc/{p.pid}/status").read_text() for p in server.children(True)]
        return 1024 * max(map(int, re.findall(r"VmHWM:\s+(\d+)", "".join(statuses))))


@contextmanager
def service(workers: int) -> Iterator[Service]:
    env = {"NEUROGSP_WORKERS": str(workers), "NEUROGSP_WORKER_NICE": "0"}
    with LocalServer(env) as server, Client(server.url, server.key) as client:
        yield Service(server, client)


def matching_pipeline(k: int) -> Any:
    return make_pipeline(SelectKBest(k=k), StandardScaler(), PCA(10), LogisticRegression())


def peer_seconds(pipeline: Any, cohort: Cohort, permutations: int) -> float:
    """For each permutation, on two processes."""

    def test(count: int) -> float:
        arguments = {"cv": 10, "n_permutations": count, "n_jobs": WORKERS}
        return seconds(lambda: permutation_test_score(pipeline, cohort.X, cohort.y, **arguments), 1)

    test(WORKERS)
    return (test(WORKERS + permutations) - test(WORKERS)) / permutations


def run() -> Iterator[Row]:
    maps, recipe = smoothed_maps(effect=1.0), gsp_recipe(k=1400, components=10)
    peer = peer_seconds(matching_pipeline(1400), maps, 20)
    with service(WORKERS) as two:
        dataset = two.upload(maps)
        ours = two.time(dataset, recipe)
        what = "60 x 130,560: T-score, SVD, GSP"
        yield speedup(what, ours, PERMUTATIONS * peer, PEER, 20)
        peak = two.peak_bytes()
        yield Row("Its memory, each worker", f"{peak / 1e6:.0f} MB", "", "", "1 GB", peak < 1e9)
        yield _experiment(two, dataset, 40 * peer)
        yield from _mlsp(two)
        yield from _larger(two)
    with service(1) as one:
        alone = one.time(one.upload(maps), recipe)
    yield speedup(f"{what}, two workers", ours, alone, "one worker", 1.7)


def _experiment(two: Service, dataset: str, peer_s: float) -> Row:
    def experiment(runs: int) -> object:
        holdout: Any = {"method": "holdout", "repeats": runs}
        return two.client.compare(dataset, MACHINES, scheme=holdout)

    experiment(8)
    what = "Paper 1's experiment: 200 runs, four machines, 64 architectures"
    return speedup(what, seconds(lambda: experiment(200), 1), peer_s, "40 permutations", 1)


def _mlsp(two: Service) -> Iterator[Row]:
    cohort = read_dataset([SourceFile(MLSP.name, MLSP)], ReadOptions(), Limits()).cohort
    dataset, recipe = two.upload(cohort), gsp_recipe(k=100, components=10)
    peer = PERMUTATIONS * peer_seconds(matching_pipeline(100), cohort, 100)
    what = "mlsp2014: T-score (100), SVD, GSP"
    yield speedup(what, two.time(dataset, recipe), peer, PEER, 10)
    library = seconds(lambda: validate(cohort, recipe, n_jobs=WORKERS))
    yield speedup(f"{what}, in the library", library, peer, PEER)
    peer = PERMUTATIONS * peer_seconds(peers()[LOGISTIC], cohort, 4)
    yield speedup("mlsp2014: auto", two.time(dataset, "auto"), peer, LOGISTIC, 10)
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "neurogsp_service", "validate", str(MLSP), "--json"]
        command += ["--permutations", "100"]
        env = two.server.env | {"NEUROGSP_URL": two.server.url}
        spent = seconds(
            lambda: subprocess.run(command, env=env, cwd=folder, capture_output=True, check=True), 1
        )
    what = "mlsp2014: auto, 100 permutations, from the command line with the upload"
    yield speedup(what, spent, peer / 10, LOGISTIC)


def _larger(two: Service) -> Iterator[Row]:
    """Ten times the subjects, then ten times the features, of mlsp2014's shape."""
    for scale, n_features in ((10, 410), (1, 4100)):
        cohort = simulate_cohort({"HC": 46 * scale, "SC": 40 * scale}, n_features)
        peer = PERMUTATIONS * peer_seconds(matching_pipeline(100), cohort, 20)
        dataset, shape = two.upload(cohort), f"{len(cohort.y)} x {n_features:,}"
        ours = two.time(dataset, gsp_recipe(k=100, components=10))
        yield speedup(f"Simulated {shape}: T-score (100), SVD, GSP", ours, peer, PEER)
        yield Row(
            f"Simulated {shape}: auto, no permutations", duration(two.time(dataset, "auto", 0))
        )
