"""Warning of a write to a view, which in NumPy would change the source and here does not."""

from __future__ import annotations

import opcode
import sys
import warnings
import weakref
from types import FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tensoryard._arrays._array import Array

# The array that a view was taken from, and then that array's own sources.
Sources = tuple["weakref.ref[Array]", "Sources | None"]

_MESSAGE = (
    "this writes to a slice or another view, and the array that it came from will not change. "
    "To change that array, index it once, as in a[0, 1] = v, or use tensoryard.numpy, whose views "
    "write through. If the two are meant to be independent, write to a .copy() of the view"
)


class LostWriteWarning(UserWarning):
    """A view was written to while its source was in use. The source does not change."""


def _opcodes(*names: str) -> frozenset[int]:
    """Those of the named instructions that this version of Python has."""
    return frozenset(opcode.opmap[name] for name in names if name in opcode.opmap)


_STORES_ITEM = _opcodes("STORE_SUBSCR", "STORE_SLICE")
_ONLY_REORDERS = _opcodes("CACHE", "ROT_THREE", "SWAP")

# Python's own record of where it has warned is cleared whenever any library changes a filter.
_warned_lines: set[tuple[str, int]] = set()


def view_of(source: Array, view: Array) -> Array:
    """Notes that NumPy would have the two share their memory, and returns the view."""
    if view is not source:
        earlier = source._sources
        # Skipping the dead keeps the chain short in a loop such as `a = a[1:]`.
        while earlier is not None and earlier[0]() is None:
            earlier = earlier[1]
        view._sources = (weakref.ref(source), earlier)
    return view


def check_write(view: Array, depth: int, *, is_operator: bool = False) -> None:
    """Warns if a source of the view is alive. The writer is `depth` frames above the caller.

    `is_operator` is for `+=` and its like, which lose nothing as part of `a[i] += v`.
    """
    sources = view._sources
    while sources is not None and sources[0]() is None:
        sources = sources[1]
    if sources is None:
        return
    try:
        writer = sys._getframe(depth + 1)
    except ValueError:  # No Python code made the call, so there is no line to name.
        return
    if is_operator and _stores_result_as_item(writer):
        return
    line = (writer.f_code.co_filename, writer.f_lineno)
    is_ours = str(writer.f_globals.get("__name__")).startswith("tensoryard.")
    if not is_ours and line not in _warned_lines:
        warnings.warn(_MESSAGE, LostWriteWarning, stacklevel=depth + 2)
        # This is not reached if a filter makes the warning an error, which must come every time.
        _warned_lines.add(line)


def _stores_result_as_item(frame: FrameType) -> bool:
    """Python runs `a[i] += v` as a read, an in-place operator on that view, and a store.

    The operator is called just as it is for `view += v`. Only the next instruction differs.
    """
    code = frame.f_code.co_code
    at = frame.f_lasti + 2
    while at < len(code) and code[at] in _ONLY_REORDERS:
        at += 2
    return at < len(code) and code[at] in _STORES_ITEM
