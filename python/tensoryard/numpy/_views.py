"""The functions that give views. None of them sends a command, unless it has to copy."""

import itertools
import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tensoryard._errors import InvalidArgumentError
from tensoryard.numpy import _layout
from tensoryard.numpy._conversion import ours
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._ndarray import holding, ndarray, scalar


@mirror
def reshape(a: Any, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> Any:
    x = ours(a)
    if order != "C":
        if order.upper() == "K":
            raise InvalidArgumentError("order 'K' is not permitted for reshaping")
        if order.upper() == "F" or x._order_for(order) is not None:
            reverse = _layout.stand_in(x.shape).reshape(shape).shape[::-1]
            return reshape(x.T, reverse, copy=copy).T
    new_shape = _layout.stand_in(x.shape).reshape(shape).shape
    if type(x) is scalar and not new_shape:
        return x
    layout = None if copy else _layout.reshaped(x._where(), new_shape)
    if layout is not None:
        return x._viewed(layout)
    if copy is False:
        raise InvalidArgumentError("Unable to avoid creating a copy while reshaping")
    return holding(x._read()._apply("reshape", shape=new_shape))


@mirror
def ravel(a: Any, order: str = "C") -> Any:
    x = ours(a)
    if order != "C" and (axes := x._order_for(order)) is not None:
        x = transpose(x, axes)
    return reshape(x if x.flags.c_contiguous else x.copy(), -1 if x.size else 0)


@mirror
def transpose(a: Any, axes: Any = None) -> Any:
    x = ours(a)
    if axes is None:
        return x.T
    order = normalize_axis_tuple(axes, x.ndim)
    if len(order) != x.ndim:
        raise InvalidArgumentError(f"axes {axes} don't match an array of shape {x.shape}")
    return x._viewed(_layout.permuted(x._where(), order))


@mirror
def swapaxes(a: Any, axis1: int, axis2: int) -> Any:
    x = ours(a)
    order = list(range(x.ndim))
    first, second = (normalize_axis_index(each, x.ndim) for each in (axis1, axis2))
    order[first], order[second] = second, first
    return x._viewed(_layout.permuted(x._where(), order))


@mirror
def matrix_transpose(x: Any, /) -> Any:
    if (x := ours(x)).ndim < 2:
        raise InvalidArgumentError(f"a matrix has at least 2 axes, got shape {x.shape}")
    return swapaxes(x, -1, -2)


@mirror
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    x = ours(a)
    rank = x.ndim
    moved = normalize_axis_tuple(source, rank, "source")
    places = normalize_axis_tuple(destination, rank, "destination")
    if len(moved) != len(places):
        raise InvalidArgumentError(
            f"source {source} and destination {destination} differ in length"
        )
    order = [axis for axis in range(rank) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return x._viewed(_layout.permuted(x._where(), order))


@mirror
def rollaxis(a: Any, axis: int, start: int = 0) -> Any:
    x = ours(a)
    axis = normalize_axis_index(axis, x.ndim)
    before = normalize_axis_index(start + x.ndim if start < 0 else start, x.ndim + 1)
    return moveaxis(x, axis, before - (axis < before))


@mirror
def squeeze(a: Any, axis: Any = None) -> Any:
    x = ours(a)
    shape = _layout.stand_in(x.shape).squeeze(axis).shape
    return x if shape == x.shape else reshape(x, shape)


@mirror
def expand_dims(a: Any, axis: Any = 0) -> Any:
    x = ours(a)
    return reshape(x, np.expand_dims(_layout.stand_in(x.shape), axis).shape)


@mirror
def flip(m: Any, axis: Any = None) -> Any:
    x = ours(m)
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    return x[tuple([slice(None, None, -1 if each in axes else 1) for each in range(x.ndim)])]


@mirror
def fliplr(m: Any) -> Any:
    return flip(m, 1)


@mirror
def flipud(m: Any) -> Any:
    return flip(m, 0)


@mirror
def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Any:
    x = ours(m)[...]
    first, second = normalize_axis_tuple(axes, x.ndim)
    for _ in range(k % 4):
        x = swapaxes(flip(x, second), first, second)
    return x


@mirror
def broadcast_to(array: Any, shape: Any) -> Any:
    x = ours(array)
    return x._viewed(_layout.broadcast(x._where(), _layout.stand_in(shape).shape), writeable=False)


@mirror
def broadcast_arrays(*args: Any) -> Any:
    """Those that had to be broadcast are read-only."""
    arrays = [ours(each) for each in args]
    shape = np.broadcast_shapes(*[x.shape for x in arrays])
    return tuple([x[...] if x.shape == shape else broadcast_to(x, shape) for x in arrays])


def _with_rank(arrays: tuple[Any, ...], keys: list[Any]) -> Any:
    """`keys` has the index that adds the missing axes, for each rank that is too low."""
    made = [x[keys[x.ndim]] if x.ndim < len(keys) else x for x in map(ours, arrays)]
    return made[0] if len(made) == 1 else tuple(made)


@mirror
def atleast_1d(*arys: Any) -> Any:
    return _with_rank(arys, [None])


@mirror
def atleast_2d(*arys: Any) -> Any:
    return _with_rank(arys, [(None, None), None])


@mirror
def atleast_3d(*arys: Any) -> Any:
    return _with_rank(arys, [(None, None, None), (None, ..., None), (..., None)])


def diagonal_of(x: ndarray, above: int, rows: int, columns: int, writeable: bool) -> ndarray:
    if x.ndim < 2:
        raise InvalidArgumentError(f"a diagonal needs at least 2 axes, got shape {x.shape}")
    rows, columns = normalize_axis_tuple((rows, columns), x.ndim)
    return x._viewed(_layout.diagonal(x._where(), above, rows, columns), writeable)


@mirror
def diagonal(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return diagonal_of(ours(a), offset, axis1, axis2, writeable=False)


def along(x: ndarray, axis: int, key: Any) -> ndarray:
    """x, indexed on one axis."""
    axis = normalize_axis_index(axis, x.ndim)
    return x[(*[slice(None)] * axis, key) if axis else key]


@mirror
def unstack(x: Any, /, *, axis: int = 0) -> Any:
    return tuple(moveaxis(x, axis, 0))


@mirror
def array_split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    x = ours(ary)
    cuts = np.asarray(indices_or_sections)
    if cuts.ndim == 0:
        if (count := int(cuts)) <= 0:
            raise InvalidArgumentError(f"the number of sections must be above 0, got {count}")
        least, longer = divmod(x.shape[axis], count)
        cuts = np.array([i * least + min(i, longer) for i in range(1, count)], int)
    bounds = itertools.pairwise([0, *cuts.tolist(), None])
    return [along(x, axis, slice(start, stop)) for start, stop in bounds]


@mirror
def split(ary: Any, indices_or_sections: Any, axis: int = 0) -> Any:
    x = ours(ary)
    if np.ndim(indices_or_sections) == 0 and x.shape[axis] % operator.index(indices_or_sections):
        raise InvalidArgumentError(
            f"{x.shape[axis]} does not split into {indices_or_sections} equal parts"
        )
    return array_split(x, indices_or_sections, axis)


def _split_along(ary: Any, sections: Any, axis: int, least_rank: int) -> Any:
    if (x := ours(ary)).ndim < least_rank:
        raise InvalidArgumentError(f"this split needs {least_rank} axes, got shape {x.shape}")
    return split(x, sections, min(axis, x.ndim - 1))


@mirror
def hsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _split_along(ary, indices_or_sections, 1, 1)


@mirror
def vsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _split_along(ary, indices_or_sections, 0, 2)


@mirror
def dsplit(ary: Any, indices_or_sections: Any) -> Any:
    return _split_along(ary, indices_or_sections, 2, 3)


def _overlap(a: Any, b: Any, test: Any, max_work: Any) -> bool:
    if not (isinstance(a, ndarray) and isinstance(b, ndarray)):
        return not any(isinstance(x, ndarray) for x in (a, b)) and bool(test(a, b))
    layouts = a._where(), b._where()
    if a._tensor() is not b._tensor() or 0 in (a.size, b.size):
        return False
    # NumPy solves this from addresses alone, so this memory is never touched.
    memory = np.empty(math.prod(a._tensor().shape), np.uint8)
    views = [np.ndarray(shape, np.uint8, memory, at, strides) for at, shape, strides in layouts]
    return bool(test(*views) if max_work is None else test(*views, max_work))


@mirror
def shares_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    """Whether a write to one can change the other."""
    return _overlap(a, b, np.shares_memory, max_work)


@mirror
def may_share_memory(a: Any, b: Any, /, max_work: Any = None) -> bool:
    return _overlap(a, b, np.may_share_memory, max_work)
