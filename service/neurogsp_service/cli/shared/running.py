"""From files to a finished job and its report."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from neurogsp_service.cli.shared import terminal
from neurogsp_service.cli.shared.options import given, take_upload
from neurogsp_service.cli.shared.summaries import describe_dataset, show_job
from neurogsp_service.client import ApiError, Client, ClientError
from neurogsp_service.client.answers import DatasetDetail, Job

NEED_STORED_MODELS = ("training", "evaluation")


def connect() -> Client:
    """A client that is closed when the command ends."""
    return click.get_current_context().with_resource(Client())


@contextmanager
def temporary_server() -> Iterator[Client]:
    from neurogsp_service.local_server import LocalServer

    with ExitStack() as stack:
        # Like Ctrl-C, a kill or a closed terminal must stop the server and remove the upload.
        for number in (s for s in signal.Signals if s.name in ("SIGTERM", "SIGHUP")):
            stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        # No prediction competes with these workers, so they need not yield.
        with terminal.progress_bar("Starting a server"):
            server = stack.enter_context(LocalServer({"NEUROGSP_WORKER_NICE": "0"}))
        yield stack.enter_context(Client(server.url, server.key))


def upload(
    client: Client, files: Sequence[Path], name: str | None, options: dict[str, Any]
) -> DatasetDetail:
    with terminal.progress_bar("Upload") as advance:
        dataset = client.datasets.upload(
            files, advance, name=name or files[0].name[:200], **options
        )
    for line in describe_dataset(dataset):
        terminal.remark(line)
    return dataset


def follow(client: Client, job: Job, cancel_on_interrupt: bool = True) -> Job:
    try:
        with terminal.job_bar(job.kind) as show:
            return client.jobs.wait(job.id, show)
    except KeyboardInterrupt:
        with suppress(ClientError):
            if cancel_on_interrupt:
                terminal.remark(f"Job {job.id}: {client.jobs.cancel(job.id).status}.")
        raise


def run_job(kind: str, files: Sequence[Path], options: dict[str, Any]) -> None:
    """`options` are those of `job_options`, and the fields of the kind's request."""
    report, open_it = options.pop("report"), options.pop("open_it")
    no_wait, as_json = options.pop("no_wait"), options.pop("as_json")
    reading, stored = take_upload(options), options.pop("dataset")
    if not files and not stored:
        raise click.UsageError("Name the cohort's files, or a stored dataset with --dataset.")
    if reading and not files:
        raise click.UsageError("Column and file options apply to files, not to a stored dataset.")
    if no_wait and (report or open_it):
        raise click.UsageError(
            "With --no-wait there is no report yet; use `neurogsp report` later."
        )
    configured = os.environ.get("NEUROGSP_URL") or os.environ.get("NEUROGSP_API_KEY")
    temporary = not (configured or stored or no_wait or kind in NEED_STORED_MODELS)
    if temporary:
        terminal.remark(
            "No server is configured, so a temporary one runs. Only the report is kept."
        )
    with temporary_server() if temporary else Client() as client:
        job = _submit(client, kind, files, reading, list(stored), given(options))
        if not no_wait:
            job = follow(client, job)
        if as_json:
            terminal.show_json(job)
        elif no_wait:
            terminal.say(job.id)
        elif str(report) != "-":
            show_job(job)
        if report or open_it or temporary:
            terminal.save_page(client.jobs.report(job.id), report or report_name(job), open_it)
        elif not no_wait:
            terminal.remark(f"For the verdict and the pictures: neurogsp report {job.id}")


def report_name(job: Job) -> Path:
    return Path(Path(f"{job.kind}-{job.id}.html").name)


def _submit(
    client: Client,
    kind: str,
    files: Sequence[Path],
    reading: dict[str, Any],
    stored: list[str],
    request: dict[str, Any],
) -> Job:
    uploaded = [upload(client, files, None, reading).id] if files else []
    try:
        return client.jobs.submit(kind, dataset=stored + uploaded, **request)
    except ApiError as error:
        # A refused command should leave no copy of the subjects' data behind.
        if uploaded and error.status < 500:
            client.datasets.delete(uploaded[0])
            terminal.remark("The job was refused, so the upload was deleted again.")
        raise
