"""Picking elements by index or by condition, and putting elements in their places."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tensoryard._dtypes import as_dtype
from tensoryard._errors import InvalidArgumentError, OutOfRangeError
from tensoryard._functions._ops import one
from tensoryard.numpy._conversion import asarray, into, ours, read
from tensoryard.numpy._creation import arange, full
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._joining import resize, stack
from tensoryard.numpy._ndarray import holding, ndarray, scalar
from tensoryard.numpy._registry import UnsupportedError
from tensoryard.numpy._views import along, broadcast_arrays, diagonal_of

_PYTHON_NUMBERS = (int, float, complex)


def _in_common_dtype(values: list[Any]) -> list[Any]:
    """Each as an Array or as a NumPy array of rank 0, in the dtype that NumPy promotes them to."""
    given = [x._number if type(x) is scalar and x._number is not None else x for x in values]
    numbers = (*_PYTHON_NUMBERS, np.generic)
    given = [x if isinstance(x, numbers) else ours(x) for x in given]
    dtype = as_dtype(np.result_type(*[x.dtype if isinstance(x, ndarray) else x for x in given]))
    return [
        read(x.astype(dtype, copy=False)) if isinstance(x, ndarray) else np.asarray(x, dtype)
        for x in given
    ]


@mirror
def where(condition: Any, x: Any = None, y: Any = None, /) -> Any:
    if x is None and y is None:
        return nonzero(condition)
    if x is None or y is None:
        raise InvalidArgumentError("either both or neither of x and y should be given")
    chooser = read(ours(condition).astype(bool, copy=False))
    return holding(chooser._with("where", *_in_common_dtype([x, y])))


@mirror
def nonzero(a: Any) -> Any:
    if (x := ours(a)).ndim == 0:
        raise InvalidArgumentError("nonzero needs at least one axis; use atleast_1d")
    return tuple(holding(x._read()._apply("nonzero")))


@mirror
def flatnonzero(a: Any) -> Any:
    return nonzero(ours(a).ravel())[0]


@mirror
def argwhere(a: Any) -> Any:
    x = ours(a)
    return holding(x._read()._apply("nonzero")).T if x.ndim else argwhere(x[None])[:, :0]


def _indices(indices: Any, length: int, mode: str) -> Any:
    """Those that this process holds stay here, where they are checked at once."""
    if not isinstance(indices, ndarray):
        indices = np.asarray(indices, None if np.size(indices) else np.intp)
    if indices.dtype.kind not in "iub":
        raise TypeError(f"indices must be integers, got {indices.dtype}")
    if indices.dtype.kind == "b" or mode != "raise":
        indices = indices.astype(np.intp)
    if mode not in ("raise", "wrap", "clip"):
        raise InvalidArgumentError(f"mode is 'raise', 'wrap' or 'clip', got {mode!r}")
    if mode == "raise":
        return indices
    return indices % length if mode == "wrap" else indices.clip(0, length - 1)


@mirror
def take(
    a: Any, indices: Any, axis: int | None = None, out: Any = None, mode: str = "raise"
) -> Any:
    x = ours(a)
    if axis is None or x.ndim == 0:
        x, axis = x.ravel(), 0
    chosen = _indices(indices, x.shape[normalize_axis_index(axis, x.ndim)], mode)
    picked = along(x, axis, chosen)
    return into(out, picked.copy() if chosen.ndim == 0 else picked)


def _along_lines(x: ndarray, indices: ndarray, axis: int) -> tuple[Any, ...]:
    if indices.dtype.kind not in "iu":
        raise OutOfRangeError(f"indices must be integers, got {indices.dtype}")
    if indices.ndim != x.ndim:
        raise InvalidArgumentError(f"indices of shape {indices.shape} lack the rank of {x.shape}")
    return tuple(
        indices if each == axis else arange(extent)[(..., *[None] * (x.ndim - 1 - each))]
        for each, extent in enumerate(x.shape)
    )


@mirror
def take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    x, chosen = ours(arr), ours(indices)
    if axis is None:
        x, axis = x.ravel(), 0
    axis = normalize_axis_index(axis, x.ndim)
    others = [(*each.shape[:axis], *each.shape[axis + 1 :]) for each in (x, chosen)]
    if x.ndim == chosen.ndim and others[0] == others[1] and chosen.dtype.kind in "iu":
        return holding(one("take_along_axis", x._read(), chosen._read(), axis=axis))
    return x[_along_lines(x, chosen, axis)]


def _target(a: Any) -> ndarray:
    """NumPy itself writes to an array of its own."""
    if not isinstance(a, ndarray):
        raise UnsupportedError(f"the daemon cannot write to a {type(a).__name__}")
    return a


@mirror
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int | None) -> None:
    x = _target(arr)
    if axis is None:
        x.flat[ours(indices)] = values
    else:
        x[_along_lines(x, ours(indices), normalize_axis_index(axis, x.ndim))] = values


@mirror
def put(a: Any, ind: Any, v: Any, mode: str = "raise") -> None:
    if np.size(v):
        _target(a).flat[_indices(ind, a.size, mode).ravel()] = v


@mirror
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    x = _target(dst)
    is_number = type(src) in _PYTHON_NUMBERS
    given = np.result_type(x.dtype, src) if is_number else (src := ours(src)).dtype
    if not np.can_cast(given, x.dtype, casting):
        raise TypeError(f"cannot cast {given} to {x.dtype} under the rule {casting!r}")
    x[...] = src if where is True else np.where(where, asarray(src, x.dtype), x)


def _mask_for(x: ndarray, mask: Any) -> Any:
    if np.size(mask) != x.size:
        raise InvalidArgumentError(f"a mask of shape {np.shape(mask)} does not fit {x.shape}")
    return asarray(mask, bool).reshape(x.shape)


@mirror
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    x = _target(a)
    x[...] = where(_mask_for(x, mask), resize(asarray(values, x.dtype), x.shape), x)


@mirror
def place(arr: Any, mask: Any, vals: Any) -> None:
    _target(arr).flat[flatnonzero(_mask_for(arr, mask))] = vals


@mirror
def fill_diagonal(a: Any, val: Any, wrap: bool = False) -> None:
    x = _target(a)
    if wrap or x.ndim < 2 or (x.ndim > 2 and len(set(x.shape)) > 1):
        raise UnsupportedError("this diagonal")
    while x.ndim > 1:
        x = diagonal_of(x, 0, 0, 1, writeable=True)
    x.flat[:] = val


@mirror
def compress(condition: Any, a: Any, axis: int | None = None, out: Any = None) -> Any:
    if np.ndim(condition) != 1:
        raise InvalidArgumentError(f"the condition is a vector, got shape {np.shape(condition)}")
    return take(a, flatnonzero(condition), axis, out)


@mirror
def extract(condition: Any, arr: Any) -> Any:
    x, mask = ours(arr), ours(condition)
    return x[mask.astype(bool)] if x.shape == mask.shape != () else take(x, flatnonzero(mask))


@mirror
def choose(a: Any, choices: Any, out: Any = None, mode: str = "raise") -> Any:
    chosen = ours(_indices(a, len(choices), mode))
    if mode == "raise" and ((chosen < 0) | (chosen >= len(choices))).any():
        raise InvalidArgumentError(f"a choice is not among the {len(choices)} that were given")
    options = [holding(x) if hasattr(x, "_value") else x for x in _in_common_dtype(list(choices))]
    chosen, *options = broadcast_arrays(chosen, *options)
    return into(out, take_along_axis(stack(options), chosen[None], 0)[0])


@mirror
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    if len(condlist) != len(choicelist) or not len(condlist):
        raise InvalidArgumentError(
            f"{len(condlist)} conditions and {len(choicelist)} choices do not make pairs"
        )
    kinds = [x if type(x) in _PYTHON_NUMBERS else ours(x).dtype for x in (*choicelist, default)]
    chosen = full(np.shape(default), default, np.result_type(*kinds))
    for condition, choice in reversed(list(zip(map(ours, condlist), choicelist, strict=True))):
        if condition.dtype != bool:
            raise TypeError(f"a condition must be bools, got {condition.dtype}")
        chosen = where(condition, choice, chosen)
    return chosen


@mirror
def trim_zeros(filt: Any, trim: str = "fb") -> Any:
    if (
        not isinstance(filt, ndarray)
        or filt.ndim != 1
        or trim.lower() not in ("f", "b", "fb", "bf")
    ):
        raise UnsupportedError("trimming other than a vector")
    kept = flatnonzero(filt)
    if len(kept) == 0:
        return filt[:0]
    return filt[
        kept[0] if "f" in trim.lower() else 0 : kept[-1] + 1 if "b" in trim.lower() else None
    ]
