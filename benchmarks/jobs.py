"""What the job system adds, over HTTP, on the embedded broker with SQLite and on Redis with
PostgreSQL. Cohorts are simulated; a small one is 150 subjects by 147 features. Times run from
submission to result with warm workers. Memory is the worker process's resident size, sampled
during the job. The cost of a part is the ledger's and the registry's alone, from 500 empty parts.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import SecretStr

from benchmarks.harness import Row, duration, seconds
from benchmarks.servers import PostgreSQL, Redis, Worker, wait_for
from neurogsp.readers import Dataset
from neurogsp.simulate import simulate_cohort
from neurogsp.spec import Record
from neurogsp_service.client import Client
from neurogsp_service.local_server import LocalServer
from neurogsp_worker.inline import run_job
from neurogsp_worker.jobs import Jobs
from neurogsp_worker.kinds.base import Job, JobRequest, Kind, Part, PartOutput, Plan
from neurogsp_worker.registry import Registry
from neurogsp_worker.settings import Settings

EMPTY_PARTS = 500
LARGER = {"1,500 x 147": (10, 147), "150 x 1,470": (1, 1470), "60 x 130,560": (0.4, 130_560)}


@dataclass
class Service:
    client: Client
    registry: Registry
    env: dict[str, str]

    def upload(self, scale: float = 1, n_features: int = 147) -> str:
        counts = {name: round(scale * n) for name, n in {"HC": 60, "BI": 40, "SC": 50}.items()}
        return self.registry.datasets.add(Dataset(simulate_cohort(counts, n_features))).id

    def endless_job(self, dataset: str) -> str:
        """Returns once a worker is at it."""
        job = self.client.jobs.submit("validation", dataset=dataset, permutations=100_000).id
        wait_for(lambda: self.client.jobs.get(job).progress, "the job to start")
        return job


@contextmanager
def service(env: dict[str, str]) -> Iterator[Service]:
    with LocalServer(env | {"NEUROGSP_WORKERS": "0"}) as api, Client(api.url, api.key) as client:
        shared = {"NEUROGSP_REGISTRY": str(api.registry), "NEUROGSP_WORKERS": "1"}
        yield Service(client, Registry(api.registry), env | shared)


def run() -> Iterator[Row]:
    with service({}) as embedded, Worker(embedded.env) as worker:
        yield from _latency("embedded broker", embedded)
        yield from _larger_cohorts(embedded, worker)
    yield _cost_of_a_part("SQLite", None)
    with ExitStack() as stack:
        broker, database = stack.enter_context(Redis()), stack.enter_context(PostgreSQL())
        env = {"NEUROGSP_BROKER_URL": broker.url, "NEUROGSP_DATABASE_URL": database.new_database()}
        shared = stack.enter_context(service(env))
        worker = stack.enter_context(Worker(shared.env))
        yield from _latency("Redis", shared)
        yield _recovery(shared, worker)
        yield _cost_of_a_part("PostgreSQL", SecretStr(database.new_database()))


def _under(what: str, time_s: float, limit_s: float) -> Row:
    return Row(what, duration(time_s), "", duration(time_s), f"< {limit_s:g} s", time_s < limit_s)


def _latency(broker: str, service: Service) -> Iterator[Row]:
    client, dataset = service.client, service.upload()

    def train() -> object:
        return client.train(dataset, "small")

    yield _under(f"first small training job, {broker}", seconds(train, 1), 1)
    yield _under(f"small training job, {broker}", seconds(train, 9), 1)
    job = service.endless_job(dataset)
    yield Row(f"the same while permutations fill the worker, {broker}", duration(seconds(train)))
    taken = seconds(lambda: (client.jobs.cancel(job), train()), 1)
    yield _under(f"cancel the permutations, then finish a small job, {broker}", taken, 2)


def _larger_cohorts(service: Service, worker: Worker) -> Iterator[Row]:
    (child,) = worker.pool_children()
    for size, shape in LARGER.items():
        dataset, peak, start = service.upload(*shape), 0, time.perf_counter()
        job = service.client.jobs.submit("training", dataset=dataset, name="larger")
        while not service.client.jobs.get(job.id, 0.02).ended:
            peak = max(peak, child.memory_info().rss)
        service.client.jobs.wait(job.id)
        taken = duration(time.perf_counter() - start)
        yield Row(f"training job, {size}", f"{taken}, {peak / 2**20:,.0f} MiB")


def _recovery(service: Service, worker: Worker) -> Row:
    """A job of one part can go on only when the dead worker's lease has run out."""
    jobs = service.client.jobs
    job = jobs.submit("training", dataset=service.upload(4), name="m", recipe="ica-gsp").id
    wait_for(lambda: jobs.get(job).status == "running", "the job to start")
    worker.kill()
    taken = seconds(worker.start, 1) + seconds(lambda: jobs.wait(job), 1)
    return _under("from kill -9 of a worker to its training job's result", taken, 30)


class Empty(Kind[JobRequest, Record]):
    name = "empty"
    Request = JobRequest
    Result = Record

    def plan(self, job: Job[JobRequest]) -> Plan:
        return Plan([Part({})] * EMPTY_PARTS)

    def run_part(self, job: Job[JobRequest], params: dict[str, Any]) -> PartOutput:
        return PartOutput()

    def finish(self, job: Job[JobRequest], outputs: Sequence[PartOutput]) -> Record:
        return Record()


def _cost_of_a_part(name: str, database_url: SecretStr | None) -> Row:
    with TemporaryDirectory() as folder:
        settings = Settings(registry=Path(folder), broker_url=None, database_url=database_url)
        with closing(Jobs(settings, {Empty.name: Empty()})) as jobs:
            dataset = jobs.registry.datasets.add(Dataset(simulate_cohort())).id
            jobs.database.migrate()
            taken = seconds(lambda: jobs.result(run_job(jobs, Empty.name, dataset=dataset)), 1)
    return Row(f"cost of one part, {name}", duration(taken / EMPTY_PARTS))
