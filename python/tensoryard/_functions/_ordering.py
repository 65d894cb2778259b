"""Sorting, searching and sets."""

from typing import Literal, NamedTuple

import numpy as np

from tensoryard._arrays._array import Array
from tensoryard._errors import InvalidArgumentError
from tensoryard._functions._ops import Operand, as_array, call, one

__all__ = [
    "TopKResult", "UniqueAllResult", "UniqueCountsResult", "UniqueInverseResult", "argmax",
    "argmin", "argsort", "isin", "nonzero", "searchsorted", "sort", "top_k", "unique_all",
    "unique_counts", "unique_inverse", "unique_values",
]  # fmt: skip


class TopKResult(NamedTuple):
    """What `top_k` gives: the values, and their indices along the axis."""

    values: Array
    indices: Array


class UniqueAllResult(NamedTuple):
    """What `unique_all` gives."""

    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    """What `unique_counts` gives."""

    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    """What `unique_inverse` gives."""

    values: Array
    inverse_indices: Array


def sort(x: Operand, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """The values in order along an axis, with NaN as the largest.

    >>> print(ty.sort([3, 1, 2], descending=True))
    [3 2 1]
    """
    return one("sort", x, axis=axis, descending=descending)


def argsort(
    x: Operand, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> Array:
    """The indices that sort x along an axis. Equal values always keep their order.

    >>> print(ty.argsort([30, 10, 20]))
    [1 2 0]
    """
    return one("argsort", x, axis=axis, descending=descending)


def top_k(x: Operand, /, k: int, axis: int = -1, largest: bool = True) -> TopKResult:
    """The k largest values, in order, and where they are. Ties go to the lowest index.

    >>> print(*ty.top_k([5, 9, 1, 7], 2))
    [9 7] [1 3]
    """
    return TopKResult(*call("top_k", x, k=k, axis=axis, largest=bool(largest)))


def argmax(x: Operand, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The index of the first largest value or NaN, along an axis or in the flat array.

    >>> print(ty.argmax([3, 9, 2]))
    1
    """
    return one("argmax", x, axis=axis, keepdims=keepdims)


def argmin(x: Operand, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    """The index of the first smallest value or NaN, along an axis or in the flat array.

    >>> print(ty.argmin([3, 9, 2]))
    2
    """
    return one("argmin", x, axis=axis, keepdims=keepdims)


def nonzero(x: Operand, /) -> tuple[Array, ...]:
    """The indices of the elements that are not zero, as an array for each axis.

    >>> print(*ty.nonzero([[0, 5], [7, 0]]))
    [0 1] [1 0]
    """
    x = as_array(x)
    rows = one("nonzero", x)
    return tuple(one("slice", rows, starts=[i], stops=[0], steps=[0]) for i in range(x.ndim))


def searchsorted(
    x1: Operand,
    x2: Operand,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Operand | None = None,
) -> Array:
    """Where each value of x2 would go in the vector x1, which is sorted, or sorted by `sorter`.

    `side` says whether that is before or after the values that equal it.

    >>> print(ty.searchsorted([10, 20, 30], [15, 30]))
    [1 2]
    """
    if side not in ("left", "right"):
        raise InvalidArgumentError(f'searchsorted: side is "left" or "right", not {side!r}')
    if sorter is not None:
        wanted, given = (x.shape if isinstance(x, Array) else np.shape(x) for x in (x1, sorter))
        if given != wanted:
            raise InvalidArgumentError(
                f"searchsorted: the sorter needs the shape {wanted}, got {given}"
            )
        x1 = one("take", x1, sorter)
    return one("searchsorted", x1, x2, right=side == "right")


def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Array:
    """Whether each element of x1 is among those of x2.

    >>> print(ty.isin([1, 2, 3], [3, 1]))
    [ True False  True]
    """
    found = one("isin", x1, x2)
    return one("logical_not", found) if invert else found


def unique_values(x: Operand, /) -> Array:
    """The distinct values, ascending. Each NaN is distinct.

    >>> print(ty.unique_values([3, 1, 3]))
    [1 3]
    """
    return one("unique_values", x)


def unique_all(x: Operand, /) -> UniqueAllResult:
    """The distinct values, where each first occurs, which each element is, and their counts.

    >>> print(*ty.unique_all([3, 1, 3]))
    [1 3] [1 0] [1 0 1] [1 2]
    """
    return UniqueAllResult(*call("unique_all", x))


def unique_counts(x: Operand, /) -> UniqueCountsResult:
    """The distinct values, ascending, and how often each occurs.

    >>> print(*ty.unique_counts([3, 1, 3]))
    [1 3] [1 2]
    """
    return UniqueCountsResult(*call("unique_counts", x))


def unique_inverse(x: Operand, /) -> UniqueInverseResult:
    """The distinct values, ascending, and for each element the index of its value among them.

    >>> print(*ty.unique_inverse([3, 1, 3]))
    [1 3] [1 0 1]
    """
    unique = unique_all(x)
    return UniqueInverseResult(unique.values, unique.inverse_indices)
