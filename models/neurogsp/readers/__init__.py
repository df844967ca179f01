"""Files as labs have them, read into a dataset or into new subjects for a model."""

from typing import TYPE_CHECKING

from neurogsp.lazy import lazy_names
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

__getattr__ = lazy_names(
    __name__,
    Dataset="dataset",
    Description="dataset",
    InputSchema="dataset",
    combine="combining",
    read_dataset="assemble",
    read_subjects="new_subjects",
)
