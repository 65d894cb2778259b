"""The Array API's elementwise functions. Their operands broadcast."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from tensoryard._arrays._array import Array
from tensoryard._arrays._operators import checked_power
from tensoryard._functions._ops import Operand, as_array, one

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


def _named(function: _Function, op: str, doc: str) -> _Function:
    function.__name__ = function.__qualname__ = op
    function.__doc__ = doc
    return function


def _docstring(op: str, summary: str, operands: str, printed: str) -> str:
    """With an example that calls the function on `operands`, and prints `printed`."""
    return f"{summary} Applies to each element.\n\n>>> print(ty.{op}({operands}))\n{printed}\n"


def _unary(op: str, summary: str, operands: str, printed: str) -> Callable[[Operand], Array]:
    def function(x: Operand, /) -> Array:
        return one(op, x)

    return _named(function, op, _docstring(op, summary, operands, printed))


def _binary(
    op: str, summary: str, operands: str, printed: str
) -> Callable[[Operand, Operand], Array]:
    def function(x1: Operand, x2: Operand, /) -> Array:
        return one(op, x1, x2)

    return _named(function, op, _docstring(op, summary, operands, printed))


abs = _unary("abs", "The magnitude.", "[-2, 3]", "[2 3]")
acos = _unary("acos", "The inverse cosine, in radians.", "[1.0, 0.0]", "[0.         1.57079633]")
acosh = _unary("acosh", "The inverse of cosh.", "[1.0, 2.0]", "[0.        1.3169579]")
asin = _unary("asin", "The inverse sine, in radians.", "[0.0, 1.0]", "[0.         1.57079633]")
asinh = _unary("asinh", "The inverse of sinh.", "[0.0, 1.0]", "[0.         0.88137359]")
atan = _unary("atan", "The inverse tangent, in radians.", "[0.0, 1.0]", "[0.         0.78539816]")
atanh = _unary("atanh", "The inverse of tanh.", "[0.0, 0.5]", "[0.         0.54930614]")
bitwise_invert = _unary("bitwise_invert", "~x, which flips every bit.", "[0, 5]", "[-1 -6]")
ceil = _unary("ceil", "x rounded up.", "[1.2, -1.2]", "[ 2. -1.]")
conj = _unary("conj", "The complex conjugate.", "[1 + 2j]", "[1.-2.j]")
cos = _unary("cos", "The cosine of an angle in radians.", "[0.0, ty.pi]", "[ 1. -1.]")
cosh = _unary("cosh", "The hyperbolic cosine.", "[0.0, 1.0]", "[1.         1.54308063]")
exp = _unary("exp", "e to the power x.", "[0.0, 1.0]", "[1.         2.71828183]")
expm1 = _unary("expm1", "exp(x) - 1, accurate near zero.", "[1e-20]", "[1.e-20]")
floor = _unary("floor", "x rounded down.", "[1.2, -1.2]", "[ 1. -2.]")
imag = _unary("imag", "The imaginary part.", "[1 + 2j]", "[2.]")
isfinite = _unary(
    "isfinite", "Whether x is neither infinite nor NaN.", "[1.0, ty.inf]", "[ True False]"
)
isinf = _unary("isinf", "Whether x is infinite.", "[1.0, -ty.inf]", "[False  True]")
isnan = _unary("isnan", "Whether x is NaN.", "[1.0, ty.nan]", "[False  True]")
log = _unary("log", "The natural logarithm.", "[1.0, ty.e]", "[0. 1.]")
log1p = _unary("log1p", "log(1 + x), accurate near zero.", "[1e-20]", "[1.e-20]")
log2 = _unary("log2", "The logarithm to base 2.", "[1.0, 8.0]", "[0. 3.]")
log10 = _unary("log10", "The logarithm to base 10.", "[1.0, 100.0]", "[0. 2.]")
logical_not = _unary("logical_not", "Whether x is false.", "[True, False]", "[False  True]")
negative = _unary("negative", "-x.", "[1, -2]", "[-1  2]")
positive = _unary("positive", "+x.", "[1, -2]", "[ 1 -2]")
real = _unary("real", "The real part.", "[1 + 2j]", "[1.]")
reciprocal = _unary("reciprocal", "1 / x.", "[2.0, 4.0]", "[0.5  0.25]")
round = _unary("round", "The nearest whole number, with ties to even.", "[1.5, 2.5]", "[2. 2.]")
sign = _unary("sign", "x over its magnitude, or 0.", "[-3, 0, 5]", "[-1  0  1]")
signbit = _unary("signbit", "Whether the sign bit is set.", "[-0.0, 0.0]", "[ True False]")
sin = _unary("sin", "The sine of an angle in radians.", "[0.0, ty.pi / 2]", "[0. 1.]")
sinh = _unary("sinh", "The hyperbolic sine.", "[0.0, 1.0]", "[0.         1.17520119]")
sqrt = _unary("sqrt", "The square root.", "[4.0, 9.0]", "[2. 3.]")
square = _unary("square", "x * x.", "[2, -3]", "[4 9]")
tan = _unary("tan", "The tangent of an angle in radians.", "[0.0, ty.pi / 4]", "[0. 1.]")
tanh = _unary("tanh", "The hyperbolic tangent.", "[0.0, 1.0]", "[0.         0.76159416]")
trunc = _unary("trunc", "x rounded towards zero.", "[1.7, -1.7]", "[ 1. -1.]")

add = _binary("add", "x1 + x2.", "[1, 2], 10", "[11 12]")
atan2 = _binary(
    "atan2", "The angle of the point (x2, x1), in radians.", "[1.0], 0.0", "[1.57079633]"
)
bitwise_and = _binary("bitwise_and", "x1 & x2.", "[5, 6], 3", "[1 2]")
bitwise_left_shift = _binary("bitwise_left_shift", "x1 << x2.", "[1, 3], 2", "[ 4 12]")
bitwise_or = _binary("bitwise_or", "x1 | x2.", "[4, 6], 3", "[7 7]")
bitwise_right_shift = _binary("bitwise_right_shift", "x1 >> x2.", "[4, 12], 2", "[1 3]")
bitwise_xor = _binary("bitwise_xor", "x1 ^ x2.", "[5, 6], 3", "[6 5]")
copysign = _binary("copysign", "x1 with the sign of x2.", "[1.0, 2.0], -5.0", "[-1. -2.]")
divide = _binary("divide", "x1 / x2, as floats.", "[1, 3], 2", "[0.5 1.5]")
equal = _binary("equal", "x1 == x2.", "[1, 2], 2", "[False  True]")
floor_divide = _binary("floor_divide", "x1 / x2, rounded down.", "[7, -7], 2", "[ 3 -4]")
greater = _binary("greater", "x1 > x2.", "[2, 3], 2", "[False  True]")
greater_equal = _binary("greater_equal", "x1 >= x2.", "[1, 2], 2", "[False  True]")
hypot = _binary("hypot", "The length of the vector (x1, x2).", "[3.0], 4.0", "[5.]")
less = _binary("less", "x1 < x2.", "[1, 2], 2", "[ True False]")
less_equal = _binary("less_equal", "x1 <= x2.", "[2, 3], 2", "[ True False]")
logaddexp = _binary(
    "logaddexp", "log(exp(x1) + exp(x2)), without overflow.", "[1000.0], 0.0", "[1000.]"
)
logical_and = _binary(
    "logical_and", "Whether both are true.", "[True, False], True", "[ True False]"
)
logical_or = _binary(
    "logical_or", "Whether either is true.", "[True, False], False", "[ True False]"
)
logical_xor = _binary(
    "logical_xor", "Whether just one is true.", "[True, False], True", "[False  True]"
)
maximum = _binary("maximum", "The larger, or NaN if either is NaN.", "[1, 5], 3", "[3 5]")
minimum = _binary("minimum", "The smaller, or NaN if either is NaN.", "[1, 5], 3", "[1 3]")
multiply = _binary("multiply", "x1 * x2.", "[1, 2], 10", "[10 20]")
nextafter = _binary("nextafter", "The next float after x1, towards x2.", "[0.0], 1.0", "[5.e-324]")
not_equal = _binary("not_equal", "x1 != x2.", "[1, 2], 2", "[ True False]")
remainder = _binary("remainder", "x1 % x2, which has the sign of x2.", "[7, -7], 3", "[1 2]")
subtract = _binary("subtract", "x1 - x2.", "[1, 2], 10", "[-9 -8]")


def pow(x1: Operand, x2: Operand, /) -> Array:
    """x1 to the power x2. An integer's negative power is an error, unless it is whole.

    >>> print(ty.pow([2, 3], 2))
    [4 9]
    """
    return checked_power(one("pow", x1, x2), x2)


def clip(x: Operand, /, min: Operand | None = None, max: Operand | None = None) -> Array:
    """x within the bounds, in its own dtype.

    >>> print(ty.clip([1, 5, 9], 2, 6))
    [2 5 6]
    """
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
    """x1 where the condition holds, and x2 elsewhere.

    >>> x = ty.asarray([-1, 2, -3])
    >>> print(ty.where(x > 0, x, 0))
    [0 2 0]
    """
    arrays = [x for x in (x1, x2) if isinstance(x, Array)]
    if not arrays:
        return one("where", condition, np.asarray(x1), np.asarray(x2))
    anchor = min(arrays, key=lambda x: x._value.is_weak)
    return one("where", condition, anchor._argument(x1), anchor._argument(x2))
