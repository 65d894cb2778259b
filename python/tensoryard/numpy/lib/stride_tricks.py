"""Views with strides of one's own choosing."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tensoryard._errors import InvalidArgumentError, OutOfRangeError
from tensoryard.numpy import _layout
from tensoryard.numpy._conversion import ours
from tensoryard.numpy._dispatch import mirror_of

__all__ = ["as_strided", "sliding_window_view"]

_mirror = mirror_of(np.lib.stride_tricks)


@_mirror
def as_strided(
    x: Any, shape: Any = None, strides: Any = None, subok: bool = False, writeable: bool = True
) -> Any:
    """The view must lie within the array's base. It is read-only if it may repeat an element."""
    x = ours(x)[...]
    offset, own_shape, own_strides = x._where()
    width, count = x._array.dtype.itemsize, x._array.size
    shape = own_shape if shape is None else _layout.stand_in(shape).shape
    if strides is None:
        steps = own_strides if shape == own_shape else _layout.dense(shape)[2]
    elif len(strides) != len(shape) or any(stride % width for stride in strides):
        raise InvalidArgumentError(
            f"shape {shape} needs strides in units of {width}, got {strides}"
        )
    else:
        steps = tuple([int(stride) // width for stride in strides])
    span = _layout.span(layout := (offset, shape, steps))
    if span.start < 0 or span.stop > count:
        raise OutOfRangeError(f"shape {shape} with strides {strides} reaches outside the array")
    return x._viewed(layout, writeable and _layout.is_nested(layout))


@_mirror
def sliding_window_view(
    x: Any, window_shape: Any, axis: Any = None, *, writeable: bool = False
) -> Any:
    """It is read-only if the windows overlap."""
    x = ours(x)
    windows = _layout.stand_in(window_shape).shape
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, None, True)
    if len(axes) != len(windows):
        raise InvalidArgumentError(f"window_shape {windows} needs an extent for {len(axes)} axes")
    offset, shape, strides = x._where()
    starts = list(shape)
    for each, extent in zip(axes, windows, strict=True):
        if extent > starts[each]:
            raise InvalidArgumentError(f"the window {windows} is larger than the shape {shape}")
        starts[each] -= extent - 1
    layout = offset, (*starts, *windows), (*strides, *[strides[each] for each in axes])
    return x._viewed(layout, writeable and _layout.is_nested(layout))
