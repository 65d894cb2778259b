"""Indexing by one array of indices, or by a mask of the array's own shape.

Programs do this far more often than any other indexing by arrays, so it skips the general parse.
"""

from typing import Any

from tensoryard._arrays._array import Array
from tensoryard._dtypes import TensorType, int64
from tensoryard._programs._tracing import current_trace
from tensoryard.numpy import _layout, _strided


def _as_vector(x: Any) -> Array:
    array: Array = x._read()
    return array if x.ndim == 1 else array._apply("reshape", shape=(x.size,))


def picks(x: Any, key: Any) -> tuple[Array, Array] | None:
    """An Array of x's values and indices of its first axis, or None for another kind of key."""
    if x.ndim == 0 or current_trace() is not None:
        return None
    if key.dtype.kind in "iu":
        return x._read(), key._read()
    if key.dtype.kind != "b" or key.shape != x.shape:
        return None
    handle = key._array._value.handle
    rows = _as_vector(key)._apply("nonzero")
    # Counting the true values takes a round trip, which later uses of the same mask are spared.
    if getattr(key, "_trues", (0, 0))[0] != handle:
        key._trues = handle, rows.size
    count = key._trues[1]
    rows._value.type = TensorType(int64, (1, count))
    return _as_vector(x), _strided.read(rows, _layout.dense((count,)))
