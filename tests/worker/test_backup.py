import stat
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from sqlalchemy import select

from neurogsp.errors import InputError
from neurogsp_service.cli import main
from neurogsp_worker.backup import backup, restore
from neurogsp_worker.errors import Conflict
from neurogsp_worker.inline import run_job, run_queued
from neurogsp_worker.ledger.claims import Claims, WorkerInfo
from neurogsp_worker.ledger.tables import api_keys
from tests.support.services import add_cohort
from tests.worker.conftest import submit


def command_line(jobs, *arguments):
    url = jobs.settings.database_url
    env = {
        "NEUROGSP_REGISTRY": str(jobs.registry.root),
        "NEUROGSP_DATABASE_URL": url and url.get_secret_value(),
    }
    return CliRunner().invoke(main, list(map(str, arguments)), env=env)


@pytest.mark.parametrize("direction", [1, -1], ids=["to postgresql", "to sqlite"])
def test_a_backup_restores_into_either_database(
    make_jobs, cohort, postgres_url, tmp_path, direction
):
    old, new = [make_jobs(tmp_path / "a"), make_jobs(tmp_path / "b", database_url=postgres_url)][
        ::direction
    ]
    dataset, archive = add_cohort(old, cohort), tmp_path / "backup.tar"
    trained = run_job(old, "training", dataset=dataset, name="m")
    under_way = submit(old, dataset)
    claims = Claims(old.database, old.settings, WorkerInfo("w", 1, 2**30))
    claims.complete(claims.claim())
    key = {"name": "lab", "digest": "d", "scopes": "train", "created_at": datetime.now(UTC)}
    with old.database.write() as connection:
        connection.execute(api_keys.insert(), key)
    (old.registry.root / "audit").mkdir()
    (old.registry.root / "audit" / "a.jsonl").write_text("{}\n")

    assert command_line(old, "backup", archive).exit_code == 0
    assert command_line(new, "restore", archive).exit_code == 0

    assert stat.S_IMODE(archive.stat().st_mode) == 0o600
    assert new.get(trained.id) == trained
    assert new.result(trained) == old.result(trained)
    assert new.registry.models.load("m").info == old.registry.models.info("m")
    assert new.registry.models.history("m") == old.registry.models.history("m")
    assert (new.registry.root / "audit" / "a.jsonl").read_text() == "{}\n"
    with new.database.read() as connection:
        assert connection.execute(select(api_keys.c.name, api_keys.c.digest)).all() == [
            ("lab", "d")
        ]
    run_queued(new)
    undisturbed = run_job(new, "scripted", dataset=dataset)
    assert new.result(new.get(under_way.id)) == new.result(undisturbed)


def test_nothing_is_overwritten(jobs, dataset, tmp_path):
    archive = tmp_path / "backup.tar"
    backup(jobs.settings, archive)
    with pytest.raises(Conflict, match="exists"):
        backup(jobs.settings, archive)
    with pytest.raises(InputError, match="inside the registry"):
        backup(jobs.settings, jobs.registry.root / "backup.tar")
    refusal = command_line(jobs, "restore", archive)
    assert "Restore into an empty" in refusal.output
    assert jobs.registry.datasets.load(dataset)


def test_a_cut_archive_is_refused_and_a_damaged_one_reported(jobs, make_jobs, dataset, tmp_path):
    archive, new = tmp_path / "backup.tar", make_jobs(tmp_path / "new")
    backup(jobs.settings, archive)
    whole = archive.read_bytes()
    archive.write_bytes(whole[: len(whole) // 1024 * 512])
    with pytest.raises(InputError, match="not a whole"):
        restore(new.settings, archive)
    assert new.registry.datasets.page().items == []
    archive.write_bytes(whole.replace(b"sim-001", b"sim-999"))
    (message,) = restore(new.settings, archive)
    assert f"{dataset} is damaged" in message
