"""`neurogsp backup`."""

from pathlib import Path

import click

from neurogsp_worker.backup import backup
from neurogsp_worker.settings import Settings


@click.command()
@click.argument("archive", type=click.Path(dir_okay=False, path_type=Path))
def command(archive: Path) -> None:
    """Copy the registry and the database to ARCHIVE, a new tar file.

    Run it with the server's settings; the server can keep running. The archive holds subjects'
    data and is not encrypted.
    """
    backup(Settings(), archive)
    click.echo(f"Wrote {archive} ({archive.stat().st_size / 1e6:,.1f} MB).")
