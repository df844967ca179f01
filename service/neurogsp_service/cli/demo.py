import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from neurogsp.report.sheets import csv_text
from neurogsp_service.cli.shared import options, terminal
from neurogsp_service.cli.shared.running import follow, temporary_server, upload
from neurogsp_service.cli.shared.summaries import show_job, show_predictions
from neurogsp_service.client import Client

if TYPE_CHECKING:
    from neurogsp.cohort import Cohort

MODEL = "demo"
NEW_SUBJECTS = {"HC": 3, "BI": 3, "SC": 3}
PERMUTATIONS = 99
STUDY = {
    "title": "demo cohort",
    "simulated": True,
    "intended_use": "To show what NeuroGSP does. It says nothing about any real illness.",
    "data_source": "Simulated: correlated Gaussian features, some shifted in BI and some in SC.",
}


@click.command("demo")
@click.option(
    "--report",
    type=options.Output(),
    default="neurogsp-demo.html",
    show_default=True,
    help="Save it here.",
)
@click.option("--open/--no-open", "open_it", default=None, help="[default: open in a terminal]")
@click.option(
    "--keep-files",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Leave the simulated cohort.csv and new_subjects.csv in this folder.",
)
def command(report: Path, open_it: bool | None, keep_files: Path | None) -> None:
    """Upload, train, predict and validate on a simulated cohort, through a temporary server."""
    terminal.say("NeuroGSP demo. All subjects are SIMULATED; no figure here describes real people.")
    with tempfile.TemporaryDirectory() as scratch:
        files = write_simulated_files(keep_files or Path(scratch))
        with temporary_server() as client:
            html = _tour(client, *files)
    terminal.save_page(html, report, sys.stdout.isatty() if open_it is None else open_it)
    terminal.say("Next, on your own cohort: neurogsp validate cohort.csv --open")


def _tour(client: Client, cohort: Path, new_subjects: Path) -> str:
    _heading("1. Upload healthy controls (HC), bipolar disorder (BI) and schizophrenia (SC)")
    request = {"dataset": upload(client, [cohort], None, {}).id, "study": STUDY}
    _heading("2. Train a model. A first run also compiles the kernels, once")
    show_job(follow(client, client.jobs.submit("training", None, name=MODEL, **request)))
    _heading("3. Posteriors for new subjects, whose ids end in the simulated truth")
    show_predictions(client.predict(MODEL, new_subjects))
    _heading("4. Is the signal real? Cross-validate, and refit with shuffled diagnoses")
    validation = client.jobs.submit("validation", None, permutations=PERMUTATIONS, **request)
    validation = follow(client, validation)
    show_job(validation)
    _heading("5. The report")
    return client.jobs.report(validation.id)


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def write_simulated_files(folder: Path) -> tuple[Path, Path]:
    from neurogsp.simulate import simulate_cohort

    cohort, new = simulate_cohort(), simulate_cohort(NEW_SUBJECTS, seed=1)
    new_ids = [f"new-{i + 1}-{new.classes[c]}" for i, c in enumerate(new.y)]
    labels = [cohort.classes[c] for c in cohort.y]
    paths = folder / "cohort.csv", folder / "new_subjects.csv"
    _write(paths[0], cohort, {"subject_id": list(cohort.subjects), "diagnosis": labels})
    _write(paths[1], new, {"subject_id": new_ids})
    return paths


def _write(path: Path, cohort: "Cohort", first: dict[str, list[str]]) -> None:
    known = {"site": cohort.context.site, **cohort.context.covariates}
    arrays = {**known, **dict(zip(cohort.features, cohort.X.T.round(4), strict=True))}
    columns = first | {name: a.tolist() for name, a in arrays.items() if a is not None}
    with path.open("xb") as file:  # never over a real cohort of the same name
        file.write(csv_text(list(columns), zip(*columns.values(), strict=True)).encode())
