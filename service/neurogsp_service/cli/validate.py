from pathlib import Path
from typing import Any

import click

from neurogsp_service.cli.shared import options
from neurogsp_service.cli.shared.running import run_job


@click.command("validate")
@options.cohort_files
@options.recipe
@options.scheme_options
@options.permutations
@click.option("--statistic", metavar="METRIC", help="What the permutations test.  [default: auc]")
@click.option("--audit", is_flag=True, help="Also run the papers' leaky protocols, to compare.")
@options.job_options
def command(files: tuple[Path, ...], **chosen: Any) -> None:
    """Measure how well the features in FILES predict the diagnosis, and test it against chance.

    \b
    neurogsp validate cohort.csv --open
    """
    options.settle_scheme(chosen)
    run_job("validation", files, chosen)
