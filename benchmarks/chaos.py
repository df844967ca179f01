"""A seeded run of 100 faults against an API, two workers, Redis and PostgreSQL, all real and with
default settings. Before each fault, training and permutation jobs on a simulated cohort are
submitted, and the fault strikes once one is running. Every result is then compared with that of
the same request in an undisturbed run. Faults: kill -9 of a pool child, a supervisor, a whole
worker, the API (during a submission) or all of them; Redis killed and emptied, or frozen; a
PostgreSQL crash; a worker frozen past its lease.
"""

import random
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from threading import Timer
from typing import Any

from benchmarks.harness import Row, duration
from benchmarks.servers import PostgreSQL, Redis, Worker, signal_each, wait_for
from neurogsp.readers import Dataset
from neurogsp.simulate import simulate_cohort
from neurogsp_service.client import Client
from neurogsp_service.client.answers import Job
from neurogsp_service.client.errors import ClientError
from neurogsp_service.local_server import LocalServer
from neurogsp_worker.registry import Registry
from neurogsp_worker.settings import Settings

FAULTS = 100
MODEL = "chaos"
REQUESTS: list[tuple[str, dict[str, Any]]] = [
    ("training", {"name": MODEL, "recipe": "auto"}),
    ("training", {"name": MODEL, "recipe": "ica-gsp"}),
    ("validation", {"recipe": "auto", "permutations": 40}),
    ("validation", {"recipe": "sulcal-svm", "permutations": 5, "seed": 1}),
]
PAST_THE_LEASE = Settings.model_fields["lease_seconds"].default + 2


class Cluster:
    def __init__(self, stack: ExitStack, rng: random.Random) -> None:
        self.rng = rng
        self.redis = stack.enter_context(Redis())
        self.postgresql = stack.enter_context(PostgreSQL())
        env = {
            "NEUROGSP_BROKER_URL": self.redis.url,
            "NEUROGSP_DATABASE_URL": self.postgresql.new_database(),
        }
        self.api = stack.enter_context(LocalServer(env))
        env |= {"NEUROGSP_REGISTRY": str(self.api.registry), "NEUROGSP_WORKERS": "1"}
        env |= {"NEUROGSP_WORKER_NICE": "0"}  # Nothing here asks for predictions.
        self.workers = [stack.enter_context(Worker(env)) for _ in range(2)]
        self.client = stack.enter_context(Client(self.api.url, self.api.key, patience=120))
        self.registry = Registry(self.api.registry)
        cohort = simulate_cohort({"HC": 24, "BI": 16, "SC": 20}, n_features=20)
        self.dataset = self.registry.datasets.add(Dataset(cohort)).id

    def submit(self, request: int) -> str:
        kind, fields = REQUESTS[request]
        return self.client.jobs.submit(kind, dataset=self.dataset, **fields).id

    def ended(self, job: str) -> Job:
        return wait_for(lambda: j if (j := self.client.jobs.get(job, 30)).ended else None, job, 600)

    def is_under_way(self, job: str) -> bool:
        with suppress(ClientError):
            return self.client.jobs.get(job).status != "queued"
        return False

    def outcome(self, job: Job) -> object:
        """What must not depend on the faults. For training, that includes the model's bytes."""
        if job.kind != "training" or job.result is None:
            return job.result
        folder = self.registry.root / "models" / MODEL / "versions" / str(job.result["version"])
        return job.result["summary"], (folder / "model.npz").read_bytes()

    def kill_child(self) -> None:
        signal_each(self.rng.choice(self.workers).pool_children(), signal.SIGKILL)

    def kill_supervisor(self) -> None:
        worker = self.rng.choice(self.workers)
        signal_each(worker.family()[:1], signal.SIGKILL)
        worker.start(wait=False)

    def kill_worker(self) -> None:
        worker = self.rng.choice(self.workers)
        worker.kill()
        worker.start(wait=False)

    def kill_api(self) -> None:
        self.api.process.kill()
        self.api.process.wait()
        self.api.start()

    def kill_everything(self) -> None:
        for worker in self.workers:
            worker.kill()
            worker.start(wait=False)
        self.kill_api()

    def empty_redis(self) -> None:
        self.redis.kill()
        self.redis.start()

    def freeze_redis(self) -> None:
        self.redis.signal(signal.SIGSTOP)
        time.sleep(3)
        self.redis.signal(signal.SIGCONT)

    def crash_database(self) -> None:
        self.postgresql.stop()
        self.postgresql.start()

    def freeze_worker(self) -> None:
        """Later faults go on meanwhile."""
        frozen = self.rng.choice(self.workers).family()
        signal_each(frozen, signal.SIGSTOP)
        Timer(PAST_THE_LEASE, signal_each, (frozen, signal.SIGCONT)).start()

    def faults(self, count: int) -> list[Callable[[], None]]:
        weights = {
            self.kill_child: 4,
            self.kill_supervisor: 2,
            self.kill_worker: 3,
            self.kill_api: 2,
            self.kill_everything: 1,
            self.empty_redis: 3,
            self.freeze_redis: 1,
            self.crash_database: 3,
            self.freeze_worker: 1,
        }
        deck = [fault for fault, weight in weights.items() for _ in range(weight)]
        return self.rng.sample(deck * -(-count // len(deck)), count)


def run(count: int = FAULTS) -> Iterator[Row]:
    with ExitStack() as stack:
        cluster = Cluster(stack, random.Random(0))
        calm = [cluster.ended(cluster.submit(request)) for request in range(len(REQUESTS))]
        if failures := [job.error for job in calm if job.status != "succeeded"]:
            raise RuntimeError(f"The undisturbed run failed: {failures}")
        accepted, struck = _disturb(cluster, count)
        ended = {job: cluster.ended(job) for job in accepted}
        expected = [cluster.outcome(job) for job in calm]
        lost = sum(job.status != "succeeded" for job in ended.values())
        changed = sum(
            job.status == "succeeded" and cluster.outcome(job) != expected[accepted[job.id]]
            for job in ended.values()
        )
        doubled = _doubled(cluster, len(calm) + len(accepted))
    for what, found in (("lost", lost), ("doubled", doubled), ("changed", changed)):
        ours = f"{found} of {len(accepted)}"
        yield Row(f"jobs {what} in {count} faults", ours, "", str(found), "0", found == 0)
    in_time = sum((ended[job].finished_at or at) > at for job, at in struck.items())
    yield Row("faults that struck before their job had ended", f"{in_time} of {count}")
    waits = [job.finished_at - job.created_at for job in ended.values() if job.finished_at]
    yield Row("longest time from submission to result", duration(max(waits).total_seconds()))


def _disturb(cluster: Cluster, count: int) -> tuple[dict[str, int], dict[str, datetime]]:
    """By job: the request of each accepted one, and the time of the fault aimed at it."""
    accepted: dict[str, int] = {}
    struck: dict[str, datetime] = {}
    with ThreadPoolExecutor(1) as submitter:
        for number, fault in enumerate(cluster.faults(count), 1):
            print(f"fault {number}: {fault.__name__}", file=sys.stderr)
            request = cluster.rng.randrange(len(REQUESTS))
            accepted[job := cluster.submit(request)] = request
            wait_for(lambda: cluster.is_under_way(job), "the job to start", 300)
            racing = submitter.submit(cluster.submit, 0)
            time.sleep(cluster.rng.uniform(0, 0.03))
            struck[job] = datetime.now(UTC)
            fault()
            accepted[racing.result()] = 0
    return accepted, struck


def _doubled(cluster: Cluster, submissions: int) -> int:
    """Jobs beyond one a submission, and model versions beyond one a job."""
    models = cluster.registry.models
    makers = Counter(models.info(MODEL, n).provenance.job for n in models.index(MODEL).versions)
    return len(list(cluster.client.jobs.list())) - submissions + makers.total() - len(makers)
