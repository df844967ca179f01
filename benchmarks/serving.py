"""Predictions over HTTP, beside MLServer 1.7.1, BentoML 1.4.40 and plain FastAPI.

One process each, loaded in turn by wrk on loopback: 8 connections for one subject, 1 for 1,000.
Each figure is the median of five turns of one second, after one to warm up; a failed request
stops the benchmark. NeuroGSP runs as shipped on its default recipe, with the key check,
validation, audit trail, log, metrics, conformal set and out-of-distribution check. The peers give
only the probabilities of a scikit-learn pipeline (impute, scale, logistic regression), with
uvloop and httptools, no access log, and for MLServer `parallel_workers: 0` and `debug: false`.
They take numbers as JSON lists throughout, since none of them takes binary tensors over REST.
The peer shown is the best for that row. The cohorts are simulated.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from statistics import median
from typing import NamedTuple

from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Row, duration, speedup
from benchmarks.http_load.ours import json_post, store_model, tensor_post
from benchmarks.http_load.peers import PEERS, Running
from benchmarks.http_load.wrk import Post, hammer
from neurogsp.arrays import Floats
from neurogsp.cohort import Cohort
from neurogsp.simulate import simulate_cohort
from neurogsp_service.local_server import LocalServer

WIDTHS = {"narrow": 147, "wide": 1400}
CONNECTIONS = 8


class Speed(NamedTuple):
    rate: float
    p99_s: float


def measure(posts: Mapping[str, Post], connections: int = CONNECTIONS) -> dict[str, Speed]:
    """The servers take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [[hammer(post, connections, 1) for post in posts.values()] for _ in range(6)][1:]
    return {
        name: Speed(median(load.rate for load in loads), median(load.p99_s for load in loads))
        for name, *loads in zip(posts, *rounds, strict=True)
    }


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
    server = LocalServer()
    datasets = {name: store_model(server, name, cohort) for name, cohort in cohorts.items()}
    with server:
        _await_idle_workers(server, datasets["narrow"])
        with ExitStack() as stack:
            peers = {peer.name: stack.enter_context(Running(peer, pipelines)) for peer in PEERS}
            for name, cohort in cohorts.items():
                yield from _one_subject(server, peers, name, new[name][:1], cohort.features)
            yield from _batch(server, peers, new["narrow"], "17 digits")
            yield from _batch(server, peers, new["narrow"].round(4), "4 decimals")
        yield _beside_permutations(server, datasets["wide"], cohorts["narrow"])
    yield from _start_up()


def _one_subject(
    server: LocalServer, peers: Mapping[str, Running], model: str, X: Floats, names: tuple[str, ...]
) -> Iterator[Row]:
    ours = {"as a list": json_post(server, model, X), "by name": json_post(server, model, X, names)}
    speeds = measure(ours | {name: peer.post(model, X) for name, peer in peers.items()})
    for form in ours:
        what = f"One subject, {len(names):,} features {form}"
        yield from _single(what, speeds[form], {name: speeds[name] for name in peers})


def _batch(
    server: LocalServer, peers: Mapping[str, Running], X: Floats, digits: str
) -> Iterator[Row]:
    ours = {
        "JSON": json_post(server, "narrow", X),
        "V2 binary tensors": tensor_post(server, "narrow", X),
    }
    speeds = measure(ours | {name: peer.post("narrow", X) for name, peer in peers.items()}, 1)
    best = max(peers, key=lambda name: speeds[name].rate)
    for form, target in zip(ours, (2, 5), strict=True):
        what = f"1,000 subjects x 147, {digits}, as {form}"
        yield speedup(what, 1 / speeds[form].rate, 1 / speeds[best].rate, best, target)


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
    idle = measure({"idle": post})["idle"]
    with server.client() as api:
        request = {"dataset": dataset, "permutations": 100_000}
        job = api.post("/v1/jobs/validation", json=request).raise_for_status().headers["location"]
        api.get(job, params={"wait": 3})
        busy = measure({"busy": post})["busy"]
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


def _seconds_to_start() -> float:
    started = time.perf_counter()
    with LocalServer() as server, server.client() as api:
        api.get("/health/ready").raise_for_status()
        return time.perf_counter() - started


def _start_up() -> Iterator[Row]:
    seconds = median(_seconds_to_start() for _ in range(5))
    what = "`neurogsp serve` on an empty registry, until /health/ready answers"
    yield Row(
        what, duration(seconds), measured=duration(seconds), target="under 3 s", met=seconds < 3
    )
