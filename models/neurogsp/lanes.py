"""A numba value of `WIDTH` float32 numbers that the processor works on at once.

numba vectorises only long inner loops, and not `exp`. A kernel written with these values reads
like scalar code and runs on every lane. Lanes never mix, so a result does not depend on its
neighbours. Everything here can be called from kernels only.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numba.extending
from llvmlite import ir
from numba.core import types

from neurogsp.compiled import kernel

WIDTH = 16
Lanes: TypeAlias = Any

_numba: Any = numba.extending
_types: Any = types
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)


class _LanesType(_types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")


@_numba.register_model(_LanesType)
class _LanesModel(_numba.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _widen(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    """A number is repeated in every lane."""
    if numba_type == _LANES:
        return value
    number = context.cast(builder, value, numba_type, _types.float32)
    first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _generator(emit: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        typed = zip(values, signature.args, strict=True)
        return emit(builder, *(_widen(context, builder, *pair) for pair in typed))

    return generate


def _unary(emit: Callable[..., Any]) -> Any:
    return _numba.intrinsic(lambda _, a: (_LANES(a), _generator(emit)))


def _binary(emit: Callable[..., Any]) -> Any:
    return _numba.intrinsic(lambda _, a, b: (_LANES(a, b), _generator(emit)))


def _overload(instruction: str, *operators: Any) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    for symbol in operators:
        _numba.overload(symbol)(
            lambda a, b: (lambda a, b: apply(a, b)) if _LANES in (a, b) else None
        )


_overload("fadd", operator.add, operator.iadd)
_overload("fsub", operator.sub, operator.isub)
_overload("fmul", operator.mul, operator.imul)
_overload("fdiv", operator.truediv, operator.itruediv)


def _shift_into_exponent(builder: Any, value: Any) -> Any:
    bits = builder.shl(builder.bitcast(value, _INTEGERS), _INTEGERS([23] * WIDTH))
    return builder.bitcast(bits, _FLOATS)


def _indicator(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), _FLOATS([1.0] * WIDTH), _FLOATS(None))


splat = _unary(lambda _, a: a)
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
greater = _binary(_indicator)
_power_of_two = _unary(_shift_into_exponent)


def _address(context: Any, builder: Any, array_type: Any, values: Any) -> Any:
    if array_type.dtype != _types.float32 or array_type.layout != "C":
        raise TypeError(f"Lanes live in contiguous float32 arrays, not {array_type}.")
    data = context.make_array(array_type)(context, builder, values[0]).data
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [values[1]])


def _load(_: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values), align=4)

    return _LANES(array, _types.intp), generate


def _store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values), align=4)

    return _types.void(array, _types.intp, _LANES), generate


# The index counts whole vectors from the start of the array, whatever its shape.
load = _numba.intrinsic(_load)
store = _numba.intrinsic(_store)

_ROUNDER = 1.5 * 2**23 + 127  # Adding it rounds to an integer and biases that as an exponent.
_SMALLEST_EXPONENT = -50.0  # Below it the result is zero, which keeps slow subnormals out.


@kernel
def exp(x: Lanes) -> Lanes:
    """For x <= 0, to a relative error of about 1e-6."""
    bounded = maximum(x, _SMALLEST_EXPONENT)
    rounded = bounded * 1.4426950408889634 + _ROUNDER
    r = bounded - (rounded - _ROUNDER) * 0.6931471805599453
    r2 = r * r
    series = (1.0 + r) + r2 * ((0.5 + r * (1 / 6)) + r2 * (1 / 24 + r * (1 / 120) + r2 * (1 / 720)))
    return series * (_power_of_two(rounded) * greater(x, _SMALLEST_EXPONENT))
