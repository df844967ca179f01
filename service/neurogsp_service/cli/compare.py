from pathlib import Path
from typing import Any

import click

from neurogsp_service.cli.shared import options
from neurogsp_service.cli.shared.running import run_job


def _named_recipes(_ctx: click.Context, _param: click.Parameter, texts: tuple[str, ...]) -> Any:
    """Each goes by its preset's or its file's name."""
    recipes = {}
    for position, text in enumerate(texts, 1):
        name = f"recipe {position}" if text.lstrip().startswith("{") else Path(text).stem
        recipes[f"{name} ({position})" if name in recipes else name] = options.json_value(text)
    return recipes


def _sweep(text: str) -> dict[str, Any]:
    over, _, values = text.partition("=")
    numbers = [float(value) for value in options.comma_list(values)]
    return {"over": over} | ({"values": numbers} if numbers else {})


@click.command("compare")
@options.cohort_files
@click.option(
    "--recipe",
    "recipes",
    multiple=True,
    required=True,
    callback=_named_recipes,
    metavar="NAME|JSON",
    help="A preset, or a recipe as JSON or in a .json file; repeatable.",
)
@options.scheme_options
@click.option(
    "--sweep",
    type=_sweep,
    metavar="WHAT=V,V,...",
    help="Vary components, subjects or dropout, as in components=1,2,4,8.",
)
@options.job_options
def command(files: tuple[Path, ...], **chosen: Any) -> None:
    """Validate several recipes on the same splits of the cohort in FILES."""
    options.settle_scheme(chosen)
    run_job("comparison", files, chosen)
