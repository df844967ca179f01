"""Turns `"features": {"a": 1, "b": 2}` into `"features": [1, 2]` before the JSON is parsed.

A Python string for every name would cost more than the rest of a prediction. Only an object that
has exactly the model's names, in its order, is rewritten, so the meaning of a body never changes;
all others reach the reader of subjects as they were sent.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import orjson
from numpy.typing import NDArray

from neurogsp.compiled import kernel

Bytes: TypeAlias = NDArray[np.uint8]

QUOTE, BACKSLASH, COLON, COMMA, SPACE, NEWLINE = b'"\\:, \n'
OPEN_OBJECT, CLOSE_OBJECT, OPEN_LIST, CLOSE_LIST = b"{}[]"
FIELD = np.frombuffer(b'"features"', np.uint8)
ENDS_NUMBER = np.isin(np.arange(256), list(b',"{}[]'))


def spell(names: Sequence[str]) -> Bytes:
    """The names as JSON strings, each followed by a newline."""
    return np.frombuffer(bytearray().join(orjson.dumps(name) + b"\n" for name in names), np.uint8)


def load_kernels() -> None:
    names = spell(["a"])
    count_lists(without_names(names, names))


@kernel
def without_names(text: Bytes, names: Bytes) -> Bytes:
    out = np.empty(len(text), np.uint8)
    at = written = 0
    follows_field = False
    while at < len(text):
        end = at + 1
        if text[at] == QUOTE:
            while end < len(text) and text[end] != QUOTE:
                end += 2 if text[end] == BACKSLASH else 1
            end = min(end + 1, len(text))
            follows_field = np.array_equal(text[at:end], FIELD)
        elif text[at] == OPEN_OBJECT and follows_field:
            taken, given = _as_list(text[at:], names, out[written:])
            if taken:
                at, written, follows_field = at + taken, written + given, False
                continue
        while at < end:
            out[written] = text[at]
            at, written = at + 1, written + 1
    return out[:written]


@kernel
def _as_list(text: Bytes, names: Bytes, out: Bytes) -> tuple[int, int]:
    """How many bytes were read and written, or zeros if the object is of any other form."""
    # Unsigned, or every subscript would be checked for counting from the end.
    one, size = np.uint64(1), np.uint64(len(text))
    at, written, spelt = one, one, np.uint64(0)
    out[0] = OPEN_LIST
    while spelt < np.uint64(len(names)):
        while at < size and text[at] <= SPACE:
            out[written] = text[at]
            at, written = at + one, written + one
        while at < size and text[at] == names[spelt] and names[spelt] != NEWLINE:
            at, spelt = at + one, spelt + one
        if names[spelt] != NEWLINE or at == size or text[at] != COLON:
            return 0, 0
        at, spelt = at + one, spelt + one
        while at < size and not ENDS_NUMBER[text[at]]:
            out[written] = text[at]
            at, written = at + one, written + one
        last = spelt == np.uint64(len(names))
        if at == size or text[at] != (CLOSE_OBJECT if last else COMMA):
            return 0, 0
        out[written] = CLOSE_LIST if last else COMMA
        at, written = at + one, written + one
    return np.int64(at), np.int64(written)  # type: ignore[return-value]


@kernel
def count_lists(text: Bytes) -> int:
    count = 0
    for at in range(len(text)):
        count += text[at] == OPEN_LIST
    return count
