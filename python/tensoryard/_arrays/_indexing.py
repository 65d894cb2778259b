"""NumPy's indexing, as a slice and then a gather, or as a scatter into a view."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensoryard._arrays import _layouts
from tensoryard._arrays._keys import Picks, Selection, items_of, parse, plain_ranges
from tensoryard._arrays._layouts import Layout
from tensoryard._arrays._masks import extracted, is_mask, mask_beside, placed
from tensoryard._arrays._views import view_of
from tensoryard._dtypes import HostArray, int64, make_type
from tensoryard._programs._tracing import current_trace
from tensoryard._sessions._attributes import ranges_encoder
from tensoryard._sessions._shapes import fits

if TYPE_CHECKING:
    from tensoryard._arrays._array import Argument, Array
    from tensoryard._arrays._value import Value
    from tensoryard._sessions._session import Session

# An array, and the layout of a part of it.
View = tuple["Array", Layout]


def _view(x: Array, selection: Selection) -> Array:
    """The selected part of x, which is x itself if the selection changes nothing."""
    view = x if selection.is_whole() else selection.apply(x)
    return view._apply("expand_dims", axes=selection.new_axes) if selection.new_axes else view


def _moved(x: Array, source: Sequence[int], destination: Sequence[int]) -> Array:
    if list(source) == list(destination):
        return x
    return x._apply("moveaxis", source=source, destination=destination)


def _moved_block(x: Array, count: int, start: int, to: int) -> Array:
    return _moved(x, range(start, start + count), range(to, to + count))


def part_of(session: Session, x: Value, key: tuple[slice, ...]) -> Value:
    """A view to be read at once, which no trace records. The slices lie within their axes."""
    assert x.type is not None
    dtype, shape = x.type
    ranges = [each.start for each in key], [each.stop for each in key], [1] * len(key)
    extents = (*(each.stop - each.start for each in key), *shape[len(key) :])
    callee = ranges_encoder("slice", len(key))(*ranges)
    return session._call_checked(callee, x, make_type((dtype, extents)), None)


def _whole_mask(x: Array, items: list[Any]) -> Array | None:
    """The key, if it is one mask of x's shape. A trace needs the indices, to follow their count."""
    if len(items) > 1 or not any(map(is_mask, items)) or current_trace() is not None:
        return None
    return mask_beside(x, items[0]) if x.ndim > 0 and items[0].shape == x.shape else None


def read(x: Array, key: Any, waits: bool = False) -> Array:
    """x[key]. A caller that needs its shape `waits` for a mask's count, which later uses share."""
    value = x._value
    if (found := plain_ranges(value, key)) and value.type:
        ranges, shape, new_axes = found
        view = x
        if not new_axes or shape != value.type[1] or -1 in ranges[2]:
            result_type = make_type((value.type[0], shape))
            callee = ranges_encoder("slice", len(ranges[0]))(*ranges)
            view = type(x)(x._session, x._session._call_checked(callee, value, result_type, None))
        if new_axes:
            return view_of(x, view._apply("expand_dims", axes=tuple(new_axes)))
        # A single element is a copy in NumPy too.
        return view_of(x, view) if shape else view
    items = items_of(x, key)
    if (mask := _whole_mask(x, items)) is not None:
        return extracted(x, mask, waits)
    selection, picks = parse(x, items, waits)
    if not picks.indices:
        view = _view(x, selection) if selection.new_axes else selection.apply(x)
        return view_of(x, view) if view.ndim > 0 else view
    view = _view(x, selection)
    picked = _moved(view, picks.axes, range(len(picks.axes)))._with("gather", *picks.indices)
    # An integer index that lies on a GPU gives a copy where NumPy gives a view. The copy is marked
    # as a view, since a write to it would not reach `x`.
    if picks.rank == 0 and picked.ndim > 0:
        return view_of(x, picked)
    if picks.place == 0:
        return picked
    return _moved_block(picked, picks.rank, 0, picks.place)


def _with_rank(values: Array, rank: int) -> Array:
    """With leading axes of length 1 added or dropped."""
    extra = values.ndim - rank
    if extra == 0:
        return values
    return values._apply("squeeze" if extra > 0 else "expand_dims", axes=range(abs(extra)))


def _picked_layout(layout: Layout, selection: Selection, picks: Picks) -> Layout:
    """The part of a layout that the selection gives, with the picked axes first."""
    offset, axes = layout[0], list(zip(layout[1], layout[2], strict=True))
    for axis, (start, stop, step) in reversed(list(enumerate(zip(*selection[:3], strict=True)))):
        extent, stride = axes[axis]
        if step == 0:
            offset += start % extent * stride
            del axes[axis]
            continue
        chosen = range(extent)[start:stop:step]
        offset += chosen.start * stride
        axes[axis] = len(chosen), chosen.step * stride if len(chosen) > 1 else 0
    for axis in selection.new_axes:
        axes.insert(axis, (1, 0))
    order = [*picks.axes, *[axis for axis in range(len(axes)) if axis not in picks.axes]]
    return offset, tuple([axes[i][0] for i in order]), tuple([axes[i][1] for i in order])


def _scattered(
    x: Array, selection: Selection, picks: Picks, values: Argument, view: View | None
) -> Array:
    """x with the values written, or if x is a view, the array that it is a view of."""
    is_traced = current_trace() is not None
    # A wait after the write would send the write before the old array is released, and the daemon
    # could not then change it in place. So every shape is settled first. One value suits any count
    # of a mask, and is checked as if that were 1.
    any_count = make_type((int64, (1,))) if picks.fit_any_count and not is_traced else None
    index_types = [each._value.type or any_count or each._full_type() for each in picks.indices]
    if values.ndim > 0:
        rank = selection.rank_from(x.ndim) - len(picks.axes) + picks.rank
        values = _moved_block(_with_rank(x._beside(values), rank), picks.rank, picks.place, 0)
    is_leading = picks.axes[-1] < len(picks.axes) and not selection.new_axes
    are_counted = is_traced or all(each._value.type for each in picks.indices)
    if view is None and is_leading and selection.is_whole() and are_counted:
        return x._with("scatter", values, *picks.indices)
    whole, layout = view or (x, _layouts.dense(x.shape))
    offset, shape, strides = _picked_layout(layout, selection, picks)
    if is_traced:
        where = {"shape": shape, "strides": strides, "offset": offset}
        return whole._with("scatter_strided", values, *picks.indices, **where)
    # Checking scatter_strided would take a round trip for each new layout. So the call is checked
    # as a plain scatter into an array of the part's shape, which the client can do by itself.
    session, operands = x._session, (values, *picks.indices)
    types = [make_type((x.dtype, shape)), make_type((values.dtype, values.shape)), *index_types]
    session._planner.plan("scatter", (), types)
    callee = _layouts.callee("scatter_strided", shape, strides) + _layouts.offset_attribute(offset)
    given: list[Any] = [each if isinstance(each, np.ndarray) else each._value for each in operands]
    return type(x)(session, session._call_checked(callee, whole._value, whole._full_type(), *given))


def _plainly_replaced(x: Array, key: Any, values: Argument) -> Value | None:
    target = x._value
    given: Value | HostArray
    if isinstance(values, np.ndarray):
        given, given_type = values, make_type((values.dtype, ()))
    elif values._session is x._session and (known := (given := values._value).type):
        given_type = known
    else:
        return None
    found = plain_ranges(target, key)
    if found is None or target.type is None or target.type[0] != given_type[0]:
        return None
    ranges, shape, new_axes = found
    if new_axes or not fits(given_type[1], shape):
        return None
    callee = ranges_encoder("assign_slice", len(ranges[0]))(*ranges)
    return x._session._call_checked(callee, target, target.type, given)


def replaced(x: Array, key: Any, values: Argument) -> Value:
    """x, with `values` at `key`."""
    return _plainly_replaced(x, key, values) or _replaced(x, key, values)._value


def scattered_through(x: Array, view: View, key: Any, values: Argument) -> Array | None:
    """The array that x is a view of, with `values` at x's `key`.

    This touches only what is picked. It gives None for a key that needs a pass over all of x.
    """
    items = items_of(x, key)
    if len(items) == 1 and is_mask(items[0]) and items[0].ndim == x.ndim:
        return None
    selection, picks = parse(x, items, waits=values.ndim > 0)
    return _scattered(x, selection, picks, values, view) if picks.indices else None


def _replaced(x: Array, key: Any, values: Argument) -> Array:
    items = items_of(x, key)
    if len(items) == 1 and is_mask(items[0]) and values.ndim == 0:
        mask = x._beside(items[0])
        mask._value.note_shapes_compared(x._value)
        if mask._full_type().shape == x._full_type().shape:
            if values.dtype != x.dtype or not isinstance(values, np.ndarray):
                values = x._beside(values)._apply("convert", dtype=x.dtype)
            return mask._with("where", values, x)
        items = [mask]
    elif values.ndim == 1 and (whole_mask := _whole_mask(x, items)) is not None:
        return placed(x, whole_mask, values)
    selection, picks = parse(x, items, waits=values.ndim > 0)
    if picks.indices:
        return _scattered(x, selection, picks, values, None)
    if values.ndim > 0:
        values = _with_rank(x._beside(values), selection.rank_from(x.ndim))
        if selection.new_axes:
            values = values._apply("squeeze", axes=selection.new_axes)
    return selection.apply(x, values)
