"""Reductions and scans."""

from numpy.typing import DTypeLike

from tensoryard._array import Array
from tensoryard._attributes import as_ints
from tensoryard._ops import Axes, Operand, one, optional_dtype

__all__ = [
    "all", "any", "count_nonzero", "cumulative_prod", "cumulative_sum", "diff", "max", "mean",
    "min", "prod", "std", "sum", "var",
]  # fmt: skip


def sum(
    x: Operand, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Array:
    return one("sum", x, axes=as_ints(axis), keepdims=keepdims, **optional_dtype(dtype))


def prod(
    x: Operand, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Array:
    return one("prod", x, axes=as_ints(axis), keepdims=keepdims, **optional_dtype(dtype))


def max(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return one("max", x, axes=as_ints(axis), keepdims=keepdims)


def min(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return one("min", x, axes=as_ints(axis), keepdims=keepdims)


def mean(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return one("mean", x, axes=as_ints(axis), keepdims=keepdims)


def all(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return one("all", x, axes=as_ints(axis), keepdims=keepdims)


def any(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return one("any", x, axes=as_ints(axis), keepdims=keepdims)


def count_nonzero(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return one("count_nonzero", x, axes=as_ints(axis), keepdims=keepdims)


def var(
    x: Operand, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    return one("var", x, axes=as_ints(axis), correction=float(correction), keepdims=keepdims)


def std(
    x: Operand, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    return one("std", x, axes=as_ints(axis), correction=float(correction), keepdims=keepdims)


def cumulative_sum(
    x: Operand,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    return one(
        "cumulative_sum", x, axis=axis, include_initial=include_initial, **optional_dtype(dtype)
    )


def cumulative_prod(
    x: Operand,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    return one(
        "cumulative_prod", x, axis=axis, include_initial=include_initial, **optional_dtype(dtype)
    )


def diff(
    x: Operand,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Operand | None = None,
    append: Operand | None = None,
) -> Array:
    parts = [part for part in (prepend, x, append) if part is not None]
    return one("diff", one("concat", *parts, axis=axis) if parts[1:] else x, axis=axis, n=n)
