"""Indexing by one array of indices, or by a mask of the array's own shape.

Programs do this far more often than any other indexing by arrays, so it skips the general parse.
Each function gives None for another kind of key.
"""

from typing import Any

from tensoryard._arrays import _masks
from tensoryard._arrays._array import Array
from tensoryard._programs._tracing import current_trace
from tensoryard.numpy import _layout


def _is_plain(x: Any, key: Any) -> bool:
    fits = key.dtype.kind in "iu" or (key.dtype.kind == "b" and key.shape == x.shape)
    return bool(fits and x.ndim > 0 and current_trace() is None)


def read(x: Any, key: Any) -> Array | None:
    if not _is_plain(x, key):
        return None
    array: Array = x._read()
    if key.dtype.kind != "b":
        return array._with("gather", key._read())
    return _masks.extracted(array, key._read_as_key(), waits=True)


def read_among_others(x: Any, items: tuple[Any, ...]) -> Array | None:
    """As `read`, for indices that only integers come before, and no other array comes after.

    `x[i, rows, 2:]` is then `x[i, :, 2:][rows]`, and a view costs little.
    """
    place = 0
    while place < len(items) - 1 and type(items[place]) is int:
        place += 1
    key = items[place]
    if type(key) is not type(x) or key.dtype.kind not in "iu" or key.ndim == 0:
        return None
    layout = _layout.indexed(x._where(), (*items[:place], slice(None), *items[place + 1 :]))
    return None if layout is None else read(x._viewed(layout), key)


def replaced(x: Any, key: Any, values: Array) -> Array | None:
    """x, with a vector of values at `key`."""
    if not _is_plain(x, key):
        return None
    array: Array = x._read()
    chooser = key._read_as_key()
    if key.dtype.kind != "b":
        return array._with("scatter", values, chooser)
    return _masks.placed(array, chooser, values)
