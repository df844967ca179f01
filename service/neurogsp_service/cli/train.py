from pathlib import Path
from typing import Any

import click

from neurogsp_service.cli.shared import options
from neurogsp_service.cli.shared.running import run_job


@click.command("train")
@options.cohort_files
@click.option("--name", required=True, help="The model that gets a new version.")
@options.recipe
@options.job_options
def command(files: tuple[Path, ...], **chosen: Any) -> None:
    """Train a model on the cohort in FILES, and store it.

    A model's first version is served at once, and later ones when they are promoted. To add
    subjects, give the new files and the old --dataset together.
    """
    run_job("training", files, chosen)
