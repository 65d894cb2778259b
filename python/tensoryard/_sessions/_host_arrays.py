"""Turning what a caller gives to `put` into a NumPy array, or saying why it is not one."""

from typing import Any

import numpy as np

from tensoryard._arrays import _dlpack
from tensoryard._arrays._array import Array
from tensoryard._dtypes import HostArray
from tensoryard._errors import DTypeError, InvalidArgumentError
from tensoryard._functions._sparse_matrices import cannot_take

_MAX_RANK = 32


def _through_dlpack(array: Any) -> HostArray:
    try:
        return _dlpack.to_numpy(array)
    except Exception:
        # A library may refuse DLPack for some of its arrays, as Arrow does for bools and for gaps.
        if not hasattr(array, "__array__"):
            raise
        return np.asarray(array)


def to_host(array: Any) -> HostArray:
    if type(array) is np.ndarray and array.ndim <= _MAX_RANK:
        return array
    if hasattr(array, "tocsr"):
        raise cannot_take("this op", array)
    if isinstance(array, np.ma.MaskedArray):
        raise InvalidArgumentError("a masked array would lose its mask; pass its .filled()")
    if callable(array) and hasattr(array, "trace") and not hasattr(array, "shape"):
        raise DTypeError("a compiled function is not an array; store its .trace(*examples)")
    speaks_dlpack = hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray | Array)
    host = _through_dlpack(array) if speaks_dlpack else np.asarray(array)
    if host.ndim > _MAX_RANK:
        raise InvalidArgumentError(f"rank {host.ndim} is above the limit of {_MAX_RANK}")
    return host
