"""An inference request's tensors as checked subjects."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import simdjson
from numpy.typing import NDArray

from neurogsp.arrays import Floats, plain
from neurogsp.errors import InputError, quoted, subject_name
from neurogsp.readers import Limits
from neurogsp.readers.subjects import SubjectReader, Subjects
from neurogsp_service.inference import tensors
from neurogsp_service.inference.schemas import InferenceRequest
from neurogsp_service.predictions.json_input import fields_of, parse_object


@dataclass(frozen=True)
class Inference:
    request: InferenceRequest
    """Without its tensors' data."""
    subjects: Subjects
    prevalence: list[Any] | None
    """In the model's class order."""


def read_inference(
    json_length: str | None, body: bytearray, reader: SubjectReader, limits: Limits
) -> Inference:
    whole, split = memoryview(body), _json_length(json_length, len(body))
    fields = fields_of(parse_object(whole[:split], whole[:split]), "inputs")
    if not isinstance(fields.get("inputs"), simdjson.Array):
        raise InputError("`inputs` must be a list of tensors.")
    fields["inputs"] = [fields_of(tensor, "data") for tensor in fields["inputs"]]
    # The values stay with simdjson, and out of the request and its errors, which may be pickled.
    data = [tensor.pop("data", None) for tensor in fields["inputs"] if isinstance(tensor, dict)]
    request = InferenceRequest.model_validate(fields)
    arrays = tensors.decode(request.inputs, data, whole[split:])
    prevalence = arrays.pop("prevalence", None)
    subjects = _subjects(arrays, reader, limits)
    return Inference(request, subjects, None if prevalence is None else prevalence.ravel().tolist())


def _json_length(header: str | None, body_length: int) -> int:
    if header is None:
        return body_length
    if not (header.isdecimal() and len(header) < 19 and int(header) <= body_length):
        raise InputError("Inference-Header-Content-Length must be the JSON part's length in bytes.")
    return int(header)


def _subjects(arrays: dict[str, NDArray[Any]], reader: SubjectReader, limits: Limits) -> Subjects:
    known = ["feature_names", "id", "site", *reader.schema.covariates]
    others = [name for name in arrays if name not in known]
    if len(others) != 1:
        raise InputError(
            f"Send one input `features`, and any of {quoted([*known, 'prevalence'])}; "
            f"this request has {quoted(arrays) or 'none'}."
        )
    values = np.atleast_2d(arrays.pop(others[0]))
    limits.check_shape(len(values), values.shape[1], "The request")
    names = arrays.pop("feature_names", None)
    columns = None if names is None else _column("feature_names", names, values.shape[1])
    given = {name: _column(name, array, len(values)) for name, array in arrays.items()}
    ids = _texts("id", given.pop("id")) if "id" in given else [None] * len(values)
    sites = given.pop("site", None)
    covariates = [dict(zip(given, row, strict=True)) for row in zip(*given.values(), strict=True)]
    return reader.subjects(_matrix(values, columns, ids, reader), ids, sites, covariates or None)


def _matrix(
    values: NDArray[Any], names: list[Any] | None, ids: list[Any], reader: SubjectReader
) -> Floats:
    columns = None if names is None else reader.columns(_texts("feature_names", names))
    if values.dtype.kind in "fiu":
        return plain(values if columns is None else values[:, columns], np.float64)
    rows = [reader.row(v, subject_name(ids[i], i), columns) for i, v in enumerate(values.tolist())]
    return np.array(rows).reshape(len(values), len(reader.features))


def _column(name: str, array: NDArray[Any], length: int) -> list[Any]:
    if array.size != length:
        raise InputError(f"The input {name!r} has {array.size} values where {length} are needed.")
    return list(array.ravel().tolist())


def _texts(name: str, values: list[Any]) -> list[Any]:
    if not {str}.issuperset(map(type, values)):
        raise InputError(f"The input {name!r} must be a BYTES tensor of strings.")
    return values
