"""New arrays: constants, ranges, and matrices of a pattern."""

import math
import operator
from typing import Any

import numpy as np

from tensoryard._dtypes import as_dtype
from tensoryard._errors import InvalidArgumentError
from tensoryard._functions import _creation
from tensoryard.numpy import _layout
from tensoryard.numpy._conversion import Where, asarray, converted, ours, read
from tensoryard.numpy._dispatch import device_for, mirror
from tensoryard.numpy._ndarray import holding, ndarray
from tensoryard.numpy._registry import UnsupportedError
from tensoryard.numpy._views import broadcast_arrays, broadcast_to, diagonal_of, moveaxis


def _filled(shape: Any, value: ndarray, order: _layout.Order) -> ndarray:
    """It takes only the value's memory until it is written to."""
    shape = _layout.stand_in(shape).shape
    _layout.check_fits(value.shape, shape)
    return holding(value._copied()._apply("broadcast_to", shape=shape), order)


def _constant(value: Any, dtype: Any, device: Where) -> ndarray:
    if isinstance(value, ndarray):
        return asarray(value, dtype, device=device)  # type: ignore[no-any-return]
    return converted(np.full(np.shape(value), value, dtype), None, device)


@mirror
def full(
    shape: Any, fill_value: Any, dtype: Any = None, order: str = "C", *, device: Where = None
) -> Any:
    made = _filled(shape, _constant(fill_value, dtype, device), None)
    return made if order == "C" else made.copy(order)


def _uniform(value: int, shape: Any, dtype: Any, order: str, device: Where) -> ndarray:
    session, name = device_for(device)
    element = session.put(np.asarray(value, as_dtype(dtype)), name)
    made = holding(element._apply("broadcast_to", shape=_layout.stand_in(shape).shape))
    return made if order == "C" else made.copy(order)


@mirror
def zeros(shape: Any, dtype: Any = None, order: str = "C", *, device: Where = None) -> Any:
    return _uniform(0, shape, dtype, order, device)


@mirror
def ones(shape: Any, dtype: Any = None, order: str = "C", *, device: Where = None) -> Any:
    return _uniform(1, shape, dtype, order, device)


@mirror
def empty(shape: Any, dtype: Any = None, order: str = "C", *, device: Where = None) -> Any:
    """Its elements are zero."""
    return _uniform(0, shape, dtype, order, device)


def _like(a: Any, value: Any, dtype: Any, order: str, shape: Any, device: Where) -> ndarray:
    if isinstance(a, ndarray):
        model = a
    else:
        # Only its type is wanted, so it is not uploaded.
        host = a if isinstance(a, np.ndarray) else np.asarray(a)
        model = empty(host.shape, as_dtype(host.dtype), "F" if host.flags.fnc else "C")
    constant = _constant(value, as_dtype(model.dtype if dtype is None else dtype), device)
    if shape is not None and _layout.stand_in(shape).ndim != model.ndim:
        return _filled(shape, constant, None).copy("F" if order == "F" else "C")
    return _filled(model.shape if shape is None else shape, constant, model._order_for(order))


@mirror
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: str = "K",
    subok: bool = True,
    shape: Any = None,
    *,
    device: Where = None,
) -> Any:
    return _like(a, fill_value, dtype, order, shape, device)


def _constant_like(name: str, value: int) -> Any:
    def function(
        a: Any,
        dtype: Any = None,
        order: str = "K",
        subok: bool = True,
        shape: Any = None,
        *,
        device: Where = None,
    ) -> Any:
        return _like(a, value, dtype, order, shape, device)

    return mirror(function, name)


zeros_like = _constant_like("zeros_like", 0)
ones_like = _constant_like("ones_like", 1)
empty_like = _constant_like("empty_like", 0)


def _as_number(bound: Any) -> Any:
    number = bound.item() if isinstance(bound, (ndarray, np.ndarray, np.generic)) else bound
    if not isinstance(number, (int, float)):
        raise UnsupportedError(f"a range of {type(number).__name__}")
    return number


@mirror
def arange(
    start: Any = None,
    stop: Any = None,
    step: Any = None,
    dtype: Any = None,
    *,
    device: Where = None,
) -> Any:
    if stop is None:
        start, stop = 0, start
    ends = (0 if start is None else start), stop, (1 if step is None else step)
    first, last, stride = map(_as_number, ends)
    if stride == 0:
        raise ZeroDivisionError("arange: the step cannot be zero")
    if dtype is not None and as_dtype(dtype).kind in "iu" and float in (type(first), type(stride)):
        # NumPy converts the first two values, and goes on by their difference.
        count = max(math.ceil((last - first) / stride), 0)
        return (arange(count) * (int(first + stride) - int(first)) + int(first)).astype(dtype)
    if isinstance(first + stride, float):
        stride_taken = (first + stride) - first
        count = max(math.ceil((last - first) / stride), 0)
        if count > 1 and math.isfinite(stride_taken):
            values = arange(count, dtype=np.float64, device=device) * stride_taken + first
            return values.astype(as_dtype(dtype), copy=False)
    wanted = None if dtype is None else as_dtype(dtype)
    return holding(_creation.arange(first, last, stride, dtype=wanted, device=device_for(device)))


@mirror
def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    *,
    device: Where = None,
) -> Any:
    if (num := operator.index(num)) < 0:
        raise InvalidArgumentError(f"the number of samples must not be negative, got {num}")
    ends = [x if type(x) in (int, float, complex) else ours(x) for x in (start, stop)]
    working = np.result_type(*[x.dtype if isinstance(x, ndarray) else x for x in ends], 1.0)
    if any(isinstance(x, ndarray) for x in ends):
        first, last = broadcast_arrays(*[asarray(x, working, device=device) for x in ends])
    else:
        first, last = map(working.type, ends)
    intervals = num - 1 if endpoint else num
    counts = arange(num, dtype=working, device=device)[(..., *[None] * first.ndim)]
    with np.errstate(all="ignore"):
        step = (last - first) / intervals if intervals > 0 else np.nan
        values = counts * (step if intervals > 0 else 0) + first
        is_plain = not isinstance(step, ndarray) and 0 < abs(step) < np.inf
        if intervals > 0 and not is_plain:
            # The step may underflow or overflow, where the halves of the ends' shares do not.
            half = counts / intervals * (last / 2 - first / 2)
            values = np.where((step == 0) | np.isinf(step), first + half + half, values)
    if endpoint and num > 1:
        values[-1] = last
    if dtype is not None:
        values = (np.floor(values) if as_dtype(dtype).kind in "iu" else values).astype(dtype)
    values = moveaxis(values, 0, axis) if axis else values
    return (values, step) if retstep else values


@mirror
def logspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    base: Any = 10.0,
    dtype: Any = None,
    axis: int = 0,
) -> Any:
    if np.ndim(base) > 0:
        raise UnsupportedError("an array of bases")
    powers = base ** linspace(start, stop, num, endpoint, axis=axis)
    return powers if dtype is None else powers.astype(dtype)


@mirror
def geomspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, dtype: Any = None, axis: int = 0
) -> Any:
    first, last = broadcast_arrays(ours(start), ours(stop))
    working = np.result_type(first.dtype, last.dtype, 1.0)
    if not (first.all() and last.all()):
        raise InvalidArgumentError("a geometric sequence cannot include zero")
    sign = np.sign(first.astype(working))
    values = logspace(np.log10(first / sign), np.log10(last / sign), num, endpoint) * sign
    values[:1] = first
    if endpoint and num > 1:
        values[-1] = last
    return moveaxis(values, 0, axis).astype(working if dtype is None else dtype, copy=False)


@mirror
def eye(
    N: int,  # noqa: N803
    M: int | None = None,  # noqa: N803
    k: int = 0,
    dtype: Any = None,
    order: str = "C",
    *,
    device: Where = None,
) -> Any:
    rows, columns = _layout.stand_in((N, N if M is None else M)).shape
    where = device_for(device)
    made = _creation.eye(rows, columns, k=operator.index(k), dtype=as_dtype(dtype), device=where)
    return holding(made).astype(made.dtype, order, copy=False)


@mirror
def identity(n: int, dtype: Any = None) -> Any:
    return eye(n, dtype=as_dtype(dtype))


def _triangle(op: str, m: Any, k: int) -> ndarray:
    x = ours(m)
    if x.ndim == 1:
        x = broadcast_to(x, (len(x), len(x)))
    return holding(read(x)._apply(op, k=max(-(2**62), min(operator.index(k), 2**62))))


@mirror
def tril(m: Any, k: int = 0) -> Any:
    return _triangle("tril", m, k)


@mirror
def triu(m: Any, k: int = 0) -> Any:
    return _triangle("triu", m, k)


@mirror
def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = None) -> Any:  # noqa: N803
    return tril(ones((N, N if M is None else M), as_dtype(dtype)), k)


@mirror
def diag(v: Any, k: int = 0) -> Any:
    x = ours(v)
    if x.ndim == 2:
        return x.diagonal(k)
    if x.ndim != 1:
        raise InvalidArgumentError(f"diag takes a vector or a matrix, got shape {x.shape}")
    made = zeros((len(x) + abs(k),) * 2, x.dtype, device=x.device)
    diagonal_of(made, k, 0, 1, writeable=True)[...] = x
    return made


@mirror
def diagflat(v: Any, k: int = 0) -> Any:
    return diag(ours(v).ravel(), k)


@mirror
def vander(x: Any, N: int | None = None, increasing: bool = False) -> Any:  # noqa: N803
    if (x := ours(x)).ndim != 1:
        raise InvalidArgumentError(f"vander takes a vector, got shape {x.shape}")
    factors = ones((len(x), len(x) if N is None else N), np.result_type(x.dtype, np.int64))
    factors[:, 1:] = x[:, None]
    powers = factors.cumprod(1)
    return powers if increasing else powers[:, ::-1]


def _window(name: str, shape_of: Any) -> Any:
    """`shape_of` takes points from -1 to 1."""

    def function(M: int) -> Any:  # noqa: N803
        return shape_of(arange(1 - M, M, 2) / (M - 1)) if M > 1 else ones(max(int(M), 0))

    return mirror(function, name)


bartlett = _window("bartlett", lambda t: 1 - abs(t))
hanning = _window("hanning", lambda t: 0.5 + 0.5 * np.cos(np.pi * t))
hamming = _window("hamming", lambda t: 0.54 + 0.46 * np.cos(np.pi * t))
blackman = _window(
    "blackman", lambda t: 0.42 + 0.5 * np.cos(np.pi * t) + 0.08 * np.cos(2 * np.pi * t)
)
