"""Sparse matrices in the daemon. docs/sparse.md describes them."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tensoryard._arrays._array import Array, Device
from tensoryard._dtypes import DType, as_dtype, float32
from tensoryard._errors import DTypeError
from tensoryard._programs._trees import Wrapper, plain
from tensoryard._sessions._attributes import as_ints, attributes_from

_Same = TypeVar("_Same", bound="SparseMatrix")

# For each of these the daemon has an op csr_NAME, whose first operand is a sparse matrix.
_SPARSE_OPS = frozenset({"gemv", "matmul", "sum", "truncated_svd"})


def cannot_take(what: str, given: object = None) -> DTypeError:
    """The error for a sparse matrix, ours or SciPy's, where only an array will do."""
    if given is not None and not isinstance(given, SparseMatrix):
        remedy = "ty.sparse.csr(m) sends it as it is, and m.toarray() makes it dense"
    else:
        remedy = (
            "one can be transposed, scaled, summed, stored, multiplied by an array or given to "
            "truncated_svd, and a.scipy().toarray() makes it dense"
        )
    return DTypeError(f"{what} cannot take a sparse matrix; {remedy}")


def _refused(what: str) -> Callable[..., NoReturn]:
    def method(self: SparseMatrix, /, *arguments: Any, **keywords: Any) -> NoReturn:
        raise cannot_take(what)

    return method


class _Parts(NamedTuple):
    data: Array
    indices: Array
    indptr: Array


class SparseLayout(NamedTuple):
    """How to read the bytes of a packed matrix. These are the attributes of csr_unpack."""

    rows: int
    columns: int
    dtype: DType
    index_dtype: DType


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class SparseMatrix(Wrapper):
    """A sparse matrix in the daemon, with the fields of SciPy's: a CSR or a CSC.

    >>> import scipy.sparse
    >>> a = ty.sparse.csr(scipy.sparse.coo_array([[1.0, 0.0], [2.0, 3.0]]))
    >>> print((2 * a).T @ ty.ones(2), a.sum(axis=1))
    [6. 6.] [1. 5.]
    """

    data: Array
    indices: Array
    indptr: Array
    shape: tuple[int, int]

    # Makes `numpy_array @ a` ours to compute.
    __array_ufunc__ = None

    def _unwrap(self) -> tuple[_Parts, tuple[Any, ...]]:
        return _Parts(self.data, self.indices, self.indptr), (tuple(self.shape),)

    @classmethod
    def _rewrap(cls: type[_Same], *parts_and_shape: Any) -> _Same:
        parts, shape = parts_and_shape
        return cls(parts.data, parts.indices, parts.indptr, shape)

    def _as_one_array(self) -> Packed:
        rows = self.tocsr()
        packed = rows._run("csr_pack")[0]
        is_narrow = (
            rows.indices.dtype == rows.indptr.dtype == np.int32 and rows.shape[0] < 2**31 - 1
        )
        index_dtype = as_dtype(np.int32 if is_narrow else np.int64)
        return Packed(packed, SparseLayout(*rows.shape, rows.dtype, index_dtype))

    def _untransposed(self) -> CSR:
        return self.tocsr()

    def _run(self, op: str, *others: Any, **settings: Any) -> list[Array]:
        """Runs an op on the parts, which are the rows of this matrix or of its transpose."""
        columns = self.shape[isinstance(self, CSR)]
        operands = [self.data._argument(each) for each in (self.indices, self.indptr, *others)]
        attributes = attributes_from({**settings, "columns": columns})
        return self.data._session._call(op, [self.data, *operands], attributes)

    def _as_first_operand(self, op: str, others: Sequence[Any], **settings: Any) -> list[Array]:
        """The results of an op of arrays, with this matrix in place of its first operand."""
        if op not in _SPARSE_OPS:
            raise cannot_take(op)
        trans = bool(settings.pop("trans", False)) != isinstance(self, CSC)
        return self._run(f"csr_{op}", *others, trans=trans or None, **settings)

    def __repr__(self) -> str:
        return f"<tensoryard.sparse.{type(self).__name__} shape={self.shape}, dtype={self.dtype}>"

    @property
    def dtype(self) -> DType:
        """The type of the values."""
        return self.data.dtype

    @property
    def ndim(self) -> int:
        """Always 2."""
        return 2

    @property
    def nnz(self) -> int:
        """The number of stored entries, which may include zeros."""
        return self.data.size

    @property
    def nbytes(self) -> int:
        """The bytes that the values, the indices and the pointers take."""
        return self.data.nbytes + self.indices.nbytes + self.indptr.nbytes

    @property
    def device(self) -> Device:
        """Where its products run."""
        return self.data.device

    @property
    def version(self) -> int | None:
        """Of the stored matrix, if this was loaded from one."""
        return self.data.version

    @property
    def T(self) -> SparseMatrix:  # noqa: N802
        """The transpose. It copies nothing: a CSR's is a CSC with the same fields."""
        other = CSC if isinstance(self, CSR) else CSR
        return other(self.data, self.indices, self.indptr, (self.shape[1], self.shape[0]))

    def tocsr(self) -> CSR:
        """The same matrix by rows. For a CSC this sorts the entries, in the daemon."""
        if isinstance(self, CSR):
            return self
        data, indices, indptr = self._run("csr_transpose")
        return CSR(data, indices, indptr, self.shape)

    def to_device(self: _Same, device: Device | str, /) -> _Same:
        """The same matrix on another of the session's devices."""
        data, indices, indptr = (part.to_device(device) for part in self._unwrap()[0])
        return type(self)(data, indices, indptr, self.shape)

    def astype(self: _Same, dtype: DTypeLike, /) -> _Same:
        """The same entries in another dtype."""
        return dataclasses.replace(self, data=self.data._apply("convert", dtype=as_dtype(dtype)))

    def conj(self: _Same) -> _Same:
        """The complex conjugate."""
        return dataclasses.replace(self, data=self.data._apply("conj"))

    def sum(
        self,
        axis: int | Sequence[int] | None = None,
        dtype: DTypeLike | None = None,
        *,
        keepdims: bool = False,
    ) -> Array:
        """The sum of each column for axis 0, of each row for axis 1, or by default of all."""
        dtype = None if dtype is None else as_dtype(dtype)
        settings = {"axes": as_ints(axis), "dtype": dtype, "keepdims": keepdims}
        return self._as_first_operand("sum", (), **settings)[0]

    def scipy(self) -> Any:
        """Waits for the matrix, and copies it into a scipy.sparse.csr_array or csc_array.

        SciPy has no floats of 16 bits or fewer, so those become float32.
        """
        import scipy.sparse

        data, indices, indptr = (np.asarray(part) for part in self._unwrap()[0])
        if data.dtype.kind in "fV" and data.dtype.itemsize <= 2:
            data = data.astype(float32)
        kind = scipy.sparse.csr_array if isinstance(self, CSR) else scipy.sparse.csc_array
        matrix = kind((data, indices, indptr), shape=self.shape)
        # SciPy's kernels trust the indices, and any client may have stored these.
        matrix.check_format(full_check=True)
        return matrix

    def __matmul__(self, x: Array | ArrayLike) -> Array:
        return self._as_first_operand("matmul", (x,))[0]

    def __rmatmul__(self, x: Array | ArrayLike) -> Array:
        return self._from_the_left(x)

    def _from_the_left(self, x: Array | ArrayLike, **settings: Any) -> Array:
        x = self.data._beside(x)
        if x.ndim != 2:
            return self.T._as_first_operand("matmul", (x,), **settings)[0]
        product = self.T._as_first_operand("matmul", (x._apply("permute_dims"),), **settings)[0]
        return product._apply("permute_dims")

    def _scaled(self: _Same, op: str, factor: Any) -> _Same:
        factor = plain(factor)
        if (factor.ndim if hasattr(factor, "ndim") else np.ndim(factor)) != 0:
            raise cannot_take(f"{op} by anything but a scalar")
        return dataclasses.replace(self, data=self.data._with(op, self.data._argument(factor, op)))

    def __mul__(self: _Same, factor: Array | complex) -> _Same:
        return self._scaled("multiply", factor)

    __rmul__ = __mul__

    def __truediv__(self: _Same, divisor: Array | complex) -> _Same:
        return self._scaled("divide", divisor)

    def __neg__(self: _Same) -> _Same:
        return dataclasses.replace(self, data=-self.data)

    __array__ = _refused("this op")
    __add__ = __radd__ = _refused("add")
    __sub__ = __rsub__ = _refused("subtract")
    __rtruediv__ = _refused("divide")
    __pow__ = __rpow__ = _refused("pow")
    __abs__ = _refused("abs")
    __lt__ = __le__ = __gt__ = __ge__ = _refused("a comparison")
    __getitem__ = _refused("indexing")


class CSR(SparseMatrix):
    """A sparse matrix by rows: row i has the entries from indptr[i] to before indptr[i + 1]."""


class CSC(SparseMatrix):
    """A sparse matrix by columns, which is what the transpose of a CSR is."""


@dataclasses.dataclass(frozen=True, eq=False)
class Packed(Wrapper):
    """A sparse matrix as one vector of bytes, which a name holds and a stored program takes."""

    array: Array
    layout: SparseLayout

    def _unwrap(self) -> tuple[Array, tuple[Any, ...]]:
        return self.array, (self.layout,)

    @classmethod
    def _rewrap(cls, *array_and_layout: Any) -> CSR:
        return cls(*array_and_layout).unpacked()

    def unpacked(self) -> CSR:
        settings = attributes_from(self.layout._asdict())
        data, indices, indptr = self.array._session._call("csr_unpack", (self.array,), settings)
        data.version = self.array.version
        return CSR(data, indices, indptr, (self.layout.rows, self.layout.columns))


def from_scipy(matrix: Any, put: Callable[[Any], Array]) -> CSR:
    """Sends a scipy.sparse matrix or array of any format, each part through `put`."""
    if not hasattr(matrix, "tocsr") or len(matrix.shape) != 2:
        raise DTypeError(f"csr: needs a scipy.sparse matrix, got {type(matrix).__name__}")
    rows = matrix.tocsr()
    return CSR(put(rows.data), put(rows.indices), put(rows.indptr), rows.shape)
