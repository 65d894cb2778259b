"""Grids of coordinates, and arrays of indices."""

import math
from typing import Any

import numpy as np

from tensoryard._errors import InvalidArgumentError
from tensoryard.numpy import _layout
from tensoryard.numpy._conversion import array, ours
from tensoryard.numpy._creation import arange, empty, linspace, tri
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._fallback import run_in_numpy
from tensoryard.numpy._joining import concatenate, stack
from tensoryard.numpy._registry import UnsupportedError
from tensoryard.numpy._views import broadcast_arrays


def _crossed(lines: list[Any]) -> list[Any]:
    """Each vector along an axis of its own."""
    rank = len(lines)
    return [x[(*[None] * i, slice(None), *[None] * (rank - 1 - i))] for i, x in enumerate(lines)]


@mirror
def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise InvalidArgumentError(f"indexing is 'xy' or 'ij', got {indexing!r}")
    grids = _crossed([ours(x).reshape(-1 if np.size(x) else 0) for x in xi])
    if indexing == "xy" and len(grids) > 1:
        grids = [x.swapaxes(0, 1) for x in grids]
    if grids and not sparse:
        grids = list(broadcast_arrays(*grids))
    return tuple([x.copy() if copy else x for x in grids])


@mirror
def indices(dimensions: Any, dtype: Any = int, sparse: bool = False) -> Any:
    lines = _crossed([arange(extent, dtype=dtype) for extent in dimensions])
    if sparse:
        return tuple(lines)
    return stack(broadcast_arrays(*lines)) if lines else empty(0, dtype)


@mirror
def fromfunction(function: Any, shape: Any, *, dtype: Any = float, **kwargs: Any) -> Any:
    return function(*indices(shape, dtype), **kwargs)


@mirror
def ix_(*args: Any) -> Any:
    lines = [ours(x) if np.size(x) else empty(0, np.intp) for x in args]
    if any(x.ndim != 1 for x in lines):
        raise InvalidArgumentError(f"ix_ takes vectors, got shapes {[x.shape for x in lines]}")
    return tuple(_crossed([x.nonzero()[0] if x.dtype.kind == "b" else x for x in lines]))


def _line(item: slice) -> Any:
    """The values of start:stop:step. A complex step is a count, and the stop is then included."""
    start = 0 if item.start is None else item.start
    if isinstance(item.step, (complex, np.complexfloating)):
        return linspace(start, item.stop, int(abs(complex(item.step))))
    return arange(start, item.stop, item.step)


class _Grid:
    def __init__(self, is_open: bool) -> None:
        self._is_open = is_open

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return _line(key)
        lines = [_line(item) for item in key]
        dtype = np.result_type(*[x.dtype for x in lines])
        grids = _crossed([x.astype(dtype, copy=False) for x in lines])
        return tuple(grids) if self._is_open else stack(broadcast_arrays(*grids))


class _Joiner:
    def __init__(self, theirs: Any, as_columns: bool) -> None:
        self._theirs = theirs
        self._as_columns = as_columns

    def __getitem__(self, key: Any) -> Any:
        items = key if isinstance(key, tuple) else (key,)
        if isinstance(items[0], str):
            return run_in_numpy(self._theirs.__getitem__, "r_ with a directive", (key,), {})
        parts = [_line(x) if isinstance(x, slice) else x for x in items]
        parts = [x if type(x) in (int, float, complex) else ours(x) for x in parts]
        dtype = np.result_type(*[getattr(x, "dtype", x) for x in parts])
        arrays = [array(x, dtype, copy=None, ndmin=1) for x in parts]
        if self._as_columns:
            return concatenate([x[:, None] if x.ndim == 1 else x for x in arrays], -1)
        return concatenate(arrays)


mgrid = _Grid(is_open=False)
ogrid = _Grid(is_open=True)
r_ = _Joiner(np.r_, as_columns=False)
c_ = _Joiner(np.c_, as_columns=True)


@mirror
def tril_indices(n: int, k: int = 0, m: int | None = None) -> Any:
    return tri(n, m, k, bool).nonzero()


@mirror
def triu_indices(n: int, k: int = 0, m: int | None = None) -> Any:
    return (~tri(n, m, k - 1, bool)).nonzero()


def _matrix_shape(arr: Any) -> tuple[int, ...]:
    if len(shape := np.shape(arr)) != 2:
        raise InvalidArgumentError(f"a matrix was wanted, got shape {shape}")
    return tuple(shape)


@mirror
def tril_indices_from(arr: Any, k: int = 0) -> Any:
    rows, columns = _matrix_shape(arr)
    return tril_indices(rows, k, columns)


@mirror
def triu_indices_from(arr: Any, k: int = 0) -> Any:
    rows, columns = _matrix_shape(arr)
    return triu_indices(rows, k, columns)


@mirror
def diag_indices(n: int, ndim: int = 2) -> Any:
    return (arange(n),) * ndim


@mirror
def diag_indices_from(arr: Any) -> Any:
    if len(shape := np.shape(arr)) < 2 or len(set(shape)) > 1:
        raise InvalidArgumentError(f"two or more axes of one length were wanted, got {shape}")
    return diag_indices(shape[0], len(shape))


def _strides_in(shape: tuple[int, ...], order: str) -> tuple[int, ...]:
    return _layout.dense(shape[::-1])[2][::-1] if order == "F" else _layout.dense(shape)[2]


def _check_within(values: Any, extent: int) -> None:
    if values.dtype.kind not in "iub":
        raise TypeError(f"indices must be integers, got {values.dtype}")
    if ((values < 0) | (values >= extent)).any():
        raise InvalidArgumentError(f"an index is out of bounds for a length of {extent}")


@mirror
def unravel_index(indices: Any, shape: Any, order: str = "C") -> Any:
    if isinstance(indices, (int, np.integer)):
        return np.unravel_index(indices, shape, order)  # type: ignore[call-overload]
    flat, extents = ours(indices), _layout.stand_in(shape).shape
    _check_within(flat, math.prod(extents))
    flat = flat.astype(np.intp, copy=False)
    pairs = zip(_strides_in(extents, order), extents, strict=True)
    return tuple([flat // stride % extent for stride, extent in pairs])


@mirror
def ravel_multi_index(multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C") -> Any:
    if mode != "raise":
        raise UnsupportedError(f"mode {mode!r}")
    extents, flat = _layout.stand_in(dims).shape, 0
    for each, stride, extent in zip(multi_index, _strides_in(extents, order), extents, strict=True):
        _check_within(each := ours(each), extent)
        flat = flat + each.astype(np.intp) * stride
    return flat
