"""Questions about dtypes and about the namespace."""

import functools
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from tensoryard import _dtypes
from tensoryard._arrays._array import Array, Device
from tensoryard._arrays._scalars import dtype_beside
from tensoryard._dtypes import DType, as_dtype
from tensoryard._errors import DTypeError, InvalidArgumentError
from tensoryard._sessions._connecting import current_session

__all__ = [
    "FloatInfo", "IntegerInfo", "NamespaceInfo", "can_cast", "finfo", "iinfo", "isdtype",
    "result_type",
]  # fmt: skip

Kind = str | DType | tuple[str | DType, ...]

# ml_dtypes' floats are of kinds "V" and "f".
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "fV",
    "complex floating": "c",
    "numeric": "iufVc",
}
_NOT_NUMPYS = (_dtypes.bfloat16, _dtypes.float8_e4m3fn, _dtypes.float8_e5m2)


class FloatInfo(NamedTuple):
    """The limits of a floating dtype, from `finfo`."""

    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    """The limits of an integer dtype, from `iinfo`."""

    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(x: Array | DTypeLike) -> DType:
    return as_dtype(x.dtype if isinstance(x, Array | np.ndarray | np.generic) else x)


def finfo(type: Array | DTypeLike, /) -> FloatInfo:
    """The limits of a floating dtype, or of an array's. For a complex one, those of its parts.

    >>> ty.finfo(ty.float16).max
    65504.0
    """
    if not isdtype(dtype := _dtype_of(type), ("real floating", "complex floating")):
        raise DTypeError(f"finfo: {dtype} is not a float")
    info: Any = ml_dtypes.finfo(dtype)
    limits = map(float, (info.eps, info.max, info.min, info.smallest_normal))
    return FloatInfo._make((info.bits, *limits, info.dtype))


def iinfo(type: Array | DTypeLike, /) -> IntegerInfo:
    """The limits of an integer dtype, or of an array's.

    >>> ty.iinfo(ty.int8).min
    -128
    """
    if not isdtype(dtype := _dtype_of(type), "integral"):
        raise DTypeError(f"iinfo: {dtype} is not an integer")
    info = np.iinfo(dtype)
    return IntegerInfo(info.bits, info.max, info.min, dtype)


def isdtype(dtype: DType, kind: Kind) -> bool:
    """Whether a dtype is of a kind, which is a dtype, a name, or a tuple of those.

    The names are "bool", "signed integer", "unsigned integer", "integral", "real floating",
    "complex floating" and "numeric".

    >>> ty.isdtype(ty.bfloat16, "real floating")
    True
    """
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return as_dtype(dtype) == as_dtype(kind)
    if kind not in _KINDS:
        raise InvalidArgumentError(f"isdtype: {kind!r} is not among {', '.join(_KINDS)}")
    return as_dtype(dtype).kind in _KINDS[kind]


def _promote(a: DType, b: DType) -> DType:
    if a == b or _dtypes.bool_ in (a, b):
        return b if a == _dtypes.bool_ else a
    a, b = (_dtypes.float32 if each in _NOT_NUMPYS else each for each in (a, b))
    return np.promote_types(a, b)


def result_type(*arrays_and_dtypes: Array | DTypeLike | complex) -> DType:
    """The dtype to which arrays, dtypes and Python numbers promote together.

    >>> print(ty.result_type(ty.int8, ty.uint8))
    int16
    """
    given: list[Any] = list(arrays_and_dtypes)
    scalars = [x for x in given if type(x) in (bool, int, float, complex)]
    dtypes = [_dtype_of(x) for x in given if type(x) not in (bool, int, float, complex)]
    if not dtypes:
        raise InvalidArgumentError("result_type: needs an array or a dtype")
    dtype = functools.reduce(_promote, dtypes)
    for scalar in scalars:
        dtype = dtype_beside(dtype, scalar)
    return dtype


def can_cast(from_: Array | DTypeLike, to: DTypeLike, /) -> bool:
    """Whether promotion takes one dtype, or an array's, to another.

    >>> ty.can_cast(ty.int16, ty.float32), ty.can_cast(ty.float32, ty.int16)
    (True, False)
    """
    return result_type(from_, to) == as_dtype(to)


class _Devices(tuple[Device, ...]):
    """The standard had a list here until 2025.12, and code that is older still adds lists to it."""

    def __add__(self, others: Any) -> Any:
        return [*self, *others] if isinstance(others, list) else super().__add__(others)


class NamespaceInfo:
    """What the Array API's `__array_namespace_info__()` gives."""

    def capabilities(self) -> dict[str, Any]:
        """Which of the standard's optional features there are, and the highest rank."""
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 32}

    def devices(self) -> tuple[Device, ...]:
        """The devices of the current session."""
        return _Devices(current_session().devices)

    def default_device(self) -> Device:
        """Where the current session puts an array if no device is given."""
        return self.devices()[0]

    def default_dtypes(self, *, device: Device | str | None = None) -> dict[str, DType]:
        """The dtype that each kind of value gets if none is given, on any device."""
        return {
            "real floating": _dtypes.float64,
            "complex floating": _dtypes.complex128,
            "integral": _dtypes.int64,
            "indexing": _dtypes.int64,
        }

    def dtypes(
        self, *, device: Device | str | None = None, kind: Kind | None = None
    ) -> dict[str, DType]:
        """The dtypes that the standard names, or just those of a kind, by their names."""
        standard = (each for each in _dtypes._ALL if each not in (*_NOT_NUMPYS, _dtypes.float16))
        return {each.name: each for each in standard if kind is None or isdtype(each, kind)}
