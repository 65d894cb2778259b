"""Products of vectors, matrices and tensors."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tensoryard._errors import InvalidArgumentError
from tensoryard._functions._ops import one
from tensoryard.numpy import _layout
from tensoryard.numpy._conversion import array, into, ours, read
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._ndarray import holding, ndarray, result
from tensoryard.numpy._registry import OURS, UnsupportedError
from tensoryard.numpy._views import moveaxis


def merged_into_matrices(x: Any, shape: tuple[int, ...], start: int, middle: int) -> Any:
    """x as matrices, whose rows are its axes from `start` to before `middle`.

    If that takes a copy, it is made by rows or by columns, whichever reads x in longer runs.
    """
    where = _, extents, strides = x._where()
    if start < middle < x.ndim and _layout.reshaped(where, shape) is None:
        down, across = ((abs(strides[axis]), -extents[axis]) for axis in (middle - 1, -1))
        if down < across:
            swapped = x.transpose([*range(start), *range(middle, x.ndim), *range(start, middle)])
            return swapped.reshape((*shape[:-2], shape[-1], shape[-2])).mT
    return x.reshape(shape)


@mirror
def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    x, y = ours(a), ours(b)
    own, theirs = (range(-axes, 0), range(axes)) if isinstance(axes, (int, np.integer)) else axes
    own, theirs = normalize_axis_tuple(own, x.ndim), normalize_axis_tuple(theirs, y.ndim)
    terms = [x.shape[axis] for axis in own]
    if terms != [y.shape[axis] for axis in theirs]:
        raise InvalidArgumentError(f"the axes {axes} of shapes {x.shape} and {y.shape} differ")
    x, y = moveaxis(x, own, range(-len(own), 0)), moveaxis(y, theirs, range(len(own)))
    rows, columns = x.shape[: x.ndim - len(own)], y.shape[len(own) :]
    count = math.prod(terms)
    x = merged_into_matrices(x, (math.prod(rows), count), 0, len(rows))
    y = merged_into_matrices(y, (count, math.prod(columns)), 0, len(own))
    return (x @ y).reshape((*rows, *columns))


@mirror
def dot(a: Any, b: Any, out: Any = None) -> Any:
    x, y = ours(a), ours(b)
    if (rank := y.ndim) == 0 or x.ndim == 0:
        return into(out, x * y)
    return into(out, x @ y if rank <= 2 else tensordot(x, y, (-1, -2)))


def _as_vector(a: Any) -> Any:
    x = ours(a)
    return x if x.ndim == 1 else x.ravel()


@mirror
def vdot(a: Any, b: Any, /) -> Any:
    x, y = map(_as_vector, (a, b))
    return result(one("vecdot", read(x), read(y))) if x.dtype.kind == "c" else x @ y


@mirror
def inner(a: Any, b: Any, /) -> Any:
    x, y = ours(a), ours(b)
    return x * y if 0 in (x.ndim, y.ndim) else tensordot(x, y, (-1, -1))[()]


@mirror
def outer(a: Any, b: Any, out: Any = None) -> Any:
    x, y = map(_as_vector, (a, b))
    return OURS[np.multiply](x[:, None], y, out=out)


@mirror
def kron(a: Any, b: Any) -> Any:
    rank = max(np.ndim(a), np.ndim(b))
    x, y = (array(each, copy=None, ndmin=rank) for each in (a, b))
    # Each axis of x is followed by the same axis of y.
    product = x[(slice(None), None) * rank] * y[(None, slice(None)) * rank]
    return product.reshape([m * n for m, n in zip(x.shape, y.shape, strict=True)])


@mirror
def trace(
    a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None
) -> Any:
    return ours(a).diagonal(offset, axis1, axis2).sum(-1, dtype, out)


@mirror
def cross(
    a: Any, b: Any, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    x: ndarray = moveaxis(ours(a), axisa, -1)
    y: ndarray = moveaxis(ours(b), axisb, -1)
    if x.shape[-1] != 3 or y.shape[-1] != 3:
        raise UnsupportedError("cross products of other than three components")
    return moveaxis(holding(one("cross", read(x), read(y))), -1, axisc)
