"""Predictions over HTTP, beside MLServer 1.7.1, BentoML 1.4.40 and plain FastAPI.

One server process at a time, and wrk on loopback: 8 connections for one subject, 1 for 1,000.
Each figure is the median of three runs of one second, after one to warm up; a failed request
stops the benchmark. NeuroGSP runs as shipped on its default recipe, with the key check,
validation, audit trail, log, metrics, conformal set and out-of-distribution check. The peers give
only the probabilities of a scikit-learn pipeline (impute, scale, logistic regression), with
uvloop and httptools, no access log, and for MLServer `parallel_workers: 0` and `debug: false`.
They take numbers as JSON lists throughout, since none of them takes binary tensors over REST.
The peer shown is the best for that row. The cohorts are simulated.
"""

import statistics
import time
from collections.abc import Iterator
from typing import NamedTuple

from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Row, duration, speedup
from benchmarks.http_load.ours import json_post, store_model, tensor_post
from benchmarks.http_load.peers import PEERS, Running
from benchmarks.http_load.wrk import Post, hammer
from neurogsp.cohort import Cohort
from neurogsp.simulate import simulate_cohort
from neurogsp_service.local_server import LocalServer

WIDTHS = {"narrow": 147, "wide": 1400}
CONNECTIONS = 8


class Speed(NamedTuple):
    rate: float
    p99_s: float


def measure(post: Post, connections: int = CONNECTIONS) -> Speed:
    loads = [hammer(post, connections, 1) for _ in range(4)][1:]
    return Speed(
        statistics.median(load.rate for load in loads),
        statistics.median(load.p99_s for load in loads),
    )


def run() -> Iterator[Row]:
    cohorts = {name: simulate_cohort(n_features=m) for name, m in WIDTHS.items()}
    new = {
        name: simulate_cohort({"HC": 400, "BI": 300, "SC": 300}, m, seed=1).X
        for name, m in WIDTHS.items()
    }
    pipelines = {
        name: make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()).fit(c.X, c.y)
        for name, c in cohorts.items()
    }
    peers: dict[str, dict[str, Speed]] = {"narrow": {}, "wide": {}, "batch": {}}
    for peer in PEERS:
        with Running(peer, pipelines) as running:
            for name in WIDTHS:
                peers[name][peer.name] = measure(running.post(name, new[name][:1]))
            peers["batch"][peer.name] = measure(running.post("narrow", new["narrow"]), 1)

    server = LocalServer()
    datasets = {name: store_model(server, name, cohort) for name, cohort in cohorts.items()}
    with server:
        _await_idle_workers(server, datasets["narrow"])
        for name, cohort in cohorts.items():
            for form, names in (("as a list", ()), ("by name", cohort.features)):
                ours = measure(json_post(server, name, new[name][:1], names))
                yield from _single(
                    f"One subject, {WIDTHS[name]:,} features {form}", ours, peers[name]
                )
        best = max(peers["batch"], key=lambda name: peers["batch"][name].rate)
        for form, batch, target in (("JSON", json_post, 2), ("V2 binary tensors", tensor_post, 5)):
            ours_s = 1 / measure(batch(server, "narrow", new["narrow"]), 1).rate
            peer_s = 1 / peers["batch"][best].rate
            yield speedup(f"1,000 subjects x 147 as {form}", ours_s, peer_s, best, target)
        yield _beside_permutations(server, datasets["wide"], cohorts["narrow"])
    yield from _start_up()


def _single(what: str, ours: Speed, peers: dict[str, Speed]) -> Iterator[Row]:
    fastest = max(peers, key=lambda name: peers[name].rate)
    ratio = ours.rate / peers[fastest].rate
    peer = f"{fastest} {peers[fastest].rate:,.0f}"
    yield Row(
        f"{what}: requests a second", f"{ours.rate:,.0f}", peer, f"{ratio:.1f}x", "4x", ratio >= 4
    )
    steadiest = min(peers, key=lambda name: peers[name].p99_s)
    yield speedup(f"{what}: p99", ours.p99_s, peers[steadiest].p99_s, steadiest, 4)


def _await_idle_workers(server: LocalServer, dataset: str) -> None:
    """Workers that are still starting would be part of the first measurements."""
    with server.client() as api:
        request = {"dataset": dataset, "permutations": 20}
        job = api.post("/v1/jobs/validation", json=request).raise_for_status().json()
        api.get(f"/v1/jobs/{job['id']}", params={"wait": 60})


def _beside_permutations(server: LocalServer, dataset: str, cohort: Cohort) -> Row:
    post = json_post(server, "narrow", cohort.X[:1])
    idle = measure(post)
    with server.client() as api:
        request = {"dataset": dataset, "permutations": 100_000}
        job = api.post("/v1/jobs/validation", json=request).raise_for_status().headers["location"]
        api.get(job, params={"wait": 3})
        busy = measure(post)
        if (status := api.get(job).json()["status"]) != "running":
            raise RuntimeError(f"The permutation job was to keep the workers busy; it is {status}.")
        api.post(f"{job}/cancel")
    ratio = busy.p99_s / idle.p99_s
    return Row(
        "p99 while a permutation job fills the workers",
        duration(busy.p99_s),
        f"idle {duration(idle.p99_s)}",
        f"{ratio:.1f}x idle",
        "at most 3x",
        ratio <= 3,
    )


def _start_up() -> Iterator[Row]:
    started = time.perf_counter()
    with LocalServer() as server, server.client() as api:
        api.get("/health/ready").raise_for_status()
        seconds = time.perf_counter() - started
    what = "`neurogsp serve` on an empty registry, until /health/ready answers"
    yield Row(
        what, duration(seconds), measured=duration(seconds), target="under 3 s", met=seconds < 3
    )
