"""Files as labs have them, read into a dataset or into new subjects for a model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from neurogsp.readers.options import FileOptions, Limits, ReadOptions, SourceFile

if TYPE_CHECKING:
    from neurogsp.readers.assemble import read_dataset
    from neurogsp.readers.combining import combine
    from neurogsp.readers.dataset import Dataset, Description, InputSchema
    from neurogsp.readers.new_subjects import read_subjects

__all__ = [
    "Dataset",
    "Description",
    "FileOptions",
    "InputSchema",
    "Limits",
    "ReadOptions",
    "SourceFile",
    "combine",
    "read_dataset",
    "read_subjects",
]

# Loaded on first use: the server and the workers start without the parsing libraries.
_MODULES = {
    "Dataset": "dataset",
    "Description": "dataset",
    "InputSchema": "dataset",
    "combine": "combining",
    "read_dataset": "assemble",
    "read_subjects": "new_subjects",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
