"""A ufunc's reduceat, which combines the elements between each index and the next.

Indices are worked on where they are, on the host or in the daemon. NumPy's functions take either.
"""

from typing import Any, NamedTuple

import numpy as np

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
# For each function that skips NaN: the one that does not, and a value that every other beats.
_SKIPPING_NAN: dict[np.ufunc, tuple[np.ufunc, float]] = {
    np.fmax: (np.maximum, -np.inf),
    np.fmin: (np.minimum, np.inf),
}


class _Spacing(NamedTuple):
    """The first and the last start, and the extremes of the gaps between starts."""

    first: int
    last: int
    least_gap: int
    largest_gap: int

    @classmethod
    def of(cls, starts: Any, length: int) -> "_Spacing":
        """For starts that are in the daemon, this waits for it once."""
        gaps = starts[1:] - starts[:-1] if len(starts) > 1 else length - starts
        return cls(*np.stack([starts[0], starts[-1], gaps.min(), gaps.max()]).tolist())


def _starts(indices: Any) -> Any:
    starts = indices
    if not isinstance(indices, ndarray):
        starts = np.asarray(indices, None if np.size(indices) else np.intp)
    if starts.ndim != 1:
        raise InvalidArgumentError(f"reduceat needs a vector of indices, got {starts.shape}")
    return starts.astype(np.intp, casting="same_kind", copy=False)


def _check_within(starts: Any, length: int) -> None:
    if (outside := starts[(starts < 0) | (starts >= length)]).size:
        raise OutOfRangeError(f"reduceat: index {int(outside[0])} is not within 0 to {length - 1}")


def reduceat(
    function: np.ufunc, array: Any, indices: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    x, total = _folding.prepared(function, array, dtype, out)
    if x.ndim == 0:
        raise TypeError("cannot reduceat on a scalar")
    axis, starts = _folding.only_axis(axis, x.ndim, "reduceat"), _starts(indices)
    if not starts.size:
        return into(out, x.take(starts, axis).astype(total))
    if total.kind == "b":
        x = x.astype(total, copy=False)
    length, spacing = x.shape[axis], _Spacing.of(starts, x.shape[axis])
    if spacing.least_gap < 0 or spacing.first < 0 or spacing.last >= length:
        _check_within(starts, length)
    if 0 < spacing.least_gap == spacing.largest_gap:
        totals = _even_totals(function, total, x.swapaxes(0, axis), spacing).swapaxes(0, axis)
        return into(out, totals)
    pointers: Any = np.append(starts, length)
    if spacing.least_gap < 0:
        x, pointers = _laid_end_to_end(x, axis, starts, np.maximum(np.diff(pointers), 1))
    totals = _totals(function, total, x, axis, asarray(pointers, device=x.device))
    if spacing.least_gap == 0:
        # In NumPy, a segment with no elements gives the element at its start.
        is_empty = (np.diff(pointers) == 0)[(..., *[None] * (x.ndim - 1 - axis))]
        totals = OURS[np.where](is_empty, x.take(starts, axis).astype(totals.dtype), totals)
    return into(out, totals.astype(total, copy=False))


def _even_totals(function: np.ufunc, total: DType, rows: ndarray, spacing: _Spacing) -> Any:
    """Segments of one length are a view, which an ordinary reduction reads where it lies."""
    even = rows[spacing.first : spacing.last]
    even = even.reshape(len(even) // spacing.least_gap, spacing.least_gap, *rows.shape[1:])
    parts = [_folding.reduce(function, each, 1) for each in (even, rows[None, spacing.last :])]
    return OURS[np.concatenate](parts).astype(total, copy=False)


def _laid_end_to_end(x: ndarray, axis: int, starts: Any, lengths: Any) -> tuple[ndarray, ndarray]:
    """Copies segments that may overlap. Returns them one after another, and their pointers."""
    pointers = np.append(0, lengths.cumsum())
    places = OURS[np.arange](int(pointers[-1]), device=x.device)
    shifts, pointers = (
        asarray(each, device=x.device) for each in (starts - pointers[:-1], pointers)
    )
    return x.take(places + shifts.take(pointers[1:].searchsorted(places, "right")), axis), pointers


def _totals(function: np.ufunc, total: DType, x: ndarray, axis: int, pointers: ndarray) -> Any:
    """The total from each pointer to the next. An empty segment may give anything."""
    if function in _SKIPPING_NAN:
        plain, loser = _SKIPPING_NAN[function]
        if x.dtype.kind in "biu":
            return _totals(plain, total, x, axis, pointers)
        best = _totals(plain, total, function(x, loser), axis, pointers)
        is_nan = OURS[np.isnan](x)
        is_all_nan = _totals(np.logical_and, is_nan.dtype, is_nan, axis, pointers)
        return np.where(is_all_nan, np.nan, best)
    if (reduction := _folding.reduction_op(function, total)) is not None:
        return holding(one(_SEGMENT_OPS[reduction], x._read(), pointers._read(), axis=axis))
    # The other functions have no kernel. A segment's total is the last of its running results.
    rows = x.swapaxes(0, axis)
    owners = pointers.searchsorted(OURS[np.arange](len(rows), device=x.device), "right")
    running = _folding.scanned(function, rows, owners[(..., *[None] * (x.ndim - 1))])
    return running[pointers[1:] - 1].swapaxes(0, axis)
