from pathlib import Path
from typing import Any

import click

from neurogsp_service.cli.shared import options
from neurogsp_service.cli.shared.running import run_job


@click.command("features")
@options.cohort_files
@options.permutations
@click.option("--alpha", type=float, help="The significance level.  [default: 0.05]")
@options.job_options
def command(files: tuple[Path, ...], **chosen: Any) -> None:
    """Find the features in FILES that differ between the diagnoses."""
    run_job("feature-analysis", files, chosen)
