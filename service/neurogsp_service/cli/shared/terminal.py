"""Results go to standard output; progress and remarks go to standard error."""

import json
import webbrowser
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Protocol

import click
from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from neurogsp_service.client.answers import Answer, Job


def plain(value: object) -> str:
    """A name from a file must not move the cursor or recolour the terminal."""
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    text = "" if value is None else str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def say(text: str) -> None:
    click.echo(plain(text))


def remark(text: str) -> None:
    click.echo(plain(text), err=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """No cell is cut short, so that an id can be copied."""
    cells = [[plain(value) for value in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]
    click.echo("\n".join([click.style(lines[0], bold=True), *lines[1:]]))


def show_json(answer: Answer | Iterable[Answer]) -> None:
    if isinstance(answer, Answer):
        click.echo(answer.model_dump_json(indent=2, exclude_unset=True))
    else:
        items = [item.model_dump(mode="json", exclude_unset=True) for item in answer]
        click.echo(json.dumps(items, indent=2))


class Advance(Protocol):
    def __call__(self, fraction: float, detail: str = "") -> None: ...


@contextmanager
def progress_bar(title: str) -> Iterator[Advance]:
    """In a log it is one line, written at the end."""
    columns = (
        TextColumn("{task.description:<18}", markup=False),
        BarColumn(24),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[detail]}", markup=False),
    )
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task(title, total=1, detail="")
        yield lambda fraction, detail="": progress.update(task, completed=fraction, detail=detail)
        progress.update(task, completed=1, detail="")


@contextmanager
def job_bar(kind: str) -> Iterator[Callable[[Job], None]]:
    def detail(job: Job) -> str:
        if job.status == "queued":
            return "waiting for a worker"
        left = timedelta(seconds=round(job.seconds_left or 0))
        return f"{job.stage or ''}{f', about {left} left' if left else ''}"

    with progress_bar(kind.replace("-", " ").capitalize()) as advance:
        yield lambda job: advance(job.progress, detail(job))


def save(content: bytes, target: Path, what: str) -> None:
    if str(target) == "-":
        click.echo(content, nl=False)
    else:
        target.write_bytes(content)
        remark(f"{what}: {target}")


def save_page(html: str, target: Path, open_it: bool) -> None:
    save(html.encode(), target, "Report")
    if open_it and str(target) != "-" and not webbrowser.open(target.resolve().as_uri()):
        remark("No browser was found to open it.")
