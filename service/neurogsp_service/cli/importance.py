from pathlib import Path
from typing import Any

import click

from neurogsp_service.cli.shared import options
from neurogsp_service.cli.shared.running import run_job


@click.command("importance")
@options.cohort_files
@options.recipe
@options.job_options
def command(files: tuple[Path, ...], **chosen: Any) -> None:
    """Find the features that a recipe's models use, by SHAP on held-out subjects of FILES."""
    run_job("explanation", files, chosen)
