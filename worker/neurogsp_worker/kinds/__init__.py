"""The kinds of job. A new kind is one file here and one line below."""

from typing import Any

from neurogsp_worker.kinds.base import Kind
from neurogsp_worker.kinds.training import Training

_ALL: list[Kind[Any, Any]] = [
    Training(),
]
KINDS = {kind.name: kind for kind in _ALL}
