"""Sorting and searching."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tensoryard._arrays._scalars import scalar_beside
from tensoryard._errors import InvalidArgumentError
from tensoryard._functions._ops import one
from tensoryard.numpy._conversion import ours, read
from tensoryard.numpy._creation import arange, zeros
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._ndarray import holding, ndarray, result
from tensoryard.numpy._picking import put_along_axis, take_along_axis
from tensoryard.numpy._registry import UnsupportedError
from tensoryard.numpy._views import broadcast_to

# A smaller array is sorted in less time than the ops that select take to send.
_FEWEST_TO_SELECT = 1 << 13
# Within these two limits, the daemon finds the first few of a line without sorting it.
_LINE_FOR_EACH_SELECTED = 64
_MOST_SELECTED = 4096


def _lines(a: Any, axis: int | None, fields: Any = None) -> tuple[ndarray, int]:
    if fields is not None:
        raise UnsupportedError("sorting by fields")
    x = ours(a)
    return (x.ravel(), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))


def _lines_to_index(a: Any, axis: int | None, fields: Any) -> tuple[ndarray, int]:
    """The functions that give indices take an array of rank 0 for a line of one element."""
    return _lines(a if np.ndim(a) else np.ravel(ours(a)), axis, fields)


@mirror
def argsort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Any:
    """It is always stable. `descending` is the Array API's."""
    x, axis = _lines_to_index(a, axis, order)
    if x.dtype.kind == "c" and not descending:
        # Those with NaN come last: first in the imaginary part, then in the real, then in both.
        return lexsort([x.imag, x.real, np.isnan(x.imag) + 2 * np.isnan(x.real)], axis)
    return holding(one("argsort", x._read(), axis=axis, descending=bool(descending)))


@mirror
def sort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Any:
    """`descending` is the Array API's."""
    x, axis = _lines(a, axis, order)
    if x.dtype.kind == "c":
        return take_along_axis(x, argsort(x, axis, descending=descending), axis)
    return holding(one("sort", x._read(), axis=axis, descending=bool(descending)))


@mirror
def lexsort(keys: Any, axis: int = -1) -> Any:
    if len(keys) == 0:
        raise TypeError("lexsort needs at least one key")
    first, *later = map(ours, keys)
    order = argsort(first, axis)
    for key in later:
        if key.shape != first.shape:
            raise InvalidArgumentError(f"the keys have shapes {first.shape} and {key.shape}")
        order = take_along_axis(order, argsort(take_along_axis(key, order, axis), axis), axis)
    return order


def _ranks(kth: Any, length: int) -> list[int]:
    ranks = np.ravel(np.asarray(kth))
    if ranks.dtype.kind not in "iu":
        raise TypeError(f"kth must be integers, got {kth!r}")
    if length and not np.all((-length <= ranks) & (ranks < length)):
        raise InvalidArgumentError(f"kth({kth}) is out of bounds for a length of {length}")
    return ranks.tolist()


@mirror
def partition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None
) -> Any:
    x, axis = _lines(a, axis, order)
    ranks = _ranks(kth, x.shape[axis])
    if x.dtype.kind == "c" or x.size == 0:
        return sort(x, axis)
    return holding(one("partition", x._read(), kth=ranks, axis=axis))


@mirror
def argpartition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None
) -> Any:
    """It sorts fully, unless every rank is near one end of long lines."""
    x, axis = _lines_to_index(a, axis, order)
    length = x.shape[axis]
    ranks = [rank % max(length, 1) for rank in _ranks(kth, length)]
    if ranks and x.size >= _FEWEST_TO_SELECT and x.dtype.kind != "c":
        least, largest = max(ranks) + 1, length - min(ranks)
        if min(least, largest) <= min(length // _LINE_FOR_EACH_SELECTED, _MOST_SELECTED):
            lines = _with_first_in_order(x.swapaxes(axis, -1), min(least, largest), largest < least)
            return (lines[..., ::-1] if largest < least else lines).swapaxes(axis, -1)
    return argsort(x, axis)


def _with_first_in_order(x: ndarray, count: int, descending: bool) -> Any:
    """A permutation of each last axis, whose first `count` indices are those of argsort."""
    first = holding(one("argsort", x._read(), axis=-1, descending=descending, count=count))
    is_taken = zeros((*x.shape[:-1], count + 1), bool, device=x.device)
    put_along_axis(is_taken, first.clip(max=count), True, -1)
    # The indices that are pushed out of the front go to the places that `first` has left.
    lines = broadcast_to(arange(x.shape[-1], device=x.device), x.shape).copy()
    put_along_axis(lines, sort(first), argsort(~is_taken[..., :count]), -1)
    lines[..., :count] = first
    return lines


def comparable(value: Any, beside: ndarray, op: str) -> Any:
    """The operand of an op that only compares it with an array."""
    return scalar_beside(beside.dtype, value, op) if type(value) is int else read(value)


@mirror
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    if side not in ("left", "right"):
        raise InvalidArgumentError(f"side is 'left' or 'right', got {side!r}")
    x = ours(a)
    if sorter is not None:
        if np.shape(sorter) != x.shape:
            raise InvalidArgumentError(f"the sorter has shape {np.shape(sorter)}, not {x.shape}")
        x = x.take(sorter)
    values = comparable(v, x, "searchsorted")
    return result(x._read()._with("searchsorted", values, right=side == "right"))
