"""Where the elements of a view lie, by NumPy's rules. Nothing here touches the daemon.

A layout is an offset, a shape and strides. They count the elements of one tensor in row-major
order, as the `strided` op does.
"""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensoryard._arrays._layouts import Layout as Layout, dense as dense, permuted as permuted
from tensoryard._errors import InvalidArgumentError

Shape = tuple[int, ...]
# The axes as they lie in memory, the outermost first. None stands for row-major order.
Order = tuple[int, ...] | None

# An array of this dtype takes no memory, so NumPy can check shapes on one.
_NOTHING = np.dtype([])


def stand_in(shape: Any) -> np.ndarray[Any, Any]:
    """A NumPy array that has a shape and no data."""
    return np.empty(shape, _NOTHING)


def inverse(axes: Sequence[int]) -> Shape:
    return tuple(sorted(range(len(axes)), key=axes.__getitem__))


@functools.lru_cache(4096)
def order_of(shape: Shape, strides: Shape) -> Order:
    """The order that NumPy keeps in a copy. Axes that repeat one element stay in their places."""
    moving = [axis for axis, extent in enumerate(shape) if extent > 1 and strides[axis] != 0]
    by_stride = sorted(moving, key=lambda axis: -abs(strides[axis]))
    if by_stride == moving:
        return None
    return tuple([by_stride.pop(0) if axis in moving else axis for axis in range(len(shape))])


@functools.lru_cache(4096)
def is_row_major(layout: Layout) -> bool:
    _, shape, strides = layout
    pairs = zip(shape, strides, dense(shape)[2], strict=True)
    return 0 in shape or all(extent == 1 or given == wanted for extent, given, wanted in pairs)


def is_column_major(layout: Layout) -> bool:
    return is_row_major((0, layout[1][::-1], layout[2][::-1]))


def span(layout: Layout) -> range:
    """From the first element of the tensor that the layout has, to the last."""
    offset, shape, strides = layout
    if 0 in shape:
        return range(0)
    reaches = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    back = sum(each for each in reaches if each < 0)
    return range(offset + back, offset + sum(reaches) - back + 1)


def indexed(layout: Layout, items: tuple[Any, ...]) -> Layout | None:
    """The part that integers, slices, None and `...` pick. None for any other or invalid item."""
    offset, shape, strides = layout
    extents: list[int] = []
    steps: list[int] = []
    axis, rank = 0, len(shape)
    for item in items:
        kind = type(item)
        if kind is int and axis < rank:
            extent = shape[axis]
            if not -extent <= item < extent:
                return None
            offset += item % extent * strides[axis]
            axis += 1
        elif kind is slice and axis < rank:
            start, stop, step = item.indices(shape[axis])
            count, stride = -((start - stop) // step), strides[axis]
            if count > 0:
                offset += start * stride
            extents.append(count if count > 0 else 0)
            steps.append(stride * step if count > 1 else stride)
            axis += 1
        elif item is None:
            extents.append(1)
            steps.append(0)
        elif item is Ellipsis and sum([each is Ellipsis for each in items]) == 1:
            end = axis + max(rank + 1 - len([each for each in items if each is not None]), 0)
            extents += shape[axis:end]
            steps += strides[axis:end]
            axis = end
        else:
            return None
    if axis == rank:
        return offset, tuple(extents), tuple(steps)
    return offset, (*extents, *shape[axis:]), (*steps, *strides[axis:])


@functools.lru_cache(4096)
def reshaped(layout: Layout, shape: Shape) -> Layout | None:
    """The same elements in another shape, or None if strides cannot describe that."""
    offset, old_shape, old_strides = layout
    if 0 in shape:
        return offset, shape, dense(shape)[2]
    # Each run is a count of elements and the one stride between them. The innermost comes last.
    runs: list[tuple[int, int]] = []
    for extent, stride in zip(old_shape, old_strides, strict=True):
        if extent > 1:
            merges = runs and runs[-1][1] == extent * stride
            runs.append((extent * runs.pop()[0] if merges else extent, stride))
    strides, left, stride = [], 1, 1
    for extent in reversed(shape):
        if left == 1 and extent > 1:
            left, stride = runs.pop()
        if left % extent:
            return None
        strides.append(stride)
        left, stride = left // extent, stride * extent
    return offset, shape, tuple(reversed(strides))


def broadcast(layout: Layout, shape: Shape) -> Layout:
    offset, own, strides = layout
    check_fits(own, shape)
    kept = [0 if extent == 1 else stride for extent, stride in zip(own, strides, strict=True)]
    return offset, shape, (*[0] * (len(shape) - len(own)), *kept)


def check_fits(values: Shape, target: Shape) -> None:
    pairs = zip(reversed(values), reversed(target), strict=False)
    if len(values) > len(target) or any(given not in (1, wanted) for given, wanted in pairs):
        raise InvalidArgumentError(
            f"could not broadcast input array from shape {values} into shape {target}"
        )


def diagonal(layout: Layout, above: int, rows: int, columns: int) -> Layout:
    """The diagonal of two axes, `above` the main one, as a last axis in place of those."""
    offset, shape, strides = layout
    above = operator.index(above)
    count = max(min(shape[rows] + min(above, 0), shape[columns] - max(above, 0)), 0)
    if count:
        offset += above * strides[columns] if above > 0 else -above * strides[rows]
    others = [axis for axis in range(len(shape)) if axis not in (rows, columns)]
    _, shape_left, strides_left = permuted(layout, others)
    return offset, (*shape_left, count), (*strides_left, strides[rows] + strides[columns])


def covers(layout: Layout, shape: Shape) -> bool:
    """Whether it has all the elements of a tensor of this shape, in their own order."""
    return layout[0] == 0 and math.prod(layout[1]) == math.prod(shape) and is_row_major(layout)


def is_nested(layout: Layout) -> bool:
    """Whether each stride passes all that the shorter ones reach, so no element comes twice."""
    reach = 0
    for stride, extent in sorted(zip(map(abs, layout[2]), layout[1], strict=True)):
        if extent > 1 and stride <= reach:
            return False
        reach += stride * max(extent - 1, 0)
    return True
