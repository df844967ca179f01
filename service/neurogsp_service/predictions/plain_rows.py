"""Takes subjects' feature values out of a JSON body and into a matrix, before the rest is parsed.

A Python object for every number and name would cost more than the rest of a prediction. Only a
list of the model's length, or an object with exactly its names in its order, is taken, and `0`
stands in its place. All others reach the reader of subjects as they were sent.
"""

from collections.abc import Sequence

import numpy as np
import orjson

from neurogsp.arrays import Floats
from neurogsp.compiled import inlined, kernel
from neurogsp.decimals import MINUS, POINT, ZERO, Bytes, byte, is_digit, read_decimal

QUOTE, BACKSLASH, COLON, COMMA, SPACE, NEWLINE = b'"\\:, \n'
IS_SPACE = np.isin(np.arange(256), list(b" \t\r\n"))
OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST = b"{}[]"
NESTING = np.array([(code in b"{[") - (code in b"}]") for code in range(256)])
SUBJECT_DEPTH = 3  # The body, its list and a subject.
FIELD, NULL = (np.frombuffer(word + b"\n", np.uint8) for word in (b'"features"', b"null"))


def spell(names: Sequence[str]) -> Bytes:
    """The names as JSON strings, each followed by a newline."""
    return np.frombuffer(bytearray().join(orjson.dumps(name) + b"\n" for name in names), np.uint8)


def take_rows(body: bytearray, names: Bytes, width: int) -> tuple[Floats, memoryview]:
    """The rows that were taken, and what is left of the body."""
    # Room that is never written costs no memory.
    X, rest = np.empty((len(body) // (2 * width) + 1, width)), np.empty(len(body), np.uint8)
    taken, written = _take_rows(np.frombuffer(body, np.uint8), names, X, rest)
    return X[:taken], rest.data[:written]


def load_kernels() -> None:
    take_rows(bytearray(b"{}"), spell(["a"]), 1)


@kernel
def _take_rows(text: Bytes, names: Bytes, X: Floats, rest: Bytes) -> tuple[int, int]:
    at = written = taken = depth = 0
    # What follows the last brace can be in no row, and every scan below stops at a brace.
    last = len(text) - 1
    while last > 0 and text[last] != CLOSE_OBJECT:
        last -= 1
    while at < len(text):
        end, row_end = at + 1, 0
        if text[at] == QUOTE:
            while end < len(text) and text[end] != QUOTE:
                end += 2 if text[end] == BACKSLASH else 1
            end = min(end + 1, len(text))
            value = _past(text, end, COLON) if end < last else 0
            if value and depth == SUBJECT_DEPTH and _word(text, at, FIELD, 0)[0]:
                end, row_end = value, _row(text[: last + 1], value, names, X, taken)
        depth += NESTING[text[at]]
        while at < end:
            rest[written] = text[at]
            at, written = at + 1, written + 1
        if row_end:
            rest[written], rest[written + 1] = ZERO, SPACE
            at, written, taken = row_end, written + 2, taken + 1
    return taken, written


@kernel
def _row(text: Bytes, at: int, names: Bytes, X: Floats, row: int) -> int:
    """The end of the list or object at `at`, or zero if it has any other form."""
    named, spelt, width = byte(text, at) == OPEN_OBJECT, 0, X.shape[1]
    if not named and byte(text, at) != OPEN_LIST:
        return 0
    for j in range(width):
        at = _past_space(text, at + 1)
        if named:
            at, spelt = _word(text, at, names, spelt)
            at = _past(text, at, COLON) if at else 0
            if not at:
                return 0
        first = at + (byte(text, at) == MINUS)
        if is_digit(text, first):
            value, at = read_decimal(text, at, POINT)
            if value != value or (is_digit(text, first + 1) and text[first] == ZERO):
                return 0
        else:
            value, at = np.nan, _word(text, at, NULL, 0)[0]
            if not at:
                return 0
        X[row, j], at = value, _past_space(text, at)
        if byte(text, at) != (COMMA if j < width - 1 else CLOSE_OBJECT if named else CLOSE_LIST):
            return 0
    return at + 1


@inlined
def _word(text: Bytes, at: int, words: Bytes, spelt: int) -> tuple[int, int]:
    """The end in `text` of the word at `spelt`, or zero; and where the next word starts."""
    while byte(words, spelt) != NEWLINE:
        if byte(text, at) != byte(words, spelt) or at == len(text) - 1:
            return 0, 0
        at, spelt = at + 1, spelt + 1
    return at, spelt + 1


@inlined
def _past(text: Bytes, at: int, mark: int) -> int:
    """What follows the mark and the space around it, or zero if there is no such mark."""
    at = _past_space(text, at)
    return _past_space(text, at + 1) if byte(text, at) == mark else 0


@inlined
def _past_space(text: Bytes, at: int) -> int:
    while IS_SPACE[byte(text, at)]:
        at += 1
    return at
