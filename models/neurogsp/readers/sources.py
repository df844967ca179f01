"""Each file of an upload through the reader for its format."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from neurogsp.errors import InputError
from neurogsp.readers.archives import IMAGE_SUFFIXES, unpacked
from neurogsp.readers.binary import read_numpy, read_parquet
from neurogsp.readers.brainvisa import is_brainvisa, sulcal_table
from neurogsp.readers.delimited import read_delimited
from neurogsp.readers.documents import read_json
from neurogsp.readers.identify import identified
from neurogsp.readers.joining import stacked
from neurogsp.readers.names import subject_key
from neurogsp.readers.options import SourceFile
from neurogsp.readers.table import Reading, Table
from neurogsp.readers.workbooks import read_workbook

READERS: dict[str, Callable[[SourceFile, Reading], Table]] = {
    ".json": read_json,
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_workbook),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".npy", ".npz"), read_numpy),
}
OTHER_FORMATS = (".mat", ".sav", ".dta", ".rds", ".rdata", ".pkl", ".pickle", ".h5", ".pdf")
OTHER_FORMATS_OF_IMAGES = (".dcm", ".mgz", ".mgh", ".img", ".hdr", ".gii")


@dataclass(frozen=True)
class Sources:
    names: list[str]
    tables: list[Table]
    images: list[SourceFile]

    @property
    def subject_keys(self) -> set[str]:
        return {subject_key(subject) for table in self.tables for subject in table.ids or ()}


@contextmanager
def opened(
    files: Sequence[SourceFile | Path | str],
    measures: Sequence[str],
    reading: Reading,
    scratch: Path | None,
) -> Iterator[Sources]:
    """The tables, read; and the images, which stay readable until the block ends."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        named = [f if isinstance(f, SourceFile) else SourceFile(str(f), Path(f)) for f in files]
        loose = unpacked(named, Path(folder), reading)
        images, tables, sulcal = [], [], []
        for file in loose:
            if file.name.lower().endswith(IMAGE_SUFFIXES):
                images.append(file)
            elif is_brainvisa(table := _read(file, reading)):
                sulcal.append(table)
            else:
                tables.append(identified(table, reading))
        tables = stacked(tables)
        if sulcal:
            tables.append(sulcal_table(sulcal, measures, reading))
        yield Sources([file.name for file in loose], tables, images)


def _read(file: SourceFile, reading: Reading) -> Table:
    suffix = PurePosixPath(file.name).suffix.lower()
    if suffix in (*OTHER_FORMATS, *OTHER_FORMATS_OF_IMAGES, ".tar", ".tgz", ".7z", ".rar"):
        raise InputError(
            f"{file.name!r} is in a format that is not read. Send tables as CSV, TSV, xlsx, "
            "Parquet, JSON, npy or npz, and maps as .nii or .nii.gz, loose or in a zip."
        )
    return READERS.get(suffix, read_delimited)(file, reading)
