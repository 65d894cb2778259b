"""Sparse matrices and vectors. The daemon checks every index."""

import functools
from typing import Any

from tensoryard._arrays._array import Array
from tensoryard._arrays._hiding import public_names
from tensoryard._functions._creation import Where, asarray
from tensoryard._functions._ops import Operand, one
from tensoryard._functions._sparse_matrices import CSC, CSR, SparseMatrix, from_scipy

__all__ = [
    "CSC", "CSR", "SparseMatrix", "asum", "axpy", "csr", "dot", "matmul",
]  # fmt: skip
__dir__ = public_names(__name__)


def csr(matrix: Any, /, *, device: Where = None) -> CSR:
    """Puts a scipy.sparse matrix or array, of any format, in the daemon.

    >>> import scipy.sparse
    >>> a = ty.sparse.csr(scipy.sparse.diags([1.0, 2.0]))
    >>> print(a @ ty.ones(2))
    [1. 2.]
    """
    if isinstance(matrix, SparseMatrix):
        return matrix.tocsr() if device is None else matrix.to_device(device).tocsr()
    return from_scipy(matrix, functools.partial(asarray, device=device))


def matmul(a: Any, x: Operand, /) -> Array:
    """A sparse matrix, ours or SciPy's, times a vector or a matrix.

    >>> import scipy.sparse
    >>> print(ty.sparse.matmul(scipy.sparse.diags([1.0, 2.0]), ty.ones(2)))
    [1. 2.]
    """
    if isinstance(a, SparseMatrix):
        return a @ x
    return csr(a, device=x.device if isinstance(x, Array) else None) @ x


def dot(values: Operand, indices: Operand, y: Operand, /) -> Array:
    """The sum of values[i] * y[indices[i]].

    >>> print(ty.sparse.dot([2.0, 3.0], [0, 2], [1.0, 10.0, 100.0]))
    302.0
    """
    return one("sparse_dot", values, indices, y)


def axpy(alpha: complex, values: Operand, indices: Operand, y: Operand, /) -> Array:
    """y, with alpha * values[i] added at indices[i].

    >>> print(ty.sparse.axpy(2, [1.0, 3.0], [0, 2], ty.zeros(3)))
    [2. 0. 6.]
    """
    return one("sparse_axpy", values, indices, y, alpha=alpha)


def asum(values: Operand, indices: Operand, /) -> Array:
    """The sum of the magnitudes of the values' real and imaginary parts.

    >>> print(ty.sparse.asum([2.0, -3.0], [0, 2]))
    5.0
    """
    return one("sparse_asum", values, indices)
