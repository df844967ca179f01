"""Predictions as output tensors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import orjson
from fastapi import Response
from numpy.typing import NDArray

from neurogsp.errors import InputError, quoted
from neurogsp_service.inference import tensors
from neurogsp_service.inference.schemas import Datatype, InferenceRequest
from neurogsp_service.predictions.answer import Answer

JSON_LENGTH = "Inference-Header-Content-Length"


class Output(NamedTuple):
    datatype: Datatype
    axes: str
    """n for subjects and C for classes."""
    values: Callable[[Answer], NDArray[Any]]


def _classes(answer: Answer) -> NDArray[Any]:
    return np.array(answer.served.model.classes, object)


OUTPUTS = {
    "probabilities": Output("FP64", "nC", lambda a: a.predictions.probabilities),
    "classes": Output("BYTES", "C", _classes),
    "label": Output("BYTES", "n", lambda a: _classes(a)[a.predictions.label]),
    "prediction_set": Output("BOOL", "nC", lambda a: a.predictions.prediction_set),
    "out_of_distribution": Output("BOOL", "n", lambda a: a.predictions.out_of_distribution),
    "ood_score": Output("FP64", "n", lambda a: a.predictions.ood_score),
    "n_imputed": Output("INT64", "n", lambda a: np.fromiter(map(len, a.subjects.imputed), int)),
}


def respond(request: InferenceRequest, request_id: str, answer: Answer) -> Response:
    described, binary = [], []
    for name, as_bytes in _wanted(request).items():
        datatype, _, values_of = OUTPUTS[name]
        values = values_of(answer)
        tensor: dict[str, Any] = {"name": name, "shape": values.shape, "datatype": datatype}
        if as_bytes:
            binary.append(tensors.encode(datatype, values))
            tensor["parameters"] = {"binary_data_size": len(binary[-1])}
        else:
            tensor["data"] = values.tolist() if datatype == "BYTES" else values.ravel()
        described.append(tensor)
    head = {
        "model_name": answer.served.name,
        "model_version": str(answer.served.version),
        "id": request.id or request_id,
        "outputs": described,
    }
    text = orjson.dumps(head, option=orjson.OPT_SERIALIZE_NUMPY)
    if not binary:
        return Response(text, media_type="application/json")
    headers = {JSON_LENGTH: str(len(text))}
    return Response(b"".join([text, *binary]), 200, headers, "application/octet-stream")


def _wanted(request: InferenceRequest) -> dict[str, bool]:
    """Whether each output goes as bytes."""
    default = bool(request.parameters and request.parameters.binary_data_output)
    wanted = {}
    for output in request.outputs or ():
        if output.name not in OUTPUTS:
            raise InputError(f"There is no output {quoted([output.name])}; use {quoted(OUTPUTS)}.")
        own = output.parameters.binary_data if output.parameters else None
        wanted[output.name] = default if own is None else own
    return wanted or dict.fromkeys(OUTPUTS, default)
