"""NumPy's indexing, as the slice op followed by gather or scatter."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tensoryard._errors import InvalidArgumentError, OutOfRangeError

if TYPE_CHECKING:
    from tensoryard._array import Array

_ALL = slice(None)
# Beyond any extent, and within 64 bits.
_FAR = 1 << 62


class Selection(NamedTuple):
    starts: list[int]
    stops: list[int]
    steps: list[int]
    # Where, in the result, each None puts an axis of length 1.
    new_axes: list[int]

    def ranges(self) -> dict[str, list[int]]:
        return {"starts": self.starts, "stops": self.stops, "steps": self.steps}


class Picks(NamedTuple):
    """The arrays in a key, as integer indices into the view that the rest of the key gives."""

    indices: list[Array]
    axes: list[int]
    # Where, in the result, the indices' own axes go.
    place: int


def _bounded(index: Any, default: int = 0) -> int:
    return default if index is None else max(-_FAR, min(operator.index(index), _FAR))


def _item(x: Array, item: Any) -> Any:
    """One of None, `...`, a slice, an int, or an array of integers or bools, ours or NumPy's."""
    if item is None or item is Ellipsis or isinstance(item, slice) or type(item) is int:
        return item
    if not isinstance(item, type(x)):
        if hasattr(item, "__index__") and not isinstance(item, bool | np.ndarray):
            return operator.index(item)
        item = np.asarray(item, np.int64 if isinstance(item, list) and not item else None)
    if item.dtype.kind not in "biu":
        raise OutOfRangeError(f"indices are integers, bools, slices, None and ..., got {item!r}")
    return item


def check_indices(indices: Any, extent: int) -> None:
    """Raises at the call for indices that this process holds. The daemon checks the others."""
    if isinstance(indices, np.ndarray) and indices.size > 0 and indices.dtype.kind in "iu":
        check_indices(int(indices.min()), extent)
        check_indices(int(indices.max()), extent)
    elif type(indices) is int and not -extent <= indices < extent:
        raise OutOfRangeError(f"index {indices} is out of range for an axis of length {extent}")


def _is_mask(item: Any) -> bool:
    return hasattr(item, "dtype") and item.dtype.kind == "b"


def _axes_taken(item: Any) -> int:
    return item.ndim if _is_mask(item) else int(item is not None and item is not Ellipsis)


def _mask_indices(mask: Array, shape: tuple[int, ...]) -> list[Array]:
    if any(extent not in (0, wanted) for extent, wanted in zip(mask.shape, shape, strict=True)):
        raise OutOfRangeError(f"a mask of shape {mask.shape} does not fit axes of shape {shape}")
    rows = (mask if shape else mask[None])._apply("nonzero")
    return [rows._apply("slice", starts=[i], stops=[0], steps=[0]) for i in range(len(shape) or 1)]


def _parse(x: Array, items: list[Any]) -> tuple[Selection, Picks]:
    if sum(item is Ellipsis for item in items) > 1:
        raise OutOfRangeError("an index can have only one ellipsis")
    spare = x.ndim - sum(map(_axes_taken, items))
    if spare < 0:
        raise OutOfRangeError(f"{x.ndim - spare} indices are too many for shape {x.shape}")
    picking = any(hasattr(item, "dtype") for item in items)
    basic: list[Any] = []
    indices: list[Array] = []
    axes: list[int] = []
    positions = []
    for position, item in enumerate(items):
        if item is Ellipsis:
            basic += [_ALL] * spare
        elif not picking or item is None or isinstance(item, slice):
            basic.append(item)
        else:
            first = sum(each is not None for each in basic)
            if _is_mask(item):
                indices += _mask_indices(x._beside(item), x.shape[first : first + item.ndim])
            else:
                check_indices(item, x.shape[first])
                indices.append(x._beside(np.int64(item) if type(item) is int else item))
            added: list[Any] = [_ALL] * _axes_taken(item) or [None]
            axes += range(len(basic), len(basic) + len(added))
            basic += added
            positions.append(position)
    adjacent = picking and positions[-1] - positions[0] == len(positions) - 1
    return _select(basic), Picks(indices, axes, axes[0] if adjacent else 0)


def _select(items: list[Any]) -> Selection:
    selection = Selection([], [], [], [])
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
        else:
            start, stop, step = _bounded(item), 0, 0
        selection.starts.append(start)
        selection.stops.append(stop)
        selection.steps.append(step)
    return selection


def _items(x: Array, key: Any) -> list[Any]:
    return [_item(x, item) for item in (key if isinstance(key, tuple) else (key,))]


def _view(x: Array, selection: Selection) -> Array:
    view = x._apply("slice", **selection.ranges())
    return view._apply("expand_dims", axes=selection.new_axes) if selection.new_axes else view


def _moved(x: Array, source: Sequence[int], destination: Sequence[int]) -> Array:
    if list(source) == list(destination):
        return x
    return x._apply("moveaxis", source=source, destination=destination)


def _moved_block(x: Array, count: int, start: int, to: int) -> Array:
    return _moved(x, range(start, start + count), range(to, to + count))


def read(x: Array, key: Any) -> Array:
    selection, picks = _parse(x, _items(x, key))
    view = _view(x, selection)
    if not picks.indices:
        return view
    picked = _moved(view, picks.axes, range(len(picks.axes)))._with("gather", *picks.indices)
    if picks.place == 0:
        return picked
    return _moved_block(picked, picked.ndim - view.ndim + len(picks.axes), 0, picks.place)


def _with_rank(values: Array, rank: int) -> Array:
    """With leading axes of length 1 added or dropped."""
    extra = values.ndim - rank
    if extra == 0:
        return values
    return values._apply("squeeze" if extra > 0 else "expand_dims", axes=range(abs(extra)))


def _scattered(view: Array, picks: Picks, values: Array) -> Array:
    front = range(len(picks.axes))
    if values.ndim > 0:
        count = max(index.ndim for index in picks.indices)
        values = _with_rank(values, view.ndim - len(front) + count)
        values = _moved_block(values, count, picks.place, 0)
    changed = _moved(view, picks.axes, front)._with("scatter", values, *picks.indices)
    return _moved(changed, front, picks.axes)


def replaced(x: Array, key: Any, values: Array) -> Array:
    """x, with `values` at `key`."""
    items = _items(x, key)
    if len(items) == 1 and _is_mask(items[0]) and items[0].shape == x.shape and values.ndim == 0:
        mask = x._beside(items[0])
        return mask._with("where", values._apply("convert", dtype=x.dtype), x)
    selection, picks = _parse(x, items)
    if picks.indices:
        ranges = zip(selection.starts, selection.stops, selection.steps, strict=True)
        if not selection.new_axes and all(each == (0, _FAR, 1) for each in ranges):
            return _scattered(x, picks, values)
        values = _scattered(_view(x, selection), picks, values)
    if values.ndim > 0:
        values = _with_rank(values, x.ndim - selection.steps.count(0) + len(selection.new_axes))
        if selection.new_axes:
            values = values._apply("squeeze", axes=selection.new_axes)
    return x._with("assign_slice", values, **selection.ranges())
