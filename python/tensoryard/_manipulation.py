"""Rearranging arrays. Those that only change strides give views."""

from collections.abc import Sequence

import numpy as np

from tensoryard._array import Array
from tensoryard._attributes import as_ints
from tensoryard._errors import InvalidArgumentError, OutOfRangeError
from tensoryard._indexing import check_indices
from tensoryard._ops import Axes, Operand, as_array, one, view

__all__ = [
    "broadcast_arrays", "broadcast_shapes", "broadcast_to", "concat", "expand_dims", "flip",
    "matrix_transpose", "moveaxis", "permute_dims", "repeat", "reshape", "roll", "squeeze", "stack",
    "take", "take_along_axis", "tile", "unstack",
]  # fmt: skip


def broadcast_shapes(*shapes: Sequence[int]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise InvalidArgumentError(f"shapes {shapes} do not broadcast") from None


def broadcast_to(x: Operand, /, shape: Sequence[int]) -> Array:
    return one("broadcast_to", x, shape=shape)


def broadcast_arrays(*arrays: Array) -> tuple[Array, ...]:
    shape = broadcast_shapes(*(x.shape for x in arrays))
    return tuple(broadcast_to(x, shape) for x in arrays)


def concat(arrays: Sequence[Operand], /, axis: int | None = 0) -> Array:
    """Joins arrays along an axis, or end to end if it is None."""
    if axis is None:
        arrays = [reshape(x, (-1,)) if isinstance(x, Array) else np.ravel(x) for x in arrays]
    return one("concat", *arrays, axis=axis)


def stack(arrays: Sequence[Operand], /, *, axis: int = 0) -> Array:
    return one("stack", *arrays, axis=axis)


def unstack(x: Operand, /, *, axis: int = 0) -> tuple[Array, ...]:
    return tuple(moveaxis(x, axis, 0))


def reshape(x: Operand, /, shape: int | Sequence[int], *, copy: bool | None = None) -> Array:
    return (one if copy else view)("reshape", x, shape=as_ints(shape))


def permute_dims(x: Operand, /, axes: Sequence[int]) -> Array:
    return view("permute_dims", x, axes=axes)


def matrix_transpose(x: Operand, /) -> Array:
    return as_array(x).mT


def moveaxis(x: Operand, source: int | Sequence[int], destination: int | Sequence[int], /) -> Array:
    return view("moveaxis", x, source=as_ints(source), destination=as_ints(destination))


def expand_dims(x: Operand, /, axis: int | Sequence[int] = 0) -> Array:
    x, axes = as_array(x), as_ints(axis) or ()
    rank = x.ndim + len(axes)
    if not all(-rank <= each < rank for each in axes):
        raise OutOfRangeError(f"expand_dims: axis {axis} is out of range for rank {rank}")
    return view("expand_dims", x, axes=axes)


def squeeze(x: Operand, /, axis: int | Sequence[int]) -> Array:
    return view("squeeze", x, axes=as_ints(axis))


def flip(x: Operand, /, *, axis: Axes = None) -> Array:
    return view("flip", x, axes=as_ints(axis))


def roll(x: Operand, /, shift: int | Sequence[int], *, axis: Axes = None) -> Array:
    return one("roll", x, shifts=as_ints(shift), axes=as_ints(axis))


def tile(x: Operand, repetitions: Sequence[int], /) -> Array:
    return one("tile", x, repetitions=as_ints(repetitions))


def repeat(x: Operand, repeats: Operand, /, *, axis: int | None = None) -> Array:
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
    x = _resident(x, indices)
    x, axis = (reshape(x, -1), 0) if axis is None else (x, axis)
    return one("take", x, _checked(indices, x, axis), axis=axis)


def take_along_axis(x: Operand, indices: Operand, /, *, axis: int = -1) -> Array:
    x = _resident(x, indices)
    return one("take_along_axis", x, _checked(indices, x, axis), axis=axis)
