"""`neurogsp worker`."""

import click

from neurogsp_worker.pool.supervisor import run_worker
from neurogsp_worker.settings import Settings


@click.command()
@click.option(
    "--processes",
    "--concurrency",
    type=click.IntRange(1, 256),
    help="Parts to run at once.  [default: NEUROGSP_WORKERS, or one a core up to 8]",
)
def command(processes: int | None) -> None:
    """Run jobs until stopped.

    Give it the server's NEUROGSP_REGISTRY, NEUROGSP_BROKER_URL and NEUROGSP_DATABASE_URL.
    Stopping it loses nothing: the parts in hand go back to the queue.
    """
    run_worker(Settings() if processes is None else Settings(workers=processes))
