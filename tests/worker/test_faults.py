"""Real workers, Redis and PostgreSQL, harmed in mid-job.

Leases are short here to keep the tests quick. benchmarks/chaos.py runs with the defaults.
"""

import os
import signal
import time
from contextlib import ExitStack, suppress

import psutil
import pytest
import redis

from benchmarks.servers import Worker, gone, signal_each, wait_for
from neurogsp_worker.errors import Unavailable
from neurogsp_worker.inline import run_job
from neurogsp_worker.jobs import Jobs
from tests.support.services import add_cohort, scratch_settings
from tests.worker.conftest import ALL_KINDS, submit

RESUMES_WITHIN = 30


class Cluster:
    def __init__(self, stack, registry, cohort, **settings):
        self.stack = stack
        self.settings = {"registry": registry, "lease_seconds": 3, "max_attempts": 2} | settings
        self.jobs = Jobs(scratch_settings(**self.settings), ALL_KINDS)
        stack.callback(self.jobs.close)
        self.dataset = add_cohort(self.jobs, cohort)
        self.worker = self.add_worker(stack)

    def add_worker(self, stack, **settings):
        settings = {"workers": 1, "worker_nice": 0} | self.settings | settings
        env = {f"NEUROGSP_{name.upper()}": str(value) for name, value in settings.items()}
        return stack.enter_context(Worker(env, "tests.worker.scripted"))

    def submit(self, kind="scripted", **request):
        return submit(self.jobs, self.dataset, kind, **request)

    def wait(self, job):
        def ended():
            with suppress(Unavailable):
                return (latest := self.jobs.get(job.id)).finished_at and latest

        return wait_for(ended, "the job to end", RESUMES_WITHIN)


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory, cohort, redis_server, postgres_server):
    with ExitStack() as stack:
        # Its own Redis database, so that it takes no message meant for another test's worker.
        urls = {
            "broker_url": redis_server.url[:-1] + "7",
            "database_url": postgres_server.new_database(),
        }
        yield Cluster(stack, tmp_path_factory.mktemp("registry"), cohort, **urls)


@pytest.fixture
def cluster(shared_cluster):
    if not shared_cluster.worker.family():
        shared_cluster.worker.start()
    yield shared_cluster
    for job in shared_cluster.jobs.page().items:
        shared_cluster.jobs.cancel(job.id)


@pytest.fixture
def undisturbed(jobs, dataset):
    return jobs.result(run_job(jobs, "scripted", dataset=dataset))


class Cues:
    """Watches and releases a job of three parts whose second part is held."""

    def __init__(self, folder):
        self.folder = folder
        self.request = {"cues": str(folder), "held": (1,)}

    def tries(self):
        path = self.folder / "tries"
        lines = path.read_text().splitlines() if path.exists() else []
        return [tuple(map(int, line.split())) for line in lines]

    def parts_tried(self):
        return sorted(part for part, _ in self.tries())

    def wait_for_try(self, count):
        """Returns the process that runs it."""
        wait_for(lambda: len(self.tries()) >= count, f"try {count}", RESUMES_WITHIN)
        return psutil.Process(self.tries()[count - 1][1])

    def release(self):
        (self.folder / "go").touch()


@pytest.fixture
def cues(tmp_path):
    return Cues(tmp_path)


@pytest.mark.parametrize(
    "fault", ["child killed", "child frozen", "supervisor killed", "all killed"]
)
def test_work_resumes_and_finished_parts_are_not_redone(cluster, cues, undisturbed, fault):
    job = cluster.submit(**cues.request)
    child = cues.wait_for_try(2)
    if fault.startswith("child"):
        child.send_signal(signal.SIGKILL if fault == "child killed" else signal.SIGSTOP)
    else:
        cluster.worker.process.kill() if fault == "supervisor killed" else cluster.worker.kill()
        cluster.worker.start()
    wait_for(lambda: gone(child), "the child to end")
    cues.release()
    assert cluster.jobs.result(cluster.wait(job)) == undisturbed
    assert cues.parts_tried() == [0, 1, 1, 2]


@pytest.mark.parametrize(("file", "victim"), [("model.npz", "child"), ("result.json", "worker")])
def test_a_kill_in_mid_write_leaves_one_whole_model(cluster, jobs, dataset, tmp_path, file, victim):
    expected = jobs.result(run_job(jobs, "training", dataset=dataset, name=victim))
    job = cluster.submit("stalling", name=victim, cues=str(tmp_path), stall_after=file)
    stalled = tmp_path / "stalled"
    pid = wait_for(lambda: stalled.exists() and stalled.read_text(), "the write to begin")
    if victim == "child":
        os.kill(int(pid), signal.SIGKILL)
    else:
        cluster.worker.kill()
        cluster.worker.start()
    assert cluster.jobs.result(cluster.wait(job)) == expected
    registry = cluster.jobs.registry
    assert registry.models.index(victim).versions == [registry.models.load(victim).version]
    wait_for(lambda: not list(registry.root.glob("scratch/*")), "the half-written files to go")


def test_redis_killed_and_emptied(cluster, redis_server, undisturbed):
    wait_for(lambda: cluster.wait(cluster.submit(parts=0)), "an idle worker")
    children = cluster.worker.pool_children()
    signal_each(children, signal.SIGSTOP)
    try:
        lost = cluster.submit()
        redis_server.kill()
    finally:
        signal_each(children, signal.SIGCONT)
    assert not cluster.jobs.broker_is_up()
    accepted_meanwhile = cluster.submit()
    redis_server.start()
    for job in (lost, accepted_meanwhile):
        assert cluster.jobs.result(cluster.wait(job)) == undisturbed


def test_a_frozen_redis_holds_up_no_submission(cluster, redis_server, undisturbed):
    redis_server.signal(signal.SIGSTOP)
    try:
        job = cluster.submit()
        assert not cluster.jobs.broker_is_up()
    finally:
        redis_server.signal(signal.SIGCONT)
    assert cluster.jobs.result(cluster.wait(job)) == undisturbed


def test_a_worker_outlives_a_redis_that_freezes_as_a_job_ends(cluster, redis_server, cues):
    job = cluster.submit(**cues.request)
    child = cues.wait_for_try(2)
    redis_server.signal(signal.SIGSTOP)
    try:
        cues.release()
        cluster.wait(job)
        time.sleep(2.5)  # Past the broker's socket timeout.
    finally:
        redis_server.signal(signal.SIGCONT)
    assert cluster.wait(cluster.submit()).status == "succeeded"
    assert not gone(child)


def test_a_process_that_no_longer_hears_the_broker_is_replaced(cluster):
    cluster.wait(cluster.submit(flaw="deafen"))
    (child,) = cluster.worker.pool_children()
    for _ in range(2):  # A read that was already under way brings in one more message.
        assert cluster.wait(cluster.submit()).status == "succeeded"
    assert gone(child)


def test_doubled_messages_do_not_double_work(cluster, cues, undisturbed):
    job = cluster.submit(**cues.request)
    cues.wait_for_try(2)
    cluster.jobs._doorbell.ring(10)
    with redis.Redis.from_url(cluster.settings["broker_url"]) as client:
        wait_for(lambda: client.llen("neurogsp") >= 9, "the messages")
        cues.release()
        wait_for(lambda: client.llen("neurogsp") == 0, "the worker to take them")
    assert cluster.jobs.result(cluster.wait(job)) == undisturbed
    assert cues.parts_tried() == [0, 1, 2]


def test_a_database_restart_costs_no_work(cluster, postgres_server, cues, undisturbed):
    job = cluster.submit(**cues.request)
    cues.wait_for_try(2)
    postgres_server.stop()
    try:
        with pytest.raises(Unavailable):
            cluster.submit()
        cues.release()
        output = cluster.jobs.registry.root / "jobs" / job.id / "parts" / "1.npz"
        wait_for(output.exists, "the part to end while the database is away")
    finally:
        postgres_server.start()
    assert cluster.jobs.result(cluster.wait(job)) == undisturbed
    assert cues.parts_tried() == [0, 1, 2]


def test_a_worker_frozen_past_its_lease_is_replaced(cluster, cues, undisturbed):
    job = cluster.submit(**cues.request)
    cues.wait_for_try(2)
    with ExitStack() as stack:
        cluster.worker.signal(signal.SIGSTOP)
        stack.callback(cluster.worker.signal, signal.SIGCONT)
        cluster.add_worker(stack)
        cues.wait_for_try(3)
        cues.release()
        ended = cluster.wait(job)
    assert cluster.wait(cluster.submit()).status == "succeeded"  # The thawed worker works on.
    assert cluster.jobs.get(job.id) == ended
    assert cluster.jobs.result(ended) == undisturbed
    assert cues.parts_tried() == [0, 1, 1, 2]


def test_a_part_that_outlasts_many_leases_runs_once(cluster, cues, undisturbed):
    job = cluster.submit(**cues.request)
    cues.wait_for_try(2)
    until = time.monotonic() + 1.5 * cluster.settings["lease_seconds"]
    wait_for(lambda: time.monotonic() > until and cluster.jobs.get(job.id).progress > 0.4, "leases")
    cues.release()
    assert cluster.jobs.result(cluster.wait(job)) == undisturbed
    assert cues.parts_tried() == [0, 1, 2]


def test_a_job_that_kills_its_process_is_given_up(cluster, cues):
    job = cluster.wait(cluster.submit(flaw="crash", **cues.request))
    assert job.status == "failed"
    assert "after 2 tries. On the last, its process was killed" in job.error
    assert cues.parts_tried() == [0, 0]


def test_cancel_stops_a_part_in_place_and_kills_one_that_is_stuck(cluster, cues):
    job = cluster.submit(**cues.request)
    child = cues.wait_for_try(2)
    assert cluster.jobs.cancel(job.id).status == "cancelled"
    stuck = cluster.submit(flaw="hang", **cues.request)
    assert cues.wait_for_try(3) == child
    assert cluster.jobs.cancel(stuck.id).status == "cancelled"
    wait_for(lambda: gone(child), "the stuck process to be killed", 10)
    assert cluster.wait(cluster.submit()).status == "succeeded"
    assert cues.parts_tried() == [0, 0, 1]


def test_a_long_job_does_not_starve_a_short_one(cluster):
    long = cluster.submit(parts=5000)
    wait_for(lambda: cluster.jobs.get(long.id).progress, "the long job to start")
    assert cluster.wait(cluster.submit()).status == "succeeded"
    assert cluster.jobs.get(long.id).status == "running"


def test_on_the_embedded_broker_a_job_that_never_ends_is_given_up(tmp_path, cohort, cues):
    with ExitStack() as stack:
        cluster = Cluster(stack, tmp_path / "embedded", cohort, part_time_limit=1)
        job = cluster.wait(cluster.submit(flaw="hang", **cues.request))
        assert job.status == "failed"
        assert "after 2 tries. On the last, it ran past 1 seconds" in job.error
        family = cluster.worker.family()
        signal_each(family, signal.SIGINT)  # As Ctrl-C does.
        assert cluster.worker.process.wait(RESUMES_WITHIN) == 0
        wait_for(lambda: all(map(gone, family)), "every process to end")
        assert "Traceback" not in cluster.worker.log
        assert cluster.jobs.stats().live_workers == 0
