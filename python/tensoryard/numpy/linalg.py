"""numpy.linalg. A factorization that can fail waits, so that LinAlgError is raised at the call."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tensoryard._errors import InvalidArgumentError, LinAlgError
from tensoryard._functions._ops import call
from tensoryard.numpy._conversion import asarray, into, ours, read
from tensoryard.numpy._creation import empty
from tensoryard.numpy._dispatch import counterpart, mirror_of
from tensoryard.numpy._folding import axes_of
from tensoryard.numpy._ndarray import ndarray, result
from tensoryard.numpy._reductions import inexact
from tensoryard.numpy._registry import OURS, UnsupportedError
from tensoryard.numpy._views import expand_dims, moveaxis

__all__ = list(np.linalg.__all__)

_mirror = mirror_of(np.linalg)
# Whether the installed NumPy gives a real dtype to eigenvalues that are all real.
_DROPS_ZERO_IMAGINARY_PARTS = np.linalg.eigvals(np.eye(1)).dtype.kind == "f"


class EigResult(NamedTuple):
    eigenvalues: ndarray
    eigenvectors: ndarray


class QRResult(NamedTuple):
    Q: ndarray
    R: ndarray


class SlogdetResult(NamedTuple):
    sign: ndarray
    logabsdet: ndarray


class SVDResult(NamedTuple):
    U: ndarray
    S: ndarray
    Vh: ndarray


def __getattr__(name: str) -> Any:
    return counterpart(np.linalg, name)


def __dir__() -> list[str]:
    return __all__


def _matrices(a: Any, are_square: bool = False) -> ndarray:
    x = inexact(a)
    if x.ndim < 2 or (are_square and x.shape[-1] != x.shape[-2]):
        kind = "square matrices" if are_square else "matrices"
        raise LinAlgError(f"the last two axes must be {kind}, got shape {x.shape}")
    return x


def _run(op: str, *operands: Any, **settings: Any) -> list[Any]:
    return [result(each) for each in call(op, *map(read, operands), **settings)]


def _checked(op: str, *operands: Any, **settings: Any) -> list[Any]:
    results = _run(op, *operands, **settings)
    if not results[0]._array._value.is_traced:
        results[0]._array._wait()
    return results


@_mirror
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    return _checked("cholesky", _matrices(a, True), upper=bool(upper))[0]


@_mirror
def inv(a: Any) -> Any:
    return _checked("inv", _matrices(a, True))[0]


@_mirror
def solve(a: Any, b: Any) -> Any:
    return _checked("solve", _matrices(a, True), inexact(b))[0]


@_mirror
def det(a: Any) -> Any:
    return _run("det", _matrices(a, True))[0]


@_mirror
def slogdet(a: Any) -> Any:
    return SlogdetResult(*_run("slogdet", _matrices(a, True)))


@_mirror
def qr(a: Any, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        raise UnsupportedError(f"the mode {mode!r}")
    factors = QRResult(*_checked("qr", _matrices(a), complete=mode == "complete"))
    return factors.R if mode == "r" else factors


@_mirror
def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    if not compute_uv:
        return _checked("svd", _matrices(a), compute_uv=False)[0]
    return SVDResult(*_checked("svd", _matrices(a), full_matrices=bool(full_matrices)))


@_mirror
def svdvals(x: Any, /) -> Any:
    return svd(x, compute_uv=False)


def _lower_triangle_of(a: Any, triangle: str) -> Any:
    if triangle.upper() not in ("L", "U"):
        raise InvalidArgumentError(f"UPLO is 'L' or 'U', got {triangle!r}")
    x = _matrices(a, True)
    return x if triangle.upper() == "L" else x.mT.conj()


@_mirror
def eigh(a: Any, UPLO: str = "L") -> Any:  # noqa: N803
    return EigResult(*_checked("eigh", _lower_triangle_of(a, UPLO)))


@_mirror
def eigvalsh(a: Any, UPLO: str = "L") -> Any:  # noqa: N803
    return _checked("eigh", _lower_triangle_of(a, UPLO), vectors=False)[0]


def _eigenproblem(a: Any, vectors: bool) -> list[Any]:
    x = _matrices(a, True)
    found = _checked("eig", x, vectors=vectors)
    if _DROPS_ZERO_IMAGINARY_PARTS and x.dtype.kind != "c" and not found[0].imag.any():
        return [each.real.copy() for each in found]
    return found


@_mirror
def eig(a: Any) -> Any:
    return EigResult(*_eigenproblem(a, vectors=True))


@_mirror
def eigvals(a: Any) -> Any:
    return _eigenproblem(a, vectors=False)[0]


def _standard_tolerance(x: ndarray) -> float:
    return max(x.shape[-2:]) * float(np.finfo(x.dtype).eps)


@_mirror
def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    x, y = _matrices(a), inexact(b)
    if x.ndim != 2 or y.ndim not in (1, 2) or len(y) != len(x):
        raise LinAlgError(f"lstsq cannot take the shapes {x.shape} and {y.shape}")
    # NumPy solves in double precision, and takes its epsilon for every dtype.
    dtype, wide = (np.result_type(x.dtype, y.dtype, least) for least in (np.float32, np.float64))
    x, y = x.astype(wide, copy=False), y.astype(wide, copy=False)
    cutoff = _standard_tolerance(x) if rcond is None else float(rcond)
    cutoff = cutoff if cutoff >= 0 else float(np.finfo(wide).eps)
    solution, residuals, rank, values = _run("lstsq", x, y, asarray(cutoff))
    real = np.finfo(dtype).dtype
    is_overdetermined = int(rank) == x.shape[1] < len(x)
    residuals = residuals.reshape(-1).astype(real) if is_overdetermined else empty(0, real)
    return solution.astype(dtype), residuals, rank.astype(np.int32), values.astype(real)


_NOT_GIVEN: Any = object()


@_mirror
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = _NOT_GIVEN) -> Any:
    x = _matrices(a)
    if rcond is not None and rtol is not _NOT_GIVEN:
        raise InvalidArgumentError("rtol and rcond cannot both be given")
    if rcond is None:
        rcond = 1e-15 if rtol is _NOT_GIVEN else _standard_tolerance(x) if rtol is None else rtol
    return _checked("pinv", x, inexact(rcond))[0]


@_mirror
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:  # noqa: N803
    if tol is not None and rtol is not None:
        raise InvalidArgumentError("tol and rtol cannot both be given")
    if np.ndim(A) < 2:
        return int(ours(A).any())
    if tol is not None:
        return np.count_nonzero(svdvals(A) > ours(tol)[..., None], axis=-1)
    return _checked("matrix_rank", _matrices(A), *([] if rtol is None else [inexact(rtol)]))[0]


@_mirror
def matrix_power(a: Any, n: int) -> Any:
    x = _matrices(a, True)
    if not isinstance(n, (int, np.integer)):
        raise TypeError(f"the exponent must be an integer, got {n!r}")
    return _checked("matrix_power", x, n=n)[0] if n < 0 else _run("matrix_power", a, n=n)[0]


@_mirror
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    if isinstance(ord, str):
        raise InvalidArgumentError(f"{ord!r} is no order for the norm of a vector")
    values = inexact(x)
    settings = {"axes": axes_of(axis, values.ndim), "keepdims": bool(keepdims)}
    return _run("vector_norm", values, ord=2.0 if ord is None else float(ord), **settings)[0]


@_mirror
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    name = "fro" if ord in (None, "f") else ord if isinstance(ord, str) else f"{ord:g}"
    return _run("matrix_norm", inexact(x), ord=name, keepdims=bool(keepdims))[0]


@_mirror
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    values = inexact(x)
    axes = axes_of(axis, values.ndim)
    if len(axes) == 1 or (axis is None and ord is None):
        return vector_norm(values, axis=axes, keepdims=keepdims, ord=ord)
    if len(axes) != 2:
        raise InvalidArgumentError(f"a norm takes one axis or two, got {len(axes)}")
    norms = matrix_norm(moveaxis(values, axes, (-2, -1)), ord=ord)
    return expand_dims(norms, axes) if keepdims else norms


@_mirror
def cond(x: Any, p: Any = None) -> Any:
    if p not in (None, 2, -2):
        raise UnsupportedError(f"the condition in the norm {p!r}")
    values = svdvals(x)
    ratio = values[..., -1] / values[..., 0] if p == -2 else values[..., 0] / values[..., -1]
    return np.where(np.isnan(ratio), np.inf, ratio)[()]


@_mirror
def multi_dot(arrays: Any, *, out: Any = None) -> Any:
    first, *middle, last = map(ours, arrays)
    operands: list[Any] = []
    for place, x in enumerate([first, *middle, last]):
        operands += [x, [place, place + 1][place == 0 and x.ndim == 1 :][: x.ndim]]
    return into(out, OURS[np.einsum](*operands))


@_mirror
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    x, y = (moveaxis(ours(each), axis, -1) for each in (x1, x2))
    return _run("vecdot", x, y)[0].astype(np.result_type(x.dtype, y.dtype), copy=False)


@_mirror
def outer(x1: Any, x2: Any, /) -> Any:
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        raise InvalidArgumentError(f"outer takes vectors, got {np.shape(x1)} and {np.shape(x2)}")
    return OURS[np.outer](x1, x2)


@_mirror
def cross(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    for x in (x1, x2):
        if np.shape(x)[normalize_axis_tuple(axis, np.ndim(x))[0]] != 3:
            raise InvalidArgumentError(f"axis {axis} of shape {np.shape(x)} is not 3 long")
    return OURS[np.cross](x1, x2, axis=axis)


@_mirror
def diagonal(x: Any, /, *, offset: int = 0) -> Any:
    return ours(x).diagonal(offset, -2, -1)


@_mirror
def trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Any:
    return ours(x).trace(offset, -2, -1, dtype)


@_mirror
def matmul(x1: Any, x2: Any, /) -> Any:
    return OURS[np.matmul](x1, x2)


@_mirror
def tensordot(x1: Any, x2: Any, /, *, axes: Any = 2) -> Any:
    return OURS[np.tensordot](x1, x2, axes)


@_mirror
def matrix_transpose(x: Any, /) -> Any:
    return ours(x).mT
