"""Explanations over HTTP, beside the `shap` and `lime` packages in this process.

Models are trained on 150 simulated subjects in three classes. A time is the median for one new
subject a request, with the default seed on a warm server; NeuroGSP lists every feature for every
class, and `lime` ten features for one. `shap.KernelExplainer` is given the model's own eight
background rows, which is the fewest it could have; one row shows it with the usual 100 training
rows. The error is the distance from Shapley values averaged over 1,000 orderings, relative to their
length, for three subjects. For it the package's default of keeping ten features is turned off,
which lowers its error. LIME's agreement is the share of its top ten that the package also lists,
beside the package's agreement with its own next run.
"""

import http.client
import statistics
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import orjson

from benchmarks.harness import Row, duration, seconds, speedup
from benchmarks.http_load.ours import json_post
from benchmarks.http_load.wrk import hammer
from benchmarks.peer_explainers import lime_package, shap_package, shapley_by_orderings
from benchmarks.validation_cohorts import smoothed_maps
from benchmarks.validation_speed import Service, service
from neurogsp.arrays import Floats
from neurogsp.cohort import Cohort
from neurogsp.explain.options import Method
from neurogsp.explain.subjects import Explainer
from neurogsp.model import Model
from neurogsp.readers import Dataset
from neurogsp.simulate import simulate_cohort
from neurogsp_service.local_server import LocalServer
from neurogsp_worker.registry import Registry

RECIPES: dict[str, Any] = {
    "auto": "auto",
    "sulcal-svm": "sulcal-svm",
    "mlp": {"classifier": {"method": "mlp"}},
}


@dataclass(frozen=True)
class Trained:
    server: LocalServer
    name: str
    dataset: str
    model: Model

    def explain(self, X: Floats, method: Method, repeats: int = 50, **options: int) -> float:
        """Seconds for a call. The standard library's client adds the least to it."""
        request = {"subjects": [{"features": row} for row in X.tolist()], "method": method}
        body = orjson.dumps(request | options)
        headers = {"Authorization": f"Bearer {self.server.key}", "Content-Type": "application/json"}
        with closing(http.client.HTTPConnection(urlsplit(self.server.url).netloc)) as connection:

            def call() -> None:
                connection.request("POST", f"/v1/models/{self.name}/explain", body, headers)
                answer = connection.getresponse()
                content = answer.read()
                if answer.status != 200:
                    raise RuntimeError(content)

            call()
            return seconds(call, repeats)


def _train(one: Service, name: str, cohort: Cohort, recipe: Any = "auto") -> Trained:
    registry = Registry(one.server.registry)
    dataset = registry.datasets.add(Dataset(cohort)).id
    one.client.train(dataset, name=name, recipe=recipe)
    return Trained(one.server, name, dataset, registry.models.load(name, 1).model)


def run() -> Iterator[Row]:
    cohort, new = simulate_cohort(), simulate_cohort(seed=1).X
    with service(1) as one:
        models = {name: _train(one, name, cohort, recipe) for name, recipe in RECIPES.items()}
        for trained in models.values():
            yield from _shap(trained, new)
            yield from _lime(trained, cohort.X, new)
        auto = models["auto"]
        usual = seconds(partial(shap_package(auto.model, cohort.X[:100]), new[0]))
        what = "SHAP, `auto`, the peer on 100 training rows"
        yield speedup(what, auto.explain(new[:1], "shap"), usual, "shap", 20)
        yield _beside_explanations(auto, new)
        yield from _other_interfaces(one, auto, new)
        yield from _wide(one, _train(one, "wide", wide := simulate_cohort(n_features=1470)), wide)
        yield from _wide(one, _train(one, "maps", maps := smoothed_maps(effect=1.0)), maps)
        yield Row("Memory of all that, each process", f"{one.peak_bytes() / 1e6:.0f} MB")


def _shap(trained: Trained, X: Floats) -> Iterator[Row]:
    model, what = trained.model, f"SHAP, `{trained.name}`, 147 features"
    package = shap_package(model)
    peer_s = seconds(partial(package, X[0]), 5)
    yield speedup(what, trained.explain(X[:1], "shap"), peer_s, "shap", 20)
    truth = np.array([shapley_by_orderings(model, row, 500) for row in X[:3]])
    answers = list(Explainer(model).contributions(X[:3])), [package(x, l1_reg=False) for x in X[:3]]
    ours, peer = (float(np.linalg.norm(truth - a) / np.linalg.norm(truth)) for a in answers)
    ratio = f"{ours / peer:.2f}x"
    yield Row("Its error", f"{ours:.1%}", f"shap {peer:.1%}", ratio, "at most 1x", ours <= peer)


def _lime(trained: Trained, training_rows: Floats, X: Floats) -> Iterator[Row]:
    package = lime_package(trained.model, training_rows)
    peer_s = seconds(partial(package, X[0], 2), 5)
    what = f"LIME, `{trained.name}`, 147 features"
    yield speedup(what, trained.explain(X[:1], "lime"), peer_s, "lime", 10)
    shared = []
    for row, values in zip(
        X[:5], Explainer(trained.model, "lime").contributions(X[:5]), strict=True
    ):
        first, second = ({j for j, _ in package(row, 2).local_exp[2]} for _ in range(2))
        shared.append([len(first & set(np.argsort(-np.abs(values[2]))[:10])), len(first & second)])
    ours, itself = np.mean(shared, axis=0) / 10
    yield Row("Its agreement", f"{ours:.0%}", f"lime {itself:.0%}")


def _beside_explanations(trained: Trained, X: Floats) -> Row:
    post, stop = json_post(trained.server, trained.name, X[:1]), threading.Event()

    def p99() -> float:
        return statistics.median(hammer(post, 8, 1).p99_s for _ in range(3))

    def keep_explaining() -> None:
        while not stop.is_set():
            trained.explain(X[:20], "shap", repeats=1)

    idle, caller = p99(), threading.Thread(target=keep_explaining)
    caller.start()
    try:
        busy = p99()
    finally:
        stop.set()
        caller.join()
    what, ratio = "Prediction p99 while SHAP runs without pause", busy / idle
    idle_text = f"idle {duration(idle)}"
    return Row(what, duration(busy), idle_text, f"{ratio:.1f}x idle", "at most 3x", ratio <= 3)


def _other_interfaces(one: Service, trained: Trained, X: Floats) -> Iterator[Row]:
    def timed(what: str, work: Callable[[], object]) -> Row:
        return Row(what, duration(seconds(work)))

    yield timed("SHAP, library, with a new seed", partial(_with_new_seed, trained.model, X[:1]))
    yield Row("SHAP, 150 subjects in one call", duration(trained.explain(X, "shap", 3)))
    yield timed("Cohort SHAP job, 150 x 147", partial(one.client.explain_cohort, trained.dataset))
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "new.csv")
        np.savetxt(file, X[:1], delimiter=",", header=",".join(trained.model.features), comments="")
        command = [sys.executable, "-m", "neurogsp_service", "explain", trained.name, str(file)]
        env = one.server.env | {"NEUROGSP_URL": one.server.url}
        run_command = partial(subprocess.run, command, env=env, check=True, capture_output=True)
        yield timed("`neurogsp explain`, one subject", run_command)


def _with_new_seed(model: Model, X: Floats) -> None:
    Explainer(model, seed=int(np.random.default_rng().integers(2**32))).explain(X)


def _wide(one: Service, trained: Trained, cohort: Cohort) -> Iterator[Row]:
    n, m = cohort.X.shape
    methods: tuple[Method, ...] = ("shap", "lime")
    for method in methods:
        took = trained.explain(cohort.X[:1], method, 5)
        yield Row(f"{method.upper()}, `auto`, {m:,} features", duration(took))
    took = seconds(partial(one.client.explain_cohort, trained.dataset), 1)
    yield Row(f"Cohort SHAP job, {n} x {m:,}", duration(took))
