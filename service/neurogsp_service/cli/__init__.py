"""The `neurogsp` command. Each subcommand is `command` in the module of its name."""

from importlib import import_module
from typing import Any

import click

# The summaries stand here so that `--help` imports no subcommand.
SECTIONS = {
    "Run the service": {
        "demo": "Try everything on a simulated cohort.",
        "serve": "Run the API and its workers.",
        "worker": "Run workers for a server that uses Redis.",
        "keys": "Make, list and revoke API keys.",
        "backup": "Copy the registry and the database to an archive.",
        "restore": "Restore the registry and the database from an archive.",
    },
    "Analyse a cohort": {
        "validate": "Measure how well diagnoses are predicted, against chance.",
        "compare": "Validate several recipes on the same splits.",
        "features": "Find the features that differ between diagnoses.",
        "importance": "Find the features that a model uses, by SHAP.",
        "train": "Train and store a model.",
        "evaluate": "Score a stored model on another cohort.",
        "ica": "Turn preprocessed 4D scans into component maps.",
    },
    "Use a model": {
        "predict": "Give posteriors for new subjects.",
        "explain": "Show which features drive a posterior.",
    },
    "Manage what is stored": {
        "report": "Save and open the report of a job or a model.",
        "jobs": "List, follow, cancel and delete jobs.",
        "models": "List, show, promote, roll back, export and delete models.",
        "datasets": "Upload, list, show and delete datasets.",
    },
}


class LazyGroup(click.Group):
    """Imports a subcommand when it is called, and ends a mendable error in one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in SECTIONS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, summaries in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(list(summaries.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has had enough
        except (click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except Exception as error:
            if message := _mendable(error):
                raise click.ClickException(message) from error
            raise


def _mendable(error: Exception) -> str | None:
    """The line for an error that is no bug. The imports wait until something has gone wrong."""
    from pydantic import ValidationError

    from neurogsp.errors import InputError
    from neurogsp_service.client import ClientError
    from neurogsp_worker.errors import WorkerError

    if isinstance(error, ValidationError):
        # pydantic's own text repeats the input, which may be a key or a password.
        faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
        return f"{error.title}: {'; '.join(faults)}"
    return (
        str(error) if isinstance(error, InputError | ClientError | WorkerError | OSError) else None
    )


@click.group(
    cls=LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="neurogsp", prog_name="neurogsp")
def main() -> None:
    """Calibrated diagnostic posteriors from brain-imaging features.

    Commands that call a server find it in NEUROGSP_URL and send the key in NEUROGSP_API_KEY.
    """
