"""Distinct values, and arrays as sets."""

import math
from typing import Any, NamedTuple

import numpy as np

from tensoryard._dtypes import TensorType, int64
from tensoryard._functions._ops import call
from tensoryard.numpy._conversion import ours, read
from tensoryard.numpy._creation import ones
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._joining import append, concatenate
from tensoryard.numpy._ndarray import holding, ndarray
from tensoryard.numpy._ordering import comparable, lexsort, sort
from tensoryard.numpy._views import moveaxis


class UniqueAllResult(NamedTuple):
    values: ndarray
    indices: ndarray
    inverse_indices: ndarray
    counts: ndarray


class UniqueCountsResult(NamedTuple):
    values: ndarray
    counts: ndarray


class UniqueInverseResult(NamedTuple):
    values: ndarray
    inverse_indices: ndarray


def _distinct_with(op: str, x: Any) -> list[ndarray]:
    """The op's results. Their shapes follow from the first, so only that is asked for."""
    operand = read(x)
    found = call(op, operand)
    if not found[0]._value.is_traced:
        for each in found[1:]:
            each._value.type = TensorType(int64, found[0].shape)
        if op == "unique_all":
            found[2]._value.type = TensorType(int64, operand.shape)
    return [holding(each) for each in found]


@mirror
def unique_all(x: Any, /) -> Any:
    return UniqueAllResult(*_distinct_with("unique_all", x))


@mirror
def unique_counts(x: Any, /) -> Any:
    return UniqueCountsResult(*_distinct_with("unique_counts", x))


@mirror
def unique_inverse(x: Any, /) -> Any:
    found = unique_all(x)
    return UniqueInverseResult(found.values, found.inverse_indices)


@mirror
def unique_values(x: Any, /) -> Any:
    return holding(read(x)._apply("unique_values"))


def _order_of_rows(table: ndarray) -> Any:
    """Each column costs a sort, so the later ones are left out if the first few decide."""
    leading = 4
    while 4 * leading <= table.shape[1]:
        order = lexsort(table[:, :leading].T[::-1])
        earlier, later = table[order[:-1]], table[order[1:]]
        is_same = earlier == later
        ties = (is_same | np.isnan(earlier) | np.isnan(later))[:, :leading].all(1)
        if not (ties & ~is_same.all(1)).any():
            return order
        leading *= 4
    return lexsort(table.T[::-1])


def _unique_slices(x: ndarray, axis: int) -> UniqueAllResult:
    rows = moveaxis(x, axis, 0)
    table = rows.reshape(len(rows), math.prod(rows.shape[1:]))
    order = _order_of_rows(table) if table.size else np.cumsum(ones(len(rows), int)) - 1
    table = table[order]
    is_first = ones(len(rows), bool)
    is_first[1:] = (table[1:] != table[:-1]).any(1)
    starts = is_first.nonzero()[0]
    inverse: Any = np.empty_like(order)
    inverse[order] = is_first.cumsum() - 1
    counts = np.diff(append(starts, len(rows)))
    return UniqueAllResult(x.take(order[starts], axis), order[starts], inverse, counts)


def _with_one_nan(found: UniqueAllResult) -> UniqueAllResult:
    """The NaNs, which the op keeps apart and puts last, become the first of them."""
    values, indices, inverse, counts = found
    extra = int(np.count_nonzero(np.isnan(values))) - 1
    if extra <= 0:
        return found
    kept = len(values) - extra
    if counts is not None:
        counts = counts[:kept]
        counts[-1] += extra
    if inverse is not None:
        indices, inverse = indices[:kept], inverse.clip(None, kept - 1)
    return UniqueAllResult(values[:kept], indices, inverse, counts)


@mirror
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    x = ours(ar)
    missing: Any = None
    if axis is not None and (x.ndim != 1 or axis not in (0, -1)):
        found = _unique_slices(x, axis)
    else:
        if return_index or return_inverse:
            found = unique_all(x)
        elif return_counts:
            values, counts = unique_counts(x)
            found = UniqueAllResult(values, missing, missing, counts)
        else:
            found = UniqueAllResult(unique_values(x), missing, missing, missing)
        if equal_nan and x.dtype.kind not in "biu":
            found = _with_one_nan(found)
    wanted = (True, return_index, return_inverse, return_counts)
    results = tuple([each for each, is_wanted in zip(found, wanted, strict=True) if is_wanted])
    return results if len(results) > 1 else results[0]


@mirror
def isin(
    element: Any,
    test_elements: Any,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    kind: str | None = None,
) -> Any:
    x = ours(element)
    found = holding(x._read()._with("isin", comparable(test_elements, x, "isin")))
    return (~found)[...] if invert else found


def _distinct(ar: Any, assume_unique: bool) -> Any:
    return ours(ar).ravel() if assume_unique else unique(ar)


@mirror
def union1d(ar1: Any, ar2: Any) -> Any:
    return unique(concatenate([ar1, ar2], None))


@mirror
def intersect1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    both = sort(concatenate([_distinct(ar1, assume_unique), _distinct(ar2, assume_unique)]))
    return both[:-1][both[1:] == both[:-1]]


@mirror
def setdiff1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    x = _distinct(ar1, assume_unique)
    return x[isin(x, ar2, invert=True)]


@mirror
def setxor1d(ar1: Any, ar2: Any, assume_unique: bool = False) -> Any:
    both = concatenate([_distinct(ar1, assume_unique), _distinct(ar2, assume_unique)])
    values, counts = unique_counts(both)
    return values[counts == 1]
