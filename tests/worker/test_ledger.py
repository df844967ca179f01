"""The ledger's rules, on SQLite and on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import update

from neurogsp.errors import InputError
from neurogsp_worker.errors import Conflict, NotFound, QueueFull
from neurogsp_worker.inline import run_job, run_queued
from neurogsp_worker.ledger import tables
from neurogsp_worker.ledger.claims import Claims, WorkerInfo
from neurogsp_worker.ledger.database import schema_revision
from tests.worker.conftest import submit
from tests.worker.scripted import ScriptedRequest


@pytest.fixture
def jobs(make_jobs, database_url):
    return make_jobs(database_url=database_url, max_queued_jobs=5, max_attempts=2)


def worker(jobs, name="w", memory=1000):
    return Claims(jobs.database, jobs.settings, WorkerInfo(name, 2, memory))


def change(jobs, table, **values):
    with jobs.database.write() as connection:
        connection.execute(update(table).values(**values))


def test_migrations_build_the_declared_schema_even_when_processes_race(make_jobs, database_url):
    with ThreadPoolExecutor(3) as threads:
        databases = [make_jobs(database_url=database_url).database for _ in range(3)]
        list(threads.map(lambda database: database.migrate(), databases))
    with databases[0].read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        assert schema_revision(connection) == tables.REVISION


def test_a_newer_schema_is_refused(jobs, make_jobs, database_url):
    with jobs.database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer NeuroGSP"):
        make_jobs(database_url=database_url).stats()


def test_an_unknown_job_is_not_found_rather_than_pending(jobs):
    for unknown in ("job_0", "../jobs", "a\0b", ""):
        for call in (jobs.get, jobs.cancel, jobs.delete):
            with pytest.raises(NotFound):
                call(unknown)
    assert jobs.page(after="a\0b").items == []


def test_racing_workers_claim_each_part_once(jobs, dataset):
    submit(jobs, dataset, parts=20)
    with ThreadPoolExecutor(4) as threads:
        claims = list(threads.map(lambda n: worker(jobs, f"w{n}").claim(), range(24)))
    assert sorted(claim.ticket.number for claim in claims if claim) == list(range(20))


def test_a_worker_that_lost_its_lease_can_change_nothing(jobs, dataset):
    job, late, prompt = submit(jobs, dataset, parts=0), worker(jobs, "late"), worker(jobs)
    lost = late.claim()
    assert prompt.sweep() == []
    assert prompt.claim() is None
    change(jobs, tables.parts, lease_until=0)
    prompt.sweep()
    taken = prompt.claim()
    assert late.heartbeat({lost.ticket: 0.9}) == [lost.ticket]
    assert not late.seal(lost.ticket)
    assert not late.fail(lost.ticket, "late")
    assert late.complete(lost) == (False, None)
    assert (jobs.get(job.id).status, jobs.get(job.id).progress) == ("running", 0)
    assert prompt.complete(taken) == (True, None)
    assert jobs.get(job.id).status == "succeeded"


def test_only_failures_count_towards_the_cap_on_tries(jobs, dataset):
    job, claims = submit(jobs, dataset), worker(jobs)
    for _ in range(3):
        claims.claim()
        claims.sign_off()
    assert not claims.release(claims.claim().ticket, "it crashed")
    assert claims.release(claims.claim().ticket, "it crashed")
    assert jobs.get(job.id).status == "failed"
    assert "after 2 tries. On the last, it crashed." in jobs.get(job.id).error


def test_a_new_job_goes_next_and_jobs_then_take_turns(jobs, dataset):
    long, claims = submit(jobs, dataset, parts=100), worker(jobs)
    claim = claims.claim()
    short, order = submit(jobs, dataset, parts=2), []
    for _ in range(7):
        claim = claims.complete(claim)[1]
        order.append(claim.ticket.job_id)
    assert order == [short.id, long.id] * 3 + [long.id]


def test_progress_and_time_left(jobs, dataset):
    job, claims = submit(jobs, dataset, parts=4), worker(jobs)
    assert (job.status, job.progress, job.seconds_left) == ("queued", 0, None)
    second = claims.complete(claims.claim())[1]
    claims.heartbeat({second.ticket: 0.5})
    change(jobs, tables.jobs, started_at=tables.jobs.c.started_at - 1500)
    job = jobs.get(job.id)
    assert job.progress == pytest.approx(1.5 / 4.1, abs=1e-4)
    assert job.seconds_left == pytest.approx(2600, rel=0.05)
    assert job.stage == "computing"


def test_cancel_ends_a_job_unless_it_is_storing_its_model(jobs, dataset):
    claims, first = worker(jobs), submit(jobs, dataset)
    running = claims.claim()
    assert jobs.cancel(first.id).status == "cancelled"
    assert not claims.seal(running.ticket)
    assert claims.complete(running) == (False, None)
    with pytest.raises(Conflict, match="cancelled"):
        jobs.result(jobs.get(first.id))
    second = submit(jobs, dataset, parts=0)
    storing = claims.claim()
    assert claims.seal(storing.ticket)
    assert jobs.cancel(second.id).status == "running"
    claims.complete(storing)
    assert jobs.cancel(second.id).status == "succeeded"


def test_the_same_idempotency_key_makes_one_job(jobs, dataset):
    def send(owner="lab", seed=0):
        request = ScriptedRequest(dataset=dataset, seed=seed)
        return jobs.submit("scripted", request, idempotency_key="k", owner=owner).id

    with ThreadPoolExecutor(4) as threads:
        (job_id,) = set(threads.map(lambda _: send(), range(8)))
    assert [path.name for path in (jobs.registry.root / "jobs").iterdir()] == [job_id]
    run_queued(jobs)
    assert send() == job_id
    assert send(owner="clinic") != job_id
    with pytest.raises(Conflict, match="different request"):
        send(seed=1)


def test_the_cap_on_unfinished_jobs(jobs, dataset):
    queued = [submit(jobs, dataset) for _ in range(5)]
    with pytest.raises(QueueFull, match="5 jobs"):
        submit(jobs, dataset)
    assert jobs.stats().queued == 5
    jobs.cancel(queued[0].id)
    assert submit(jobs, dataset).status == "queued"


def test_jobs_must_fit_a_workers_memory(jobs, dataset):
    early, claims = submit(jobs, dataset, memory=1001), worker(jobs, memory=1000)
    claims.heartbeat({})
    assert claims.sweep() == [early.id]
    assert "memory" in jobs.get(early.id).error
    with pytest.raises(InputError, match="largest worker"):
        submit(jobs, dataset, memory=1001)
    submit(jobs, dataset, memory=600)
    assert claims.claim()
    assert claims.claim() is None
    assert worker(jobs, "other").claim()


def test_listing(jobs, dataset):
    done = run_job(jobs, "scripted", dataset=dataset)
    newest_first = [done.id, *(submit(jobs, dataset).id for _ in range(3))][::-1]
    first = jobs.page(limit=3, dataset=dataset)
    second = jobs.page(first.next, 3)
    assert [job.id for job in first.items + second.items] == newest_first
    assert second.next is None
    assert jobs.page(status="succeeded").items == [done]
    assert jobs.page(kind="training").items == []
