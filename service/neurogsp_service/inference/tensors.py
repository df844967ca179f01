"""Tensors on the wire: JSON lists, or little-endian bytes after the JSON."""

import math
import struct
from typing import Any

import numpy as np
import simdjson
from numpy.typing import NDArray

from neurogsp.errors import InputError
from neurogsp_service.inference.schemas import Datatype, Tensor

LENGTH = struct.Struct("<I")
DTYPES: dict[Datatype, str] = {
    "BOOL": "?", "UINT8": "u1", "UINT16": "<u2", "UINT32": "<u4", "UINT64": "<u8",
    "INT8": "i1", "INT16": "<i2", "INT32": "<i4", "INT64": "<i8",
    "FP16": "<f2", "FP32": "<f4", "FP64": "<f8",
}  # fmt: skip


def decode(
    tensors: list[Tensor], data: list[object], binary: memoryview
) -> dict[str, NDArray[Any]]:
    """By name. Text, and JSON that holds anything but numbers, become arrays of objects."""
    arrays = {}
    for tensor, listed in zip(tensors, data, strict=True):
        if tensor.name in arrays:
            raise InputError(f"The input {tensor.name!r} is given twice.")
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if size is None:
            flat = _from_json(tensor, listed)
        else:
            flat, binary = _from_bytes(tensor, binary[:size]), binary[size:]
        if len(flat) != math.prod(tensor.shape):
            raise InputError(
                f"The input {tensor.name!r} has {len(flat)} values but the shape {tensor.shape}."
            )
        arrays[tensor.name] = flat.reshape(tensor.shape)
    if binary:
        raise InputError(f"{len(binary)} bytes of the body belong to no input's binary_data_size.")
    return arrays


def encode(datatype: Datatype, values: NDArray[Any]) -> bytes:
    """The values of a BYTES tensor are its strings."""
    if datatype != "BYTES":
        return values.astype(DTYPES[datatype], copy=False).tobytes()
    texts = values.tolist()
    framed = {text: LENGTH.pack(len(text.encode())) + text.encode() for text in set(texts)}
    return b"".join([framed[text] for text in texts])


def _from_json(tensor: Tensor, data: object) -> NDArray[Any]:
    if not isinstance(data, simdjson.Array):
        raise InputError(f"The input {tensor.name!r} needs `data`, or a binary_data_size.")
    nested = len(data) > 0 and isinstance(data[0], simdjson.Array)
    rows: list[Any] = list(data) if nested else [data]
    if nested and any(
        not isinstance(row, simdjson.Array) or [len(rows), len(row)] != tensor.shape for row in rows
    ):
        raise InputError(f"The rows of the input {tensor.name!r} do not have its shape.")
    try:
        numbers = np.frombuffer(data.as_buffer(of_type="d"))
        if tensor.datatype != "BYTES" and len(numbers) == sum(map(len, rows)):
            return numbers
    except TypeError:
        pass  # Text or a null: kept as objects, for the reader of subjects to judge.
    return np.fromiter((value for row in rows for value in row.as_list()), object)


def _from_bytes(tensor: Tensor, content: memoryview) -> NDArray[Any]:
    try:
        if tensor.datatype != "BYTES":
            return np.frombuffer(content, DTYPES[tensor.datatype])
        texts, raw, start = [], bytes(content), 0
        while start < len(raw):
            first = start + LENGTH.size
            start = first + LENGTH.unpack_from(raw, start)[0]
            texts.append(raw[first:start].decode())
        if start == len(raw):
            return np.array(texts, object)
    except (ValueError, struct.error):
        pass
    raise InputError(f"The bytes of the input {tensor.name!r} are not {tensor.datatype} values.")
