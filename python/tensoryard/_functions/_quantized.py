"""Matrices of 8-bit or 4-bit codes. docs/quantized.md has the format and the error bound."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple, NoReturn

from numpy.typing import ArrayLike

from tensoryard._arrays._array import Array, Device
from tensoryard._errors import DTypeError, InvalidArgumentError, OutOfRangeError
from tensoryard._programs._trees import Wrapper


class Quantization(NamedTuple):
    """How to read the blocks of a quantized matrix. These are the attributes of its ops."""

    bits: int
    group: int
    columns: int


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Quantized(Wrapper):
    """A matrix in the daemon, as codes with a scale and an offset for each group of a row.

    q = ty.quantize(w, bits=4)
    q @ x, x @ q.T     # These read the codes directly.
    q[rows]            # These rows, as float32.
    """

    #: A uint8 array with the shape (rows, groups, bytes of a block).
    blocks: Array
    quantization: Quantization
    is_transposed: bool = False

    # Makes `numpy_array @ q.T` ours to compute.
    __array_ufunc__ = None

    def _unwrap(self) -> tuple[Array, tuple[Any, ...]]:
        return self.blocks, (self.quantization, self.is_transposed)

    def _untransposed(self) -> Quantized:
        if self.is_transposed:
            raise InvalidArgumentError(
                "a stored program cannot take or give q.T; pass q, and transpose it inside"
            )
        return self

    def _as_one_array(self) -> Quantized:
        return self._untransposed()

    def __repr__(self) -> str:
        return f"<tensoryard.Quantized shape={self.shape}, bits={self.bits}, group={self.group}>"

    @property
    def bits(self) -> int:
        """The bits of a code: 8 or 4."""
        return self.quantization.bits

    @property
    def group(self) -> int:
        """How many consecutive columns share a scale and an offset."""
        return self.quantization.group

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the matrix that the codes stand for."""
        rows, columns = len(self.blocks), self.quantization.columns
        return (columns, rows) if self.is_transposed else (rows, columns)

    @property
    def nbytes(self) -> int:
        """The bytes that the codes, the scales and the offsets take."""
        return self.blocks.nbytes

    @property
    def device(self) -> Device:
        """Where its products run."""
        return self.blocks.device

    @property
    def version(self) -> int | None:
        """Of the stored matrix, if this was loaded from one."""
        return self.blocks.version

    @property
    def T(self) -> Quantized:  # noqa: N802
        """The transpose, for `x @ q.T`. It copies nothing."""
        return dataclasses.replace(self, is_transposed=not self.is_transposed)

    def to_device(self, device: Device | str, /) -> Quantized:
        """The same matrix on another of the session's devices."""
        return dataclasses.replace(self, blocks=self.blocks.to_device(device))

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise DTypeError(
            "a quantized matrix is not an array; use q @ x, x @ q.T, q[rows] or ty.dequantize(q)"
        )

    def __getitem__(self, rows: Any) -> Array:
        """The float32 values of the rows that an integer, a slice or an array picks."""
        if self.is_transposed or isinstance(rows, tuple):
            raise OutOfRangeError(
                "a quantized matrix is indexed by its rows alone; use q[rows][..., columns]"
            )
        return self.blocks[rows]._apply("dequantize", **self.quantization._asdict())

    def __iter__(self) -> Any:
        return (self[row] for row in range(len(self)))

    def __matmul__(self, x: Array | ArrayLike) -> Array:
        if self.is_transposed:
            raise _along_columns("q.T @ x")
        x = self.blocks._beside(x)
        if x.ndim > 1 and (length := x._full_type().shape[-2]) != self.quantization.columns:
            raise InvalidArgumentError(
                f"q @ x: q has {self.quantization.columns} columns, and x has {length} rows"
            )
        return self._times(x) if x.ndim < 2 else self._times(x.mT).mT

    def __rmatmul__(self, x: Array | ArrayLike) -> Array:
        if not self.is_transposed:
            raise _along_columns("x @ q")
        return self._times(self.blocks._beside(x))

    def _times(self, vectors: Array) -> Array:
        return self.blocks._with("quantized_matmul", vectors, **self.quantization._asdict())


def _along_columns(product: str) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"{product} sums down the columns, and a matrix is quantized along its rows; "
        "quantize its transpose, or use ty.dequantize(q)"
    )
