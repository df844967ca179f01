"""`neurogsp keys`. It works on the database itself, so a lost admin key can be replaced."""

import getpass
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager

import click
from pydantic import TypeAdapter
from rich.console import Console
from rich.table import Table

from neurogsp_service.access.callers import Caller, Scope
from neurogsp_service.access.keys import KeyInfo, KeyStore
from neurogsp_service.audit.trail import AuditTrail
from neurogsp_service.call import Call
from neurogsp_service.operations import Action
from neurogsp_worker.errors import WorkerError
from neurogsp_worker.ledger.database import Database
from neurogsp_worker.settings import Settings


@click.group()
def command() -> None:
    """Make, list and revoke API keys.

    Run this on the server's machine, with the server's NEUROGSP_REGISTRY and
    NEUROGSP_DATABASE_URL.
    """


@command.command()
@click.argument("name")
@click.option(
    "--scope",
    "scopes",
    type=click.Choice([scope.value for scope in Scope]),
    multiple=True,
    required=True,
    help="What the key may do. Repeat it for several.",
)
def create(name: str, scopes: tuple[str, ...]) -> None:
    """Print a new key. Only its hash is kept, so it is shown this once."""
    with _store() as store:
        key = store.create(name, map(Scope, scopes))
    _audit("create-key", f"neurogsp keys create {name} --scope {' --scope '.join(scopes)}")
    click.echo(key)


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of a table.")
def list_keys(as_json: bool) -> None:
    """List the keys' names and scopes."""
    with _store() as store:
        keys = store.all()
    if as_json:
        click.echo(TypeAdapter(list[KeyInfo]).dump_json(keys, indent=2))
        return
    table = Table("name", "scopes", "made", "revoked", box=None)
    for key in keys:
        times = (f"{at:%Y-%m-%d %H:%M}" if at else "" for at in (key.created_at, key.revoked_at))
        table.add_row(key.name, ", ".join(key.scopes), *times)
    Console().print(table)


@command.command()
@click.argument("name")
def revoke(name: str) -> None:
    """Stop a key from working. Every API process refuses it within a second."""
    with _store() as store:
        store.revoke(name)
    _audit("revoke-key", f"neurogsp keys revoke {name}")
    click.echo(f"The key {name!r} is revoked.")


@contextmanager
def _store() -> Iterator[KeyStore]:
    try:
        with closing(Database(Settings())) as database:
            yield KeyStore(database)
    except WorkerError as error:
        raise click.ClickException(str(error)) from error


def _audit(action: Action, command_line: str) -> None:
    call = Call(secrets.token_hex(6), Caller(f"shell:{getpass.getuser()}", frozenset()))
    with closing(AuditTrail(Settings().registry)) as trail:
        trail.append(call, action, command_line, 200)
