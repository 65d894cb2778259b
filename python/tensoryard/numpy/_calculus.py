"""Differences, integrals, interpolation, convolution and polynomials of sampled values."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tensoryard._errors import InvalidArgumentError
from tensoryard._functions._ops import one
from tensoryard.numpy._conversion import asarray, ours, read
from tensoryard.numpy._creation import empty, vander, zeros_like
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._folding import axes_of
from tensoryard.numpy._joining import concatenate
from tensoryard.numpy._ndarray import holding, ndarray
from tensoryard.numpy._padding import pad
from tensoryard.numpy._reductions import inexact
from tensoryard.numpy._views import along, atleast_1d, broadcast_to


@mirror
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    x = ours(a)
    if n == 0:
        return x
    if n < 0 or x.ndim == 0:
        raise InvalidArgumentError(f"diff cannot be taken {n} times of the shape {x.shape}")
    axis = normalize_axis_index(axis, x.ndim)
    if prepend is not None or append is not None:
        edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        parts = [ours(each) for each in (prepend, x, append) if each is not None]
        x = concatenate([each if each.ndim else broadcast_to(each, edge) for each in parts], axis)
    for _ in range(min(n, x.shape[axis] + 1)):
        later, earlier = along(x, axis, np.s_[1:]), along(x, axis, np.s_[:-1])
        x = later != earlier if x.dtype == bool else later - earlier
    return x


@mirror
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    x = ours(ary).ravel()
    parts = [each for each in (to_begin, x[1:] - x[:-1], to_end) if each is not None]
    return parts[0] if len(parts) == 1 else concatenate(parts, None, dtype=x.dtype)


def _slopes(f: ndarray, axis: int, spacing: Any, edge_order: int) -> ndarray:
    """The spacing is one distance, or a vector of those between the points."""

    def part(x: Any, key: int | slice) -> Any:
        return along(x, axis, key)

    leading = (slice(None),) * axis
    slopes = empty(f.shape, f.dtype, device=f.device)
    if np.ndim(spacing) == 0:
        inside = (part(f, np.s_[2:]) - part(f, np.s_[:-2])) / (2 * spacing)
        spacing = (spacing, spacing)
    else:
        distances = spacing[(..., *[None] * (f.ndim - 1 - axis))]
        before, after = distances[:-1], distances[1:]
        rises = diff(f, axis=axis) / distances
        weighted = part(rises, np.s_[:-1]) * after + part(rises, np.s_[1:]) * before
        inside = weighted / (before + after)
    slopes[(*leading, np.s_[1:-1])] = inside
    # With no other reference to `inside`, the daemon computes it straight into `slopes`.
    del inside
    for end, inwards in ((0, 1), (-1, -1)):
        near = spacing[end]
        slope = (part(f, end + inwards) - part(f, end)) / (inwards * near)
        if edge_order == 2:
            # The slope at the end of the parabola through three points.
            far = spacing[end + inwards]
            next_slope = (part(f, end + 2 * inwards) - part(f, end + inwards)) / (inwards * far)
            slope = slope + (slope - next_slope) * (near / (near + far))
        slopes[(*leading, end)] = slope
    return slopes  # type: ignore[no-any-return]


@mirror
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    x = inexact(f)
    axes = axes_of(axis, x.ndim)
    spacings = list(varargs or [1.0])
    if len(spacings) == 1 and np.ndim(spacings[0]) == 0:
        spacings *= len(axes)
    if len(spacings) != len(axes):
        raise TypeError(f"{len(axes)} axes need as many spacings, got {len(spacings)}")
    if edge_order not in (1, 2) or any(x.shape[each] <= edge_order for each in axes):
        raise InvalidArgumentError(f"edge_order {edge_order} does not suit the shape {x.shape}")
    results = []
    for each, spacing in zip(axes, spacings, strict=True):
        if np.ndim(spacing) > 0:
            if np.shape(spacing) != (x.shape[each],):
                raise InvalidArgumentError(
                    f"coordinates of shape {np.shape(spacing)} do not fit axis {each} of {x.shape}"
                )
            spacing = diff(inexact(spacing))
        results.append(_slopes(x, each, spacing, edge_order))
    return results[0] if len(results) == 1 else tuple(results)


@mirror
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    values = ours(y)
    if x is not None and np.ndim(x) == 1:
        dx = diff(x)[(..., *[None] * (values.ndim - 1 - normalize_axis_index(axis, values.ndim)))]
    elif x is not None:
        dx = diff(x, axis=axis)
    sides = along(values, axis, np.s_[1:]) + along(values, axis, np.s_[:-1])
    return (dx * sides / 2.0).sum(axis)


@mirror
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    points, knots = (ours(each).astype(np.float64, casting="safe", copy=False) for each in (x, xp))
    values = asarray(fp, np.result_type(ours(fp).dtype, np.float64))
    if period is not None:
        if knots.ndim != 1 or knots.shape != values.shape:
            raise InvalidArgumentError(
                f"xp and fp must be vectors of one length, got {knots.shape} and {values.shape}"
            )
        if (period := abs(period)) == 0:
            raise InvalidArgumentError("period must be a non-zero value")
        order = (knots % period).argsort()
        points, knots, values = points % period, knots[order] % period, values[order]
        knots = concatenate([knots[-1:] - period, knots, knots[:1] + period])
        values = concatenate([values[-1:], values, values[:1]])
        left = right = None
    found = _interpolated(points, knots, values)
    if left is not None:
        found = np.where(points < knots[0], _one_value(left, found), found)
    if right is not None:
        found = np.where(points > knots[-1], _one_value(right, found), found)
    return found if found.ndim else found[()]


def _one_value(value: Any, like: ndarray) -> Any:
    if np.ndim(value) > 0:
        raise TypeError(f"left and right must be scalars, got the shape {np.shape(value)}")
    return asarray(value, like.dtype, device=like.device)


def _interpolated(points: ndarray, knots: ndarray, values: ndarray) -> Any:
    if values.dtype.kind != "c":
        return holding(one("interp", read(points), read(knots), read(values)))
    found = empty(points.shape, values.dtype, device=points.device)
    found.real, found.imag = (
        _interpolated(points, knots, part) for part in (values.real, values.imag)
    )
    return found


def _slid(signal: ndarray, kernel: ndarray, mode: str, favours_start: bool) -> Any:
    """The sums of products at each offset. The kernel is no longer than the signal."""
    overhang = len(kernel) - 1
    half = (overhang + favours_start) // 2
    widths = {"full": (overhang, overhang), "same": (half, overhang - half), "valid": (0, 0)}
    if mode not in widths:
        raise InvalidArgumentError(f"mode is 'full', 'same' or 'valid', got {mode!r}")
    dtype = np.result_type(signal.dtype, kernel.dtype)
    working = np.intp if dtype.kind == "b" else dtype
    padded = pad(signal.astype(working, copy=False), widths[mode])
    sums = holding(one("correlate", read(padded), read(kernel.astype(working, copy=False))))
    return sums.astype(dtype, copy=False)


def _vectors(a: Any, v: Any) -> tuple[ndarray, ndarray]:
    x, y = atleast_1d(a, v)
    if x.ndim > 1 or y.ndim > 1 or 0 in (x.size, y.size):
        raise InvalidArgumentError(f"two vectors with values were wanted, got {x.shape}, {y.shape}")
    return x, y


@mirror
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    x, y = _vectors(a, v)
    signal, kernel = (x, y) if len(x) >= len(y) else (y, x)
    return _slid(signal, kernel[::-1], mode, favours_start=True)


@mirror
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    x, y = _vectors(a, v)
    if len(x) >= len(y):
        return _slid(x, y.conj(), mode, favours_start=True)
    return _slid(y.conj()[::-1], x[::-1], mode, favours_start=False)


@mirror
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> Any:
    x = ours(p)
    steps, dtype = diff(x, axis=axis), np.result_type(x.dtype, period)
    half = period // 2 if dtype.kind in "iu" else period / 2
    wrapped = (steps + half) % period - half
    if 2 * half == period:
        wrapped = np.where((wrapped == -half) & (steps > 0), half, wrapped)
    is_jump = ~(abs(steps) < (period / 2 if discont is None else discont))
    unwrapped = x.astype(dtype)
    along(unwrapped, axis, np.s_[1:]).__iadd__(np.where(is_jump, wrapped - steps, 0).cumsum(axis))
    return unwrapped


@mirror
def polyval(p: Any, x: Any) -> Any:
    points = ours(x)
    values = zeros_like(points)
    for coefficient in ours(p):
        values = values * points + coefficient
    return values


@mirror
def polyfit(x: Any, y: Any, deg: int, rcond: Any = None, *, w: Any = None) -> Any:
    points, values = inexact(x), inexact(y)
    if deg < 0 or points.ndim != 1 or points.size == 0 or values.shape[:1] != points.shape:
        raise InvalidArgumentError(f"no degree {deg} fits shapes {points.shape}, {values.shape}")
    powers = vander(points, int(deg) + 1)
    if w is not None:
        powers, values = powers * ours(w)[:, None], (values.T * w).T
    scale = np.linalg.norm(powers, axis=0)
    cutoff = len(points) * np.finfo(points.dtype).eps if rcond is None else rcond
    return (np.linalg.lstsq(powers / scale, values, cutoff)[0].T / scale).T
