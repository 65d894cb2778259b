"""Padding an array at its edges."""

from typing import Any

import numpy as np

from tensoryard._dtypes import as_assigned
from tensoryard._errors import InvalidArgumentError
from tensoryard.numpy._conversion import ours
from tensoryard.numpy._creation import arange, full, linspace
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._ndarray import ndarray
from tensoryard.numpy._registry import UnsupportedError
from tensoryard.numpy._views import along, broadcast_to, flip

_STATISTICS: dict[str, Any] = {
    "maximum": np.max,
    "minimum": np.min,
    "mean": np.mean,
    "median": np.median,
}
# The one keyword that each mode takes, and its default.
_SETTINGS: dict[str, tuple[str, Any]] = {
    "constant": ("constant_values", 0),
    "empty": ("", 0),
    "edge": ("", None),
    "wrap": ("", None),
    "reflect": ("reflect_type", "even"),
    "symmetric": ("reflect_type", "even"),
    "linear_ramp": ("end_values", 0),
    **dict.fromkeys(_STATISTICS, ("stat_length", None)),
}


def _pairs(values: Any, rank: int) -> list[list[Any]]:
    """A value for before and one for after, on each axis."""
    if values is None or type(values) in (int, float):
        return [[values, values]] * rank
    return np.broadcast_to(np.asarray(values), (rank, 2)).tolist()  # type: ignore[no-any-return]


def _constant(shape: Any, value: Any, like: ndarray) -> Any:
    if not isinstance(value, ndarray):
        value = as_assigned(np.asarray(value)[()], like.dtype)
    return full(shape, value, like.dtype, device=like.device)


def _sources(mode: str, places: Any, length: int) -> Any:
    """Which index each place outside an axis takes its value from."""
    if mode == "wrap" or length == 1:
        return places % length
    period = 2 * length - (2 if mode == "reflect" else 0)
    places = places % period
    return np.minimum(places, period - places - (mode == "symmetric"))


def _border(x: ndarray, axis: int, width: int, is_after: bool, mode: str, setting: Any) -> Any:
    length = x.shape[axis]
    shape = (*x.shape[:axis], width, *x.shape[axis + 1 :])
    if mode in ("constant", "empty") or 0 in shape:
        return _constant(shape, setting if 0 not in shape else 0, x)
    if length == 0:
        raise InvalidArgumentError(f"the mode {mode!r} cannot extend the empty axis {axis}")
    if mode == "linear_ramp":
        edge = along(x, axis, -1 if is_after else 0)
        ramp = linspace(setting, edge, width, endpoint=False, dtype=x.dtype, axis=axis)
        return flip(ramp, axis) if is_after else ramp
    if mode in _STATISTICS:
        count = length if setting is None else min(int(setting), length)
        near = along(x, axis, slice(length - count, None) if is_after else slice(count))
        value = _STATISTICS[mode](near, axis=axis, keepdims=True)
        return broadcast_to((value.round() if x.dtype.kind in "iu" else value), shape)
    if mode == "edge":
        return broadcast_to(along(x, axis, slice(-1, None) if is_after else slice(1)).copy(), shape)
    # A border no wider than the axis is a strip of it. "reflect" leaves the edge itself out.
    skipped = int(mode == "reflect")
    if width + skipped <= length:
        from_end = is_after != (mode == "wrap")
        first = length - skipped - width if from_end else skipped
        strip = along(x, axis, slice(first, first + width))
        return (strip if mode == "wrap" else flip(strip, axis)).copy()
    first = length if is_after else -width
    return x.take(_sources(mode, arange(first, first + width), length), axis)


@mirror
def pad(array: Any, pad_width: Any, mode: Any = "constant", **kwargs: Any) -> Any:
    if callable(mode) or isinstance(pad_width, dict) or kwargs.get("reflect_type") == "odd":
        raise UnsupportedError("this way to pad")
    if mode not in _SETTINGS:
        raise InvalidArgumentError(f"the mode is one of {', '.join(_SETTINGS)}, got {mode!r}")
    keyword, default = _SETTINGS[mode]
    if unknown := kwargs.keys() - {keyword}:
        raise InvalidArgumentError(f"the mode {mode!r} does not take {', '.join(unknown)}")
    if np.asarray(pad_width).dtype.kind not in "iu":
        raise TypeError(f"pad_width must be integers, got {pad_width!r}")
    if np.any(np.asarray(pad_width) < 0):
        raise InvalidArgumentError(f"pad_width cannot be negative, got {pad_width!r}")
    x = ours(array)
    widths = _pairs(pad_width, x.ndim)
    setting = kwargs.get(keyword, default)
    is_filled = mode in ("constant", "empty") and np.ndim(setting) == 0
    shape = [extent + sum(pair) for extent, pair in zip(x.shape, widths, strict=True)]
    padded = _constant(shape, setting if is_filled else 0, x)
    # The part that has its values so far.
    done = [slice(pair[0], pair[0] + extent) for extent, pair in zip(x.shape, widths, strict=True)]
    padded[tuple(done)] = x
    for axis, settings in enumerate([] if is_filled else _pairs(setting, x.ndim)):
        inner = done[axis]
        for side, part in enumerate((slice(inner.start), slice(inner.stop, None))):
            if width := widths[axis][side]:
                border = _border(padded[tuple(done)], axis, width, bool(side), mode, settings[side])
                padded[(*done[:axis], part, *done[axis + 1 :])] = border
        done[axis] = slice(None)
    return padded
