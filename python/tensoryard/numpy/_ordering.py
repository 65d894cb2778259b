"""Sorting and searching."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tensoryard._arrays._scalars import scalar_beside
from tensoryard._errors import InvalidArgumentError
from tensoryard._functions._ops import one
from tensoryard.numpy._conversion import ours, read
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._ndarray import holding, ndarray, result
from tensoryard.numpy._picking import take_along_axis
from tensoryard.numpy._registry import UnsupportedError


def _lines(a: Any, axis: int | None, fields: Any = None) -> tuple[ndarray, int]:
    if fields is not None:
        raise UnsupportedError("sorting by fields")
    x = ours(a)
    return (x.ravel(), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))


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
    x, axis = _lines(a if np.ndim(a) else np.ravel(ours(a)), axis, order)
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
    """It sorts fully. For the few largest or smallest, tensoryard.top_k is quicker."""
    x, axis = _lines(a, axis, order)
    _ranks(kth, x.shape[axis])
    return argsort(x, axis)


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
