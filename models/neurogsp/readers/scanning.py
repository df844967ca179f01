"""The bulk of a large table in one pass: plain numbers are read, other cells are set aside."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neurogsp.arrays import Bools, Floats, Ints
from neurogsp.compiled import kernel

# Integers of this many digits and these powers of ten are exact in a double, so their quotient is
# rounded once, to the very number that strtod gives.
EXACT_DIGITS = 15
POWERS_OF_TEN = np.array([float(10**k) for k in range(EXACT_DIGITS + 1)])
MINUS, PLUS, ZERO, EXPONENT, LOWER_CASE = ord("-"), ord("+"), ord("0"), ord("e"), 0x20
NOT_IN_UTF8 = 0xFF


def scan(
    text: str, separator: str, mark: str | None, is_text: Bools, values: Floats
) -> tuple[Ints, pa.Array, Bools]:
    """Fill the (rows, columns) `values` from cells that each end in `separator`.

    Returns the flat positions of the cells that are left, those cells, and which of them are
    well-formed numbers that only have too many digits or an exponent.
    """
    data = np.frombuffer(text.encode(), np.uint8)
    left, offsets = np.empty(values.size, np.int32), np.empty(values.size + 1, np.int32)
    rest, regular = np.empty_like(data), np.empty(values.size, np.bool_)
    point = ord(mark) if mark else NOT_IN_UTF8
    n = _scan(data, ord(separator), point, is_text, values, left, offsets, rest, regular)
    cells = pa.Array.from_buffers(pa.string(), n, [None, pa.py_buffer(offsets), pa.py_buffer(rest)])
    return left[:n], cells, regular[:n]


@kernel
def _scan(
    data: NDArray[np.uint8],
    separator: int,
    mark: int,
    is_text: Bools,
    values: Floats,
    left: Ints,
    offsets: Ints,
    rest: NDArray[np.uint8],
    regular: Bools,
) -> int:
    at = n_left = size = offsets[0] = 0
    for i in range(values.shape[0]):
        for j in range(values.shape[1]):
            start, sign = at, 1 - 2 * (data[at] == MINUS)
            first = at + (sign < 0)
            at, whole = _digits(data, first, 0)
            digits, decimals = at - first, 0
            if data[at] == mark:
                point = at + 1
                at, whole = _digits(data, point, whole)
                decimals = at - point
            digits += decimals
            if data[at] == separator and 0 < digits <= EXACT_DIGITS and not is_text[j]:
                values[i, j] = sign * (whole / POWERS_OF_TEN[decimals])
            else:
                if data[at] | LOWER_CASE == EXPONENT:
                    first = at + 1 + (data[at + 1] == MINUS or data[at + 1] == PLUS)
                    at = _digits(data, first, 0)[0]
                    digits *= at > first
                regular[n_left] = data[at] == separator and digits > 0
                at = start
                while data[at] != separator:
                    rest[size] = data[at]
                    size, at = size + 1, at + 1
                left[n_left], offsets[n_left + 1] = i * values.shape[1] + j, size
                n_left += 1
            at += 1
    return n_left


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
