from pathlib import Path
from typing import Any

import click

from neurogsp.report.words import class_sizes, counted, listed
from neurogsp_service.cli.shared import options, running, terminal
from neurogsp_service.cli.shared.running import connect
from neurogsp_service.cli.shared.summaries import describe_dataset


@click.group("datasets", cls=options.ListingGroup)
def command() -> None:
    """Upload, list, show and delete datasets. Without a subcommand, list them."""


@command.command("list")
@options.as_json
def list_datasets(as_json: bool) -> None:
    """List datasets, newest first."""
    datasets = connect().datasets.list()
    if as_json:
        return terminal.show_json(datasets)
    rows = ([d.id, d.name, class_sizes(d.classes), d.n_features, d.created_at] for d in datasets)
    return terminal.show_table(["Dataset", "Name", "Subjects", "Features", "Uploaded"], rows)


@command.command()
@click.argument("files", nargs=-1, required=True, type=options.INPUT)
@click.option("--name", help="Your own name for it.  [default: the first file's]")
@options.as_json
@options.upload_options
def upload(files: tuple[Path, ...], name: str | None, as_json: bool, **chosen: Any) -> None:
    """Store the cohort in FILES, and print its id."""
    dataset = running.upload(connect(), files, name, options.take_upload(chosen))
    terminal.show_json(dataset) if as_json else terminal.say(dataset.id)


@command.command()
@click.argument("dataset")
@options.as_json
def show(dataset: str, as_json: bool) -> None:
    """Show how a dataset was read, with every exclusion."""
    detail = connect().datasets.get(dataset)
    if as_json:
        terminal.show_json(detail)
        return
    for line in describe_dataset(detail):
        terminal.say(line)
    left_out = {
        "subject": detail.excluded_subjects + detail.unmatched_subjects,
        "feature": detail.excluded_features,
        "column": detail.ignored_columns,
    }
    if rows := [[what, e.name, e.reason] for what, each in left_out.items() for e in each]:
        terminal.show_table(["Left out", "Name", "Reason"], rows)


@command.command()
@click.argument("dataset")
@options.yes
@options.as_json
def delete(dataset: str, yes: bool, as_json: bool) -> None:
    """Delete a dataset with its jobs, results and reports. Its models stay."""
    options.confirm(yes, f"Delete dataset {dataset}, with its jobs and reports?")
    deletion = connect().datasets.delete(dataset)
    if as_json:
        terminal.show_json(deletion)
        return
    terminal.say(f"Deleted dataset {dataset} and {counted(len(deletion.deleted_jobs), 'job')}.")
    if models := [f"{m.model} version {m.version}" for m in deletion.remaining_models]:
        terminal.say(f"Trained on it, and still stored: {listed(models, len(models))}.")
