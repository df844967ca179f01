from pathlib import Path

import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from tests.support import require

pytest_plugins = ["tests.support.services", "tests.support.server"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.register_profile("long", deadline=None, database=None, max_examples=600)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    assert len({item.nodeid for item in items}) == len(items), "xdist skips tests that share an id"


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    require(folder.is_dir(), "the real data in ../shared/data is absent")
    return folder
