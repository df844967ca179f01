"""A model's append-only history. Each entry holds the whole state that it leaves.

Entries are numbered folders, and a rename cannot replace one. So of two writers that read the
same state, one wins and the other decides again.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from neurogsp.spec import Record
from neurogsp_worker.registry.disk import Disk, make_folder, numbered_entries, publish
from neurogsp_worker.registry.manifest import read_manifest, write_manifest


class Change(Record):
    action: Literal["promote", "rollback", "remove-alias", "delete-version", "delete-model"]
    alias: str | None = None
    version: int | None = None
    previous: int | None = None
    """The version that the alias named before."""
    by: str | None = None
    """The key, or the training job, that made the change."""
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


class State(Record):
    aliases: dict[str, list[int]] = Field(default_factory=dict)
    """The versions that each alias can roll back to, oldest first, then its present one."""
    deleted: list[int] = Field(default_factory=list)

    @property
    def targets(self) -> dict[str, int]:
        return {alias: versions[-1] for alias, versions in self.aliases.items()}

    def with_alias(self, alias: str, versions: list[int]) -> "State":
        aliases = {name: kept for name, kept in (self.aliases | {alias: versions}).items() if kept}
        return State(aliases=aliases, deleted=self.deleted)


class Entry(Record):
    change: Change
    state: State


class History:
    def __init__(self, disk: Disk, model_folder: Path) -> None:
        self._disk = disk
        self._folder = model_folder / "history"
        self._what = f"The alias history of model {model_folder.name!r}"

    def state(self) -> State:
        return self._latest()[1]

    def changes(self) -> list[Change]:
        return [self._entry(number).change for number in numbered_entries(self._folder)]

    def append(self, decide: Callable[[State], Entry | None]) -> None:
        """Record what `decide` makes of the present state; None means that there is no change."""
        while True:
            number, state = self._latest()
            if (entry := decide(state)) is None:
                return
            with self._disk.scratch("history") as folder:
                write_manifest(folder, entry)
                if publish(folder, make_folder(self._folder) / str(number + 1)):
                    return

    def _latest(self) -> tuple[int, State]:
        number = max(numbered_entries(self._folder), default=0)
        return number, self._entry(number).state if number else State()

    def _entry(self, number: int) -> Entry:
        return Entry.model_validate(read_manifest(self._folder / str(number), self._what).about)
