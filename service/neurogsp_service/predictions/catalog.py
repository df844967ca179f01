"""The model versions that this process holds in memory, and the aliases that lead to them."""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass
from functools import cached_property

from neurogsp.decimals import Bytes
from neurogsp.readers.subjects import SubjectReader
from neurogsp_service.predictions.plain_rows import load_kernels, spell
from neurogsp_worker.registry.models import ModelIndex, ModelStore
from neurogsp_worker.registry.version import StoredModel

ALIASES_TRUSTED_FOR_S = 0.5
"""A promotion made through another process is seen here within this time."""
BYTES_PER_MODEL = 100_000
BYTES_PER_COLUMN = 300
"""Names, and the tables that match them."""


@dataclass(frozen=True)
class Served(StoredModel):
    @cached_property
    def reader(self) -> SubjectReader:
        model = self.model
        return SubjectReader(self.schema, model.features, model.needs_site, model.needs_covariates)

    @cached_property
    def spelt_names(self) -> Bytes:
        return spell(self.model.features)

    @cached_property
    def memory(self) -> int:
        arrays = [*self.model.to_arrays()[1].values(), *self.schema.to_arrays()[1].values()]
        columns = len(self.model.features) + len(self.schema.roles)
        return BYTES_PER_MODEL + BYTES_PER_COLUMN * columns + 2 * sum(a.nbytes for a in arrays)


class Catalog:
    """Use it from the event loop only."""

    def __init__(self, store: ModelStore, memory: int) -> None:
        self._store = store
        self._budget = memory
        self.memory = 0
        self._numbers: dict[str, tuple[float, dict[str, int]]] = {}
        self._loaded: OrderedDict[tuple[str, int], Served] = OrderedDict()
        self._loading: dict[tuple[str, int], asyncio.Task[Served]] = {}

    def __len__(self) -> int:
        return len(self._loaded)

    async def served(self, name: str, version: str) -> Served:
        key = (name, self._number(name, version))
        if served := self._loaded.get(key):
            self._loaded.move_to_end(key)
            return served
        if key not in self._loading:
            self._loading[key] = asyncio.create_task(self._load(key))
        return await asyncio.shield(self._loading[key])

    def forget_aliases(self, name: str) -> None:
        self._numbers.pop(name, None)

    def _number(self, name: str, version: str) -> int:
        now = time.monotonic()
        expires, numbers = self._numbers.get(name) or (0.0, {})
        if now < expires and version in numbers:
            return numbers[version]
        # Two directory listings and a small file: quicker here than a hop to a thread.
        self.forget_aliases(name)
        index: ModelIndex = self._store.index(name)
        numbers = {str(number): number for number in index.versions} | index.aliases
        self._numbers[name] = (now + ALIASES_TRUSTED_FOR_S, numbers)
        return index.resolve(version)

    async def _load(self, key: tuple[str, int]) -> Served:
        try:
            served = await asyncio.to_thread(self._read, *key)
        finally:
            del self._loading[key]
        self.memory += served.memory
        while self._loaded and self.memory > self._budget:
            self.memory -= self._loaded.popitem(last=False)[1].memory
        self._loaded[key] = served
        return served

    def _read(self, name: str, number: int) -> Served:
        served = Served(**vars(self._store.load(name, number)))
        # The first calls load compiled code, which must not happen on the event loop.
        served.model.predict(*served.model.check_rows())
        load_kernels()
        return served
