"""The registry and the database as one tar archive, which either kind of database can restore."""

import io
import json
import shutil
import tarfile
from datetime import datetime
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, DateTime, MetaData, Table, case, insert, select, update

from neurogsp.errors import InputError
from neurogsp_worker import broker
from neurogsp_worker.errors import Conflict, Damaged
from neurogsp_worker.ledger import tables
from neurogsp_worker.ledger.database import SQLITE_FILE, Database
from neurogsp_worker.ledger.migrations import upgrade
from neurogsp_worker.ledger.records import UNFINISHED, JobStatus
from neurogsp_worker.registry import Registry
from neurogsp_worker.registry.disk import entries, make_folder, new_file
from neurogsp_worker.registry.manifest import MANIFEST, read_manifest
from neurogsp_worker.settings import Settings

DATABASE = "database.json"
_NOT_COPIED = ("scratch", "lost+found", SQLITE_FILE, broker.SQLITE_FILE)


def backup(settings: Settings, archive: Path) -> None:
    """Safe while the service runs: the rows are read first, and their files never change."""
    if not (settings.registry / "datasets").is_dir():
        raise InputError(f"There is no registry at {settings.registry}. Set NEUROGSP_REGISTRY.")
    if archive.exists():
        raise Conflict(f"{archive} exists. Give the backup a new name.")
    if archive.resolve().is_relative_to(settings.registry.resolve()):
        raise InputError("A backup cannot be kept inside the registry. Put it on another disk.")
    rows = _dump(settings)
    with new_file(archive) as file:
        try:
            with tarfile.open(fileobj=file, mode="w") as tar:
                _add_registry(tar, settings.registry)
                # Last, so that an archive cut short cannot pass for a whole one.
                member = tarfile.TarInfo(DATABASE)
                member.size, member.mode = len(rows), 0o600
                tar.addfile(member, io.BytesIO(rows))
        except BaseException:
            archive.unlink()
            raise


def restore(settings: Settings, archive: Path) -> list[str]:
    """Into an empty registry and database. Returns a message for each damaged item it held."""
    registry, database = Registry(settings.registry), Database(settings)
    present = [registry.root / name for name in _copied(registry.root)]
    if any(path.is_file() for top in present for path in (top, *top.rglob("*"))):
        raise Conflict(f"{registry.root} is in use. Restore into an empty NEUROGSP_REGISTRY.")
    try:
        with registry.disk.scratch("restore") as folder:
            dump = _unpack(archive, folder)
            with database.write_any_schema() as connection:
                _load(connection, dump)
                for name in entries(folder / "registry"):
                    (folder / "registry" / name).replace(registry.root / name)
                for job_id in _requeue(connection):
                    registry.results.open(job_id)
    finally:
        database.close()
    return _damage(registry.root)


def _copied(root: Path) -> list[str]:
    return [name for name in entries(root) if not name.startswith(_NOT_COPIED)]


def _add_registry(tar: tarfile.TarFile, root: Path) -> None:
    def without_parts(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        return None if Path(member.name).match("registry/jobs/*/parts") else member

    try:
        # In sorted order a model's history precedes its versions, so no alias is left dangling.
        for name in _copied(root):
            tar.add(root / name, f"registry/{name}", filter=without_parts)
    except FileNotFoundError:
        raise Conflict("Something was deleted during the backup. Run it again.") from None


def _dump(settings: Settings) -> bytes:
    database = Database(settings)
    kept = [table for table in tables.metadata.sorted_tables if table is not tables.workers]
    try:
        with database.write() as connection:
            found = {table.name: connection.execute(select(table)).all() for table in kept}
    finally:
        database.close()
    rows = {name: [row._asdict() for row in table] for name, table in found.items()}
    return json.dumps({"revision": tables.REVISION, "rows": rows}, default=str).encode()


def _unpack(archive: Path, folder: Path) -> dict[str, Any]:
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                _extract(tar, member, folder.resolve())
        dump: dict[str, Any] = json.loads((folder / DATABASE).read_bytes())
    except (tarfile.TarError, FileNotFoundError, EOFError, KeyError, ValueError):
        raise InputError(f"{archive} is not a whole NeuroGSP backup.") from None
    if dump["revision"] > tables.REVISION:
        raise Conflict("The backup was made by a newer NeuroGSP. Upgrade this one.")
    return dump


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    """Unlike `extractall`, this writes as the registry does: privately and durably."""
    target = (folder / member.name).resolve()
    if not target.is_relative_to(folder):
        raise tarfile.TarError
    if member.isdir():
        make_folder(target)
    elif content := tar.extractfile(member):
        make_folder(target.parent)
        with new_file(target) as file:
            shutil.copyfileobj(content, file)


def _load(connection: Connection, dump: dict[str, Any]) -> None:
    """The rows go into the schema that they came from, and Alembic takes it from there."""
    present = _reflect(connection)
    for table in present.sorted_tables:
        if table.name in dump["rows"] and connection.execute(select(table)).first():
            raise Conflict("The database holds jobs or keys. Restore into an empty one.")
    present.drop_all(connection)
    upgrade(connection, dump["revision"])
    for table in _reflect(connection).sorted_tables:
        if rows := dump["rows"].get(table.name):
            connection.execute(insert(table), [_typed(table, row) for row in rows])
    upgrade(connection)


def _reflect(connection: Connection) -> MetaData:
    """Our tables only: the database may be shared with other programs."""
    ours = {*tables.metadata.tables, "alembic_version"}
    metadata = MetaData()
    metadata.reflect(connection, only=lambda name, _: name in ours)
    return metadata


def _typed(table: Table, row: dict[str, Any]) -> dict[str, Any]:
    times = [column.name for column in table.c if isinstance(column.type, DateTime)]
    return row | {name: row[name] and datetime.fromisoformat(row[name]) for name in times}


def _requeue(connection: Connection) -> list[str]:
    """Unfinished jobs start again, since their parts' outputs are not in the archive."""
    jobs, parts = tables.jobs, tables.parts
    unfinished = jobs.c.status.in_(UNFINISHED)
    n_parts = select(jobs.c.n_parts).where(jobs.c.id == parts.c.job_id).scalar_subquery()
    status = case(((parts.c.number == n_parts) & (n_parts > 0), "blocked"), else_="queued")
    connection.execute(update(parts).values(status=status, progress=0.0, failures=0))
    fresh = {"parts_done": 0, "done_share": 0.0, "progress": 0.0, "started_at": None}
    connection.execute(update(jobs).where(unfinished).values(status=JobStatus.QUEUED, **fresh))
    return list(connection.scalars(select(jobs.c.id).where(unfinished)))


def _damage(root: Path) -> list[str]:
    messages = []
    for path in sorted(root.rglob(MANIFEST)):
        try:
            manifest = read_manifest(path.parent, str(path.parent.relative_to(root)))
            for name in manifest.checksums:
                manifest.verified(name)
        except Damaged as error:
            messages.append(str(error))
    return messages
