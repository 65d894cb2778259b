"""Parsing what stands between the brackets of an index: slices, and the arrays that pick."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tensoryard._arrays._masks import indices_of, is_mask, mask_beside
from tensoryard._dtypes import HostArray
from tensoryard._errors import InvalidArgumentError, OutOfRangeError
from tensoryard._programs._tracing import current_trace
from tensoryard._programs._trees import plain
from tensoryard._sessions._shapes import Shape

if TYPE_CHECKING:
    from tensoryard._arrays._array import Argument, Array
    from tensoryard._arrays._value import Value

# The starts, stops and steps of the slice op.
Ranges = tuple[list[int], list[int], list[int]]

_ALL = slice(None)
_INTEGERS = (int, np.int64, np.int32)
# Beyond any extent, and within 64 bits.
_FAR = 1 << 62


class Selection(NamedTuple):
    starts: list[int]
    stops: list[int]
    steps: list[int]
    # Where, in the result, each None puts an axis of length 1.
    new_axes: list[int]
    # The integers that are arrays, by their axes.
    scalars: dict[int, Array]

    def is_whole(self) -> bool:
        ranges = zip(self.starts, self.stops, self.steps, strict=True)
        return all(each == (0, _FAR, 1) for each in ranges)

    def rank_from(self, rank: int) -> int:
        """The rank of what it selects from an array of this rank."""
        return rank - self.steps.count(0) + len(self.new_axes)

    def apply(self, x: Array, *values: Argument) -> Array:
        """Slices x, or assigns the values to the slice."""
        ranges = {"starts": self.starts, "stops": self.stops, "steps": self.steps}
        if not self.scalars:
            return x._with("assign_slice" if values else "slice", *values, **ranges)
        op = "assign_at" if values else "slice_at"
        return x._with(op, *values, *self.scalars.values(), axes=tuple(self.scalars), **ranges)


class Picks(NamedTuple):
    """The arrays in a key, as integer indices into the view that the rest of the key gives."""

    indices: list[Array]
    axes: list[int]
    # Where, in the result, the indices' own axes go.
    place: int
    # The rank that the indices have when they are broadcast together.
    rank: int
    # Whether they broadcast together however many of a mask's flags are true.
    fit_any_count: bool


def _bounded(index: Any, default: int = 0) -> int:
    return default if index is None else max(-_FAR, min(operator.index(index), _FAR))


def host_indices(item: Any) -> HostArray:
    """Lists with nothing in them count as integers."""
    indices = np.asarray(item)
    return indices.astype(np.int64) if isinstance(item, list) and indices.size == 0 else indices


def _item(x: Array, item: Any) -> Any:
    """One of None, `...`, a slice, an int, or an array of integers or bools, ours or NumPy's."""
    if item is None or item is Ellipsis or isinstance(item, slice) or type(item) is int:
        return item
    if not isinstance(item := plain(item), type(x)):
        if hasattr(item, "__index__") and not isinstance(item, bool | np.ndarray):
            return operator.index(item)
        item = host_indices(item)
    if item.dtype.kind not in "biu":
        given = item._describe() if isinstance(item, type(x)) else repr(item)
        raise OutOfRangeError(f"indices are integers, bools, slices, None and ..., got {given}")
    return item


def check_indices(indices: Any, extent: int) -> None:
    """Raises at the call for indices that this process holds. The daemon checks the others."""
    if isinstance(indices, np.ndarray) and indices.size > 0 and indices.dtype.kind in "iu":
        check_indices(int(indices.min()), extent)
        check_indices(int(indices.max()), extent)
    elif type(indices) is int and not -extent <= indices < extent:
        raise OutOfRangeError(f"index {indices} is out of range for an axis of length {extent}")


def _is_host_scalar(x: Array, item: Any) -> bool:
    """Whether the daemon can read this index without waiting for a GPU, and so give a view."""
    if not isinstance(item, type(x)) or item._value.device != "cpu":
        return False
    return item.ndim == 0 and not is_mask(item)


def _axes_taken(item: Any) -> int:
    return item.ndim if is_mask(item) else int(item is not None and item is not Ellipsis)


def parse(x: Array, items: list[Any], waits: bool) -> tuple[Selection, Picks]:
    """With `waits`, each mask is counted first, so that the indices' shapes are known."""
    if sum(item is Ellipsis for item in items) > 1:
        raise OutOfRangeError("an index can have only one ellipsis")
    spare = x.ndim - sum(map(_axes_taken, items))
    if spare < 0:
        raise OutOfRangeError(f"{x.ndim - spare} indices are too many for shape {x.shape}")
    picking = any(hasattr(item, "dtype") and not _is_host_scalar(x, item) for item in items)
    basic: list[Any] = []
    indices: list[Array] = []
    axes: list[int] = []
    # For each item that picks: where it is in the key, where it is in the view, and its rank.
    pickers: list[tuple[int, int, int]] = []
    dropped = 0
    for position, item in enumerate(items):
        if item is Ellipsis:
            basic += [_ALL] * spare
            continue
        if not picking or item is None or isinstance(item, slice):
            basic.append(item)
            continue
        first, place = len(basic) - basic.count(None), len(basic) - dropped
        pickers.append((position, place, 1 if is_mask(item) else getattr(item, "ndim", 0)))
        if not is_mask(item):
            check_indices(item, x._full_type().shape[first])
        # Slicing by an integer is cheaper than gathering by it. In a trace, though, a write to
        # that slice would tie the program to x's shape.
        if type(item) is int and current_trace() is None:
            basic.append(item)
            dropped += 1
            continue
        if is_mask(item):
            indices += indices_of(mask_beside(x, item), x, first, waits)
        else:
            indices.append(x._beside(np.int64(item) if type(item) is int else item))
        added: list[Any] = [_ALL] * _axes_taken(item) or [None]
        axes += range(place, place + len(added))
        basic += added
    if not pickers:
        return _select(basic), Picks(indices, axes, 0, 0, True)
    positions, places, ranks = zip(*pickers, strict=True)
    place = places[0] if positions[-1] - positions[0] == len(positions) - 1 else 0
    return _select(basic), Picks(indices, axes, place, max(ranks), len(ranks) - ranks.count(0) <= 1)


def _select(items: list[Any]) -> Selection:
    selection = Selection([], [], [], [], {})
    result_rank = 0
    for item in items:
        if item is None:
            selection.new_axes.append(result_rank)
            result_rank += 1
            continue
        if isinstance(item, slice):
            step = _bounded(item.step, 1)
            if step == 0:
                raise InvalidArgumentError("a slice's step cannot be zero")
            first, beyond = (0, _FAR) if step > 0 else (_FAR, -_FAR)
            start, stop = _bounded(item.start, first), _bounded(item.stop, beyond)
            result_rank += 1
        elif hasattr(item, "dtype"):
            selection.scalars[len(selection.starts)] = item
            start, stop, step = 0, 0, 0
        else:
            start, stop, step = _bounded(item), 0, 0
        selection.starts.append(start)
        selection.stops.append(stop)
        selection.steps.append(step)
    return selection


def basic_index(items: Sequence[Any]) -> dict[str, Any] | None:
    """The fields of a BasicIndex, or None unless the items are integers, slices and `...`."""
    ellipses = [place for place, item in enumerate(items) if item is Ellipsis]
    if len(ellipses) > 1:
        raise OutOfRangeError("an index can have only one ellipsis")
    rest = [item for item in items if item is not Ellipsis]
    if not all(isinstance(item, slice) or _is_integer(item) for item in rest):
        return None
    chosen = _select([item if isinstance(item, slice) else operator.index(item) for item in rest])
    ranges = zip(chosen.starts, chosen.stops, chosen.steps, strict=True)
    return {
        "ranges": [{"start": start, "stop": stop, "step": step} for start, stop, step in ranges],
        "ellipsis_at": ellipses[0] if ellipses else None,
    }


def _is_integer(item: Any) -> bool:
    if hasattr(item, "dtype"):
        return bool(item.ndim == 0 and item.dtype.kind in "iu")
    return hasattr(item, "__index__") and not isinstance(item, bool)


def items_of(x: Array, key: Any) -> list[Any]:
    return [_item(x, item) for item in (key if isinstance(key, tuple) else (key,))]


def plain_ranges(x: Value, key: Any) -> tuple[Ranges, Shape, list[int]] | None:
    """The ranges, their shape and the new axes, for a valid key that has no array in it.

    Loops index with such keys, so these skip the general parse and the plans.
    """
    if x.type is None or current_trace() is not None:
        return None
    shape = x.type[1]
    items = key if type(key) is tuple else (key,)
    starts, steps = [], []
    stops: list[int] = []
    part: list[int] = []
    new_axes: list[int] = []
    axis, rank, has_ellipsis = 0, len(shape), False
    for item in items:
        if item is None:
            new_axes.append(len(part) + len(new_axes))
            continue
        if item is Ellipsis and not has_ellipsis:
            spare = rank - len([each for each in items if each is not None]) + 1
            extents = shape[axis : axis + max(spare, 0)]
            starts += [0] * spare
            stops += extents
            steps += [1] * spare
            part += extents
            axis, has_ellipsis = axis + len(extents), True
            continue
        if axis == rank:
            return None
        if type(item) in _INTEGERS and -shape[axis] <= item < shape[axis]:
            start, stop, step = item, 0, 0
        elif type(item) is slice and (
            item.step is None or 0 < abs(operator.index(item.step)) < _FAR
        ):
            start, stop, step = item.indices(shape[axis])
            part.append(count := len(range(start, stop, step)))
            if step < 0:
                # Here -1 means before the first element, and to the op it would mean the last.
                start, stop = (0, 0) if count == 0 else (start, stop if stop >= 0 else -_FAR)
        else:
            return None
        starts.append(start)
        stops.append(stop)
        steps.append(step)
        axis += 1
    return (starts, stops, steps), (*part, *shape[axis:]), new_axes
