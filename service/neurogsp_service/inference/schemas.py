from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

from neurogsp.spec import Record

Datatype: TypeAlias = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip


class Message(BaseModel):
    """Unknown fields are ignored, as the protocol asks: clients add parameters of their own."""

    model_config = ConfigDict(use_attribute_docstrings=True, allow_inf_nan=False)


class TensorParameters(Message):
    binary_data_size: int | None = Field(None, ge=0)
    """The tensor's bytes follow the JSON, which then has no `data`."""


class Tensor(Message):
    name: str
    shape: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field(max_length=2)
    datatype: Datatype
    parameters: TensorParameters | None = None
    data: list[Any] | None = None
    """Flat, or a list of rows."""


class OutputParameters(Message):
    binary_data: bool | None = None


class RequestedOutput(Message):
    name: str
    parameters: OutputParameters | None = None


class RequestParameters(Message):
    coverage: float = Field(0.9, gt=0, lt=1)
    binary_data_output: bool = False


class InferenceRequest(Message):
    id: str | None = None
    parameters: RequestParameters | None = None
    inputs: list[Tensor] = Field(min_length=1, max_length=100)
    outputs: list[RequestedOutput] | None = Field(None, max_length=20)
    """By default, all."""


class InferenceResponse(Record):
    model_name: str
    model_version: str
    id: str
    outputs: list[Tensor]


class TensorMetadata(Record):
    name: str
    datatype: Datatype
    shape: list[int]


class InferenceModel(Record):
    name: str
    versions: list[str]
    platform: str = "neurogsp"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ModelReady(Record):
    name: str
    ready: bool = True


class InferenceServer(Record):
    name: str = "neurogsp"
    version: str
    extensions: tuple[str, ...] = ("binary_tensor_data",)
