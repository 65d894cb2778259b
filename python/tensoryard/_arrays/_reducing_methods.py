"""The methods of NumPy's arrays that reduce or accumulate along axes."""

# Each `self` is an Array, which mypy does not expect in a base class of Array.
# mypy: disable-error-code="misc"

from __future__ import annotations

from typing import TYPE_CHECKING

# The functions need the Array class, so they can be looked up only once a method is called.
import tensoryard as ty
from tensoryard._arrays._hiding import hidden_from_numpy
from tensoryard._arrays._methods import converted, flattened, into

if TYPE_CHECKING:
    from tensoryard._arrays._array import Array
    from tensoryard._functions._creation import Wanted
    from tensoryard._functions._ops import Axes


@hidden_from_numpy
class ReducingMethods:
    __slots__ = ()

    def sum(
        self: Array,
        axis: Axes = None,
        dtype: Wanted = None,
        out: Array | None = None,
        keepdims: bool = False,
    ) -> Array:
        """The sum over the given axes, or by default over all.

        >>> print(ty.asarray([[1, 2], [3, 4]]).sum(0))
        [4 6]
        """
        return into(out, ty.sum(self, axis=axis, dtype=dtype, keepdims=keepdims))

    def prod(
        self: Array,
        axis: Axes = None,
        dtype: Wanted = None,
        out: Array | None = None,
        keepdims: bool = False,
    ) -> Array:
        """The product over the given axes, or by default over all.

        >>> print(ty.asarray([[1, 2], [3, 4]]).prod())
        24
        """
        return into(out, ty.prod(self, axis=axis, dtype=dtype, keepdims=keepdims))

    def mean(
        self: Array,
        axis: Axes = None,
        dtype: Wanted = None,
        out: Array | None = None,
        keepdims: bool = False,
    ) -> Array:
        """The mean over the given axes, or by default over all.

        >>> print(ty.asarray([[1, 2], [3, 4]]).mean(axis=1))
        [1.5 3.5]
        """
        result = ty.mean(converted(self, dtype), axis=axis, keepdims=keepdims)
        return into(out, converted(result, dtype))

    def var(
        self: Array,
        axis: Axes = None,
        dtype: Wanted = None,
        out: Array | None = None,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> Array:
        """The variance, whose divisor is the count less `ddof`.

        >>> print(ty.asarray([1, 3, 5]).var(ddof=1))
        4.0
        """
        terms = self if self.dtype.kind == "c" else converted(self, dtype)
        result = ty.var(terms, axis=axis, correction=ddof, keepdims=keepdims)
        return into(out, converted(result, dtype))

    def std(
        self: Array,
        axis: Axes = None,
        dtype: Wanted = None,
        out: Array | None = None,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> Array:
        """The standard deviation, which is the square root of `var`.

        >>> print(ty.asarray([1, 3, 5]).std(ddof=1))
        2.0
        """
        terms = self if self.dtype.kind == "c" else converted(self, dtype)
        result = ty.std(terms, axis=axis, correction=ddof, keepdims=keepdims)
        return into(out, converted(result, dtype))

    def min(
        self: Array, axis: Axes = None, out: Array | None = None, keepdims: bool = False
    ) -> Array:
        """The smallest value over the given axes, or NaN if there is one.

        >>> print(ty.asarray([3, 1, 2]).min())
        1
        """
        return into(out, ty.min(self, axis=axis, keepdims=keepdims))

    def max(
        self: Array, axis: Axes = None, out: Array | None = None, keepdims: bool = False
    ) -> Array:
        """The largest value over the given axes, or NaN if there is one.

        >>> print(ty.asarray([3, 1, 2]).max())
        3
        """
        return into(out, ty.max(self, axis=axis, keepdims=keepdims))

    def any(
        self: Array, axis: Axes = None, out: Array | None = None, keepdims: bool = False
    ) -> Array:
        """Whether some value over the given axes is not zero.

        >>> print(ty.asarray([0, 1]).any())
        True
        """
        return into(out, ty.any(self, axis=axis, keepdims=keepdims))

    def all(
        self: Array, axis: Axes = None, out: Array | None = None, keepdims: bool = False
    ) -> Array:
        """Whether no value over the given axes is zero.

        >>> print(ty.asarray([0, 1]).all())
        False
        """
        return into(out, ty.all(self, axis=axis, keepdims=keepdims))

    def argmin(
        self: Array, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
    ) -> Array:
        """The index of the first smallest value, along an axis or in the flat array.

        >>> print(ty.asarray([3, 1, 2]).argmin())
        1
        """
        return into(out, ty.argmin(self, axis=axis, keepdims=keepdims))

    def argmax(
        self: Array, axis: int | None = None, out: Array | None = None, *, keepdims: bool = False
    ) -> Array:
        """The index of the first largest value, along an axis or in the flat array.

        >>> print(ty.asarray([3, 1, 2]).argmax())
        0
        """
        return into(out, ty.argmax(self, axis=axis, keepdims=keepdims))

    def cumsum(
        self: Array, axis: int | None = None, dtype: Wanted = None, out: Array | None = None
    ) -> Array:
        """The running sums, along an axis or of the flat array.

        >>> print(ty.asarray([[1, 2], [3, 4]]).cumsum())
        [ 1  3  6 10]
        """
        x = flattened(self) if axis is None else self
        return into(out, ty.cumulative_sum(x, axis=axis, dtype=dtype))

    def cumprod(
        self: Array, axis: int | None = None, dtype: Wanted = None, out: Array | None = None
    ) -> Array:
        """The running products, along an axis or of the flat array.

        >>> print(ty.asarray([[1, 2], [3, 4]]).cumprod())
        [ 1  2  6 24]
        """
        x = flattened(self) if axis is None else self
        return into(out, ty.cumulative_prod(x, axis=axis, dtype=dtype))
