"""Each of NumPy's ufuncs, as an op or as a few lines over others.

Here, as in the other modules of functions, a call of NumPy's function on our arrays comes back to
this package through `__array_ufunc__` or `__array_function__`.
"""

import math
from typing import Any

import numpy as np

from tensoryard.numpy._complex_order import COMPLEX_ORDERINGS
from tensoryard.numpy._exponents import frexp, ldexp
from tensoryard.numpy._ufunc import ufunc

_SAME_NAME = (
    "add", "bitwise_and", "bitwise_count", "bitwise_or", "bitwise_xor", "cbrt", "ceil", "copysign",
    "cos", "cosh", "divide", "equal", "exp", "exp2", "expm1", "floor", "floor_divide", "fmax",
    "fmin", "gcd", "greater", "greater_equal", "hypot", "isfinite", "isinf", "isnan", "less",
    "less_equal", "log", "log10", "log1p", "log2", "logaddexp", "logical_and", "logical_not",
    "logical_or", "logical_xor", "matmul", "maximum", "minimum", "multiply", "negative",
    "nextafter", "not_equal", "positive", "reciprocal", "remainder", "sign", "signbit", "sin",
    "sinh", "sqrt", "square", "subtract", "tan", "tanh", "trunc",
    # NumPy has these as second names.
    "abs", "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "bitwise_invert",
    "bitwise_left_shift", "bitwise_right_shift", "conj", "pow",
)  # fmt: skip


def _in_double(x: Any) -> Any:
    return x.astype(np.result_type(x.dtype, np.float64), copy=False)


def _fmod(a: Any, b: Any) -> Any:
    if a.dtype.kind not in "iu":
        return np.copysign(abs(a) % abs(b), a)
    floored = a % b
    return np.where((floored != 0) & ((a < 0) != (b < 0)), floored - b, floored)


def _modf(x: Any) -> Any:
    whole = np.trunc(x)
    return np.copysign(np.where(np.isinf(x), 0, x - whole), x), whole


_COMPOSED = {
    np.deg2rad: lambda x: x * (math.pi / 180),
    np.degrees: lambda x: x * (180 / math.pi),
    np.divmod: lambda a, b: (a // b, a % b),
    np.fabs: "abs",
    np.float_power: "pow",
    np.fmod: _fmod,
    np.frexp: frexp,
    np.heaviside: lambda x, at_zero: np.where(x == 0, at_zero, np.maximum(np.sign(x), 0)),
    np.lcm: lambda a, b: abs(a) // np.gcd(a, b) * abs(b),
    np.ldexp: ldexp,
    np.logaddexp2: lambda a, b: (
        np.logaddexp(_in_double(a) * math.log(2), _in_double(b) * math.log(2)) / math.log(2)
    ),
    np.modf: _modf,
    np.rad2deg: lambda x: x * (180 / math.pi),
    np.radians: lambda x: x * (math.pi / 180),
    np.rint: "round",
    np.vecdot: np.linalg.vecdot,
}
if hasattr(np, "matvec"):
    _COMPOSED[np.matvec] = lambda a, x: (a @ x[..., None])[..., 0]
    _COMPOSED[np.vecmat] = lambda x, a: (x.conj()[..., None, :] @ a)[..., 0, :]

# The ops of these take only real numbers.
_ON_COMPLEX = COMPLEX_ORDERINGS | {np.exp2: lambda z: np.exp(_in_double(z) * math.log(2))}

_COMPUTED: dict[Any, Any] = {getattr(np, name): name for name in _SAME_NAME} | _COMPOSED
for _reference in {each for each in vars(np).values() if isinstance(each, np.ufunc)}:
    ufunc(_reference, _COMPUTED.get(_reference), _ON_COMPLEX.get(_reference))
