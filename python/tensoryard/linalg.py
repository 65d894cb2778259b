"""The Array API's linalg extension, with a few additions. Matrices may be stacked."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from tensoryard._arrays._array import Array
from tensoryard._arrays._hiding import public_names
from tensoryard._errors import InvalidArgumentError, LinAlgError
from tensoryard._functions._inspection import finfo, result_type
from tensoryard._functions._manipulation import matrix_transpose
from tensoryard._functions._ops import (
    Axes,
    Operand,
    as_array,
    call,
    matmul,
    one,
    optional_dtype,
    view,
)
from tensoryard._functions._sparse_matrices import SparseMatrix
from tensoryard._sessions._attributes import as_ints

__all__ = [
    "EigResult", "LinAlgError", "LstsqResult", "QRResult", "SVDResult", "SlogdetResult", "cholesky",
    "cross", "det", "diagonal", "eig", "eigh", "eigvals", "eigvalsh", "inv", "lstsq", "matmul",
    "matrix_norm", "matrix_power", "matrix_rank", "matrix_transpose", "outer", "pinv", "qr",
    "slogdet", "solve", "solve_triangular", "svd", "svdvals", "tensordot", "trace",
    "truncated_svd", "vecdot", "vector_norm",
]  # fmt: skip
__dir__ = public_names(__name__)


class EigResult(NamedTuple):
    """The eigenvalues, and a matrix that has the eigenvectors as its columns."""

    eigenvalues: Array
    eigenvectors: Array


class LstsqResult(NamedTuple):
    """The solution, its sums of squared residuals, and the matrix's rank and singular values."""

    x: Array
    residuals: Array
    rank: Array
    s: Array


class QRResult(NamedTuple):
    """Q, whose columns are orthonormal, and R, which is upper triangular."""

    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    """A determinant, as `sign * exp(logabsdet)`."""

    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    """The factors of `U @ diag(S) @ Vh`, with S descending."""

    U: Array
    S: Array
    Vh: Array


def svd(x: Operand, /, full_matrices: bool = True) -> SVDResult:
    """x = U @ diag(S) @ Vh, for a matrix or a stack of them. NaN and Inf raise LinAlgError.

    >>> u, s, vh = ty.linalg.svd([[0.0, 2.0], [3.0, 0.0]])
    >>> print(s)
    [3. 2.]
    """
    return SVDResult(*call("svd", x, full_matrices=bool(full_matrices)))


def svdvals(x: Operand, /) -> Array:
    """The singular values, descending.

    >>> print(ty.linalg.svdvals([[0.0, 2.0], [3.0, 0.0]]))
    [3. 2.]
    """
    return call("svd", x, compute_uv=False)[0]


def truncated_svd(
    x: Operand,
    /,
    k: int,
    seed: int = 0,
    *,
    iterations: int | None = None,
    oversamples: int | None = None,
    tolerance: float | None = None,
    center: bool = False,
) -> SVDResult:
    """Approximately, the k largest singular values of a matrix and their vectors.

    The same seed gives the same random start. More iterations come nearer; the default is 4.
    `center` subtracts each column's mean first, as PCA does. A sparse matrix stays sparse.

    A sparse matrix is iterated on until each triplet's relative residual is below `tolerance`, by
    default 1e-10 or 1e-6 in single precision, or for `iterations` restarts, by default 100.

    >>> print(ty.linalg.truncated_svd(ty.eye(4) * ty.arange(4), 2).S)
    [3. 2.]
    """
    settings = {"k": k, "seed": seed, "iterations": iterations, "oversamples": oversamples}
    if center and isinstance(x, SparseMatrix):
        settings["center"] = True
    elif center:
        x = _centered(as_array(x))
    return SVDResult(*call("truncated_svd", x, tolerance=tolerance, **settings)[:3])


def _centered(x: Array) -> Array:
    if x.dtype.kind in "biu" or x.dtype.itemsize < 4:
        x = x.astype(np.float64 if x.dtype.kind in "biu" else np.float32)
    # A mean that is large beside the spread is rounded coarsely, so this takes two passes.
    x = x - x.mean(axis=0)
    return x - x.mean(axis=0)


def qr(x: Operand, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    """x = Q @ R, with orthonormal columns in Q and R upper triangular. "complete" makes Q square.

    >>> q, r = ty.linalg.qr([[3.0], [4.0]])
    >>> print(q.shape, abs(r))
    (2, 1) [[5.]]
    """
    if mode not in ("reduced", "complete"):
        raise InvalidArgumentError(f'qr: mode is "reduced" or "complete", not {mode!r}')
    return QRResult(*call("qr", x, complete=mode == "complete"))


def cholesky(x: Operand, /, *, upper: bool = False) -> Array:
    """The lower triangle L of x = L @ adjoint(L), or with `upper` its adjoint.

    A matrix that is not positive definite raises LinAlgError.

    >>> print(ty.linalg.cholesky([[4.0, 2.0], [2.0, 10.0]]))
    [[2. 0.]
     [1. 3.]]
    """
    return one("cholesky", x, upper=bool(upper))


def eigh(x: Operand, /) -> EigResult:
    """The ascending eigenvalues and the eigenvectors of a Hermitian matrix, by its lower half.

    >>> print(ty.linalg.eigh([[2.0, 1.0], [1.0, 2.0]]).eigenvalues)
    [1. 3.]
    """
    return EigResult(*call("eigh", x))


def eigvalsh(x: Operand, /) -> Array:
    """The ascending eigenvalues of a Hermitian matrix, from its lower triangle.

    >>> print(ty.linalg.eigvalsh([[2.0, 1.0], [1.0, 2.0]]))
    [1. 3.]
    """
    return one("eigh", x, vectors=False)


def eig(x: Operand, /) -> EigResult:
    """The eigenvalues and the eigenvectors of any square matrix, as complex numbers.

    >>> print(ty.linalg.eig([[2.0, 1.0], [0.0, 3.0]]).eigenvalues)
    [2.+0.j 3.+0.j]
    """
    return EigResult(*call("eig", x))


def eigvals(x: Operand, /) -> Array:
    """The eigenvalues of any square matrix, as complex numbers in no particular order.

    >>> print(ty.linalg.eigvals([[2.0, 1.0], [0.0, 3.0]]))
    [2.+0.j 3.+0.j]
    """
    return one("eig", x, vectors=False)


def solve(x1: Operand, x2: Operand, /) -> Array:
    """The x of x1 @ x = x2, where x2 is a vector or a matrix. A zero pivot raises LinAlgError.

    >>> print(ty.linalg.solve([[2.0, 1.0], [1.0, 3.0]], [4.0, 7.0]))
    [1. 2.]
    """
    return one("solve", x1, x2)


def solve_triangular(
    a: Operand, b: Operand, /, *, upper: bool = False, unit_diagonal: bool = False
) -> Array:
    """Solves a @ x = b by substitution, reading only the lower or the upper triangle of a.

    >>> print(ty.linalg.solve_triangular([[2.0, 0.0], [1.0, 3.0]], [2.0, 7.0]))
    [1. 2.]
    """
    return one("solve_triangular", a, b, upper=bool(upper), unit_diagonal=bool(unit_diagonal))


def inv(x: Operand, /) -> Array:
    """The inverse of each matrix.

    Raises LinAlgError only for a pivot that is exactly zero. matrix_rank finds the rest.

    >>> print(ty.linalg.inv([[2.0, 1.0], [1.0, 1.0]]))
    [[ 1. -1.]
     [-1.  2.]]
    """
    return one("inv", x)


def det(x: Operand, /) -> Array:
    """The determinant of each matrix.

    >>> print(ty.linalg.det([[2.0, 1.0], [1.0, 3.0]]).round(6))
    5.0
    """
    return one("det", x)


def slogdet(x: Operand, /) -> SlogdetResult:
    """The determinant's sign and the logarithm of its magnitude, which does not overflow.

    >>> print(*ty.linalg.slogdet([[0.0, 1.0], [1.0, 0.0]]))
    -1.0 0.0
    """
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
    """The shortest x that brings a @ x nearest to b.

    Singular values up to `rtol` times the largest count as zero. `rcond` is NumPy's name for it,
    and if that is negative it means one epsilon. The default is in docs/operations.md.

    >>> print(ty.linalg.lstsq([[1.0], [1.0]], [1.0, 3.0], rcond=None).x)
    [2.]
    """
    if rcond is not None:
        if rtol is not None:
            raise InvalidArgumentError("lstsq: rcond is another name for rtol; give only one")
        is_negative = isinstance(rcond, int | float | np.integer | np.floating) and rcond < 0
        rtol = _epsilon(a, b) if is_negative else rcond
    return LstsqResult(*call("lstsq", a, b, *_tolerance(rtol)))


def pinv(x: Operand, /, *, rtol: Operand | None = None) -> Array:
    """The pseudo-inverse, without the singular values up to `rtol` times the largest.

    By default `rtol` is max(m, n) epsilons, as the standard says.

    >>> print(ty.linalg.pinv([[1.0], [1.0]]))
    [[0.5 0.5]]
    """
    return one("pinv", x, *_tolerance(rtol))


def matrix_rank(x: Operand, /, *, rtol: Operand | None = None) -> Array:
    """How many singular values are above `rtol` times the largest.

    By default `rtol` is max(m, n) epsilons, as the standard says.

    >>> print(ty.linalg.matrix_rank([[1.0, 2.0], [2.0, 4.0]]))
    1
    """
    return one("matrix_rank", x, *_tolerance(rtol))


def matrix_power(x: Operand, n: int, /) -> Array:
    """Each square matrix to a whole power, which may be negative.

    >>> print(ty.linalg.matrix_power([[1, 1], [1, 0]], 5))
    [[8 5]
     [5 3]]
    """
    return one("matrix_power", x, n=n)


def matrix_norm(x: Operand, /, *, keepdims: bool = False, ord: float | str = "fro") -> Array:
    """A norm of each matrix. `ord` is "fro", "nuc", 1, 2, inf, or one of those numbers negated.

    >>> print(ty.linalg.matrix_norm([[1.0, 2.0], [3.0, 4.0]], ord=1))
    6.0
    """
    return one("matrix_norm", x, keepdims=keepdims, ord=ord if isinstance(ord, str) else f"{ord:g}")


def vector_norm(
    x: Operand, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2
) -> Array:
    """The p-norm over the given axes, or by default over all. `ord` may be 0 or infinite.

    >>> print(ty.linalg.vector_norm([3.0, 4.0]))
    5.0
    """
    return one("vector_norm", x, axes=as_ints(axis), keepdims=keepdims, ord=float(ord))


def diagonal(x: Operand, /, *, offset: int = 0) -> Array:
    """A view of each matrix's diagonal that is `offset` above the main one.

    >>> print(ty.linalg.diagonal([[1, 2], [3, 4]]))
    [1 4]
    """
    return view("diagonal", x, offset=offset)


def trace(x: Operand, /, *, offset: int = 0, dtype: DTypeLike | None = None) -> Array:
    """The sum of each matrix's diagonal that is `offset` above the main one.

    >>> print(ty.linalg.trace([[1, 2], [3, 4]]))
    5
    """
    return one("trace", x, offset=offset, **optional_dtype(dtype))


def outer(x1: Operand, x2: Operand, /) -> Array:
    """The matrix of each x1[i] * x2[j].

    >>> print(ty.linalg.outer([1, 2], [3, 4]))
    [[3 4]
     [6 8]]
    """
    return one("outer", x1, x2)


def cross(x1: Operand, x2: Operand, /, *, axis: int = -1) -> Array:
    """The cross products of vectors of length 3 along an axis.

    >>> print(ty.linalg.cross([1, 0, 0], [0, 1, 0]))
    [0 0 1]
    """
    return one("cross", x1, x2, axis=axis)


def vecdot(x1: Operand, x2: Operand, /, *, axis: int = -1) -> Array:
    """The dot products along an axis, with x1 conjugated.

    >>> print(ty.vecdot([[1, 2], [3, 4]], [1, 1]))
    [3 7]
    """
    return one("vecdot", x1, x2, axis=axis)


def tensordot(
    x1: Operand, x2: Operand, /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> Array:
    """The sums of products over pairs of axes.

    `axes` lists those of x1 and their partners in x2, or counts the last of x1 and first of x2.

    >>> print(ty.tensordot([[1, 2], [3, 4]], [[1, 0], [0, 1]], axes=2))
    5
    """
    first, second = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    return one("tensordot", x1, x2, a_axes=as_ints(first), b_axes=as_ints(second))
