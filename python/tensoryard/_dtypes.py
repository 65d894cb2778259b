"""The 17 dtypes, which are NumPy's own dtype objects."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from tensoryard._errors import DTypeError

DType = np.dtype[Any]
HostArray = np.ndarray[Any, DType]

bool_ = np.dtype(np.bool_)
int8 = np.dtype(np.int8)
int16 = np.dtype(np.int16)
int32 = np.dtype(np.int32)
int64 = np.dtype(np.int64)
uint8 = np.dtype(np.uint8)
uint16 = np.dtype(np.uint16)
uint32 = np.dtype(np.uint32)
uint64 = np.dtype(np.uint64)
float8_e4m3fn = np.dtype(ml_dtypes.float8_e4m3fn)
float8_e5m2 = np.dtype(ml_dtypes.float8_e5m2)
float16 = np.dtype(np.float16)
bfloat16 = np.dtype(ml_dtypes.bfloat16)
float32 = np.dtype(np.float32)
float64 = np.dtype(np.float64)
complex64 = np.dtype(np.complex64)
complex128 = np.dtype(np.complex128)

# In the order of their numbers on the wire, from 1.
_ALL: tuple[DType, ...] = (
    bool_, int8, int16, int32, int64, uint8, uint16, uint32, uint64, float8_e4m3fn, float8_e5m2,
    float16, bfloat16, float32, float64, complex64, complex128,
)  # fmt: skip
_NUMBERS = {dtype: number for number, dtype in enumerate(_ALL, start=1)}
_NAMES = {dtype: dtype.name for dtype in _ALL}


class TensorType(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]

    @classmethod
    def from_wire(cls, message: Any) -> "TensorType":
        return cls(_ALL[message.dtype - 1], tuple(message.shape))

    def to_wire(self) -> dict[str, Any]:
        return {"dtype": _NUMBERS[self.dtype], "shape": self.shape}

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


# Takes (dtype, shape), and is three times as quick as the class.
make_type: Callable[[tuple[DType, tuple[int, ...]]], TensorType] = functools.partial(
    tuple.__new__, TensorType
)


def number_of(dtype: DType) -> int:
    """Its number on the wire."""
    return _NUMBERS[dtype]


def dtype_numbered(number: int) -> DType | None:
    return _ALL[number - 1] if 1 <= number <= len(_ALL) else None


def is_ours(dtype: DType) -> bool:
    return dtype in _NUMBERS


def as_dtype(like: DTypeLike) -> DType:
    """One of ours, in native byte order."""
    try:
        dtype = np.dtype(like)
        return _ALL[_NUMBERS[dtype if dtype.isnative else dtype.newbyteorder()] - 1]
    except (KeyError, TypeError):
        names = ", ".join(known.name for known in _ALL)
        raise DTypeError(f"tensoryard has no dtype {like!r}, only {names}") from None


def as_assigned(value: Any, dtype: DType) -> HostArray:
    """A number in an array of rank 0. Assigning refuses some values that converting would wrap."""
    element = np.empty((), dtype)
    element[()] = value
    return element


def name_of(like: DTypeLike) -> str:
    """NumPy takes microseconds to work a dtype's name out."""
    return _NAMES[as_dtype(like)]
