from itertools import islice
from pathlib import Path

import click

from neurogsp_service.cli.shared import options, terminal
from neurogsp_service.cli.shared.running import connect, follow
from neurogsp_service.cli.shared.summaries import show_job
from neurogsp_service.client.answers import Job

job_argument = click.argument("job")


@click.group("jobs", cls=options.ListingGroup)
def command() -> None:
    """List, follow, cancel and delete jobs. Without a subcommand, list them."""


@command.command("list")
@click.option("--status", help="queued, running, succeeded, failed or cancelled.")
@click.option("--kind", help="Such as training or validation.")
@click.option("--dataset", metavar="ID")
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True)
@options.as_json
def list_jobs(limit: int, as_json: bool, **filters: str | None) -> None:
    """List jobs, newest first."""
    jobs = islice(connect().jobs.list(**filters), limit)
    if as_json:
        return terminal.show_json(jobs)
    rows = ([j.id, j.kind, j.status, f"{j.progress:.0%}", j.created_at, j.error] for j in jobs)
    return terminal.show_table(["Job", "Kind", "Status", "Done", "Submitted", "Error"], rows)


@command.command()
@job_argument
@options.as_json
def show(job: str, as_json: bool) -> None:
    """Show a job's progress or result."""
    _print(connect().jobs.get(job), as_json)


@command.command()
@job_argument
@options.as_json
def wait(job: str, as_json: bool) -> None:
    """Follow a job until it ends. Ctrl-C leaves it running."""
    client = connect()
    _print(follow(client, client.jobs.get(job), cancel_on_interrupt=False), as_json)


@command.command()
@job_argument
@options.as_json
def cancel(job: str, as_json: bool) -> None:
    """Stop a job."""
    ended = connect().jobs.cancel(job)
    terminal.show_json(ended) if as_json else terminal.say(f"Job {ended.id}: {ended.status}.")


@command.command()
@job_argument
@click.option(
    "--output",
    "-o",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder.  [default: the job's id]",
)
def download(job: str, output: Path | None) -> None:
    """Save a job's result as JSON, with the tables and NIfTI maps that came with it."""
    client = connect()
    names = ["result.json", *client.jobs.files(job)]
    folder = output or Path(job)
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        terminal.save(client.jobs.file(job, name), folder / Path(name).name, "Saved")


@command.command()
@job_argument
@options.yes
def delete(job: str, yes: bool) -> None:
    """Delete a job with its result. A model that it trained stays."""
    options.confirm(yes, f"Delete job {job} and its result?")
    connect().jobs.delete(job)
    terminal.say(f"Deleted job {job}.")


def _print(job: Job, as_json: bool) -> None:
    (terminal.show_json if as_json else show_job)(job)
