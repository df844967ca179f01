"""`neurogsp restore`."""

from pathlib import Path

import click

from neurogsp_worker.backup import restore
from neurogsp_worker.settings import Settings


@click.command()
@click.argument("archive", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def command(archive: Path) -> None:
    """Restore ARCHIVE into an empty registry and database.

    Do this before starting the server. Jobs that were unfinished start again.
    """
    settings = Settings()
    damage = restore(settings, archive)
    click.echo(f"Restored {archive} into {settings.registry}.")
    if damage:
        raise click.ClickException("\n".join(["Some of what it held is unusable:", *damage]))
