"""The commands that call an op or a program or write a tensor, packed by hand for speed."""

import functools
import struct
from collections.abc import Sequence

from tensoryard._dtypes import DType, TensorType
from tensoryard._transport import _wire
from tensoryard._transport._pipeline import check_size

# An OpCall and a ProgramCall number these alike.
_OPERANDS = _wire.tag("OpCall", "operands")
_RESULTS = _wire.tag("OpCall", "results")
_SCALARS = _wire.tag("OpCall", "scalars")
_HANDLE = _wire.tag("Write", "handle")
_TENSOR = _wire.tag("Write", "tensor")
_DATA = _wire.tag("Tensor", "data")
_pack_handle = struct.Struct("<Q").pack


class Frame:
    """All of a command but its callee, its handles and its scalars, whose lengths are fixed."""

    __slots__ = ("_head", "_operands", "_pack", "_results")

    def __init__(self, kind: str, callee: int, operands: int, results: int, scalars: int) -> None:
        self._operands = _OPERANDS + _wire.varint(8 * operands)
        self._results = _RESULTS + _wire.varint(8 * results)
        layout = (
            f"{callee}s{len(self._operands)}s{operands}Q{len(self._results)}s{results}Q{scalars}s"
        )
        length = struct.calcsize(f"<{layout}")
        self._head = _wire.command_header(kind, length)
        self._pack = struct.Struct(f"<{len(self._head)}s{layout}").pack
        check_size(length)

    def command(
        self, callee: bytes, operands: Sequence[int], results: Sequence[int], scalars: bytes
    ) -> bytes:
        return self._pack(
            self._head, callee, self._operands, *operands, self._results, *results, scalars
        )


frame_for = functools.lru_cache(1024)(Frame)


@functools.lru_cache(1024)
def scalar_header(position: int, dtype: DType) -> tuple[bytes, TensorType]:
    """What goes before the bytes of a scalar operand, and that operand's type."""
    known = TensorType(dtype, ())
    fields = {
        "position": position,
        "dtype": known.to_wire()["dtype"],
        "data": bytes(dtype.itemsize),
    }
    return _wire.delimited(_SCALARS, _wire.encode("Scalar", **fields))[: -dtype.itemsize], known


def write_command(handle: int, device: str, known: TensorType, data: bytes) -> bytes:
    before, after = _around_handle(device, known)
    return b"".join((before, _pack_handle(handle), after, data))


@functools.lru_cache(1024)
def _around_handle(device: str, known: TensorType) -> tuple[bytes, bytes]:
    tensor = _wire.encode("Tensor", **known.to_wire()) + _DATA + _wire.varint(known.nbytes)
    after = (
        _wire.encode("Write", device=device)
        + _TENSOR
        + _wire.varint(len(tensor) + known.nbytes)
        + tensor
    )
    return _wire.command_header(
        "write", len(_HANDLE) + 8 + len(after) + known.nbytes
    ) + _HANDLE, after
