"""Functions that NumPy and SciPy have and the Array API lacks."""

from collections.abc import Sequence

from tensoryard._arrays._array import Array
from tensoryard._functions._ops import Axes, Operand, as_array, one
from tensoryard._sessions._attributes import as_ints

__all__ = [
    "bincount", "correlate", "cumulative_max", "cumulative_min", "erf", "histogram", "interp",
    "logsumexp", "partition", "softmax",
]  # fmt: skip


def erf(x: Operand, /) -> Array:
    """The error function of each element of a real array.

    >>> ty.erf(ty.asarray([0.0, 1.0, -np.inf])).numpy().round(4)
    array([ 0.    ,  0.8427, -1.    ])
    """
    return one("erf", x)


def softmax(x: Operand, /, axis: Axes = None) -> Array:
    """exp(x) divided by its sum along the axes, which by default are all. It does not overflow.

    >>> ty.softmax(ty.asarray([[1000.0, 1000.0], [0.0, -np.inf]]), axis=1).numpy()
    array([[0.5, 0.5],
           [1. , 0. ]])
    """
    return one("softmax", x, axes=as_ints(axis))


def logsumexp(x: Operand, /, axis: Axes = None, keepdims: bool = False) -> Array:
    """log(sum(exp(x))) along the axes, which by default are all. It does not overflow.

    >>> ty.logsumexp(ty.asarray([[1000.0, 1000.0], [3.0, -np.inf]]), axis=1).numpy().round(3)
    array([1000.693,    3.   ])
    """
    return one("logsumexp", x, axes=as_ints(axis), keepdims=bool(keepdims))


def partition(x: Operand, /, kth: int | Sequence[int], axis: int = -1) -> Array:
    """x with the values that `sort` would give at the places `kth` of an axis.

    No larger value comes before such a place, and no smaller one after it. NaN is the largest.

    >>> ty.partition(ty.asarray([7, 1, 9, 3, 5]), 2)[2].numpy()
    array(5)
    """
    return one("partition", x, kth=as_ints(kth), axis=axis)


def bincount(
    indices: Operand, /, weights: Operand | None = None, *, length: int | None = None
) -> Array:
    """How often each index from 0 to `length - 1` occurs, or the sum of its weights.

    Any other index is an error. Without `length`, this waits to learn the largest index.

    >>> ty.bincount(ty.asarray([0, 2, 2]), length=4).numpy()
    array([1, 0, 2, 0])
    >>> ty.bincount(ty.asarray([0, 2, 2]), ty.asarray([0.5, 1.0, 2.0])).numpy()
    array([0.5, 0. , 3. ])
    """
    if length is None:
        indices = as_array(indices)
        length = max(int(one("max", indices)) + 1, 0) if indices.size else 0
    operands = (indices,) if weights is None else (indices, weights)
    return one("bincount", *operands, length=length)


def histogram(x: Operand, /, edges: Operand, weights: Operand | None = None) -> Array:
    """How many values lie between each two of the ascending edges, or the sum of their weights.

    A bin includes its lower edge, and the last bin both. NaN and values outside are dropped.

    >>> ty.histogram(ty.asarray([0.5, 1.0, 2.0, 7.0]), ty.asarray([0.0, 1.0, 2.0])).numpy()
    array([1, 2])
    """
    operands = (x, edges) if weights is None else (x, edges, weights)
    return one("histogram", *operands)


def correlate(x: Operand, kernel: Operand, /) -> Array:
    """The sum of `x[..., i + j] * kernel[j]` over j, for each i at which the kernel fits.

    Unlike NumPy's, it does not conjugate the kernel.

    >>> ty.correlate(ty.asarray([1, 2, 4, 8]), ty.asarray([-1, 1])).numpy()
    array([1, 2, 4])
    """
    return one("correlate", x, kernel)


def interp(x: Operand, knots: Operand, values: Operand, /) -> Array:
    """Interpolates linearly between rising knots and their values, in float64.

    Beyond the knots, the result is the first or the last value.

    >>> ty.interp(ty.asarray([-1, 0.5, 2, 9]), ty.asarray([0, 1, 3]), ty.asarray([0, 8, 4])).numpy()
    array([0., 4., 6., 4.])
    """
    return one("interp", x, knots, values)


def cumulative_max(x: Operand, /, axis: int = -1) -> Array:
    """The largest value so far along an axis. From a NaN on, that is NaN.

    >>> ty.cumulative_max(ty.asarray([1, 3, 2, 5])).numpy()
    array([1, 3, 3, 5])
    """
    return one("cumulative_max", x, axis=axis)


def cumulative_min(x: Operand, /, axis: int = -1) -> Array:
    """The smallest value so far along an axis. From a NaN on, that is NaN.

    >>> ty.cumulative_min(ty.asarray([4, 5, 2, 3])).numpy()
    array([4, 4, 2, 2])
    """
    return one("cumulative_min", x, axis=axis)
