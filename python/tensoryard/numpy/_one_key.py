"""Indexing by one array of indices, or by a mask of the array's own shape.

Programs do this far more often than any other indexing by arrays, so it skips the general parse.
Each function gives None for another kind of key.
"""

from collections.abc import Callable
from typing import Any

from tensoryard._arrays import _indexing
from tensoryard._arrays._array import Array
from tensoryard._dtypes import TensorType
from tensoryard._programs._tracing import current_trace


def _is_plain(x: Any, key: Any) -> bool:
    fits = key.dtype.kind in "iu" or (key.dtype.kind == "b" and key.shape == x.shape)
    return bool(fits and x.ndim > 0 and current_trace() is None)


def _trues(mask: Any, count: Callable[[], int]) -> int:
    """Counting the true values takes a round trip, which later uses of the same mask are spared."""
    handle = mask._array._value.handle
    if getattr(mask, "_trues", (0, 0))[0] != handle:
        mask._trues = handle, count()
    return int(mask._trues[1])


def read(x: Any, key: Any) -> Array | None:
    if not _is_plain(x, key):
        return None
    array: Array = x._read()
    if key.dtype.kind != "b":
        return array._with("gather", key._read())
    picked = array._with("extract", key._read())
    picked._value.type = TensorType(x.dtype, (_trues(key, lambda: picked.size),))
    return picked


def replaced(x: Any, key: Any, values: Array) -> Array | None:
    """x, with a vector of values at `key`."""
    if not _is_plain(x, key):
        return None
    array: Array = x._read()
    chooser = key._read()
    if key.dtype.kind != "b":
        return array._with("scatter", values, chooser)
    return _indexing.placed(array, chooser, values, _trues(key, lambda: _indexing.trues(chooser)))
