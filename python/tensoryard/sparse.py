"""Sparse matrices and vectors. The daemon checks every index."""

from dataclasses import dataclass
from typing import Any

from tensoryard._array import Array
from tensoryard._creation import Where, asarray
from tensoryard._errors import DTypeError, InvalidArgumentError
from tensoryard._ops import Operand, one

__all__ = [
    "CSR", "asum", "axpy", "csr", "dot", "matmul",
]  # fmt: skip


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
    """Puts a scipy.sparse matrix or array, of any format, in the daemon."""
    if not hasattr(matrix, "tocsr") or len(matrix.shape) != 2:
        raise DTypeError(f"csr: needs a scipy.sparse matrix, got {type(matrix).__name__}")
    rows = matrix.tocsr()
    data, indices, indptr = (
        asarray(part, device=device) for part in (rows.data, rows.indices, rows.indptr)
    )
    return CSR(data, indices, indptr, rows.shape)


def matmul(a: Any, x: Operand, /) -> Array:
    """A CSR or scipy.sparse matrix times a vector or a matrix."""
    resident = (
        a if isinstance(a, CSR) else csr(a, device=x.device if isinstance(x, Array) else None)
    )
    return resident @ x


def dot(values: Operand, indices: Operand, y: Operand, /) -> Array:
    """The sum of values[i] * y[indices[i]]."""
    return one("sparse_dot", values, indices, y)


def axpy(alpha: complex, values: Operand, indices: Operand, y: Operand, /) -> Array:
    """y, with alpha * values[i] added at indices[i]."""
    return one("sparse_axpy", values, indices, y, alpha=alpha)


def asum(values: Operand, indices: Operand, /) -> Array:
    return one("sparse_asum", values, indices)
