"""NumPy's functions and ufuncs, as Dask calls them on chunks, in terms of ours."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import tensoryard as ty
from tensoryard._arrays._array import Array
from tensoryard._functions import _elementwise

_UFUNC_NAMES = {
    "absolute": "abs",
    "fabs": "abs",
    "conjugate": "conj",
    "invert": "bitwise_invert",
    "left_shift": "bitwise_left_shift",
    "right_shift": "bitwise_right_shift",
    "power": "pow",
    "rint": "round",
}


def for_ufunc(ufunc: np.ufunc) -> Callable[..., Array] | None:
    name = _UFUNC_NAMES.get(ufunc.__name__, ufunc.__name__.replace("arc", "a"))
    if name != "matmul" and name not in _elementwise.__all__:
        return None
    return functools.partial(_apply_ufunc, ufunc, getattr(ty, name))


def _as_numpy_would(result: Array, function: Any, operands: Sequence[Any], **options: Any) -> Array:
    """With the dtype that NumPy gives, which is the one that Dask has promised."""
    samples = [np.ones((1,) * x.ndim, x.dtype) if isinstance(x, Array) else x for x in operands]
    with np.errstate(all="ignore"):
        return ty.astype(result, function(*samples, **options).dtype, copy=False)


def _apply_ufunc(ufunc: np.ufunc, ours: Any, *operands: Any, dtype: Any = None) -> Array:
    if dtype is not None:
        operands = tuple(
            ty.astype(x, dtype, copy=False) if isinstance(x, Array) else x for x in operands
        )
    return _as_numpy_would(ours(*operands), ufunc, operands)


def _reduction(ours: Any) -> Callable[..., Array]:
    def reduce(a: Array, axis: Any = None, *, keepdims: bool = False, dtype: Any = None) -> Array:
        if dtype is not None and ours in (ty.sum, ty.prod):
            return ours(a, axis=axis, keepdims=keepdims, dtype=dtype)  # type: ignore[no-any-return]
        a = a if dtype is None else ty.astype(a, dtype, copy=False)
        return ours(a, axis=axis, keepdims=keepdims)  # type: ignore[no-any-return]

    return reduce


def _skipping_nan(ours: Any, neutral: int) -> Callable[..., Array]:
    return lambda a, *rest, **options: _reduction(ours)(
        ty.where(ty.isnan(a), neutral, a) if a.dtype.kind not in "biu" else a, *rest, **options
    )


def _dot(a: Any, b: Any) -> Array:
    if np.ndim(a) == 0 or np.ndim(b) == 0:
        return ty.multiply(a, b)
    return ty.tensordot(a, b, axes=([-1], [max(b.ndim - 2, 0)]))


def _at_least(rank: int, arrays: Sequence[Array]) -> list[Array]:
    return [x[(None,) * max(rank - x.ndim, 0)] for x in arrays]


def _filled_like(
    a: Array, fill_value: Any, dtype: Any = None, order: str = "K", shape: Any = None
) -> Array:
    shape = a.shape if shape is None else shape
    return ty.full(shape, fill_value, dtype=a.dtype if dtype is None else dtype, device=a.device)


def _clip(a: Array, a_min: Any = None, a_max: Any = None) -> Array:
    above = a if a_min is None else ty.maximum(a, a_min)
    return above if a_max is None else ty.minimum(above, a_max)


_REDUCTIONS = ["all", "any", "argmax", "argmin", "max", "mean", "min", "prod", "sum"]
# These take the same arguments as NumPy's.
_ALIKE = ["flip", "imag", "moveaxis", "real", "where"]

FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{getattr(np, name): _reduction(getattr(ty, name)) for name in _REDUCTIONS},
    **{getattr(np, name): getattr(ty, name) for name in _ALIKE},
    np.amax: _reduction(ty.max),
    np.amin: _reduction(ty.min),
    np.nansum: _skipping_nan(ty.sum, 0),
    np.nanprod: _skipping_nan(ty.prod, 1),
    np.clip: _clip,
    np.dot: _dot,
    np.outer: ty.linalg.outer,
    np.tensordot: lambda a, b, axes=2: ty.tensordot(a, b, axes=axes),
    np.linalg.qr: lambda a, mode="reduced": ty.linalg.qr(a, mode=mode),
    np.linalg.svd: ty.linalg.svd,
    np.concatenate: lambda arrays, axis=0: ty.concat(arrays, axis=axis),
    np.stack: lambda arrays, axis=0: ty.stack(arrays, axis=axis),
    np.vstack: lambda arrays: ty.concat(_at_least(2, arrays)),
    np.take: lambda a, indices, axis=None: ty.take(a, indices, axis=axis),
    np.reshape: lambda a, shape: ty.reshape(a, shape),
    np.ravel: lambda a: ty.reshape(a, (-1,)),
    np.transpose: lambda a, axes=None: a.T if axes is None else ty.permute_dims(a, axes),
    np.squeeze: lambda a, axis: ty.squeeze(a, axis=axis),
    np.expand_dims: lambda a, axis: ty.expand_dims(a, axis=axis),
    np.broadcast_to: lambda array, shape: ty.broadcast_to(array, shape),
    np.full_like: _filled_like,
    np.zeros_like: lambda a, *rest, **options: _filled_like(a, 0, *rest, **options),
    np.ones_like: lambda a, *rest, **options: _filled_like(a, 1, *rest, **options),
    np.empty_like: lambda a, *rest, **options: _filled_like(a, 0, *rest, **options),
    np.unravel_index: lambda indices, shape: np.unravel_index(indices.numpy(), shape),
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a: a.size,
    np.iscomplexobj: lambda x: x.dtype.kind == "c",
}
