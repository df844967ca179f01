"""The API process's resident memory over a million predictions, spread over 500 stored models.

The models are copies of one, trained on a simulated cohort with 147 features. wrk asks each in
turn, with the server as shipped. Memory is read once every model has answered, and again after
the millionth request. Then the same models go through a cache too small to hold them.
"""

from collections.abc import Iterator

import psutil

from benchmarks.harness import Row
from benchmarks.http_load.ours import json_post, store_model
from benchmarks.http_load.wrk import hammer
from neurogsp.arrays import Floats
from neurogsp.simulate import simulate_cohort
from neurogsp_service.local_server import LocalServer
from neurogsp_worker.registry import Registry

NAMES = [f"model-{number}" for number in range(500)]
REQUESTS = 1_000_000
MB = 1e6


def run() -> Iterator[Row]:
    cohort = simulate_cohort(n_features=147)
    server, row = LocalServer(), cohort.X[:1]
    store_model(server, "original", cohort)
    models = Registry(server.registry).models
    original = models.load("original")
    for name in NAMES:
        models.add(name, original.model, original.schema, original.info.provenance)
    with server:
        one = _memory_after(server, ["original"], row)
        loaded = _memory_after(server, NAMES, row)
        yield Row("One model loaded; then all 500", f"{one:.0f} MB; {loaded:.0f} MB")
        post, sent = json_post(server, "original", row), 0
        while sent < REQUESTS:
            sent += hammer(post, 8, 10, [f"/v1/models/{name}/predict" for name in NAMES]).requests
        yield _growth(f"After {sent:,} requests", loaded, _resident(server), 0.1 * loaded)

        server.stop()
        server.env["NEUROGSP_MODEL_CACHE"] = "32MB"
        server.start()
        one = _memory_after(server, ["original"], row)
        cycled = _memory_after(server, NAMES * 3, row)
        yield _growth("All 500, three times over, with NEUROGSP_MODEL_CACHE=32MB", one, cycled, 40)


def _memory_after(server: LocalServer, names: list[str], X: Floats) -> float:
    with server.client() as api:
        for name in names:
            post = json_post(server, name, X)
            api.post(post.url, content=post.body, headers=post.headers).raise_for_status()
    return _resident(server)


def _resident(server: LocalServer) -> float:
    return psutil.Process(server.process.pid).memory_info().rss / MB


def _growth(what: str, before: float, after: float, allowed: float) -> Row:
    grown = after - before
    return Row(
        what, f"{after:.0f} MB", "", f"{grown:+.0f} MB", f"under +{allowed:.0f} MB", grown < allowed
    )
