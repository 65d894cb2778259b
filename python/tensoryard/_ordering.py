"""Sorting, searching and sets."""

from typing import Literal, NamedTuple

import numpy as np

from tensoryard._array import Array
from tensoryard._errors import InvalidArgumentError
from tensoryard._ops import Operand, as_array, call, one

__all__ = [
    "TopKResult", "UniqueAllResult", "UniqueCountsResult", "UniqueInverseResult", "argmax",
    "argmin", "argsort", "isin", "nonzero", "searchsorted", "sort", "top_k", "unique_all",
    "unique_counts", "unique_inverse", "unique_values",
]  # fmt: skip


class TopKResult(NamedTuple):
    values: Array
    indices: Array


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def sort(x: Operand, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    return one("sort", x, axis=axis, descending=descending)


def argsort(
    x: Operand, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> Array:
    """Always stable."""
    return one("argsort", x, axis=axis, descending=descending)


def top_k(x: Operand, /, k: int, axis: int = -1, largest: bool = True) -> TopKResult:
    """The k largest values, in order, and where they are. Ties go to the lowest index."""
    return TopKResult(*call("top_k", x, k=k, axis=axis, largest=bool(largest)))


def argmax(x: Operand, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return one("argmax", x, axis=axis, keepdims=keepdims)


def argmin(x: Operand, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return one("argmin", x, axis=axis, keepdims=keepdims)


def nonzero(x: Operand, /) -> tuple[Array, ...]:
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
    found = one("isin", x1, x2)
    return one("logical_not", found) if invert else found


def unique_values(x: Operand, /) -> Array:
    return one("unique_values", x)


def unique_all(x: Operand, /) -> UniqueAllResult:
    return UniqueAllResult(*call("unique_all", x))


def unique_counts(x: Operand, /) -> UniqueCountsResult:
    return UniqueCountsResult(*call("unique_counts", x))


def unique_inverse(x: Operand, /) -> UniqueInverseResult:
    unique = unique_all(x)
    return UniqueInverseResult(unique.values, unique.inverse_indices)
