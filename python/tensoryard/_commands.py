"""The commands that call an op or a program, packed by hand, since a loop sends very many."""

import functools
import struct
from collections.abc import Sequence

from tensoryard import _wire
from tensoryard._dtypes import DType, TensorType
from tensoryard._pipeline import check_size

# An OpCall and a ProgramCall number these alike.
_OPERANDS = _wire.tag("OpCall", "operands")
_RESULTS = _wire.tag("OpCall", "results")
_SCALARS = _wire.tag("OpCall", "scalars")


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
