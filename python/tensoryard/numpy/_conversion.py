"""Turning anything that NumPy takes as an array into one of ours."""

from typing import Any

import numpy as np

from tensoryard._arrays import _dlpack
from tensoryard._arrays._array import Array, Device
from tensoryard._dtypes import HostArray, as_dtype
from tensoryard._errors import InvalidArgumentError
from tensoryard._functions._ops import one
from tensoryard.numpy import _layout
from tensoryard.numpy._dispatch import device_for, mirror
from tensoryard.numpy._ndarray import holding, holds_ours, ndarray, scalar
from tensoryard.numpy._registry import UnsupportedError, native_dtype

Where = Device | str | None

# The daemon takes 16384 operands in one op.
_MOST_PARTS = 8192


def ours(x: Any) -> ndarray:
    """x itself if it is one of our arrays or scalars."""
    return x if isinstance(x, ndarray) else converted(x, None, None)


def read(x: Any) -> Array:
    """The present value, as the operand of an op."""
    return ours(x)._read()


def into(out: Any, values: Any) -> Any:
    """What a function returns: its result, or `out` once that holds the result."""
    if out is None:
        return values
    if out.shape != values.shape:
        raise InvalidArgumentError(f"out has the shape {out.shape}, and the result {values.shape}")
    out[...] = values
    return out


def joined(op: str, parts: list[Array], axis: int) -> Array:
    """The op concat or stack, for any number of parts."""
    if len(parts) <= _MOST_PARTS:
        return one(op, *parts, axis=axis)
    starts = range(0, len(parts), _MOST_PARTS)
    return joined("concat", [joined(op, parts[i : i + _MOST_PARTS], axis) for i in starts], axis)


def _uploaded(host: HostArray, device: Device) -> ndarray:
    as_dtype(host.dtype)
    order = _layout.order_of(host.shape, host.strides)
    return holding(device.session.put(host, device.name), order)


def converted(x: Any, dtype: Any, device: Where) -> ndarray:
    """x is not one of ours. The dtype and the device apply only to what is not in a daemon yet."""
    if isinstance(x, Array):
        return holding(holding(x._session.put(x))._snapshot())
    if isinstance(x, (list, tuple)) and holds_ours(x):
        return _stacked(x, dtype, device)
    if isinstance(x, (np.ma.MaskedArray, np.matrix)):
        raise UnsupportedError(f"a {type(x).__name__} has rules of its own")
    # A container such as xarray's may hold one of ours, which NumPy would download.
    if hasattr(x, "dims") and isinstance(getattr(x, "data", None), ndarray):
        return x.data  # type: ignore[no-any-return]
    host = np.asarray(x, dtype)
    as_dtype(host.dtype)
    return _uploaded(host, device_for(device))


def _stacked(items: list[Any] | tuple[Any, ...], dtype: Any, device: Where) -> ndarray:
    numbers = [x._number if type(x) is scalar else x for x in items]
    if all(isinstance(x, (np.generic, int, float, complex)) for x in numbers):
        return _uploaded(np.asarray(numbers, dtype), device_for(device))
    parts = [x if isinstance(x, ndarray) else converted(x, dtype, device) for x in items]
    if len({part.shape for part in parts}) > 1:
        shapes = sorted({part.shape for part in parts})
        raise InvalidArgumentError(f"the items of the sequence have different shapes: {shapes}")
    if dtype is not None:
        parts = [part.astype(dtype, copy=False) for part in parts]
    return holding(joined("stack", [part._read() for part in parts], 0))


@mirror
def asarray(
    a: Any, dtype: Any = None, order: Any = None, *, device: Where = None, copy: bool | None = None
) -> ndarray:
    """Anything that is not in the daemon yet is uploaded, so later writes do not reach it."""
    if dtype is not None:
        dtype = native_dtype(dtype)
    array = a if isinstance(a, ndarray) else converted(a, dtype, device)
    if type(array) is scalar:
        array = holding(array._snapshot())
    if device is not None and (wanted := device_for(device)) != array.device:
        array = holding(wanted.session.put(array._snapshot(), wanted.name))
    if dtype is not None or order is not None:
        array = array.astype(array.dtype if dtype is None else dtype, order or "K", copy=False)
    if copy is False and array is not a:
        raise InvalidArgumentError("Unable to avoid copy while creating an array as requested")
    return array.copy(order or "K") if copy and array is a else array


@mirror
def asanyarray(
    a: Any, dtype: Any = None, order: Any = None, *, device: Where = None, copy: bool | None = None
) -> Any:
    return asarray(a, dtype, order, device=device, copy=copy)


@mirror
def array(
    object: Any, dtype: Any = None, *, copy: bool | None = True, order: Any = "K", ndmin: int = 0
) -> Any:
    made = asarray(object, dtype, None if order == "K" else order, copy=copy)
    return made[(None,) * (ndmin - made.ndim)] if made.ndim < ndmin else made


@mirror
def ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    return array(a, dtype, copy=None, order="C", ndmin=1)


@mirror
def asfortranarray(a: Any, dtype: Any = None) -> Any:
    return array(a, dtype, copy=None, order="F", ndmin=1)


@mirror
def asarray_chkfinite(a: Any, dtype: Any = None, order: Any = None) -> Any:
    made = asarray(a, dtype, order)
    if not np.isfinite(made).all():
        raise InvalidArgumentError("array must not contain infs or NaNs")
    return made


@mirror
def copy(a: Any, order: Any = "K") -> Any:
    return array(a, order=order)


@mirror
def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Where = None) -> Any:
    moved = ours(x) if device is None else asarray(x, device=device)
    return moved.astype(dtype, copy=copy)


@mirror
def from_dlpack(x: Any, /, *, device: Where = None, copy: bool | None = None) -> Any:
    if isinstance(x, ndarray):
        return asarray(x, device=device, copy=copy)
    if copy is False:
        raise BufferError("an array cannot reach the daemon without a copy")
    return asarray(x if isinstance(x, Array) else _dlpack.to_numpy(x), device=device)
