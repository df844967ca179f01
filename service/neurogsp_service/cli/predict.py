from pathlib import Path
from typing import Any

import click

from neurogsp_service.cli.shared import options, terminal
from neurogsp_service.cli.shared.running import connect
from neurogsp_service.cli.shared.summaries import show_predictions

MEDIA_TYPES = {"csv": "text/csv", "fhir": "application/fhir+json"}


@click.command("predict")
@click.argument("model")
@click.argument("files", nargs=-1, required=True, type=options.INPUT)
@options.version
@click.option(
    "--prevalence", metavar="CLASS=SHARE,...", help="In the population that the subjects are from."
)
@click.option("--coverage", type=float, help="Of the prediction sets.  [default: 0.9]")
@click.option("--subclasses", is_flag=True, default=None, help="Add them to JSON and CSV.")
@click.option("--csv", type=options.Output(), help="Save the answer as CSV; - prints it.")
@click.option("--fhir", type=options.Output(), help="Save the answer as FHIR R4; - prints it.")
@options.as_json
@options.file_options
def command(model: str, files: tuple[Path, ...], as_json: bool, **chosen: Any) -> None:
    """Give MODEL's posteriors for the subjects in FILES."""
    targets, request = options.take(chosen, MEDIA_TYPES), options.given(chosen)
    client = connect()
    for form, target in targets.items():
        content = client.predict_as(MEDIA_TYPES[form], model, files, **request)
        terminal.save(content, target, "Predictions")
    if as_json:
        terminal.show_json(client.predict(model, files, **request))
    elif not targets:
        answer = client.predict(model, files, **request)
        terminal.remark(f"Model {answer.model} version {answer.version}")
        show_predictions(answer)
