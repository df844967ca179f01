import pytest

from neurogsp.simulate import simulate_cohort
from neurogsp_worker.jobs import Jobs
from neurogsp_worker.kinds import KINDS
from tests.support.services import add_cohort, scratch_settings
from tests.worker import scripted

ALL_KINDS = KINDS | scripted.KINDS


@pytest.fixture(scope="session")
def cohort():
    return simulate_cohort({"HC": 14, "BI": 10, "SC": 12}, n_features=12)


@pytest.fixture
def make_jobs(tmp_path):
    made = []

    def make(registry=tmp_path / "registry", **settings):
        made.append(Jobs(scratch_settings(registry, **settings), ALL_KINDS))
        return made[-1]

    yield make
    for jobs in made:
        jobs.close()


@pytest.fixture
def jobs(make_jobs):
    return make_jobs()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    return None if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture
def dataset(jobs, cohort):
    return add_cohort(jobs, cohort)


def submit(jobs, dataset, kind="scripted", **request):
    return jobs.submit(kind, jobs.kinds[kind].Request(dataset=dataset, **request))


def files_holding(root, text):
    return [path for path in root.rglob("*") if path.is_file() and text in path.read_bytes()]
