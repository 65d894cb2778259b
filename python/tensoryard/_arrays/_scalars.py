"""Python's numbers as operands, by NumPy 2's rules whichever NumPy is installed."""

import math
from typing import Any

import ml_dtypes
import numpy as np

from tensoryard._dtypes import (
    DType,
    HostArray,
    complex64,
    complex128,
    float8_e4m3fn,
    float32,
    float64,
    int64,
    uint64,
)

# These ops compute on integers as floats, and so take an integer of any size.
_TAKE_FLOATS = frozenset({"atan2", "copysign", "divide", "hypot", "logaddexp", "nextafter"})
# These only compare their operands, so the dtype that holds a scalar does not show in the result.
_COMPARE = frozenset({
    "equal", "greater", "greater_equal", "isin", "less", "less_equal", "logical_and", "logical_or",
    "logical_xor", "not_equal", "searchsorted",
})  # fmt: skip
_BOUND = frozenset({"clip", "fmax", "fmin", "maximum", "minimum"})

_RANGES = {
    dtype: range(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
    for dtype in (np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8))
}
_LARGEST_FLOAT8 = float(ml_dtypes.finfo(float8_e4m3fn).max)


def holds(dtype: DType, value: int) -> bool:
    """Whether an integer dtype has this value."""
    return int(value) in _RANGES[dtype]


def require_held(dtype: DType, value: int) -> None:
    if not holds(dtype, value):
        raise OverflowError(f"Python integer {value} out of bounds for {dtype}")


def dtype_beside(dtype: DType, value: complex) -> DType:
    """A Python scalar keeps an array's dtype, unless it is of a higher kind."""
    if isinstance(value, bool) or dtype.kind == "c":
        return dtype
    if isinstance(value, complex):
        return complex128 if dtype.kind in "biu" or dtype == float64 else complex64
    if isinstance(value, float):
        return float64 if dtype.kind in "biu" else dtype
    return int64 if dtype.kind == "b" else dtype


def dtype_beside_kind(dtype: DType, kind: str) -> DType:
    """The same for any Python number of a kind: "b", "i", "f" or "c"."""
    return dtype_beside(dtype, {"b": False, "i": 0, "f": 0.0, "c": 0j}[kind])


def scalar_beside(dtype: DType, value: complex, op: str = "") -> HostArray:
    """A Python scalar, as the operand of `op` that stands beside an array of `dtype`."""
    if type(value) is float and dtype in (float64, float32):
        return np.asarray(value, dtype)
    dtype = dtype_beside(dtype, value)
    if not isinstance(value, complex) and dtype.kind != "b":
        if dtype.kind in "iu":
            return _integer(dtype, int(value), op)
        value = float(value)
        # This dtype has no infinity, so a larger value would become NaN.
        if dtype == float8_e4m3fn and abs(value) > _LARGEST_FLOAT8:
            if op in _COMPARE:
                dtype = float64
            elif op in _BOUND:
                value = math.copysign(_LARGEST_FLOAT8, value)
    return np.asarray(value, dtype)


def conversion_beside(dtype: DType, kind: str, op: str) -> dict[str, Any] | None:
    """As scalar_beside, for a Python number of some kind whose value is not known yet.

    Gives the attributes of the convert op, or None if the number is to keep its 64 bits.
    """
    dtype = dtype_beside_kind(dtype, kind)
    may_not_hold = dtype.kind in "iu" or dtype == float8_e4m3fn
    if (may_not_hold and op in _COMPARE) or (dtype.kind in "iu" and op in _TAKE_FLOATS):
        return None
    return {"dtype": dtype.name, "saturate": may_not_hold and op in _BOUND}


def _integer(dtype: DType, value: int, op: str) -> HostArray:
    if not holds(dtype, value):
        if op in _TAKE_FLOATS:
            return np.asarray(float(value))
        if op in _COMPARE:
            wide = next((each for each in (int64, uint64) if holds(each, value)), None)
            return (
                np.asarray(value, wide)
                if wide is not None
                else np.asarray(math.inf if value > 0 else -math.inf)
            )
        require_held(dtype, value)
    return np.asarray(value, dtype)


def integers_as(dtype: DType, literal: Any) -> HostArray:
    """Python's numbers, or nested lists of them, in an integer dtype that must hold them all."""
    values = np.asarray(literal)
    if values.dtype.kind in "fO":
        # NumPy takes a list with both signs and a large value as floats, which would round.
        exact = np.asarray(literal, object)
        values = np.array([int(each) for each in exact.flat], object).reshape(exact.shape)
    if values.size > 0 and values.dtype.kind in "iuO":
        require_held(dtype, values.min())
        require_held(dtype, values.max())
    return values.astype(dtype) if values.dtype.kind in "biuO" else values
