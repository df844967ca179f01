"""Prometheus metrics of one API process."""

from collections.abc import Iterator

from prometheus_client import (
    CollectorRegistry,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from neurogsp_service.operations import Operation
from neurogsp_service.predictions.catalog import Catalog
from neurogsp_worker.errors import Unavailable
from neurogsp_worker.jobs import Jobs

LATENCY_BUCKETS = (1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.1, 0.25, 1, 5, 30)


class Metrics(Collector):
    def __init__(self, jobs: Jobs, catalog: Catalog) -> None:
        self._jobs = jobs
        self._catalog = catalog
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)
        self._latency = Histogram(
            "neurogsp_request_duration_seconds",
            "From a request's headers to the end of its answer.",
            ["method", "route", "status"],
            registry=self._registry,
            buckets=LATENCY_BUCKETS,
        )
        # Looking a child up by its labels costs more than observing it.
        self._latency_of: dict[tuple[str, str, int], Histogram] = {}
        self._subjects: dict[str, list[int]] = {}

    def count_request(self, operation: Operation | None, status: int, seconds: float) -> None:
        labels = (operation.method, operation.template, status) if operation else ("", "", status)
        if (latency := self._latency_of.get(labels)) is None:
            latency = self._latency_of[labels] = self._latency.labels(*labels)
        latency.observe(seconds)

    def count_subjects(self, model: str, scored: int, out_of_distribution: int) -> None:
        counts = self._subjects.setdefault(model, [0, 0])
        counts[0] += scored
        counts[1] += out_of_distribution

    def exposition(self) -> bytes:
        """This asks the database, so call it off the event loop."""
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        yield from self._of_models()
        yield _gauge("loaded_models", "Model versions in memory.", len(self._catalog))
        yield _gauge("loaded_models_bytes", "Their estimated size.", self._catalog.memory)
        try:
            queue = self._jobs.stats()
        except Unavailable:
            queue = None
        yield _gauge("database_up", "Whether the database answers.", queue is not None)
        if queue:
            yield _gauge("queued_jobs", "Jobs not yet started.", queue.queued)
            yield _gauge("running_jobs", "Jobs under way.", queue.running)
            yield _gauge("queue_age_seconds", "The longest wait.", queue.oldest_queued_seconds)
            yield _gauge("live_workers", "Workers heard from lately.", queue.live_workers)

    def _of_models(self) -> Iterator[Metric]:
        scored = CounterMetricFamily("neurogsp_subjects", "Subjects scored.", labels=["model"])
        unusual = CounterMetricFamily(
            "neurogsp_out_of_distribution_subjects", "Those flagged.", labels=["model"]
        )
        share = GaugeMetricFamily(
            "neurogsp_out_of_distribution_share", "Flagged over scored.", labels=["model"]
        )
        for model, (total, flagged) in list(self._subjects.items()):
            scored.add_metric([model], total)
            unusual.add_metric([model], flagged)
            share.add_metric([model], flagged / max(total, 1))
        yield from (scored, unusual, share)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"neurogsp_{name}", meaning, value)
