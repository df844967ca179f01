"""Models: numbered, immutable versions and the aliases that point at them.

A version's number is never used again, even after the whole model is deleted.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from neurogsp.errors import InputError, quoted
from neurogsp.readers import InputSchema
from neurogsp.spec import Record
from neurogsp_worker.errors import Conflict, Damaged, NotFound
from neurogsp_worker.names import check_alias, check_name, is_name
from neurogsp_worker.paging import Page, page_of
from neurogsp_worker.registry.disk import Disk, entries, make_folder, numbered_entries, publish
from neurogsp_worker.registry.history import Change, Entry, History, State
from neurogsp_worker.registry.manifest import Manifest, damaged, read_manifest
from neurogsp_worker.registry.metadata import ModelMetadata
from neurogsp_worker.registry.version import (
    Provenance,
    StoredModel,
    VersionInfo,
    read_info,
    read_version,
    write_version,
)

if TYPE_CHECKING:
    from neurogsp.model import Model

PRODUCTION = "production"


class ModelIndex(Record):
    name: str
    versions: list[int]
    aliases: dict[str, int]

    def resolve(self, version: int | str = PRODUCTION) -> int:
        """The number that an alias, a number or a number's text stands for."""
        numbers = {str(number): number for number in self.versions} | self.aliases
        if str(version) not in numbers:
            raise NotFound(
                f"Model {self.name!r} has no version or alias {quoted([version])}; "
                f"it has {quoted(reversed(numbers))}."
            )
        return numbers[str(version)]


class VersionRef(Record):
    model: str
    version: int


class ModelStore:
    def __init__(self, disk: Disk) -> None:
        self._disk = disk
        self._root = make_folder(disk.root / "models")

    def index(self, name: str) -> ModelIndex:
        state = self._history(name).state()
        if not (versions := self._live(name, state)):
            raise _no_model(name)
        return ModelIndex(name=name, versions=versions, aliases=state.targets)

    def page(self, after: str | None = None, limit: int = 100) -> Page[ModelIndex]:
        """By name."""
        names = [name for name in entries(self._root) if after is None or name > after]
        return page_of(names, limit, self.index)

    def info(self, name: str, version: int | str = PRODUCTION) -> VersionInfo:
        return read_info(self._manifest(name, self.index(name).resolve(version)))

    def load(self, name: str, version: int | str = PRODUCTION) -> StoredModel:
        return read_version(name, self._manifest(name, self.index(name).resolve(version)))

    def history(self, name: str) -> list[Change]:
        """Oldest first. It outlives the model."""
        if not (changes := self._history(name).changes()):
            raise _no_model(name)
        return changes

    def trained_on(self, dataset_id: str) -> list[VersionRef]:
        return [
            VersionRef(model=name, version=info.version)
            for name in filter(is_name, entries(self._root))
            for info in self._readable(name, numbered_entries(self._versions(name)))
            if dataset_id in info.provenance.datasets
        ]

    def add(self, name: str, model: "Model", schema: InputSchema, origin: Provenance) -> int:
        """Store the next version, once for each job however often it is tried."""
        with self._disk.scratch(origin.job) as folder:
            write_version(folder, model, schema, origin)
            make_folder(self._versions(check_name(name)))
            while True:
                numbers = numbered_entries(self._versions(name))
                if number := self._made_by(origin.job, name, numbers):
                    break
                number = max([0, *numbers, *self._history(name).state().deleted]) + 1
                if publish(folder, self._versions(name) / str(number)):
                    break
        self._history(name).append(lambda state: self._first_promotion(name, state, origin.job))
        return number

    def set_alias(self, name: str, alias: str, version: int | str, by: str | None = None) -> None:
        """Promote a version, having checked that it can be served."""
        check_alias(alias)

        def decide(state: State) -> Entry | None:
            number = self.load(name, version).version
            return (
                None if state.targets.get(alias) == number else _promote(state, alias, number, by)
            )

        self._history(name).append(decide)

    def rollback(self, name: str, alias: str = PRODUCTION, by: str | None = None) -> None:
        """Undo the alias's last promotion. Each further call goes one more back."""

        def decide(state: State) -> Entry:
            *earlier, present = self._versions_of_alias(name, alias, state)
            while earlier and earlier[-1] in (present, *state.deleted):
                earlier.pop()
            if not earlier:
                raise Conflict(f"Alias {alias!r} has no earlier version to go back to.")
            self.load(name, earlier[-1])
            change = Change(
                action="rollback", alias=alias, version=earlier[-1], previous=present, by=by
            )
            return Entry(change=change, state=state.with_alias(alias, earlier))

        self._history(name).append(decide)

    def remove_alias(self, name: str, alias: str, by: str | None = None) -> None:
        def decide(state: State) -> Entry:
            present = self._versions_of_alias(name, alias, state)[-1]
            if alias == PRODUCTION:
                raise Conflict("'production' cannot be removed. Move it, or delete the model.")
            change = Change(action="remove-alias", alias=alias, previous=present, by=by)
            return Entry(change=change, state=state.with_alias(alias, []))

        self._history(name).append(decide)

    def delete_version(self, name: str, version: int, by: str | None = None) -> None:
        def decide(state: State) -> Entry:
            self.index(name).resolve(version)
            if aliases := [alias for alias, target in state.targets.items() if target == version]:
                raise Conflict(
                    f"Version {version} is served as {quoted(aliases)}. Move the alias first, "
                    "or delete the whole model."
                )
            after = State(aliases=state.aliases, deleted=[*state.deleted, version])
            return Entry(
                change=Change(action="delete-version", version=version, by=by), state=after
            )

        self._history(name).append(decide)
        self._remove_deleted(name)

    def delete(self, name: str, by: str | None = None) -> None:
        def decide(state: State) -> Entry:
            after = State(deleted=[*state.deleted, *self.index(name).versions])
            return Entry(change=Change(action="delete-model", by=by), state=after)

        self._history(name).append(decide)
        self._remove_deleted(name)
        (self._folder(name) / "metadata.json").unlink(missing_ok=True)

    def metadata(self, name: str) -> ModelMetadata:
        path = self._folder(name) / "metadata.json"
        try:
            return ModelMetadata.model_validate_json(path.read_bytes())
        except FileNotFoundError:
            return ModelMetadata()
        except ValidationError:
            raise damaged(f"The metadata of model {name!r}", "it cannot be read") from None

    def set_metadata(self, name: str, metadata: ModelMetadata) -> None:
        versions = self._readable(name, self.index(name).versions)
        classes = sorted({label for info in versions for label in info.classes})
        if unknown := [label for label in metadata.class_codes if label not in classes]:
            raise InputError(
                f"class_codes names {quoted(unknown)}; the classes: {quoted(classes)}."
            )
        content = metadata.model_dump_json(indent=1).encode()
        self._disk.replace_file(self._folder(name) / "metadata.json", content, "metadata")

    def _folder(self, name: str) -> Path:
        if not is_name(name):
            raise _no_model(name)
        return self._root / name

    def _versions(self, name: str) -> Path:
        return self._folder(name) / "versions"

    def _history(self, name: str) -> History:
        return History(self._disk, self._folder(name))

    def _live(self, name: str, state: State) -> list[int]:
        return sorted(set(numbered_entries(self._versions(name))) - set(state.deleted))

    def _manifest(self, name: str, number: int) -> Manifest:
        what = f"Version {number} of model {name!r}"
        try:
            return read_manifest(self._versions(name) / str(number), what)
        except FileNotFoundError:
            raise NotFound(f"{what} is no longer in the registry.") from None

    def _readable(self, name: str, numbers: list[int]) -> Iterator[VersionInfo]:
        for number in numbers:
            with suppress(NotFound, Damaged):
                yield read_info(self._manifest(name, number))

    def _made_by(self, job: str, name: str, numbers: list[int]) -> int | None:
        return next(
            (v.version for v in self._readable(name, numbers) if v.provenance.job == job), None
        )

    def _first_promotion(self, name: str, state: State, job: str) -> Entry | None:
        live = self._live(name, state)
        if PRODUCTION in state.aliases or not live:
            return None
        return _promote(state, PRODUCTION, live[0], job)

    def _versions_of_alias(self, name: str, alias: str, state: State) -> list[int]:
        self.index(name)
        if alias not in state.aliases:
            raise NotFound(f"Model {name!r} has no alias {quoted([alias])}.")
        return state.aliases[alias]

    def _remove_deleted(self, name: str) -> None:
        deleted = set(self._history(name).state().deleted)
        for number in deleted.intersection(numbered_entries(self._versions(name))):
            self._disk.remove(self._versions(name) / str(number))


def _promote(state: State, alias: str, version: int, by: str | None) -> Entry:
    previous = state.targets.get(alias)
    change = Change(action="promote", alias=alias, version=version, previous=previous, by=by)
    versions = [*state.aliases.get(alias, []), version]
    return Entry(change=change, state=state.with_alias(alias, versions))


def _no_model(name: str) -> NotFound:
    return NotFound(f"There is no model {quoted([name])}. A training job makes one.")
