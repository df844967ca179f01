"""The bulk of a large table in one pass: plain numbers are read, other cells are set aside."""

import numpy as np
import pyarrow as pa

from neurogsp.arrays import Bools, Floats, Ints
from neurogsp.compiled import kernel
from neurogsp.decimals import Bytes, byte, read_decimal

NOT_IN_UTF8 = 0xFF


def scan(
    text: str, separator: str, mark: str | None, is_text: Bools, values: Floats
) -> tuple[Ints, pa.Array]:
    """Fill the (rows, columns) `values` from cells that each end in `separator`.

    Returns the cells that are no plain numbers or stand in a text column, after their flat
    positions.
    """
    data = np.frombuffer(text.encode(), np.uint8)
    positions, offsets = np.empty((2, values.size + 1), np.int32)
    content = np.empty(len(data), np.uint8)
    point = ord(mark) if mark else NOT_IN_UTF8
    n = _scan(data, ord(separator), point, is_text, values, positions, offsets, content)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(content)]
    return positions[:n], pa.Array.from_buffers(pa.string(), n, buffers)


@kernel
def _scan(
    data: Bytes,
    separator: int,
    mark: int,
    is_text: Bools,
    values: Floats,
    positions: Ints,
    offsets: Ints,
    content: Bytes,
) -> int:
    at = n = size = offsets[0] = 0
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            value, end = read_decimal(data, at, mark)
            if byte(data, end) == separator and value == value and not is_text[j]:
                values[i, j], at = value, end
            else:
                while data[at] != separator:
                    content[size] = data[at]
                    at, size = at + 1, size + 1
                positions[n], offsets[n + 1] = i * values.shape[1] + j, size
                n += 1
            at += 1
    return n


# Loads the kernel with the module, so that a server can do so before its first large upload.
scan("0,", ",", ".", np.zeros(1, bool), np.empty((1, 1)))
