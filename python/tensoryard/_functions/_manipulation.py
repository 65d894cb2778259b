"""Rearranging arrays. Those that only change strides give views."""

from collections.abc import Sequence

import numpy as np

from tensoryard._arrays._array import Array
from tensoryard._arrays._keys import check_indices
from tensoryard._errors import InvalidArgumentError, OutOfRangeError
from tensoryard._functions._ops import Axes, Operand, as_array, one, view
from tensoryard._sessions._attributes import as_ints

__all__ = [
    "broadcast_arrays", "broadcast_shapes", "broadcast_to", "concat", "expand_dims", "flip",
    "matrix_transpose", "moveaxis", "permute_dims", "repeat", "reshape", "roll", "squeeze", "stack",
    "take", "take_along_axis", "tile", "unstack",
]  # fmt: skip


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    """The shape to which arrays of these shapes broadcast.

    >>> ty.broadcast_shapes((3, 1), (4,))
    (3, 4)
    """
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise InvalidArgumentError(f"shapes {shapes} do not broadcast") from None


def broadcast_to(x: Operand, /, shape: Sequence[int]) -> Array:
    """A view that repeats x to fill a shape.

    >>> print(ty.broadcast_to([1, 2], (2, 2)))
    [[1 2]
     [1 2]]
    """
    return one("broadcast_to", x, shape=shape)


def broadcast_arrays(*arrays: Array) -> tuple[Array, ...]:
    """Views of the arrays that all have one shape.

    >>> [x.shape for x in ty.broadcast_arrays(ty.ones((3, 1)), ty.ones(4))]
    [(3, 4), (3, 4)]
    """
    shape = broadcast_shapes(*(x.shape for x in arrays))
    return tuple(broadcast_to(x, shape) for x in arrays)


def concat(arrays: Sequence[Operand], /, axis: int | None = 0) -> Array:
    """Joins arrays along an axis, or end to end if it is None.

    >>> print(ty.concat([ty.arange(2), ty.arange(3)]))
    [0 1 0 1 2]
    """
    if axis is None:
        arrays = [reshape(x, (-1,)) if isinstance(x, Array) else np.ravel(x) for x in arrays]
    return one("concat", *arrays, axis=axis)


def stack(arrays: Sequence[Operand], /, *, axis: int = 0) -> Array:
    """Joins arrays of one shape along a new axis.

    >>> print(ty.stack([ty.zeros(2), ty.ones(2)]))
    [[0. 0.]
     [1. 1.]]
    """
    return one("stack", *arrays, axis=axis)


def unstack(x: Operand, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The parts of x along an axis, each without that axis.

    >>> print(*ty.unstack([[1, 2], [3, 4]], axis=1))
    [1 3] [2 4]
    """
    return tuple(moveaxis(x, axis, 0))


def reshape(x: Operand, /, shape: int | Sequence[int], *, copy: bool | None = None) -> Array:
    """The same elements, in row-major order, in another shape. One extent may be -1.

    With `copy`, the result counts as independent of x, so a write to it does not warn.

    >>> print(ty.reshape(ty.arange(6), (2, -1)))
    [[0 1 2]
     [3 4 5]]
    """
    return (one if copy else view)("reshape", x, shape=as_ints(shape))


def permute_dims(x: Operand, /, axes: Sequence[int]) -> Array:
    """A view with the axes in the given order.

    >>> ty.permute_dims(ty.zeros((2, 3, 4)), (2, 0, 1)).shape
    (4, 2, 3)
    """
    return view("permute_dims", x, axes=axes)


def matrix_transpose(x: Operand, /) -> Array:
    """A view with the last two axes exchanged.

    >>> print(ty.matrix_transpose([[1, 2], [3, 4]]))
    [[1 3]
     [2 4]]
    """
    return as_array(x).mT


def moveaxis(x: Operand, source: int | Sequence[int], destination: int | Sequence[int], /) -> Array:
    """A view with some axes moved, and the others in their order.

    >>> ty.moveaxis(ty.zeros((2, 3, 4)), 0, -1).shape
    (3, 4, 2)
    """
    return view("moveaxis", x, source=as_ints(source), destination=as_ints(destination))


def expand_dims(x: Operand, /, axis: int | Sequence[int] = 0) -> Array:
    """A view with new axes of length 1, at these places in the result.

    >>> ty.expand_dims(ty.zeros(3), axis=1).shape
    (3, 1)
    """
    x, axes = as_array(x), as_ints(axis) or ()
    rank = x.ndim + len(axes)
    if not all(-rank <= each < rank for each in axes):
        raise OutOfRangeError(f"expand_dims: axis {axis} is out of range for rank {rank}")
    return view("expand_dims", x, axes=axes)


def squeeze(x: Operand, /, axis: int | Sequence[int]) -> Array:
    """A view without the given axes, which must have length 1.

    >>> ty.squeeze(ty.zeros((1, 3, 1)), axis=0).shape
    (3, 1)
    """
    return view("squeeze", x, axes=as_ints(axis))


def flip(x: Operand, /, *, axis: Axes = None) -> Array:
    """A view with the given axes reversed, or by default all.

    >>> print(ty.flip([1, 2, 3]))
    [3 2 1]
    """
    return view("flip", x, axes=as_ints(axis))


def roll(x: Operand, /, shift: int | Sequence[int], *, axis: Axes = None) -> Array:
    """x shifted in a circle, along the given axes or as if it were flat.

    >>> print(ty.roll([1, 2, 3, 4], 1))
    [4 1 2 3]
    """
    return one("roll", x, shifts=as_ints(shift), axes=as_ints(axis))


def tile(x: Operand, repetitions: Sequence[int], /) -> Array:
    """x repeated as a whole, so many times along each of the last axes.

    >>> print(ty.tile([1, 2], (2,)))
    [1 2 1 2]
    """
    return one("tile", x, repetitions=as_ints(repetitions))


def repeat(x: Operand, repeats: Operand, /, *, axis: int | None = None) -> Array:
    """Each element repeated, by one count or by its own, along an axis or in the flat array.

    >>> print(ty.repeat([7, 8], [1, 3]))
    [7 8 8 8]
    """
    if isinstance(repeats, int):
        return one("repeat", x, times=repeats, axis=axis)
    return one("repeat", x, repeats, axis=axis)


def _checked(indices: Operand, x: Array, axis: int) -> Operand:
    if not isinstance(indices, Array) and -x.ndim <= axis < x.ndim:
        indices = np.asarray(indices)
        check_indices(indices, x._full_type().shape[axis])
    return indices


def _resident(x: Operand, indices: Operand) -> Array:
    return (
        indices._beside(np.asarray(x))
        if isinstance(indices, Array) and not isinstance(x, Array)
        else as_array(x)
    )


def take(x: Operand, indices: Operand, /, *, axis: int | None = None) -> Array:
    """The entries that a vector of indices picks, along an axis or from the flat array.

    >>> print(ty.take([10, 20, 30], [2, 0]))
    [30 10]
    """
    x = _resident(x, indices)
    x, axis = (reshape(x, -1), 0) if axis is None else (x, axis)
    return one("take", x, _checked(indices, x, axis), axis=axis)


def take_along_axis(x: Operand, indices: Operand, /, *, axis: int = -1) -> Array:
    """From each line along an axis, the entries that the same line of indices picks.

    >>> print(ty.take_along_axis([[10, 20], [30, 40]], [[1], [0]]))
    [[20]
     [30]]
    """
    x = _resident(x, indices)
    return one("take_along_axis", x, _checked(indices, x, axis), axis=axis)
