"""Options that several commands take."""

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import click

Command: TypeAlias = Callable[..., Any]
Decorator: TypeAlias = Callable[[Command], Command]

INPUT = click.Path(exists=True, path_type=Path)


class Output(click.Path):
    """Checked before the work, whose result would otherwise have nowhere to go."""

    def __init__(self) -> None:
        super().__init__(dir_okay=False, writable=True, allow_dash=True, path_type=Path)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not Path(value).parent.is_dir():
            self.fail(f"there is no folder {str(Path(value).parent)!r}.", param, ctx)
        return super().convert(value, param, ctx)


class ListingGroup(click.Group):
    """Runs its `list` command when no other is named."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names):
            args = ["list", *args]
        return super().parse_args(ctx, args)


def confirm(already: bool, question: str) -> None:
    if not already:
        click.confirm(question, abort=True, err=True)


def json_value(text: str) -> Any:
    """JSON as typed or in a .json file. Other text is a name, and stays as it is."""
    try:
        if text.lstrip().startswith("{"):
            return json.loads(text)
        return json.loads(Path(text).read_bytes()) if text.endswith(".json") else text
    except ValueError as error:
        raise click.BadParameter(f"{text[:60]!r} is not valid JSON: {error}.") from None


def comma_list(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """What is left out keeps the server's default."""
    return {name: value for name, value in options.items() if value not in (None, ())}


def take(options: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return given({name: options.pop(name, None) for name in names})


def _columns(name: str, text: str) -> Decorator:
    def joined(_ctx: click.Context, _param: click.Parameter, values: tuple[str, ...]) -> Any:
        return ",".join(values) or None

    return click.option(name, metavar="COLUMNS", multiple=True, callback=joined, help=text)


as_json = click.option("--json", "as_json", is_flag=True, help="Print the answer as JSON.")
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
version = click.option("--version", metavar="N|ALIAS", help="The model's.  [default: production]")
recipe = click.option(
    "--recipe",
    type=json_value,
    metavar="NAME|JSON",
    help="auto (the default), ica-gsp, sulcal-svm, or a recipe as JSON or in a .json file.",
)
permutations = click.option(
    "--permutations", type=int, metavar="N", help="Shuffles of the diagnoses.  [default: 1000]"
)
file_options = together(
    _columns("--subject", "The id column, if it has no usual name."),
    click.option("--encoding", help="Of a text file, if it is ambiguous."),
    click.option("--delimiter", help="comma, semicolon, tab or space, if it is ambiguous."),
    click.option("--decimal", help="point or comma, if it is ambiguous."),
    click.option("--sheet", help="A workbook's sheet, by name or number."),
)
upload_options = together(
    click.option("--label", metavar="COLUMN", help="The diagnosis, if it has no usual name."),
    click.option("--site", metavar="COLUMN", help="The site or scanner."),
    click.option("--keep-together", metavar="COLUMN", help="The family or person."),
    _columns("--covariates", "Columns besides age and sex that are no features."),
    _columns("--features", "Use only these features; * matches any text."),
    _columns("--ignore", "Columns to leave out; * matches any text."),
    click.option("--rename", metavar="RAW=NAME,...", help="Names for labels, as in 1=SC,2=HC."),
    click.option(
        "--quality", type=json_value, metavar="NAME|JSON", help="Quality control: sulcal or fmri."
    ),
    click.option("--measures", metavar="NAMES", help="The BrainVISA measures to read."),
    click.option("--mask", metavar="NAME", help="The mask among the NIfTI files."),
    file_options,
)
UPLOAD_FIELDS = (
    *("label", "site", "keep_together", "covariates", "features", "ignore", "quality", "measures"),
    *("mask", "subject", "encoding", "delimiter", "decimal", "sheet"),
)
job_options = together(
    click.option("--dataset", multiple=True, metavar="ID", help="A stored dataset; repeatable."),
    click.option("--classes", type=comma_list, metavar="A,B", help="Use only these diagnoses."),
    click.option("--positive", metavar="CLASS", help="The case class."),
    click.option("--seed", type=int, help="[default: 0]"),
    click.option(
        "--study", type=json_value, metavar="JSON", help="Title and TRIPOD+AI items for the report."
    ),
    click.option("--report", type=Output(), help="Save the report here."),
    click.option("--open", "open_it", is_flag=True, help="Save the report and open it."),
    click.option("--no-wait", is_flag=True, help="Print the job's id and return."),
    as_json,
    upload_options,
)
cohort_files = click.argument("files", nargs=-1, type=INPUT)
scheme_options = together(
    click.option(
        "--scheme",
        type=json_value,
        metavar="NAME|JSON",
        help="k-fold (the default), holdout, leave-site-out, rub, or a scheme as JSON.",
    ),
    click.option("--folds", type=int, metavar="N", help="For k-fold.  [default: 10]"),
    click.option("--repeats", type=int, metavar="N", help="Repeats on new splits."),
)


def take_upload(options: dict[str, Any]) -> dict[str, Any]:
    """On the command line, `--classes` is the job's; the upload's is `--rename`."""
    return take(options, UPLOAD_FIELDS) | given({"classes": options.pop("rename")})


def settle_scheme(options: dict[str, Any]) -> None:
    scheme, details = options["scheme"], take(options, ("folds", "repeats"))
    if scheme or details:
        whole = scheme if isinstance(scheme, dict) else {"method": scheme}
        options["scheme"] = {"method": "k-fold"} | given(whole) | details
