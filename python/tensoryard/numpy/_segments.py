"""A ufunc's reduceat, which combines the elements between each index and the next."""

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
    # The segments' rows are laid end to end, and these say where each segment begins among them.
    lengths = np.maximum(gaps, 1)
    pointers = np.append(0, lengths.cumsum())
    if (gaps > 0).all():
        terms = rows[starts[0] :]
    else:
        shifts = converted(starts - pointers[:-1], None, rows.device)[_numbers(pointers, rows)]
        terms = rows[shifts + OURS[np.arange](len(shifts), device=rows.device)]
    if function is np.add and rows.dtype.kind in "iuf":
        return _sums(terms.reshape(len(terms), -1), pointers).reshape(-1, *rows.shape[1:])
    if function in (np.maximum, np.minimum):
        # To take a segment's first row twice changes no extreme.
        extremes = terms[pointers[:-1]]
        _folding.at(function, extremes, _numbers(pointers, rows), terms)
        return extremes
    groups = _numbers(pointers, rows)[(..., *[None] * (terms.ndim - 1))]
    return _folding.doubled(function, terms, groups, lengths.max())[pointers[1:] - 1]


def _numbers(pointers: HostArray, beside: ndarray) -> Any:
    """For each row, the number of its segment."""
    is_first = OURS[np.zeros](pointers[-1], bool, device=beside.device)
    is_first[pointers[1:-1]] = True
    return is_first.cumsum()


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
