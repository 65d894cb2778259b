"""Joining arrays, repeating them, and adding or removing slices."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tensoryard._arrays._keys import check_indices
from tensoryard._errors import InvalidArgumentError, OutOfRangeError
from tensoryard._functions._ops import one
from tensoryard.numpy import _layout
from tensoryard.numpy._conversion import array, asarray, into, joined, ours, read
from tensoryard.numpy._creation import empty, ones, zeros
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._ndarray import holding, ndarray
from tensoryard.numpy._views import (
    along,
    atleast_1d,
    atleast_2d,
    atleast_3d,
    broadcast_to,
    moveaxis,
    split,
)


def _parts(arrays: Any) -> list[ndarray]:
    if not hasattr(arrays, "__getitem__"):
        raise TypeError(f"the arrays to join must be a sequence, got {type(arrays).__name__}")
    if not (parts := [ours(each) for each in arrays]):
        raise InvalidArgumentError("need at least one array to join")
    return parts


def _join(op: str, parts: list[ndarray], axis: int, out: Any, dtype: Any, casting: Any) -> Any:
    if dtype is None:
        dtype = np.result_type(*{x.dtype for x in parts}) if out is None else out.dtype
    axis = normalize_axis_index(axis, parts[0].ndim + (op == "stack"))
    arrays = [read(x if x.dtype == dtype else x.astype(dtype, casting=casting)) for x in parts]
    return into(out, holding(joined(op, arrays, axis)))


@mirror
def concatenate(
    arrays: Any,
    /,
    axis: int | None = 0,
    out: Any = None,
    *,
    dtype: Any = None,
    casting: Any = "same_kind",
) -> Any:
    parts = [x.ravel() if axis is None else x for x in _parts(arrays)]
    if parts[0].ndim == 0:
        raise InvalidArgumentError("zero-dimensional arrays cannot be concatenated")
    return _join("concat", parts, axis or 0, out, dtype, casting)


@mirror
def stack(
    arrays: Any, axis: int = 0, out: Any = None, *, dtype: Any = None, casting: Any = "same_kind"
) -> Any:
    return _join("stack", _parts(arrays), axis, out, dtype, casting)


@mirror
def vstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    return _join("concat", [atleast_2d(x) for x in _parts(tup)], 0, None, dtype, casting)


@mirror
def hstack(tup: Any, *, dtype: Any = None, casting: Any = "same_kind") -> Any:
    parts = [atleast_1d(x) for x in _parts(tup)]
    return _join("concat", parts, min(parts[0].ndim - 1, 1), None, dtype, casting)


@mirror
def dstack(tup: Any) -> Any:
    return concatenate([atleast_3d(x) for x in _parts(tup)], 2)


@mirror
def column_stack(tup: Any) -> Any:
    return concatenate([atleast_2d(x).T if x.ndim < 2 else x for x in _parts(tup)], 1)


@mirror
def block(arrays: Any) -> Any:
    def leaves(tree: Any, depth: int) -> list[tuple[int, int]]:
        """The depth and the rank of each array."""
        if isinstance(tree, tuple):
            raise TypeError("only lists arrange blocks, not tuples")
        if not isinstance(tree, list):
            return [(depth, np.ndim(tree))]
        if not tree:
            raise InvalidArgumentError("a list of blocks cannot be empty")
        return [leaf for each in tree for leaf in leaves(each, depth + 1)]

    depths, ranks = zip(*leaves(arrays, 0), strict=True)
    if len(set(depths)) > 1:
        raise InvalidArgumentError(f"the blocks lie at different depths: {sorted(set(depths))}")

    def assembled(tree: Any, axis: int) -> Any:
        if axis == 0:
            return array(tree, ndmin=max(*ranks, depths[0]))
        return concatenate([assembled(each, axis + 1) for each in tree], axis)

    return assembled(arrays, -depths[0])


@mirror
def append(arr: Any, values: Any, axis: int | None = None) -> Any:
    return concatenate([arr, values], axis)


def _flat_if_no_axis(a: Any, axis: int | None) -> tuple[ndarray, int]:
    x = ours(a)
    return (x.ravel(), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))


@mirror
def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    x, axis = _flat_if_no_axis(arr, axis)
    length = x.shape[axis]
    places = np.arange(length)[obj] if isinstance(obj, slice) else np.asarray(obj)
    if places.size and places.dtype.kind not in "biu":
        raise TypeError(f"indices must be integers, got {obj!r}")
    places = np.flatnonzero(places) if places.dtype.kind == "b" else places.astype(np.intp)
    if places.size and not -length <= places.min() <= places.max() <= length:
        raise OutOfRangeError(f"{obj} is out of bounds for axis {axis} with size {length}")
    places = np.where(places < 0, places + length, places)
    added = array(values, x.dtype, copy=None, ndmin=x.ndim)
    if places.size == 1:
        added = moveaxis(added, 0, axis) if places.ndim == 0 else added
        added = broadcast_to(added, (*x.shape[:axis], added.shape[axis], *x.shape[axis + 1 :]))
        before, after = split(x, places.ravel(), axis)
        return concatenate([before, added, after], axis)
    shape = (*x.shape[:axis], places.size, *x.shape[axis + 1 :])
    # Each new slice goes before the old one that has its index, and after earlier new ones.
    places = places.ravel()
    places[places.argsort(kind="stable")] += np.arange(places.size)
    longer = empty(
        (*shape[:axis], length + places.size, *shape[axis + 1 :]), x.dtype, device=x.device
    )
    targets, before = asarray(places, device=x.device), (slice(None),) * axis
    is_old = ones(longer.shape[axis], bool, device=x.device)
    is_old[targets] = False
    longer[(*before, is_old)] = x
    longer[(*before, targets)] = broadcast_to(added, shape)
    return longer


@mirror
def delete(arr: Any, obj: Any, axis: int | None = None) -> Any:
    x, axis = _flat_if_no_axis(arr, axis)
    if isinstance(obj, (int, np.integer)) and not isinstance(obj, bool):
        check_indices(int(obj), x.shape[axis])
        place = int(obj) % x.shape[axis]
        return concatenate([along(x, axis, s) for s in (np.s_[:place], np.s_[place + 1 :])], axis)
    is_kept = ones(x.shape[axis], bool, device=x.device)
    is_kept[list(obj) if isinstance(obj, tuple) else obj] = False
    return along(x, axis, is_kept)


@mirror
def tile(A: Any, reps: Any) -> Any:  # noqa: N803
    x, counts = ours(A), _layout.stand_in(reps).shape
    return holding(x._copied()._apply("tile", repetitions=counts)) if counts else x.copy()


@mirror
def repeat(a: Any, repeats: Any, axis: int | None = None) -> Any:
    x, axis = _flat_if_no_axis(atleast_1d(a), axis)
    if isinstance(repeats, (int, np.integer)):
        return holding(one("repeat", x._copied(), times=int(repeats), axis=axis))
    counts = ours(repeats) if np.size(repeats) else zeros(0, np.intp)
    counts = broadcast_to(counts.astype(np.intp) if counts.dtype == bool else counts, x.shape[axis])
    return holding(one("repeat", x._read(), read(counts), axis=axis))


@mirror
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    x = ours(a)
    if axis is None:
        return roll(x.ravel(), np.sum(np.asarray(shift)), 0).reshape(x.shape)
    totals: dict[int, int] = {}
    axes = normalize_axis_tuple(axis, x.ndim, None, True)
    for amount, each in np.broadcast(np.asarray(shift), axes):
        totals[int(each)] = totals.get(int(each), 0) + int(amount)
    if not totals:
        return x.copy()
    return holding(one("roll", x._read(), shifts=list(totals.values()), axes=list(totals)))


@mirror
def resize(a: Any, new_shape: Any) -> Any:
    x, shape = ours(a).ravel(), _layout.stand_in(new_shape).shape
    if x.size == 0:
        return zeros(shape, x.dtype)
    count = math.prod(shape)
    return tile(x, -(-count // x.size))[:count].reshape(shape)
