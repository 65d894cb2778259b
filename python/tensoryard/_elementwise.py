"""The Array API's elementwise functions. Their operands broadcast."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from tensoryard._array import Array
from tensoryard._operators import checked_power
from tensoryard._ops import Operand, as_array, one

__all__ = [
    "abs", "acos", "acosh", "add", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_and",
    "bitwise_invert", "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor",
    "ceil", "clip", "conj", "copysign", "cos", "cosh", "divide", "equal", "exp", "expm1", "floor",
    "floor_divide", "greater", "greater_equal", "hypot", "imag", "isfinite", "isinf", "isnan",
    "less", "less_equal", "log", "log1p", "log2", "log10", "logaddexp", "logical_and",
    "logical_not", "logical_or", "logical_xor", "maximum", "minimum", "multiply", "negative",
    "nextafter", "not_equal", "positive", "pow", "real", "reciprocal", "remainder", "round", "sign",
    "signbit", "sin", "sinh", "sqrt", "square", "subtract", "tan", "tanh", "trunc", "where",
]  # fmt: skip

_Function = TypeVar("_Function", bound=Callable[..., Array])


def _named(function: _Function, op: str) -> _Function:
    function.__name__ = function.__qualname__ = op
    function.__doc__ = f"The op {op}, on each element."
    return function


def _unary(op: str) -> Callable[[Operand], Array]:
    def function(x: Operand, /) -> Array:
        return one(op, x)

    return _named(function, op)


def _binary(op: str) -> Callable[[Operand, Operand], Array]:
    def function(x1: Operand, x2: Operand, /) -> Array:
        return one(op, x1, x2)

    return _named(function, op)


abs = _unary("abs")
acos = _unary("acos")
acosh = _unary("acosh")
asin = _unary("asin")
asinh = _unary("asinh")
atan = _unary("atan")
atanh = _unary("atanh")
bitwise_invert = _unary("bitwise_invert")
ceil = _unary("ceil")
conj = _unary("conj")
cos = _unary("cos")
cosh = _unary("cosh")
exp = _unary("exp")
expm1 = _unary("expm1")
floor = _unary("floor")
imag = _unary("imag")
isfinite = _unary("isfinite")
isinf = _unary("isinf")
isnan = _unary("isnan")
log = _unary("log")
log1p = _unary("log1p")
log2 = _unary("log2")
log10 = _unary("log10")
logical_not = _unary("logical_not")
negative = _unary("negative")
positive = _unary("positive")
real = _unary("real")
reciprocal = _unary("reciprocal")
round = _unary("round")
sign = _unary("sign")
signbit = _unary("signbit")
sin = _unary("sin")
sinh = _unary("sinh")
sqrt = _unary("sqrt")
square = _unary("square")
tan = _unary("tan")
tanh = _unary("tanh")
trunc = _unary("trunc")

add = _binary("add")
atan2 = _binary("atan2")
bitwise_and = _binary("bitwise_and")
bitwise_left_shift = _binary("bitwise_left_shift")
bitwise_or = _binary("bitwise_or")
bitwise_right_shift = _binary("bitwise_right_shift")
bitwise_xor = _binary("bitwise_xor")
copysign = _binary("copysign")
divide = _binary("divide")
equal = _binary("equal")
floor_divide = _binary("floor_divide")
greater = _binary("greater")
greater_equal = _binary("greater_equal")
hypot = _binary("hypot")
less = _binary("less")
less_equal = _binary("less_equal")
logaddexp = _binary("logaddexp")
logical_and = _binary("logical_and")
logical_or = _binary("logical_or")
logical_xor = _binary("logical_xor")
maximum = _binary("maximum")
minimum = _binary("minimum")
multiply = _binary("multiply")
nextafter = _binary("nextafter")
not_equal = _binary("not_equal")
remainder = _binary("remainder")
subtract = _binary("subtract")


def pow(x1: Operand, x2: Operand, /) -> Array:
    """The op pow, on each element. An integer's negative power is an error, unless it is whole."""
    return checked_power(one("pow", x1, x2), x2)


def clip(x: Operand, /, min: Operand | None = None, max: Operand | None = None) -> Array:
    """x within the bounds, in its own dtype."""
    x = as_array(x)

    def bound(value: Operand | None) -> Operand:
        if type(value) is int and x.dtype.kind in "iu":
            limits = np.iinfo(x.dtype)
            return sorted([limits.min, value, limits.max])[1]
        return x if value is None else value

    if min is not None and max is None:
        return one("clip", x, bound(min), _highest(x))
    return one("clip", x, bound(min), bound(max))


def _highest(x: Array) -> Operand:
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).max
    return True if x.dtype.kind == "b" else np.inf


def where(condition: Operand, x1: Operand, x2: Operand, /) -> Array:
    arrays = [x for x in (x1, x2) if isinstance(x, Array)]
    if not arrays:
        return one("where", condition, np.asarray(x1), np.asarray(x2))
    anchor = min(arrays, key=lambda x: x._value.is_weak)
    return one("where", condition, anchor._argument(x1), anchor._argument(x2))
