"""Real Redis and PostgreSQL servers, and jobs that run in the test's own process."""

import pytest

from benchmarks.servers import PostgreSQL, Redis
from tests.support import require


@pytest.fixture(scope="session")
def redis_server():
    require(Redis.program, "redis-server is not installed")
    with Redis() as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    require(PostgreSQL.program, "PostgreSQL is not installed")
    with PostgreSQL() as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    return redis_server.url


@pytest.fixture
def postgres_url(postgres_server):
    """An empty database."""
    return postgres_server.new_database()


@pytest.fixture
def jobs(tmp_path):
    """Use with `neurogsp_worker.inline.run_job`."""
    from neurogsp_worker.jobs import Jobs

    made = Jobs(scratch_settings(tmp_path / "registry"))
    yield made
    made.close()


def scratch_settings(registry, **settings):
    """Never the developer's own database or broker, whatever the environment says."""
    from neurogsp_worker.settings import Settings

    return Settings(**{"registry": registry, "broker_url": None, "database_url": None} | settings)


def add_cohort(jobs, cohort):
    from neurogsp.readers import Dataset

    return jobs.registry.datasets.add(Dataset(cohort)).id
