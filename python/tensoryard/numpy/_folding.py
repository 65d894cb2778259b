"""The methods of a ufunc that combine many elements: reduce, accumulate and at."""

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tensoryard._arrays._keys import check_indices
from tensoryard._dtypes import DType, as_assigned, as_dtype
from tensoryard._errors import InvalidArgumentError, OutOfRangeError
from tensoryard._functions._ops import one
from tensoryard.numpy._complex_order import complex_leaders
from tensoryard.numpy._conversion import converted, into, ours
from tensoryard.numpy._ndarray import holding, ndarray, result
from tensoryard.numpy._registry import OURS, UnsupportedError
from tensoryard.numpy._views import broadcast_to, expand_dims, moveaxis

_REDUCTIONS: dict[np.ufunc, str] = {
    np.add: "sum",
    np.multiply: "prod",
    np.maximum: "max",
    np.minimum: "min",
    np.fmax: "nanmax",
    np.fmin: "nanmin",
    np.logical_and: "all",
    np.logical_or: "any",
}
_SCANS: dict[np.ufunc, str] = {
    np.add: "cumulative_sum",
    np.multiply: "cumulative_prod",
    np.maximum: "cumulative_max",
    np.minimum: "cumulative_min",
    np.logical_or: "cumulative_max",
    np.logical_and: "cumulative_min",
}
_SCATTERS: dict[np.ufunc, str] = {np.maximum: "scatter_max", np.minimum: "scatter_min"}
# These give the same integers whether an operand wraps before or their result after.
_WRAPPING = (np.add, np.subtract, np.multiply, np.bitwise_and, np.bitwise_or, np.bitwise_xor)
# On bools, these are the same function.
_ON_BOOLS: dict[np.ufunc, np.ufunc] = {
    np.add: np.maximum,
    np.bitwise_or: np.maximum,
    np.multiply: np.minimum,
    np.bitwise_and: np.minimum,
}
# These may combine their operands in any order, and so in a number of steps that grows slowly.
_ANY_ORDER = frozenset({
    *_REDUCTIONS, np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.gcd, np.hypot, np.logaddexp,
    np.logaddexp2, np.logical_xor,
})  # fmt: skip
# The daemon fuses elementwise ops on up to this many arrays into one pass.
_PARTS_IN_A_PASS = 8


def axes_of(axis: Any, rank: int) -> tuple[int, ...]:
    """Counted from 0. None means all, and as in NumPy, so do 0 and -1 for rank 0."""
    if axis is None or (rank == 0 and axis in (0, -1)):
        return tuple(range(rank))
    return normalize_axis_tuple(axis, rank)


def only_axis(axis: Any, rank: int, method: str) -> int:
    """For the methods that take one axis, which may still be spelt as a tuple or as None."""
    axes = axes_of(axis, rank)
    if len(axes) != 1:
        raise InvalidArgumentError(f"{method} takes one axis, got {axis} for rank {rank}")
    return axes[0]


@functools.cache
def _total_dtype(function: np.ufunc, dtype: DType, asked: DType | None) -> DType:
    return as_dtype(function.reduce(np.zeros(1, dtype), dtype=asked, keepdims=True).dtype)


def prepared(function: np.ufunc, array: Any, dtype: Any, out: Any) -> tuple[ndarray, DType]:
    """The operand and the totals' dtype, to which it is converted unless the op will do that."""
    x = ours(array)
    asked = dtype
    if dtype is None and out is not None:
        dtypes = out.dtype, x.dtype, None
        asked = function.resolve_dtypes(dtypes, reduction=True, casting="unsafe")[0]
    total = _total_dtype(function, x.dtype, None if asked is None else np.dtype(asked))
    if function not in _ANY_ORDER:
        raise UnsupportedError(f"the order in which {function.__name__} combines elements matters")
    is_widened = function in _REDUCTIONS and asked is None
    return (x if is_widened else x.astype(total, copy=False)), total


def reduction_op(function: np.ufunc, total: DType) -> str | None:
    """The daemon's op that reduces by this function to totals of this dtype, if it has one."""
    return _REDUCTIONS.get(_ON_BOOLS.get(function, function) if total.kind == "b" else function)


def _merged_into_first(x: ndarray, axes: tuple[int, ...]) -> Any:
    kept = [extent for axis, extent in enumerate(x.shape) if axis not in axes]
    return moveaxis(x, axes, range(len(axes))).reshape(_count(x, axes), *kept)


def _folded(function: np.ufunc, x: ndarray, axes: tuple[int, ...]) -> ndarray:
    x = _merged_into_first(x, axes)
    while len(x) > 1:
        ways = min(len(x), _PARTS_IN_A_PASS)
        step = len(x) // ways
        parts = [x[way * step : (way + 1) * step] for way in range(ways)]
        combined, rest = functools.reduce(OURS[function], parts), x[ways * step :]
        x = OURS[np.concatenate]([combined, rest]) if len(rest) else combined
    return x[0].copy()


def _complex_extremes(op: str, x: ndarray, axes: tuple[int, ...]) -> Any:
    lines = _merged_into_first(x, axes)
    places = complex_leaders(op, lines, 0).argmax(0, keepdims=True)
    return OURS[np.take_along_axis](lines, places, 0).squeeze(0)


def _count(x: ndarray, axes: tuple[int, ...]) -> int:
    return math.prod([x.shape[axis] for axis in axes])


def reduce(
    function: np.ufunc,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    x, total = prepared(function, array, dtype, out)
    axes = axes_of(axis, x.ndim)
    if isinstance(initial, np.generic):
        initial = as_assigned(initial, total)
    if initial is not None:
        initial = OURS[np.asarray](initial, total, device=x.device)[()]
    is_empty = x.size == 0 and _count(x, axes) == 0
    if where is not True or is_empty:
        neutral = initial if function.identity is None else function.identity
        if neutral is None:
            raise InvalidArgumentError(
                f"{function.__name__} has no identity, so a reduction that is "
                f"{'zero-size' if is_empty else 'given `where`'} needs `initial`"
            )
        neutral = OURS[np.asarray](neutral, device=x.device).astype(total)
        if is_empty:
            shape = [1 if axis in axes else extent for axis, extent in enumerate(x.shape)]
            x = broadcast_to(neutral, shape)
        else:
            x = OURS[np.where](broadcast_to(where, x.shape), x, neutral)
    op = reduction_op(function, total)
    if op in ("max", "min") and total.kind == "c":
        totals = _complex_extremes(op, x.astype(total, copy=False), axes)
        totals = expand_dims(totals, axes) if keepdims else totals[()]
    elif op is not None:
        totals = result(x._read()._apply(op, axes=axes, keepdims=bool(keepdims)))
    else:
        totals = _folded(function, x, axes)
        totals = expand_dims(totals, axes) if keepdims else totals
    if op == "sum" and total.kind == "c":
        # NumPy's sums start from +0, and the sign of a complex zero picks the side of a branch cut.
        totals = totals + 0
    if totals.dtype is not total:
        totals = totals.astype(total, copy=False)
    return into(out, totals if initial is None else OURS[function](initial, totals))


def scanned(function: np.ufunc, x: ndarray, groups: ndarray | None = None) -> ndarray:
    """The running results along axis 0, in each run of equal `groups` if those are given.

    Neighbours are combined, and the pairs are scanned in turn, so the work is twice the length.
    """
    if len(x) < 2:
        return x.copy()

    def extended(totals: ndarray, start: int) -> Any:
        """Takes totals that end just before each of x[start::2] one element further."""
        combined = OURS[function](totals, x[start::2])
        if groups is None:
            return combined
        return OURS[np.where](groups[start - 1 : -1 : 2] == groups[start::2], combined, x[start::2])

    at_odd = scanned(function, extended(x[:-1:2], 1), None if groups is None else groups[1::2])
    running = OURS[np.empty_like](x)
    running[0] = x[0]
    running[1::2] = at_odd
    running[2::2] = extended(at_odd[: (len(x) - 1) // 2], 2)
    return running  # type: ignore[no-any-return]


def accumulate(
    function: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    x, total = prepared(function, array, dtype, out)
    if x.ndim == 0:
        raise TypeError("cannot accumulate on a scalar")
    axis = only_axis(axis, x.ndim, "accumulate")
    op = _SCANS.get(_ON_BOOLS.get(function, function) if total.kind == "b" else function)
    if op is not None:
        terms = x.astype(total, copy=False) if total.kind == "b" else x
        running = holding(terms._read()._apply(op, axis=axis))
    else:
        lines = x.astype(total, copy=False).swapaxes(0, axis)
        running = scanned(function, lines).swapaxes(0, axis)
    return into(out, running.astype(total, copy=False))


def flat_positions(indices: ndarray, size: int) -> ndarray:
    """Indices of one axis, counted from 0. The op that takes them refuses any beyond its end."""
    if indices.dtype.kind not in "iu":
        raise OutOfRangeError(f"indices must be integers, got {indices.dtype}")
    indices = indices.astype(np.int64, copy=False)
    return OURS[np.where]((indices < 0) & (indices >= -size), indices + size, indices)  # type: ignore[no-any-return]


def _is_integer_array(key: Any) -> bool:
    return isinstance(key, (ndarray, np.ndarray)) and key.dtype.kind in "iu"


def _positions(a: ndarray, key: Any, takes_rows: bool) -> tuple[ndarray, ndarray]:
    """A view of a's tensor, and where along its first axis the parts of a[key] lie.

    The view is a vector, unless the caller `takes_rows`. A negative position counts from the end.
    """
    if _is_integer_array(key) and (a.ndim == 1 or (a.ndim > 1 and takes_rows)):
        check_indices(key, len(a))
        # A short view is copied out and back in less time than its indices take to translate.
        if len(a) <= key.size or not a._is_part():
            return a, OURS[np.asarray](key, device=a.device)
    positions: Any
    positions, shape, strides = a._where()
    is_list_of_points = (
        type(key) is tuple
        and len(key) == a.ndim
        and all(_is_integer_array(each) and each.shape == key[0].shape for each in key)
    )
    for axis, extent in enumerate(shape):
        steps = OURS[np.arange](extent, device=a.device) * strides[axis]
        if is_list_of_points:
            positions = positions + steps[key[axis]]
        else:
            line = steps[(..., *[None] * (a.ndim - 1 - axis))]
            positions = positions + broadcast_to(line, shape)[key]
    everything = a._viewed((0, (a._tensor().size,), (1,)))
    return everything, OURS[np.asarray](positions, device=a.device)


def _all_fit(integers: Any, dtype: DType) -> bool:
    limits = np.iinfo(dtype)
    if isinstance(integers, ndarray) and np.can_cast(integers.dtype, dtype):
        return True
    return bool(np.all((integers >= limits.min) & (integers <= limits.max)))


def at(function: np.ufunc, a: Any, indices: Any, b: Any = None) -> None:
    if not isinstance(a, ndarray) or b is None or function not in (*_ANY_ORDER, np.subtract):
        raise UnsupportedError(f"the order in which {function.__name__} is applied matters")
    a._check_writeable()
    values = b if isinstance(b, ndarray) else converted(b, None, a.device)
    beside = b if type(b) in (int, float, complex) else values.dtype
    if a.dtype.kind in "iu" and values.dtype.kind in "iub":
        is_exact = function in _WRAPPING or _all_fit(b if isinstance(b, int) else values, a.dtype)
    else:
        is_exact = np.result_type(a.dtype, beside).kind == a.dtype.kind
    if not is_exact:
        raise UnsupportedError(f"each step would round from {values.dtype} to {a.dtype}")
    op = _SCATTERS.get(function) if a.dtype.kind != "c" else None
    settings: dict[str, Any] = {}
    if function in (np.add, np.subtract) and a.dtype.kind != "b":
        op, settings = "scatter_add", {"from_end": True}
    line, positions = _positions(a, indices, takes_rows=op is not None)
    row = line.shape[1:]
    values = broadcast_to(values.astype(a.dtype, copy=False), (*positions.shape, *row))
    values, positions = values.reshape(positions.size, *row), positions.ravel()
    if function is np.subtract and op is not None:
        values = -values
    with a.device.session._assigning:
        if op is not None:
            line._take_result(
                holding(one(op, values._read(), positions._read(), line._read(), **settings))
            )
            return
        positions = flat_positions(positions, len(line))
        order = positions.argsort()
        positions = positions[order]
        # Of the writes to one position the last wins, and that has combined all of its values.
        line[positions] = OURS[function](
            line[positions], scanned(function, values[order], positions)
        )
