"""A decimal number read in place, inside the kernels that turn text into a feature matrix.

Converting digits is most of the time of a large upload or prediction, and a library would need
each number cut out first. The result is the double that `float` gives, or NaN where that is not
certain; callers leave those few to their library.
"""

from fractions import Fraction
from typing import Any, TypeAlias

import numba.extending
import numpy as np
from llvmlite import ir
from numba.core import types
from numpy.typing import NDArray

from neurogsp.compiled import inlined

Bytes: TypeAlias = NDArray[np.uint8]

MINUS, PLUS, POINT, ZERO, EXPONENT = b"-+.0e"
_LOWER_CASE = 0x20
# One division rounds up to 15 digits rightly. With a limit that high, a file of 15 to 17 digits
# would take either way at random, which the processor cannot predict.
_FEW_DIGITS = 12
_MOST_DIGITS = 19  # They fit in 64 bits.
_REACH = 250  # Of the exponent, so that no partial product leaves the normal doubles.
_TENS = [Fraction(10) ** k for k in range(-_REACH, _REACH + 1)]
_POWERS = np.array([(float(ten), float(ten - Fraction(float(ten)))) for ten in _TENS])
"""Each power of ten as the sum of two doubles."""
_SHIFTS = 10 ** np.arange(9, dtype=np.uint64)

_numba: Any = numba.extending
_types: Any = types
_u: Any = np.uint64


@inlined
def byte(text: Bytes, at: int) -> int:
    """An unsigned index needs no check for counting from the end."""
    return text[_u(at)]  # type: ignore[no-any-return]


@inlined
def is_digit(text: Bytes, at: int) -> bool:
    return bool(_u(byte(text, at) - ZERO) < _u(10))


@inlined
def read_decimal(text: Bytes, start: int, mark: int) -> tuple[float, int]:
    """The number from `start`, as in -12.5e3, and its end.

    Bounds are not checked, so the text must end in a byte that can be no part of a number.
    """
    negative = byte(text, start) == MINUS
    first = start + negative
    whole, at = _digits(text, first, _u(0))
    count, power = at - first, 0
    if byte(text, at) == mark and is_digit(text, at + 1):
        point = at
        whole, at = _many_digits(text, point + 1, whole)
        power = point + 1 - at
        count -= power
    if count == 0:
        return np.nan, start
    sign = 1.0 - 2.0 * negative
    has_exponent = byte(text, at) | _LOWER_CASE == EXPONENT
    if count <= _FEW_DIGITS and not has_exponent:
        return sign * np.int64(whole) / _POWERS[_u(_REACH - power), 0], at
    while count > _MOST_DIGITS and (text[first] == ZERO or text[first] == mark):
        count, first = count - (text[first] == ZERO), first + 1
    if has_exponent:
        shrinks = byte(text, at + 1) == MINUS
        first = at + 1 + (shrinks | (byte(text, at + 1) == PLUS))
        exponent, at = _digits(text, first, _u(0))
        if not 0 < at - first < 4:
            return np.nan, at
        power += -np.int64(exponent) if shrinks else np.int64(exponent)  # type: ignore[assignment]
    if count > _MOST_DIGITS or abs(power) > _REACH:
        return np.nan, at
    return sign * _scaled(whole, power), at


@inlined
def _scaled(whole: Any, power: int) -> float:
    """whole * 10 ** power to about 100 bits, which settles the rounding unless it is a near tie."""
    high = np.float64(whole)
    low = np.float64(np.int64(whole - _u(high)))
    ten, ten_low = _POWERS[_u(power + _REACH), 0], _POWERS[_u(power + _REACH), 1]
    product = _fma(high, ten, 0.0)
    rest = _fma(high, ten, -product) + (high * ten_low + low * ten)
    doubt = product * 2.0**-95
    value: float = product + (rest + doubt)
    return value if value == product + (rest - doubt) else np.nan


@inlined
def _digits(text: Bytes, at: int, number: Any) -> tuple[Any, int]:
    """`number` with the digits from `at` appended, and their end."""
    while is_digit(text, at):
        number, at = number * _u(10) + _u(text[_u(at)] - ZERO), at + 1
    return number, at


@inlined
def _many_digits(text: Bytes, at: int, number: Any) -> tuple[Any, int]:
    """The same, eight at a time in one 64-bit word."""
    while at + 8 < len(text):
        word = _word_at(text, at) ^ _u(0x3030303030303030)
        others = ((word + _u(0x7676767676767676)) | word) & _u(0x8080808080808080)
        count = _trailing_zeros(others) >> _u(3)
        word <<= _u(64) - _u(8) * count
        word = (word * _u(10) + (word >> _u(8))) & _u(0x00FF00FF00FF00FF)
        word = (word * _u(100) + (word >> _u(16))) & _u(0x0000FFFF0000FFFF)
        word = (word * _u(10_000) + (word >> _u(32))) & _u(0xFFFFFFFF)
        number = number * _SHIFTS[count] + word
        # One branch, and a constant step: the processor need not wait for the count to go on.
        if others | _u(_u(text[_u(at + 8)] - ZERO) > _u(9)):
            return number, at + np.int64(count)  # type: ignore[return-value]
        at += 8
    return _digits(text, at, number)


@_numba.intrinsic  # type: ignore[untyped-decorator]
def _word_at(_: Any, text: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = builder.gep(context.make_array(text)(context, builder, values[0]).data, values[1:])
        return builder.load(builder.bitcast(start, ir.IntType(64).as_pointer()), align=1)

    return _types.uint64(text, _types.int64), generate


@_numba.intrinsic  # type: ignore[untyped-decorator]
def _trailing_zeros(_: Any, word: Any) -> Any:
    return word(word), lambda _, builder, __, values: builder.cttz(*values, ir.IntType(1)(0))


@_numba.intrinsic  # type: ignore[untyped-decorator]
def _fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c rounded once, on every processor."""
    return a(a, b, c), lambda _, builder, __, values: builder.fma(*values)
