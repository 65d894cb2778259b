"""Totals, extremes, moments and running totals."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tensoryard._errors import InvalidArgumentError
from tensoryard.numpy._complex_order import complex_leaders
from tensoryard.numpy._conversion import into, ours
from tensoryard.numpy._creation import full
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._folding import accumulate, axes_of, reduce
from tensoryard.numpy._joining import concatenate
from tensoryard.numpy._ndarray import ndarray, result
from tensoryard.numpy._views import broadcast_to, moveaxis


@mirror
def sum(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    if hasattr(a, "__next__"):
        raise TypeError("sum does not take an iterator; use Python's sum")
    return reduce(np.add, a, axis, dtype, out, keepdims, initial, where)


@mirror
def prod(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return reduce(np.multiply, a, axis, dtype, out, keepdims, initial, where)


def extremum(name: str, combine: np.ufunc) -> Any:
    def function(
        a: Any,
        axis: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        return reduce(combine, a, axis, None, out, keepdims, initial, where)

    return mirror(function, name)


max = extremum("max", np.maximum)
amax = extremum("amax", np.maximum)
min = extremum("min", np.minimum)
amin = extremum("amin", np.minimum)


@mirror
def all(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Any:
    return into(out, reduce(np.logical_and, a, axis, keepdims=keepdims, where=where))


@mirror
def any(
    a: Any, axis: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True
) -> Any:
    return into(out, reduce(np.logical_or, a, axis, keepdims=keepdims, where=where))


@mirror
def ptp(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    x = ours(a)
    return into(out, max(x, axis, keepdims=keepdims) - min(x, axis, keepdims=keepdims))


def _over(op: str, x: ndarray, axis: Any, keepdims: bool, **settings: Any) -> ndarray:
    axes = axes_of(axis, x.ndim)
    return result(x._read()._apply(op, axes=axes, keepdims=bool(keepdims), **settings))


@mirror
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _over("count_nonzero", ours(a), axis, keepdims)


def _place_of(op: str, a: Any, axis: int | None, out: Any, keepdims: bool) -> Any:
    x = ours(a)
    if axis is not None:
        [axis] = axes_of(axis, x.ndim) or [None]
    if x.dtype.kind == "c":
        op, x = "argmax", complex_leaders(op.removeprefix("arg"), x, axis)
    return into(out, result(x._read()._apply(op, axis=axis, keepdims=bool(keepdims))))


@mirror
def argmax(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    return _place_of("argmax", a, axis, out, keepdims)


@mirror
def argmin(a: Any, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Any:
    return _place_of("argmin", a, axis, out, keepdims)


def inexact(a: Any, dtype: Any = None) -> ndarray:
    """In `dtype` if that is a float, and otherwise integers as float64."""
    x = ours(a)
    if dtype is not None and np.dtype(dtype).kind in "fc":
        return x.astype(dtype, copy=False)  # type: ignore[no-any-return]
    return x.astype(np.float64) if x.dtype.kind in "biu" else x


def _in_dtype(values: Any, dtype: Any) -> Any:
    return values if dtype is None else values.astype(dtype, copy=False)


def _chosen_count(x: ndarray, where: Any, axis: Any, keepdims: bool) -> Any:
    return count_nonzero(broadcast_to(ours(where), x.shape), axis, keepdims=keepdims)


@mirror
def mean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    x = inexact(a, dtype)
    if where is True:
        return into(out, _in_dtype(_over("mean", x, axis, keepdims), dtype))
    wide = np.result_type(x.dtype, np.float32)
    total = sum(x, axis, wide, keepdims=keepdims, where=where)
    means = total / _chosen_count(x, where, axis, keepdims)
    return into(out, means.astype(x.dtype if dtype is None else dtype, copy=False))


def _spread(
    op: str, x: ndarray, axis: Any, ddof: Any, keepdims: bool, where: Any, centre: Any
) -> Any:
    count = math.prod([x.shape[each] for each in axes_of(axis, x.ndim)])
    if where is True and centre is None and x.dtype.kind != "c" and count > ddof:
        return _over(op, x, axis, keepdims, correction=float(ddof))
    real = abs(np.zeros((), x.dtype)).dtype
    x = x.astype(np.result_type(x.dtype, np.float32), copy=False)
    distance = x - (mean(x, axis, keepdims=True, where=where) if centre is None else centre)
    squares = distance.real**2 + distance.imag**2 if x.dtype.kind == "c" else distance**2
    total = sum(squares, axis, keepdims=keepdims, where=where)
    counts = count if where is True else _chosen_count(x, where, axis, keepdims)
    variance = total / np.maximum(counts - ddof, 0)
    return (np.sqrt(variance) if op == "std" else variance).astype(real, copy=False)


def degrees_taken(ddof: Any, correction: Any) -> Any:
    if correction is not None and ddof != 0:
        raise InvalidArgumentError("ddof and correction can't be provided simultaneously")
    return ddof if correction is None else correction


def _spread_function(op: str) -> Any:
    def function(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
        mean: Any = None,
        correction: float | None = None,
    ) -> Any:
        taken = degrees_taken(ddof, correction)
        spread = _spread(op, inexact(a, dtype), axis, taken, keepdims, where, mean)
        return into(out, _in_dtype(spread, dtype))

    return mirror(function, op)


var = _spread_function("var")
std = _spread_function("std")


def weights_along(x: ndarray, weights: Any, axis: Any) -> Any:
    """Weights that have x's shape, or that of the axes, made to broadcast with x."""
    given = ours(weights)
    if given.shape == x.shape:
        return given
    if axis is None:
        raise TypeError("an axis is needed when the array and the weights differ in shape")
    axes = axes_of(axis, x.ndim)
    if given.shape != tuple([x.shape[each] for each in axes]):
        raise InvalidArgumentError(f"weights of {given.shape} do not fit axis {axis} of {x.shape}")
    return moveaxis(given[(..., *[None] * (x.ndim - len(axes)))], range(len(axes)), axes)


@mirror
def average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    x = ours(a)
    if weights is None:
        means = mean(x, axis, keepdims=keepdims)
        scale = full((), x.size / (means.size or 1), means.dtype)
    else:
        given = weights_along(x, weights, axis)
        dtype = np.result_type(inexact(x).dtype, given.dtype)
        scale = sum(given, axis, dtype, keepdims=keepdims)
        if (scale == 0).any():
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
        means = sum(np.multiply(x, given, dtype=dtype), axis, keepdims=keepdims) / scale
    return (means, broadcast_to(scale, means.shape).copy()[()]) if returned else means


def _running(combine: np.ufunc, a: Any, axis: int | None, dtype: Any, out: Any) -> Any:
    x = ours(a)
    return accumulate(
        combine, x.ravel() if axis is None or not x.ndim else x, axis or 0, dtype, out
    )


@mirror
def cumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    return _running(np.add, a, axis, dtype, out)


@mirror
def cumprod(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    return _running(np.multiply, a, axis, dtype, out)


def _cumulative(name: str, combine: np.ufunc) -> Any:
    def function(
        x: Any,
        /,
        *,
        axis: int | None = None,
        dtype: Any = None,
        out: Any = None,
        include_initial: bool = False,
    ) -> Any:
        if axis is None and np.ndim(x) > 1:
            raise InvalidArgumentError(f"{name} needs an axis for the shape {np.shape(x)}")
        totals = _running(combine, x, axis, dtype, None)
        if include_initial:
            along = normalize_axis_index(axis or 0, totals.ndim)
            shape = (*totals.shape[:along], 1, *totals.shape[along + 1 :])
            totals = concatenate([full(shape, combine.identity, totals.dtype), totals], along)
        return into(out, totals)

    return mirror(function, name)


cumulative_sum = _cumulative("cumulative_sum", np.add)
cumulative_prod = _cumulative("cumulative_prod", np.multiply)
