from pathlib import Path
from typing import Any

import click

from neurogsp_service.cli.shared import options
from neurogsp_service.cli.shared.running import run_job


@click.command("evaluate")
@click.argument("model")
@options.cohort_files
@options.version
@options.permutations
@options.job_options
def command(files: tuple[Path, ...], **chosen: Any) -> None:
    """Score the stored MODEL on the labelled cohort in FILES, which it has not seen."""
    run_job("evaluation", files, chosen)
