import sys
from pathlib import Path

import click

from neurogsp_service.cli.shared import options, terminal
from neurogsp_service.cli.shared.running import connect, follow, report_name


@click.command("report")
@click.argument("job_id", metavar="[JOB]", required=False)
@click.option("--model", help="Give this model's card instead.")
@options.version
@click.option("--output", "-o", type=options.Output(), help="Where to save it; - prints it.")
@click.option("--open/--no-open", "open_it", default=None, help="[default: open in a terminal]")
def command(
    job_id: str | None,
    model: str | None,
    version: str | None,
    output: Path | None,
    open_it: bool | None,
) -> None:
    """Save and open the report of JOB, by default the newest that succeeded.

    It waits for a job that has not ended.
    """
    if (job_id and model) or (version and not model):
        raise click.UsageError("Name either a job, or a model and perhaps its version.")
    client = connect()
    if model:
        number = client.models.number(model, version or "production")
        html, name = client.models.card(model, number), Path(f"{model}-{number}-card.html")
    else:
        job = client.jobs.get(job_id) if job_id else next(client.jobs.list("succeeded"), None)
        if job is None:
            raise click.ClickException("No job has succeeded yet. Try `neurogsp validate FILE`.")
        if job.status != "succeeded":
            job = follow(client, job, cancel_on_interrupt=False)
        html, name = client.jobs.report(job.id), report_name(job)
    terminal.save_page(html, output or name, sys.stdout.isatty() if open_it is None else open_it)
