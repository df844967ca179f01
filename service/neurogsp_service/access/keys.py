"""Named API keys. The database keeps only their hashes."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime

from sqlalchemy import Connection, insert, select, update

from neurogsp.errors import quoted
from neurogsp.spec import Record
from neurogsp_service.access.callers import Caller, Scope
from neurogsp_worker.errors import Conflict, NotFound
from neurogsp_worker.ledger.database import Database
from neurogsp_worker.ledger.tables import api_keys
from neurogsp_worker.names import check_name

FIRST_KEY = "admin"


class KeyInfo(Record):
    name: str
    scopes: list[Scope]
    created_at: datetime
    revoked_at: datetime | None


def digest_of(key: bytes) -> str:
    # A key is 256 random bits, so a slow password hash would add nothing.
    return hashlib.sha256(key).hexdigest()


class KeyStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, scopes: Iterable[Scope]) -> str:
        with self._database.write() as connection:
            if connection.scalar(select(api_keys).where(api_keys.c.name == check_name(name))):
                raise Conflict(
                    f"A key named {name!r} was made before. Choose another name: the audit "
                    "trail tells keys apart by it."
                )
            return _insert(connection, name, scopes)

    def create_first(self) -> str | None:
        """An admin key, unless any key was ever made."""
        with self._database.write() as connection:
            if connection.scalar(select(api_keys).limit(1)):
                return None
            return _insert(connection, FIRST_KEY, [Scope.ADMIN])

    def revoke(self, name: str) -> None:
        named = api_keys.c.name == name
        with self._database.write() as connection:
            if not connection.scalar(select(api_keys).where(named)):
                raise NotFound(f"There is no key {quoted([name])}.")
            revocation = update(api_keys).where(named, api_keys.c.revoked_at.is_(None))
            connection.execute(revocation, {"revoked_at": datetime.now(UTC)})

    def all(self) -> list[KeyInfo]:
        with self._database.read() as connection:
            rows = connection.execute(select(api_keys).order_by(api_keys.c.name)).mappings()
            return [KeyInfo(**{**row, "scopes": row["scopes"].split(",")}) for row in rows]

    def callers_by_digest(self) -> dict[str, Caller]:
        with self._database.read() as connection:
            rows = connection.execute(select(api_keys).where(api_keys.c.revoked_at.is_(None)))
            return {
                row.digest: Caller(row.name, frozenset(map(Scope, row.scopes.split(","))))
                for row in rows
            }


def _insert(connection: Connection, name: str, scopes: Iterable[Scope]) -> str:
    key = f"ngsp_{secrets.token_hex(32)}"
    row = {
        "name": name,
        "digest": digest_of(key.encode()),
        "scopes": ",".join(sorted(set(scopes))),
        "created_at": datetime.now(UTC),
    }
    connection.execute(insert(api_keys), row)
    return key
