"""Sparse matrices and vectors. The daemon checks every index."""

from dataclasses import dataclass
from typing import Any

from tensoryard._array import Array
from tensoryard._creation import Where, asarray
from tensoryard._errors import DTypeError, InvalidArgumentError
from tensoryard._hiding import public_names
from tensoryard._ops import Operand, one

__all__ = [
    "CSR", "asum", "axpy", "csr", "dot", "matmul",
]  # fmt: skip
__dir__ = public_names(__name__)


@dataclass(frozen=True, eq=False)
class CSR:
    """A resident matrix in compressed sparse rows, with the fields of SciPy's."""

    data: Array
    indices: Array
    indptr: Array
    shape: tuple[int, int]

    def __matmul__(self, x: Operand) -> Array:
        x = self.data._beside(x)
        if x.shape[:1] != self.shape[1:]:
            raise InvalidArgumentError(f"cannot multiply shapes {self.shape} and {x.shape}")
        return one("csr_matmul", self.data, self.indices, self.indptr, x)


def csr(matrix: Any, /, *, device: Where = None) -> CSR:
    """Puts a scipy.sparse matrix or array, of any format, in the daemon.

    >>> import scipy.sparse
    >>> a = ty.sparse.csr(scipy.sparse.diags([1.0, 2.0]))
    >>> print(a @ ty.ones(2))
    [1. 2.]
    """
    if not hasattr(matrix, "tocsr") or len(matrix.shape) != 2:
        raise DTypeError(f"csr: needs a scipy.sparse matrix, got {type(matrix).__name__}")
    rows = matrix.tocsr()
    data, indices, indptr = (
        asarray(part, device=device) for part in (rows.data, rows.indices, rows.indptr)
    )
    return CSR(data, indices, indptr, rows.shape)


def matmul(a: Any, x: Operand, /) -> Array:
    """A CSR or scipy.sparse matrix times a vector or a matrix.

    >>> import scipy.sparse
    >>> print(ty.sparse.matmul(scipy.sparse.diags([1.0, 2.0]), ty.ones(2)))
    [1. 2.]
    """
    resident = (
        a if isinstance(a, CSR) else csr(a, device=x.device if isinstance(x, Array) else None)
    )
    return resident @ x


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
