"""The bulk of a large table in one pass: plain numbers are read, other cells are set aside."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neurogsp.arrays import Bools, Floats, Ints
from neurogsp.compiled import kernel
from neurogsp.readers.layout import floats

# Integers of this many digits and these powers of ten are exact in a double, so their quotient is
# rounded once, to the very number that strtod gives.
EXACT_DIGITS = 15
POWERS_OF_TEN = np.array([float(10**k) for k in range(EXACT_DIGITS + 1)])
MINUS, PLUS, POINT, ZERO, EXPONENT = b"-+.0e"
LOWER_CASE = 0x20
LONG, REST = 0, 1
NOT_IN_UTF8 = 0xFF


def scan(
    text: str, separator: str, mark: str | None, is_text: Bools, values: Floats
) -> tuple[Ints, pa.Array]:
    """Fill the (rows, columns) `values` from cells that each end in `separator`.

    Returns the cells that are no plain numbers or stand in a text column, after their flat
    positions.
    """
    data = np.frombuffer(text.encode(), np.uint8)
    # Cells are set aside in two heaps: numbers with many digits or an exponent, and the rest.
    positions, offsets = np.empty((2, 2, values.size + 1), np.int32)
    content = np.empty((2, len(data)), np.uint8)
    point = ord(mark) if mark else NOT_IN_UTF8
    counts = _scan(data, ord(separator), point, is_text, values, positions, offsets, content)
    long, rest = (
        pa.Array.from_buffers(pa.string(), n, [None, *map(pa.py_buffer, (offsets[k], content[k]))])
        for k, n in enumerate(counts.tolist())
    )
    values.ravel()[positions[LONG, : len(long)]] = floats(long)
    return positions[REST, : len(rest)], rest


@kernel
def _scan(
    data: NDArray[np.uint8],
    separator: int,
    mark: int,
    is_text: Bools,
    values: Floats,
    positions: Ints,
    offsets: Ints,
    content: NDArray[np.uint8],
) -> Ints:
    at = offsets[LONG, 0] = offsets[REST, 0] = 0
    counts = np.zeros(2, np.int64)
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            start, sign = at, 1 - 2 * (data[at] == MINUS)
            first = at + (sign < 0)
            at, whole = _digits(data, first, 0)
            digits, decimals, point = at - first, 0, at
            if data[point] == mark:
                at, whole = _digits(data, point + 1, whole)
                decimals = at - point - 1
            digits += decimals
            if data[at] == separator and 0 < digits <= EXACT_DIGITS and not is_text[j]:
                values[i, j] = sign * (whole / POWERS_OF_TEN[decimals])
            else:
                if data[at] | LOWER_CASE == EXPONENT:
                    first = at + 1 + (data[at + 1] == MINUS or data[at + 1] == PLUS)
                    at = _digits(data, first, 0)[0]
                    digits *= at > first
                heap = LONG if data[at] == separator and digits > 0 and not is_text[j] else REST
                while data[at] != separator:
                    at += 1
                n = counts[heap]
                size = offsets[heap, n]
                for k in range(at - start):
                    content[heap, np.uint64(size + k)] = data[np.uint64(start + k)]
                if heap == LONG and data[point] == mark:
                    content[heap, size + point - start] = POINT
                positions[heap, n], offsets[heap, n + 1] = (
                    i * values.shape[1] + j,
                    size + at - start,
                )
                counts[heap] = n + 1
            at += 1
    return counts


@kernel
def _digits(data: NDArray[np.uint8], at: int, number: int) -> tuple[int, int]:
    """The end of the digits from `at`, and `number` with them appended."""
    while True:
        digit = data[np.uint64(at)] - ZERO  # an unsigned index needs no check for wrapping
        if digit < 0 or digit > 9:
            return at, number
        number, at = number * 10 + digit, at + 1


# Loads the kernel with the module, so that a server can do so before its first large upload.
scan("0,", ",", ".", np.zeros(1, bool), np.empty((1, 1)))
