"""A ufunc's reduceat, which combines the elements between each index and the next."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tensoryard._dtypes import HostArray
from tensoryard._errors import InvalidArgumentError, OutOfRangeError
from tensoryard._functions._ops import one
from tensoryard.numpy import _folding
from tensoryard.numpy._conversion import converted, into
from tensoryard.numpy._ndarray import holding, ndarray
from tensoryard.numpy._registry import OURS
from tensoryard.numpy._views import moveaxis
from tensoryard.numpy.lib.stride_tricks import sliding_window_view

# Segments are totalled in groups, each padded to its longest. The calls for one more group take
# about as long as the daemon takes to pass over this many elements of padding.
_ELEMENTS_WORTH_A_GROUP = 1 << 19


def _starts(indices: Any, length: int) -> HostArray:
    starts = np.asarray(indices, None if np.size(indices) else np.intp)
    if starts.ndim != 1:
        raise InvalidArgumentError(f"reduceat needs a vector of indices, got {starts.shape}")
    starts = starts.astype(np.intp, casting="same_kind", copy=False)
    if starts.size and not 0 <= starts.min() <= starts.max() < length:
        outside = starts[(starts < 0) | (starts >= length)][0]
        raise OutOfRangeError(f"index {outside} is not within 0 to {length - 1}")
    return starts


def reduceat(
    function: np.ufunc, array: Any, indices: Any, axis: int = 0, dtype: Any = None, out: Any = None
) -> Any:
    x, total = _folding.prepared(function, array, dtype, out)
    if x.ndim == 0:
        raise TypeError("cannot reduceat on a scalar")
    rows = moveaxis(x, axis, 0).astype(total, copy=False)
    starts = _starts(indices, len(rows))
    if starts.size and rows.size:
        totals = _totals(function, rows, starts).astype(total, copy=False)
    else:
        totals = OURS[np.empty]((len(starts), *rows.shape[1:]), total, device=x.device)
    return into(out, moveaxis(totals, 0, axis))


def _totals(function: np.ufunc, rows: ndarray, starts: HostArray) -> Any:
    gaps = np.diff(starts, append=len(rows))
    if gaps[0] > 0 and (gaps[:-1] == gaps[0]).all():
        even = rows[starts[0] : starts[-1]].reshape(len(starts) - 1, gaps[0], *rows.shape[1:])
        parts = even, rows[None, starts[-1] :]
        return OURS[np.concatenate]([_folding.reduce(function, each, 1) for each in parts])
    if function is np.add and rows.dtype.kind in "iuf" and (gaps > 0).all():
        terms, pointers = rows[starts[0] :], np.append(0, gaps.cumsum())
        return _sums(terms.reshape(len(terms), -1), pointers).reshape(-1, *rows.shape[1:])
    lengths = np.maximum(gaps, 1)
    totals = OURS[np.empty]((len(starts), *rows.shape[1:]), rows.dtype, device=rows.device)
    for members in _groups(lengths, rows.size // len(rows)):
        totals[members] = _of_windows(function, rows, starts[members], lengths[members])
    # A lone row stays as it is, though hypot or gcd with the identity would drop its sign.
    if (lone := np.flatnonzero(lengths == 1)).size:
        totals[lone] = rows[starts[lone]]
    return totals


def _groups(lengths: HostArray, row_size: int) -> Iterator[HostArray]:
    """The numbers of the segments, in groups that waste little if all take the longest's room."""
    bits = np.frexp(lengths)[1]
    counts = np.bincount(bits)
    present = np.flatnonzero(counts).tolist()
    while present:
        most = least = present.pop()
        while present and (int(counts[present[-1]]) * row_size << most) <= _ELEMENTS_WORTH_A_GROUP:
            least = present.pop()
        yield np.flatnonzero((bits >= least) & (bits <= most))


def _of_windows(function: np.ufunc, rows: ndarray, starts: HostArray, lengths: HostArray) -> Any:
    """The totals of some segments, each taken from a window that is as long as the longest."""
    width = int(lengths.max())
    firsts = np.minimum(starts, len(rows) - width)
    windows = moveaxis(sliding_window_view(rows, width, 0), -1, 1)[firsts]
    # The narrowest dtype makes the mask quickest.
    dtype, across = np.min_scalar_type(width), (..., *[None] * (rows.ndim - 1))
    skipped, counts = (
        converted(each.astype(dtype)[:, None][across], None, rows.device)
        for each in (starts - firsts, lengths)
    )
    # A place before the segment wraps around to beyond its end.
    is_inside = OURS[np.arange](width, dtype=dtype, device=rows.device)[across] - skipped < counts
    if function.identity is not None:
        return _folding.reduce(function, windows, 1, rows.dtype, where=is_inside)
    # The functions without an identity are extremes, which may take a row twice.
    return _folding.reduce(function, OURS[np.where](is_inside, windows, rows[starts][:, None]), 1)


def _sums(terms: ndarray, pointers: HostArray) -> ndarray:
    """The sums of the rows from each pointer to the next, as a product with a sparse matrix."""
    count, device = len(terms), terms.device
    if terms.shape[1] == 1:
        columns = OURS[np.zeros](count, np.int32, device=device)
        values, dense = terms[:, 0], OURS[np.ones](1, terms.dtype, device=device)
    else:
        columns = OURS[np.arange](count, device=device)
        values, dense = OURS[np.ones](count, terms.dtype, device=device), terms
    starts = converted(pointers, np.int32 if count < 2**31 else None, device)
    return holding(one("csr_matmul", *[each._read() for each in (values, columns, starts, dense)]))
