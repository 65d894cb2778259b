"""Questions about an array's type, which need none of its values."""

import math
from typing import Any

import numpy as np

from tensoryard._arrays._array import Array
from tensoryard.numpy._conversion import ours
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._ndarray import holds_ours, ndarray, scalar


def _typed(a: Any) -> Any:
    """Something with a's shape and dtype, for which nothing is moved."""
    if isinstance(a, (ndarray, Array)):
        return a
    return ours(a) if isinstance(a, (list, tuple)) and holds_ours(a) else np.asarray(a)


def _dtype_if_ours(a: Any) -> Any:
    return a.dtype if isinstance(a, (ndarray, Array)) else a


class finfo:  # noqa: N801
    """As numpy.finfo, but the limits are Python floats, as the Array API asks."""

    __module__ = "tensoryard.numpy"

    def __init__(self, dtype: Any) -> None:
        self._limits = np.finfo(_dtype_if_ours(dtype))

    def __getattr__(self, name: str) -> Any:
        value = getattr(object.__getattribute__(self, "_limits"), name)
        return value.item() if isinstance(value, np.floating) else value

    def __repr__(self) -> str:
        return repr(self._limits)


@mirror
def shape(a: Any) -> Any:
    return a.shape if hasattr(a, "shape") else _typed(a).shape


@mirror
def ndim(a: Any) -> Any:
    return a.ndim if hasattr(a, "ndim") else _typed(a).ndim


@mirror
def size(a: Any, axis: Any = None) -> int:
    extents = shape(a)
    chosen = extents if axis is None else [extents[each] for each in np.atleast_1d(axis)]
    return math.prod(chosen)


@mirror
def result_type(*arrays_and_dtypes: Any) -> Any:
    return np.result_type(*map(_dtype_if_ours, arrays_and_dtypes))


@mirror
def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    return np.can_cast(_dtype_if_ours(from_), to, casting)


@mirror
def common_type(*arrays: Any) -> Any:
    return np.common_type(*[np.empty(0, x.dtype) for x in arrays])


@mirror
def iscomplexobj(x: Any) -> bool:
    return bool((x if hasattr(x, "dtype") else _typed(x)).dtype.kind == "c")


@mirror
def isrealobj(x: Any) -> bool:
    return not iscomplexobj(x)


@mirror
def isscalar(element: Any) -> bool:
    return type(element) is scalar or np.isscalar(element)


@mirror
def iterable(y: Any) -> bool:
    return np.iterable(y)


@mirror
def isfortran(a: Any) -> bool:
    return bool(a.flags.fnc)
