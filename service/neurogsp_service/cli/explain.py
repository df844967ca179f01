from pathlib import Path
from typing import Any

import click

from neurogsp_service.cli.shared import options, terminal
from neurogsp_service.cli.shared.running import connect
from neurogsp_service.client.answers import Explanation


@click.command("explain")
@click.argument("model")
@click.argument("files", nargs=-1, required=True, type=options.INPUT)
@options.version
@click.option("--method", type=click.Choice(["shap", "lime"]), default="shap", show_default=True)
@click.option("--top", type=int, default=10, show_default=True, help="Features for each class.")
@click.option("--seed", type=int, help="[default: 0]")
@click.option("--maps", type=options.Output(), help="For images: save NIfTI maps in this zip file.")
@options.as_json
@options.file_options
def command(
    model: str, files: tuple[Path, ...], maps: Path | None, as_json: bool, **chosen: Any
) -> None:
    """Show which features drive MODEL's posteriors for the subjects in FILES.

    The table explains each subject's likeliest diagnosis; --json has every class.
    """
    client, request = connect(), options.given(chosen)
    if maps:
        terminal.save(client.explain_as_maps(model, files, **request), maps, "Maps")
    elif as_json:
        terminal.show_json(client.explain(model, files, **request))
    else:
        for position, subject in enumerate(client.explain(model, files, **request).explanations, 1):
            _show(subject.id or str(position), subject)


def _show(name: str, subject: Explanation) -> None:
    label = subject.label
    rows = [
        ("(baseline)", f" {subject.baseline[label]:.3f}"),
        *((feature, f"{value:+.3f}") for feature, value in subject.contributions[label].items()),
        ("(the rest)", f"{subject.remainder[label]:+.3f}"),
        ("(posterior)", f" {subject.probabilities[label]:.3f}"),
    ]
    terminal.show_table([f"Subject {name}", f"P({label})"], rows)
    click.echo()
