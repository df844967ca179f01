"""Parquet and NumPy files, whose numbers need no parsing."""

import math
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy
from numpy.typing import NDArray

from neurogsp.errors import InputError, quoted
from neurogsp.readers.archives import damage_refused
from neurogsp.readers.builder import TableBuilder
from neurogsp.readers.options import SourceFile
from neurogsp.readers.table import Reading, Table, matrix_table, side_by_side

# The names that scikit-learn's users give to the parts of a dataset.
FEATURE_NAME_KEYS = ("features", "feature_names", "columns")
COLUMN_OF_KEY = {"y": "label", "target": "label", "subjects": "subject_id", "ids": "subject_id"}
COLUMN_OF_KEY |= {"subject_ids": "subject_id", "groups": "keep_together", "sites": "site"}


def read_parquet(file: SourceFile, reading: Reading) -> Table:
    import pyarrow.parquet

    fault = f"{file.name!r} is damaged or not Parquet. Export it again."
    with (
        damage_refused(fault, pa.ArrowException, OverflowError),
        pyarrow.parquet.ParquetFile(file.path) as parquet,
    ):
        about = parquet.metadata
        reading.admit(file.name, about.num_rows, about.num_columns)
        reading.unpack(sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups)))
        return _table_of_frame(parquet.read(use_threads=False), file.name, reading)


def _table_of_frame(frame: pa.Table, source: str, reading: Reading) -> Table:
    numeric, others = [], []
    for name, column in zip(frame.column_names, frame.columns, strict=True):
        is_number = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        if is_number and not reading.keeps_text(name):
            numeric.append((name, column))
        else:
            others.append((name, column.to_pylist()))
    matrix = np.empty((len(numeric), frame.num_rows))
    for j, (_, column) in enumerate(numeric):
        matrix[j] = column.to_numpy()
    numbers = matrix_table(source, [name for name, _ in numeric], matrix.T)
    return _with_columns(numbers, others, reading)


def read_numpy(file: SourceFile, reading: Reading) -> Table:
    stem = PurePosixPath(file.name).stem
    fault = f"{file.name!r} is damaged or not from NumPy. Save it again."
    with damage_refused(fault, TokenError, SyntaxError):
        if zipfile.is_zipfile(file.path):
            with zipfile.ZipFile(file.path) as archive:
                arrays = {}
                for name in archive.namelist():
                    with archive.open(name) as member:
                        arrays[name.removesuffix(".npy")] = _array(member, file.name, reading)
        else:
            with file.path.open("rb") as stream:
                arrays = {stem: _array(stream, file.name, reading)}
    return _table_of_arrays(arrays, file.name, reading)


def _array(stream: IO[bytes], source: str, reading: Reading) -> NDArray[Any]:
    version = npy.read_magic(stream)
    read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError(
            f"{source!r} holds pickled Python objects, which are never loaded. Save text with "
            "`.astype(str)` and numbers with `.astype(float)`."
        )
    if len(shape) == 2:
        reading.admit(source, shape[0], shape[1])
    reading.limits.check("values", math.prod(shape), repr(source))
    reading.unpack(math.prod(shape) * dtype.itemsize)
    stream.seek(0)
    array: NDArray[Any] = npy.read_array(stream, allow_pickle=False)
    if dtype.kind == "U":  # NumPy takes any four bytes for a character
        array.tobytes().decode("utf-32-be" if dtype.str[0] == ">" else "utf-32-le")
    return array


def _table_of_arrays(arrays: Mapping[str, NDArray[Any]], source: str, reading: Reading) -> Table:
    """A matrix of subjects by features, and vectors with one value a subject."""
    matrices = [key for key, array in arrays.items() if array.ndim > 1]
    if len(matrices) > 1 or any(
        arrays[key].ndim > 2 or arrays[key].dtype.kind not in "fiub" for key in matrices
    ):
        raise InputError(
            f"{source!r} must hold one numeric matrix of subjects by features; it has "
            f"{quoted(f'{key} {arrays[key].dtype} {arrays[key].shape}' for key in matrices)}."
        )
    vectors = {key: array for key, array in arrays.items() if array.ndim == 1}
    listed = [vectors.pop(key) for key in FEATURE_NAME_KEYS if key in vectors]
    columns = []
    for key, array in vectors.items():
        reading.limits.check("subjects", len(array), repr(source))
        parts = {name: array[name] for name in array.dtype.names or ()} or {key: array}
        columns += [(COLUMN_OF_KEY.get(name, name), _cells(part)) for name, part in parts.items()]
    matrix = (
        arrays[matrices[0]] if matrices else np.empty((len(columns[0][1]) if columns else 0, 0))
    )
    names = _cells(listed[0]) if listed else [f"x{j}" for j in range(matrix.shape[1])]
    if len(names) != matrix.shape[1]:
        raise InputError(f"{source!r} names {len(names)} features and has {matrix.shape[1]}.")
    table = _with_columns(matrix_table(source, list(map(str, names)), matrix), columns, reading)
    return replace(table, positional=True)


def _cells(array: NDArray[Any]) -> list[Any]:
    cells: list[Any] = (
        np.char.decode(array, "latin-1") if array.dtype.kind == "S" else array
    ).tolist()
    return cells


def _with_columns(
    numbers: Table, columns: Sequence[tuple[str, Sequence[object]]], reading: Reading
) -> Table:
    source, n = numbers.source, len(numbers)
    if uneven := [name for name, cells in columns if len(cells) != n]:
        raise InputError(f"In {source!r}, {quoted(uneven)} must have {n} values, one a subject.")
    if not n:
        raise InputError(f"{source!r} has no rows. Add the subjects.")
    if not columns:
        return numbers
    builder = TableBuilder(source, [name for name, _ in columns], reading)
    builder.add_rows(list(zip(*(cells for _, cells in columns), strict=True)), range(1, n + 1))
    table = builder.finish()
    if numbers.values.dtype == np.float32:  # or a large matrix would double in size
        table = replace(table, values=table.values.astype(np.float32))
    return side_by_side([table, numbers])
