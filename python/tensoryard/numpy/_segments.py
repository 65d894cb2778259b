"""A ufunc's reduceat, which combines the elements between each index and the next.

Indices are worked on where they are, on the host or in the daemon. NumPy's functions take either.
"""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tensoryard._dtypes import DType
from tensoryard._errors import InvalidArgumentError, OutOfRangeError
from tensoryard._functions._ops import one
from tensoryard.numpy import _folding
from tensoryard.numpy._conversion import asarray, into
from tensoryard.numpy._ndarray import holding, ndarray
from tensoryard.numpy._registry import OURS

_SEGMENT_OPS = {
    "sum": "segment_sum",
    "prod": "segment_prod",
    "max": "segment_max",
    "any": "segment_max",
    "min": "segment_min",
    "all": "segment_min",
}


def _starts(indices: Any) -> Any:
    starts = indices
    if not isinstance(indices, ndarray):
        starts = np.asarray(indices, None if np.size(indices) else np.intp)
    if starts.ndim != 1:
        raise InvalidArgumentError(f"reduceat needs a vector of indices, got {starts.shape}")
    return starts.astype(np.intp, casting="same_kind", copy=False)


def _check_within(starts: Any, length: int) -> None:
    if (outside := starts[(starts < 0) | (starts >= length)]).size:
        raise OutOfRangeError(f"index {int(outside[0])} is not within 0 to {length - 1}")


def reduceat(
    function: np.ufunc, array: Any, indices: Any, axis: int = 0, dtype: Any = None, out: Any = None
) -> Any:
    x, total = _folding.prepared(function, array, dtype, out)
    if x.ndim == 0:
        raise TypeError("cannot reduceat on a scalar")
    axis, starts = normalize_axis_index(axis, x.ndim), _starts(indices)
    if not starts.size:
        return into(out, x.take(starts, axis).astype(total))
    if total.kind == "b":
        x = x.astype(total, copy=False)
    pointers = np.append(starts, x.shape[axis])
    gaps = np.diff(pointers)
    # This is positive only if the starts rise and lie on the axis, so one wait tells both.
    least = int(np.minimum(gaps.min(), starts[0] + 1))
    if least <= 0:
        _check_within(starts, x.shape[axis])
    if least < 0:
        x, pointers = _laid_end_to_end(x, axis, starts, np.maximum(gaps, 1))
    totals = _totals(function, total, x, axis, asarray(pointers, device=x.device))
    if least == 0:
        # In NumPy, a segment with no elements gives the element at its start.
        is_empty = (gaps == 0)[(..., *[None] * (x.ndim - 1 - axis))]
        totals = OURS[np.where](is_empty, x.take(starts, axis).astype(totals.dtype), totals)
    return into(out, totals.astype(total, copy=False))


def _laid_end_to_end(x: ndarray, axis: int, starts: Any, lengths: Any) -> tuple[ndarray, Any]:
    """Copies segments that may overlap. Returns them one after another, and their pointers."""
    pointers = np.append(0, lengths.cumsum())
    shifts = asarray(np.repeat(starts - pointers[:-1], lengths), device=x.device)
    return x.take(OURS[np.arange](len(shifts), device=x.device) + shifts, axis), pointers


def _totals(function: np.ufunc, total: DType, x: ndarray, axis: int, pointers: ndarray) -> Any:
    """The total from each pointer to the next. An empty segment may give anything."""
    if (reduction := _folding.reduction_op(function, total)) is not None:
        return holding(one(_SEGMENT_OPS[reduction], x._read(), pointers._read(), axis=axis))
    # The other functions have no kernel. A segment's total is the last of its running results.
    rows = x.swapaxes(0, axis)
    owners = pointers.searchsorted(OURS[np.arange](len(rows), device=x.device), "right")
    running = _folding.doubled(function, rows, owners[(..., *[None] * (x.ndim - 1))])
    return running[pointers[1:] - 1].swapaxes(0, axis)
