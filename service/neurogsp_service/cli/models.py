from pathlib import Path
from typing import Any

import click

from neurogsp.report.words import class_sizes, counted, listed
from neurogsp_service.cli.shared import options, terminal
from neurogsp_service.cli.shared.running import connect
from neurogsp_service.cli.shared.summaries import show_metrics
from neurogsp_service.client.answers import ModelIndex
from neurogsp_service.client.resources import PRODUCTION

name_argument = click.argument("name")
alias_option = click.option("--alias", default=PRODUCTION, show_default=True)


@click.group("models", cls=options.ListingGroup)
def command() -> None:
    """List, show, promote, roll back, export and delete models. Without a subcommand, list them."""


@command.command("list")
@options.as_json
def list_models(as_json: bool) -> None:
    """List models with their versions and aliases."""
    models = connect().models.list()
    if as_json:
        return terminal.show_json(models)
    rows = ([m.name, ", ".join(map(str, m.versions)), _aliases(m)] for m in models)
    return terminal.show_table(["Model", "Versions", "Aliases"], rows)


@command.command()
@name_argument
@options.version
@options.as_json
def show(name: str, version: str | None, as_json: bool) -> None:
    """Show what a version takes and gives, and how well it does."""
    model = connect().models.version(name, version or PRODUCTION)
    if as_json:
        terminal.show_json(model)
        return
    aliases = f" ({listed(model.aliases)})" if model.aliases else ""
    terminal.say(f"Model {name} version {model.version}{aliases}")
    subjects = class_sizes(model.summary["class_counts"])
    terminal.say(f"Trained on {subjects}, {terminal.plain(model.created_at)}.")
    terminal.say(f"Takes {counted(len(model.features), 'feature')}: {listed(model.features, 3)}.")
    if needs := ["site"] * model.needs_site + model.needs_covariates:
        terminal.say(f"Also needs {listed(needs)}.")
    show_metrics(model.summary["metrics"])


@command.command()
@name_argument
@options.as_json
def history(name: str, as_json: bool) -> None:
    """List every promotion, rollback and deletion."""
    changes = connect().models.history(name)
    if as_json:
        return terminal.show_json(changes)
    rows = ([c.at, c.action, c.alias, c.version, c.previous, c.by] for c in changes)
    return terminal.show_table(["When", "Action", "Alias", "Version", "Before", "By"], rows)


@command.command()
@name_argument
@click.argument("version", type=int)
@alias_option
@options.as_json
def promote(name: str, version: int, alias: str, as_json: bool) -> None:
    """Serve VERSION under an alias."""
    _changed(connect().models.promote(name, version, alias), as_json)


@command.command()
@name_argument
@alias_option
@options.as_json
def rollback(name: str, alias: str, as_json: bool) -> None:
    """Undo an alias's last promotion."""
    _changed(connect().models.rollback(name, alias), as_json)


@command.command()
@name_argument
@click.argument("alias")
def unalias(name: str, alias: str) -> None:
    """Remove an alias. Its version stays."""
    connect().models.remove_alias(name, alias)
    terminal.say(f"Removed alias {alias} of model {name}.")


@command.command()
@name_argument
@click.option("--study", type=options.json_value, metavar="JSON", help="Items for the model card.")
@click.option("--class-codes", type=options.json_value, metavar="JSON", help="Codings for FHIR.")
def describe(name: str, **edits: Any) -> None:
    """Set the intended use and other study items, or the class codes. Others are kept."""
    changes = options.given(edits)
    if not changes or not all(isinstance(edit, dict) for edit in changes.values()):
        raise click.UsageError("Give --study or --class-codes, as JSON or in a .json file.")
    models = connect().models
    metadata = models.get(name).metadata
    models.set_metadata(name, metadata | {k: metadata[k] | edit for k, edit in changes.items()})
    terminal.say(f"Updated model {name}.")


@command.command()
@name_argument
@options.version
@click.option("--output", "-o", type=options.Output(), help="[default: NAME-VERSION.joblib]")
def export(name: str, version: str | None, output: Path | None) -> None:
    """Save a version as a scikit-learn estimator, for joblib.load."""
    models = connect().models
    number = models.number(name, version or PRODUCTION)
    terminal.save(models.export(name, number), output or Path(f"{name}-{number}.joblib"), "Saved")


@command.command()
@name_argument
@click.option("--version", type=int, help="Only this version.")
@options.yes
def delete(name: str, version: int | None, yes: bool) -> None:
    """Delete a model, or one version of it."""
    what = f"model {name} with all versions" if version is None else f"version {version} of {name}"
    options.confirm(yes, f"Delete {what}?")
    models = connect().models
    models.delete(name) if version is None else models.delete_version(name, version)
    terminal.say(f"Deleted {what}.")


def _aliases(model: ModelIndex) -> str:
    return ", ".join(f"{alias} = {version}" for alias, version in model.aliases.items())


def _changed(model: ModelIndex, as_json: bool) -> None:
    terminal.show_json(model) if as_json else terminal.say(f"{model.name}: {_aliases(model)}")
