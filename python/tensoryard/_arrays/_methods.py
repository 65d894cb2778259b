"""The methods of NumPy's arrays, with NumPy's arguments, in terms of our functions."""

# Each `self` is an Array, which mypy does not expect in a base class of Array.
# mypy: disable-error-code="misc"

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import DTypeLike

# The functions need the Array class, so they can be looked up only once a method is called.
import tensoryard as ty
from tensoryard._arrays._hiding import hidden_from_numpy
from tensoryard._arrays._views import check_write, view_of
from tensoryard._dtypes import as_dtype
from tensoryard._errors import DTypeError, InvalidArgumentError, OutOfRangeError

if TYPE_CHECKING:
    from tensoryard._arrays._array import Array
    from tensoryard._functions._creation import Wanted
    from tensoryard._functions._ops import Axes, Operand

Order = Literal["C", "F", "A", "K"]


def into(out: Array | None, result: Array) -> Array:
    """The result, or else `out` once it holds the result. Only a method may call this."""
    if out is None:
        return result
    if not isinstance(out, type(result)):
        raise DTypeError(f"out must be a tensoryard.Array, got {type(out).__name__}")
    if out.shape != result.shape:
        raise InvalidArgumentError(f"a result of {result.shape} does not fit out of {out.shape}")
    check_write(out, 2)
    out[...] = result
    return out


def converted(x: Array, dtype: Wanted) -> Array:
    return x if dtype is None else ty.astype(x, dtype, copy=False)


def flattened(x: Array) -> Array:
    return x._apply("reshape", shape=(-1,))


def _axis(x: Array, axis: int) -> int:
    """The same axis, counted from the front."""
    if not -x.ndim <= operator.index(axis) < x.ndim:
        raise OutOfRangeError(f"axis {axis} is out of range for rank {x.ndim}")
    return operator.index(axis) % x.ndim


def _integers(given: tuple[Any, ...]) -> Sequence[int]:
    """For a method that takes integers either one by one or as one sequence."""
    is_sequence = len(given) == 1 and (isinstance(given[0], Sequence) or np.ndim(given[0]) > 0)
    return [operator.index(each) for each in (given[0] if is_sequence else given)]


def _reshaped(x: Array, shape: Sequence[int], order: Order) -> Array:
    """A caller cannot see how an array lies in memory, so "A" and "K" mean "C"."""
    if order not in ("C", "F", "A", "K"):
        raise InvalidArgumentError(f'order is "C", "F", "A" or "K", not {order!r}')
    if order != "F":
        return x._apply("reshape", shape=shape)
    return x.T._apply("reshape", shape=shape[::-1])._apply("permute_dims")


def _rounded(x: Array, decimals: int) -> Array:
    """Scales, rounds and scales back, as NumPy does, so that near-ties fall the same way."""
    is_whole = x.dtype.kind in "biu"
    if is_whole and decimals >= 0:
        return x.__copy__()
    if decimals == 0:
        return ty.round(x)
    if x.dtype.kind == "c":
        return _rounded(ty.real(x), decimals) + _rounded(ty.imag(x), decimals) * 1j
    scale = float(f"1e{abs(decimals)}")
    # The floats that NumPy lacks have too few digits to hold the scale.
    lacks_digits = x.dtype in (ty.bfloat16, ty.float8_e4m3fn, ty.float8_e5m2)
    wide = converted(x, ty.float32 if lacks_digits else None)
    result = ty.round(wide * scale) / scale if decimals > 0 else ty.round(wide / scale) * scale
    return converted(result, x.dtype)


def _as_matrices(x: Array, axis1: int, axis2: int) -> Array:
    """With the two axes last."""
    if _axis(x, axis1) == _axis(x, axis2):
        raise InvalidArgumentError(f"axis1 and axis2 must differ, got {axis1} and {axis2}")
    return ty.moveaxis(x, (axis1, axis2), (-2, -1))


@hidden_from_numpy
class Methods:
    """Each runs in the daemon and gives an Array, where NumPy's gives an array or a scalar."""

    __slots__ = ()

    @property
    def itemsize(self: Array) -> int:
        """The bytes of one element."""
        return self.dtype.itemsize

    @property
    def real(self: Array) -> Array:
        """The real parts. An array that is not complex gives itself."""
        return view_of(self, self._apply("real")) if self.dtype.kind == "c" else self

    @property
    def imag(self: Array) -> Array:
        """The imaginary parts, which are zeros unless the array is complex."""
        if self.dtype.kind == "c":
            return view_of(self, self._apply("imag"))
        # A Python number in a trace must stay one, which the op sees to.
        return self._apply("imag") if self._value.is_weak else ty.zeros_like(self)

    def tolist(self: Array) -> Any:
        """The values as nested lists of Python numbers, or as one number for a scalar. Waits.

        >>> ty.eye(2).tolist()
        [[1.0, 0.0], [0.0, 1.0]]
        """
        return self.numpy().tolist()

    def copy(self: Array, order: Order = "C") -> Array:
        """An independent array. That of a view is dense, and does not keep the source in memory.

        >>> a = ty.zeros((2, 2))
        >>> row = a[0].copy()
        >>> row[1] = 5
        >>> print(row, a[0])
        [0. 5.] [0. 0.]
        """
        return self.__copy__() if self._sources is None else self._apply("copy")

    def astype(
        self: Array,
        dtype: DTypeLike,
        order: Order = "K",
        casting: Literal["no", "equiv", "safe", "same_kind", "unsafe"] = "unsafe",
        subok: bool = True,
        copy: bool = True,
    ) -> Array:
        """The values in another dtype, as `ty.astype` converts them, if `casting` allows it.

        >>> print(ty.asarray([1.7, -2.2]).astype(int))
        [ 1 -2]
        """
        if casting != "unsafe" and not np.can_cast(self.dtype, as_dtype(dtype), casting):
            raise DTypeError(f"astype: {self.dtype} to {as_dtype(dtype)} is not a {casting!r} cast")
        return ty.astype(self, dtype, copy=copy)

    def fill(self: Array, value: Operand) -> None:
        """Assigns one value to every element.

        >>> a = ty.zeros(3)
        >>> a.fill(7)
        >>> print(a)
        [7. 7. 7.]
        """
        check_write(self, 1)
        self[...] = value

    def reshape(self: Array, *shape: Any, order: Order = "C", copy: bool | None = None) -> Array:
        """The same elements in another shape, of which one extent may be -1.

        >>> print(ty.arange(6).reshape(2, -1))
        [[0 1 2]
         [3 4 5]]
        """
        if not shape:
            raise DTypeError("reshape: needs a shape")
        result = _reshaped(self, _integers(shape), order)
        return result if copy else view_of(self, result)

    def ravel(self: Array, order: Order = "C") -> Array:
        """The elements as a vector, by rows, or by columns for the order "F".

        >>> print(ty.asarray([[1, 2], [3, 4]]).ravel("F"))
        [1 3 2 4]
        """
        return view_of(self, _reshaped(self, (-1,), order))

    def flatten(self: Array, order: Order = "C") -> Array:
        """As `ravel`, but a copy, which may be written to without a warning.

        >>> print(ty.asarray([[1, 2], [3, 4]]).flatten())
        [1 2 3 4]
        """
        return _reshaped(self.copy(), (-1,), order)

    def transpose(self: Array, *axes: Any) -> Array:
        """A view with the axes in the given order, or by default reversed.

        >>> ty.zeros((2, 3, 4)).transpose(1, 0, 2).shape
        (3, 2, 4)
        """
        if not axes or (len(axes) == 1 and axes[0] is None):
            return self.T
        return ty.permute_dims(self, _integers(axes))

    def swapaxes(self: Array, axis1: int, axis2: int) -> Array:
        """A view with two axes exchanged.

        >>> ty.zeros((2, 3, 4)).swapaxes(0, -1).shape
        (4, 3, 2)
        """
        axes = list(range(self.ndim))
        first, second = _axis(self, axis1), _axis(self, axis2)
        axes[first], axes[second] = second, first
        return ty.permute_dims(self, axes)

    def squeeze(self: Array, axis: Axes = None) -> Array:
        """A view without the given axes of length 1, or by default without all such axes.

        >>> ty.zeros((1, 3, 1)).squeeze().shape
        (3,)
        """
        if axis is None:
            axis = [each for each, extent in enumerate(self.shape) if extent == 1]
        return ty.squeeze(self, axis)

    def diagonal(self: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
        """A view of the diagonal of two axes, which becomes the last axis.

        >>> print(ty.asarray([[1, 2], [3, 4]]).diagonal())
        [1 4]
        """
        return ty.linalg.diagonal(_as_matrices(self, axis1, axis2), offset=offset)

    def trace(
        self: Array,
        offset: int = 0,
        axis1: int = 0,
        axis2: int = 1,
        dtype: Wanted = None,
        out: Array | None = None,
    ) -> Array:
        """The sum along the diagonal of two axes.

        >>> print(ty.asarray([[1, 2], [3, 4]]).trace())
        5
        """
        matrices = _as_matrices(self, axis1, axis2)
        return into(out, ty.linalg.trace(matrices, offset=offset, dtype=dtype))

    def take(
        self: Array,
        indices: Operand,
        axis: int | None = None,
        out: Array | None = None,
        mode: Literal["raise", "wrap", "clip"] = "raise",
    ) -> Array:
        """The entries that indices of any shape pick along an axis, or from the flat array.

        An index that is out of range is an error, unless `mode` wraps or clips it.

        >>> print(ty.asarray([10, 20, 30]).take([2, 4], mode="wrap"))
        [30 20]
        """
        if mode not in ("raise", "wrap", "clip"):
            raise InvalidArgumentError(f'take: mode is "raise", "wrap" or "clip", not {mode!r}')
        x, axis = (flattened(self), 0) if axis is None else (self, _axis(self, axis))
        picks: Any = indices if isinstance(indices, ty.Array) else np.asarray(indices)
        # Indexing would take bools as a mask, and an empty list has no dtype of its own.
        if picks.dtype.kind == "b" or (isinstance(picks, np.ndarray) and picks.size == 0):
            picks = picks.astype(np.int64)
        if mode != "raise" and picks.dtype.kind in "iu" and (extent := x.shape[axis]) > 0:
            picks = picks.astype(np.int64)
            picks = picks % extent if mode == "wrap" else picks.clip(0, extent - 1)
        result = x[(slice(None),) * axis + (picks,)]
        return into(out, result.copy() if picks.ndim == 0 else result)

    def repeat(self: Array, repeats: Operand, axis: int | None = None) -> Array:
        """Each element repeated, along an axis or in the flat array.

        >>> print(ty.asarray([1, 2]).repeat(2))
        [1 1 2 2]
        """
        return ty.repeat(self, repeats, axis=axis)

    def nonzero(self: Array) -> tuple[Array, ...]:
        """The indices of the elements that are not zero, as an array for each axis.

        >>> print(*ty.asarray([[0, 5], [7, 0]]).nonzero())
        [0 1] [1 0]
        """
        return ty.nonzero(self)

    def sort(
        self: Array,
        axis: int = -1,
        kind: str | None = None,
        order: None = None,
        *,
        stable: bool | None = None,
    ) -> None:
        """Sorts this array along an axis. Every `kind` gives the same result.

        >>> a = ty.asarray([3, 1, 2])
        >>> a.sort()
        >>> print(a)
        [1 2 3]
        """
        check_write(self, 1)
        self._session._pipeline.check_open()
        with self._session._assigning:
            self._become(ty.sort(self, axis=_axis(self, axis))._value)

    def argsort(
        self: Array,
        axis: int | None = -1,
        kind: str | None = None,
        order: None = None,
        *,
        stable: bool | None = None,
    ) -> Array:
        """The indices that sort along an axis, or the flat array for None. Always stable.

        >>> print(ty.asarray([30, 10, 20]).argsort())
        [1 2 0]
        """
        return ty.argsort(flattened(self)) if axis is None else ty.argsort(self, axis=axis)

    def searchsorted(
        self: Array,
        v: Operand,
        side: Literal["left", "right"] = "left",
        sorter: Operand | None = None,
    ) -> Array:
        """Where each value of v would go in this sorted vector.

        >>> print(ty.asarray([10, 20, 30]).searchsorted([15, 30]))
        [1 2]
        """
        return ty.searchsorted(self, v, side=side, sorter=sorter)

    def clip(
        self: Array,
        min: Operand | None = None,
        max: Operand | None = None,
        out: Array | None = None,
    ) -> Array:
        """The values, kept within the bounds. Unlike `ty.clip`, this promotes the dtype.

        >>> print(ty.arange(4).clip(0.5, 2))
        [0.5 1.  2.  2. ]
        """
        if self.dtype.kind in "iu":
            # A Python integer beyond the dtype's range bounds nothing, and could not be an operand.
            limits = np.iinfo(self.dtype)
            min = None if type(min) is int and min < limits.min else min
            max = None if type(max) is int and max > limits.max else max
        result = self.__copy__() if min is None else ty.maximum(self, min)
        if max is not None:
            result = ty.minimum(result, max)
        return into(out, result)

    def round(self: Array, decimals: int = 0, out: Array | None = None) -> Array:
        """The values rounded to so many decimals, with ties to even.

        >>> print(ty.asarray([1.234, 5.678]).round(1))
        [1.2 5.7]
        """
        return into(out, _rounded(self, operator.index(decimals)))

    def conj(self: Array) -> Array:
        """The complex conjugates.

        >>> print(ty.asarray([1 + 2j]).conj())
        [1.-2.j]
        """
        return self._apply("conj") if self.dtype.kind == "c" else self.__copy__()

    conjugate = conj

    def dot(self: Array, b: Operand, out: Array | None = None) -> Array:
        """The sums of products over the last axis and b's last but one, or b's only one.

        >>> print(ty.asarray([[1, 2], [3, 4]]).dot([1, 1]))
        [3 7]
        """
        other = self._argument(b, "multiply")
        if self.ndim == 0 or other.ndim == 0:
            return into(out, self * other)
        if other.ndim <= 2:
            return into(out, self @ other)
        return into(out, ty.tensordot(self, other, axes=([-1], [-2])))
