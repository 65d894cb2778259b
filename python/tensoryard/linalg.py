"""The Array API's linalg extension, with a few additions. Matrices may be stacked."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from tensoryard._array import Array
from tensoryard._attributes import as_ints
from tensoryard._errors import InvalidArgumentError, LinAlgError
from tensoryard._hiding import public_names
from tensoryard._inspection import finfo, result_type
from tensoryard._manipulation import matrix_transpose
from tensoryard._ops import Axes, Operand, call, matmul, one, optional_dtype, view

__all__ = [
    "EigResult", "LinAlgError", "LstsqResult", "QRResult", "SVDResult", "SlogdetResult", "cholesky",
    "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "inv", "lstsq", "matmul",
    "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "outer", "pinv", "qr",
    "slogdet", "solve", "solve_triangular", "svd", "svdvals", "tensordot", "trace",
    "truncated_svd", "vecdot", "vector_norm",
]  # fmt: skip


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class LstsqResult(NamedTuple):
    x: Array
    residuals: Array
    rank: Array
    s: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def svd(x: Operand, /, full_matrices: bool = True) -> SVDResult:
    """x = U @ diag(S) @ Vh, for a matrix or a stack of them. NaN and Inf raise LinAlgError."""
    return SVDResult(*call("svd", x, full_matrices=bool(full_matrices)))


def svdvals(x: Operand, /) -> Array:
    return call("svd", x, compute_uv=False)[0]


def truncated_svd(
    x: Operand,
    /,
    k: int,
    seed: int = 0,
    *,
    iterations: int | None = None,
    oversamples: int | None = None,
) -> SVDResult:
    """Approximately, the k largest singular values of a matrix and their vectors.

    The same seed gives the same random start. More iterations come nearer; the default is 4.
    """
    settings = {"k": k, "seed": seed, "iterations": iterations, "oversamples": oversamples}
    return SVDResult(*call("truncated_svd", x, **settings))


def qr(x: Operand, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    if mode not in ("reduced", "complete"):
        raise InvalidArgumentError(f'qr: mode is "reduced" or "complete", not {mode!r}')
    return QRResult(*call("qr", x, complete=mode == "complete"))


def cholesky(x: Operand, /, *, upper: bool = False) -> Array:
    return one("cholesky", x, upper=bool(upper))


def eigh(x: Operand, /) -> EigResult:
    return EigResult(*call("eigh", x))


def eigvalsh(x: Operand, /) -> Array:
    return one("eigh", x, vectors=False)


def eig(x: Operand, /) -> EigResult:
    return EigResult(*call("eig", x))


def eigvals(x: Operand, /) -> Array:
    return one("eig", x, vectors=False)


def solve(x1: Operand, x2: Operand, /) -> Array:
    return one("solve", x1, x2)


def solve_triangular(
    a: Operand, b: Operand, /, *, upper: bool = False, unit_diagonal: bool = False
) -> Array:
    """Solves a @ x = b by substitution, reading only the lower or the upper triangle of a."""
    return one("solve_triangular", a, b, upper=bool(upper), unit_diagonal=bool(unit_diagonal))


def inv(x: Operand, /) -> Array:
    """Raises LinAlgError only for a pivot that is exactly zero. matrix_rank finds the rest."""
    return one("inv", x)


def det(x: Operand, /) -> Array:
    return one("det", x)


def slogdet(x: Operand, /) -> SlogdetResult:
    return SlogdetResult(*call("slogdet", x))


def _tolerance(rtol: Operand | None) -> list[Operand]:
    return [] if rtol is None else [np.float64(rtol) if isinstance(rtol, int | float) else rtol]


def _epsilon(*operands: Operand) -> float:
    """Of the dtype in which a factorization of these computes."""
    dtype = result_type(*(x if isinstance(x, Array) else np.asarray(x) for x in operands))
    return finfo(np.float64 if dtype.kind in "biu" else result_type(dtype, np.float32)).eps


def lstsq(
    a: Operand, b: Operand, /, rcond: Operand | None = None, *, rtol: Operand | None = None
) -> LstsqResult:
    if rcond is not None:
        if rtol is not None:
            raise InvalidArgumentError("lstsq: rcond is another name for rtol; give only one")
        is_negative = isinstance(rcond, int | float | np.integer | np.floating) and rcond < 0
        rtol = _epsilon(a, b) if is_negative else rcond
    return LstsqResult(*call("lstsq", a, b, *_tolerance(rtol)))


def pinv(x: Operand, /, *, rtol: Operand | None = None) -> Array:
    """By default `rtol` is max(m, n) epsilons, as the standard says."""
    return one("pinv", x, *_tolerance(rtol))


def matrix_rank(x: Operand, /, *, rtol: Operand | None = None) -> Array:
    """By default `rtol` is max(m, n) epsilons, as the standard says."""
    return one("matrix_rank", x, *_tolerance(rtol))


def matrix_power(x: Operand, n: int, /) -> Array:
    return one("matrix_power", x, n=n)


def matrix_norm(x: Operand, /, *, keepdims: bool = False, ord: float | str = "fro") -> Array:
    return one("matrix_norm", x, keepdims=keepdims, ord=ord if isinstance(ord, str) else f"{ord:g}")


def vector_norm(
    x: Operand, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> Array:
    return one("vector_norm", x, axes=as_ints(axis), keepdims=keepdims, ord=float(ord))


def diagonal(x: Operand, /, *, offset: int = 0) -> Array:
    return view("diagonal", x, offset=offset)


def trace(x: Operand, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    return one("trace", x, offset=offset, **optional_dtype(dtype))


def outer(x1: Operand, x2: Operand, /) -> Array:
    return one("outer", x1, x2)


def cross(x1: Operand, x2: Operand, /, *, axis: int = -1) -> Array:
    return one("cross", x1, x2, axis=axis)


def vecdot(x1: Operand, x2: Operand, /, *, axis: int = -1) -> Array:
    """Conjugates x1."""
    return one("vecdot", x1, x2, axis=axis)


def tensordot(
    x1: Operand, x2: Operand, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Array:
    first, second = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    return one("tensordot", x1, x2, a_axes=as_ints(first), b_axes=as_ints(second))
