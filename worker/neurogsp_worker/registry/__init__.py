"""The registry directory. Nothing in it takes a lock, so a frozen process holds up no other.

datasets/<id>/                    immutable
models/<name>/versions/<n>/       immutable
models/<name>/history/<n>/        one immutable folder for each change of aliases
models/<name>/metadata.json
jobs/<id>/parts/, result/
scratch/                          folders being written or removed
"""

from pathlib import Path

from neurogsp_worker.registry.datasets import DatasetStore
from neurogsp_worker.registry.disk import Disk
from neurogsp_worker.registry.models import ModelStore
from neurogsp_worker.registry.results import ResultStore


class Registry:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.disk = Disk(root)
        self.datasets = DatasetStore(self.disk)
        self.models = ModelStore(self.disk)
        self.results = ResultStore(self.disk)
