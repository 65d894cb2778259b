"""Making arrays: in the session of `device`, or else in the current one."""

import copy as copying
import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike

from tensoryard._arrays._array import Array, Device
from tensoryard._arrays._scalars import integers_as, require_held
from tensoryard._dtypes import as_dtype, bool_, float64, int64, uint64
from tensoryard._errors import InvalidArgumentError
from tensoryard._functions._ops import Operand, as_array, one, optional_dtype
from tensoryard._programs._trees import plain
from tensoryard._sessions._attributes import as_ints
from tensoryard._sessions._connecting import current_session

__all__ = [
    "arange", "asarray", "astype", "empty", "empty_like", "eye", "from_dlpack", "full", "full_like",
    "linspace", "meshgrid", "ones", "ones_like", "tril", "triu", "zeros", "zeros_like",
]  # fmt: skip

Where = Device | str | None
Shape = int | Sequence[int]
Wanted = DTypeLike | None


def asarray(
    obj: Operand, /, *, dtype: Wanted = None, device: Where = None, copy: bool | None = None
) -> Array:
    """An array in the daemon, from numbers, nested lists or another library's array.

    An Array that needs no change is returned as it is, unless `copy` is true. With `copy=False`,
    anything else is an error.

    >>> print(ty.asarray([1, 2], dtype=ty.float32))
    [1. 2.]
    """
    obj = plain(obj)
    if isinstance(device, Device):
        session = device.session
    else:
        session = obj._session if isinstance(obj, Array) else current_session()
    # Python's integers have no width until they are given one.
    is_literal = type(obj) in (int, list, tuple, range)
    if is_literal and dtype is not None and as_dtype(dtype).kind in "iu":
        obj = integers_as(as_dtype(dtype), obj)
    elif type(obj) is int and dtype is not None and not -(2**63) <= obj < 2**64:
        obj = float(obj)
    array = session.put(obj, device)
    if dtype is not None:
        array = astype(array, dtype, copy=False)
    if copy is False and array is not obj:
        raise InvalidArgumentError("this needs a copy, and copy is False")
    return copying.copy(array) if copy and array is obj else array


def astype(
    x: Operand,
    dtype: DTypeLike,
    /,
    *,
    copy: bool = True,
    device: Where = None,
    saturate: bool = False,
) -> Array:
    """Converts, rounding once. `saturate` clamps what would overflow or wrap.

    >>> print(ty.astype([100, 300], ty.int8, saturate=True))
    [100 127]
    """
    x, dtype = as_array(x) if device is None else asarray(x, device=device), as_dtype(dtype)
    if not (copy or saturate) and x.dtype == dtype:
        return x
    if dtype == bool_ and x.dtype.kind == "c":
        return one("not_equal", x, 0)
    return one("convert", x, dtype=dtype, saturate=bool(saturate))


def from_dlpack(x: Any, /, *, device: Where = None, copy: bool | None = None) -> Array:
    """Copies another library's array to the daemon, through DLPack.

    >>> print(ty.from_dlpack(np.arange(3)))
    [0 1 2]
    """
    if copy is False and not isinstance(x, Array):
        raise BufferError("an array cannot reach the daemon without a copy")
    return asarray(x, device=device, copy=copy)


def full(shape: Shape, fill_value: Operand, *, dtype: Wanted = None, device: Where = None) -> Array:
    """An array of one value. It takes the memory of one element until it is assigned to.

    >>> print(ty.full(3, 7))
    [7 7 7]
    """
    value = asarray(fill_value, dtype=dtype, device=device)
    return one("broadcast_to", value, shape=as_ints(shape))


def zeros(shape: Shape, *, dtype: Wanted = None, device: Where = None) -> Array:
    """An array of zeros, by default of float64.

    >>> print(ty.zeros((1, 3)))
    [[0. 0. 0.]]
    """
    return full(shape, np.zeros((), as_dtype(float64 if dtype is None else dtype)), device=device)


def ones(shape: Shape, *, dtype: Wanted = None, device: Where = None) -> Array:
    """An array of ones, by default of float64.

    >>> print(ty.ones(3, dtype=ty.int32))
    [1 1 1]
    """
    return full(shape, np.ones((), as_dtype(float64 if dtype is None else dtype)), device=device)


def empty(shape: Shape, *, dtype: Wanted = None, device: Where = None) -> Array:
    """An array whose values are yet to be assigned.

    >>> ty.empty((2, 3)).shape
    (2, 3)
    """
    return zeros(shape, dtype=dtype, device=device)


def full_like(
    x: Array, /, fill_value: Operand, *, dtype: Wanted = None, device: Where = None
) -> Array:
    """An array of one value, with the shape of x, and by default its dtype and device.

    >>> print(ty.full_like(ty.arange(3), 7))
    [7 7 7]
    """
    where = (
        x.device
        if device is None
        else Device(x._session, device)
        if isinstance(device, str)
        else device
    )
    return full(x.shape, fill_value, dtype=x.dtype if dtype is None else dtype, device=where)


def zeros_like(x: Array, /, *, dtype: Wanted = None, device: Where = None) -> Array:
    """Zeros with the shape of x, and by default its dtype and device.

    >>> print(ty.zeros_like(ty.arange(3)))
    [0 0 0]
    """
    return full_like(x, 0, dtype=dtype, device=device)


def ones_like(x: Array, /, *, dtype: Wanted = None, device: Where = None) -> Array:
    """Ones with the shape of x, and by default its dtype and device.

    >>> print(ty.ones_like(ty.arange(3)))
    [1 1 1]
    """
    return full_like(x, 1, dtype=dtype, device=device)


def empty_like(x: Array, /, *, dtype: Wanted = None, device: Where = None) -> Array:
    """An array like x, whose values are yet to be assigned.

    >>> ty.empty_like(ty.eye(2)).shape
    (2, 2)
    """
    return zeros_like(x, dtype=dtype, device=device)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: Wanted = None,
    device: Where = None,
) -> Array:
    """The values from start, by step, up to but without stop. A lone argument is the stop.

    >>> print(ty.arange(1, 10, 3))
    [1 4 7]
    """
    if stop is None:
        start, stop = 0, start
    if step == 0:
        raise InvalidArgumentError("arange: the step cannot be zero")
    ends: list[Any]
    is_whole = all(isinstance(each, int | np.integer) for each in (start, stop, step))
    if is_whole:
        start, step = int(start), int(step)
        count = -((start - int(stop)) // step)
    else:
        # Halving the ends keeps their distance finite.
        span = (
            (stop - start) / step
            if math.isfinite(stop - start)
            else (stop / 2 - start / 2) / step * 2
        )
        if not math.isfinite(span):
            raise InvalidArgumentError(f"arange: cannot count from {start} to {stop} by {step}")
        count = math.ceil(span) or int((stop - start) * math.copysign(1, step) > 0)
    extremes = [int(start), int(start + (count - 1) * step)] if is_whole and count > 0 else []
    if dtype is None and is_whole:
        dtype = uint64 if any(each >= 2**63 for each in extremes) else int64
    if dtype is not None and as_dtype(dtype).kind in "iu" and is_whole:
        for each in extremes:
            require_held(as_dtype(dtype), each)
        # The step may not fit, but sums that wrap to 64 bits still land on the right values.
        ends = [np.int64((int(each) + 2**63) % 2**64 - 2**63) for each in (start, step)]
    else:
        ends = [np.float64(start), np.float64(step)]
    first = asarray(ends[0], device=device)
    return one("arange", first, ends[1], count=max(count, 0), **optional_dtype(dtype))


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: Wanted = None,
    device: Where = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced values from start to stop, which is left out unless `endpoint`.

    >>> print(ty.linspace(0, 1, 5))
    [0.   0.25 0.5  0.75 1.  ]
    """
    first, last = (
        asarray(float(end) if isinstance(end, int) else end, device=device) for end in (start, stop)
    )
    return one("linspace", first, last, count=num, endpoint=bool(endpoint), **optional_dtype(dtype))


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: Wanted = None,
    device: Where = None,
) -> Array:
    """A matrix with ones on the diagonal that is k above the main one, and zeros elsewhere.

    >>> print(ty.eye(2, 3, k=1))
    [[0. 1. 0.]
     [0. 0. 1.]]
    """
    value = asarray(np.ones((), as_dtype(float64 if dtype is None else dtype)), device=device)
    return one("eye", value, rows=n_rows, columns=n_cols, k=max(-(2**62), min(k, 2**62)))


def meshgrid(*arrays: Array, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    """The coordinates of a grid, from a vector for each axis. "xy" exchanges the first two axes.

    >>> x, y = ty.meshgrid(ty.arange(3), ty.arange(2))
    >>> print(x + 10 * y)
    [[ 0  1  2]
     [10 11 12]]
    """
    if indexing not in ("xy", "ij"):
        raise InvalidArgumentError(f'meshgrid: indexing is "xy" or "ij", not {indexing!r}')
    axes = list(range(len(arrays)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    shape = [arrays[axis].size for axis in axes]
    lines = (
        one("reshape", x, shape=[x.size if each == axis else 1 for each in range(len(axes))])
        for x, axis in zip(arrays, axes, strict=True)
    )
    return tuple(one("broadcast_to", line, shape=shape) for line in lines)


def tril(x: Operand, /, *, k: int = 0) -> Array:
    """Each matrix with zeros above the diagonal that is k above the main one.

    >>> print(ty.tril([[1, 2], [3, 4]]))
    [[1 0]
     [3 4]]
    """
    return one("tril", x, k=k)


def triu(x: Operand, /, *, k: int = 0) -> Array:
    """Each matrix with zeros below the diagonal that is k above the main one.

    >>> print(ty.triu([[1, 2], [3, 4]]))
    [[1 2]
     [0 4]]
    """
    return one("triu", x, k=k)
