"""Masks in an index, and how many of their flags are true.

That count is an extent of what a mask picks, and learning it from the daemon takes a round trip.
So it is kept with the mask's value, and `x[mask]`, `y[mask]` and `x[mask] = z` share one wait.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tensoryard._arrays._value import TrueCount
from tensoryard._dtypes import DType, int64, make_type
from tensoryard._errors import InvalidArgumentError, OutOfRangeError
from tensoryard._programs._tracing import current_trace
from tensoryard._sessions._shapes import Shape

if TYPE_CHECKING:
    from tensoryard._arrays._array import Argument, Array


def is_mask(item: Any) -> bool:
    return hasattr(item, "dtype") and item.dtype.kind == "b"


def count_of(mask: Array) -> TrueCount:
    value = mask._value
    if not hasattr(value, "trues"):
        value.trues = TrueCount()
    return value.trues


def mask_beside(x: Array, item: Any) -> Array:
    """The mask as an array on x's device. One that this process holds is counted here."""
    mask = x._beside(item)
    if isinstance(item, np.ndarray) and current_trace() is None:
        count_of(mask).known = int(np.count_nonzero(item))
    return mask


def _count_picks(picked: Array, mask: Array, dtype: DType, rows: Shape, waits: bool) -> None:
    """Gives `picked` its type, whose shape is `rows` and then the count of true flags.

    Unless `waits`, it does so only if the count is known. A trace follows the count by itself.
    """
    if current_trace() is not None:
        return
    if (count := count_of(mask)).known is not None:
        picked._value.type = make_type((dtype, (*rows, count.known)))
    elif waits:
        count.known = picked.shape[-1]


def extracted(x: Array, mask: Array, waits: bool) -> Array:
    """The elements at which a mask of x's shape is true."""
    mask = _unchanging(mask)
    picked = x._with("extract", mask)
    _count_picks(picked, mask, x.dtype, (), waits)
    return picked


def placed(x: Array, mask: Array, values: Argument) -> Array:
    """x, with a vector of values at the places where a mask of its shape is true."""
    mask = _unchanging(mask)
    if (count := count_of(mask).known) is None:
        count = count_of(mask).known = int(mask._apply("count_nonzero"))
    if values.shape not in ((count,), (1,)):
        raise InvalidArgumentError(f"cannot put {values.size} values where {count} flags are true")
    return x._with("place", mask, values)


def indices_of(mask: Array, x: Array, first_axis: int, waits: bool) -> list[Array]:
    """A vector of indices for each axis of x that the mask covers."""
    given = mask._full_type().shape
    shape = x._full_type().shape[first_axis : first_axis + len(given)]
    mask._value.note_shapes_compared(x._value)
    if any(extent not in (0, wanted) for extent, wanted in zip(given, shape, strict=True)):
        raise OutOfRangeError(f"a mask of shape {given} does not fit axes of shape {shape}")
    mask, axes = _unchanging(mask), len(shape) or 1
    rows = (mask if shape else mask[None])._apply("nonzero")
    _count_picks(rows, mask, int64, (axes,), waits)
    return [rows._apply("slice", starts=[i], stops=[0], steps=[0]) for i in range(axes)]


def _unchanging(mask: Array) -> Array:
    """Another thread's assignment to the mask must not come between its use and its count."""
    return mask if current_trace() is not None else type(mask)(mask._session, mask._value)
