"""Reductions and scans."""

from numpy.typing import DTypeLike

from tensoryard._arrays._array import Array
from tensoryard._functions._ops import Axes, Operand, one, optional_dtype
from tensoryard._sessions._attributes import as_ints

__all__ = [
    "all", "any", "count_nonzero", "cumulative_prod", "cumulative_sum", "diff", "max", "mean",
    "min", "prod", "std", "sum", "var",
]  # fmt: skip


def sum(
    x: Operand, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Array:
    """The sum over the given axes, or by default over all. Integers widen to 64 bits.

    >>> print(ty.sum([[1, 2], [3, 4]], axis=0))
    [4 6]
    """
    return one("sum", x, axes=as_ints(axis), keepdims=keepdims, **optional_dtype(dtype))


def prod(
    x: Operand, /, *, axis: Axes = None, dtype: DTypeLike | None = None, keepdims: bool = False
) -> Array:
    """The product over the given axes, or by default over all. Integers widen to 64 bits.

    >>> print(ty.prod([2, 3, 4]))
    24
    """
    return one("prod", x, axes=as_ints(axis), keepdims=keepdims, **optional_dtype(dtype))


def max(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The largest value over the given axes, or by default over all. Any NaN gives NaN.

    >>> print(ty.max([[1, 5], [3, 4]], axis=1))
    [5 4]
    """
    return one("max", x, axes=as_ints(axis), keepdims=keepdims)


def min(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The smallest value over the given axes, or by default over all. Any NaN gives NaN.

    >>> print(ty.min([[1, 5], [3, 4]], axis=1))
    [1 3]
    """
    return one("min", x, axes=as_ints(axis), keepdims=keepdims)


def mean(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """The arithmetic mean over the given axes, or by default over all.

    >>> print(ty.mean([1.0, 2.0, 6.0]))
    3.0
    """
    return one("mean", x, axes=as_ints(axis), keepdims=keepdims)


def all(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether no value is zero, over the given axes or by default over all.

    >>> print(ty.all([[1, 0], [1, 1]], axis=1))
    [False  True]
    """
    return one("all", x, axes=as_ints(axis), keepdims=keepdims)


def any(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """Whether some value is not zero, over the given axes or by default over all.

    >>> print(ty.any([[1, 0], [0, 0]], axis=1))
    [ True False]
    """
    return one("any", x, axes=as_ints(axis), keepdims=keepdims)


def count_nonzero(x: Operand, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    """How many values are not zero, over the given axes or by default over all.

    >>> print(ty.count_nonzero([0, 4, 0, 2]))
    2
    """
    return one("count_nonzero", x, axes=as_ints(axis), keepdims=keepdims)


def var(
    x: Operand, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The variance. Its divisor is the count less `correction`, which is 1 for a sample.

    >>> print(ty.var([1.0, 3.0, 5.0], correction=1))
    4.0
    """
    return one("var", x, axes=as_ints(axis), correction=float(correction), keepdims=keepdims)


def std(
    x: Operand, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """The standard deviation, which is the square root of `var`.

    >>> print(ty.std([1.0, 3.0, 5.0], correction=1))
    2.0
    """
    return one("std", x, axes=as_ints(axis), correction=float(correction), keepdims=keepdims)


def cumulative_sum(
    x: Operand,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Array:
    """The running sums along an axis. With `include_initial`, they start with 0.

    >>> print(ty.cumulative_sum([1, 2, 3]))
    [1 3 6]
    """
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
    """The running products along an axis. With `include_initial`, they start with 1.

    >>> print(ty.cumulative_prod([2, 3, 4]))
    [ 2  6 24]
    """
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
    """The differences of neighbours, taken n times, after `prepend` and `append` are joined on.

    >>> print(ty.diff([1, 4, 9, 16]))
    [3 5 7]
    """
    parts = [part for part in (prepend, x, append) if part is not None]
    return one("diff", one("concat", *parts, axis=axis) if parts[1:] else x, axis=axis, n=n)
