"""Iterating over an array. Its items are arrays, whose values are fetched many at a time."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from tensoryard._arrays._indexing import part_of
from tensoryard._dtypes import HostArray
from tensoryard._errors import Error

if TYPE_CHECKING:
    from tensoryard._arrays._array import Array

_SMALLEST_BLOCK_BYTES = 4 << 10
_LARGEST_BLOCK_BYTES = 256 << 10
# A block has this many rows for each read that the one before it served. So blocks grow quickly
# for a loop that reads in order, and stay small for one that jumps about.
_ROWS_PER_READ = 16
_LARGEST_HELD_VECTOR_BYTES = 64 << 10


class _Block(NamedTuple):
    first: int
    rows: HostArray


class RowReader:
    """Reads the rows of one value, and keeps the last block that it fetched.

    The items of an iteration share one. It fetches nothing until one of them is read.
    """

    def __init__(self, array: Array) -> None:
        self._array_class, self._session = type(array), array._session
        value = array._value
        self._outer = array._row
        self._type = array._full_type()
        self.source = weakref.ref(value)
        # A row is a view, which holds its source's memory anyway. An element is a copy, and must
        # not keep a long vector alive, or make an assignment copy it.
        is_cheap = array.ndim > 1 or self._type.nbytes <= _LARGEST_HELD_VECTOR_BYTES
        self._held = value if is_cheap else None
        self._block: _Block | None = None
        self._reads_served = 0

    def read(self, index: int) -> HostArray | None:
        """A copy of one row, or None if its item has to fetch it alone."""
        self._session._pipeline.check_open()
        block = self._block
        if block is None or not 0 <= index - block.first < len(block.rows):
            block = self._fetch(index, is_backwards=block is not None and index < block.first)
            if block is None:
                return None
            self._block, self._reads_served = block, 0
        self._reads_served += 1
        return block.rows[index - block.first, ...].copy()

    def _fetch(self, index: int, is_backwards: bool) -> _Block | None:
        if self._outer is not None and (whole := self._outer.read()) is not None:
            return _Block(0, whole)
        length = self._type.shape[0]
        row_bytes = max(self._type.nbytes // length, 1)
        count = max(_SMALLEST_BLOCK_BYTES // row_bytes, _ROWS_PER_READ * self._reads_served, 2)
        count = min(count, _LARGEST_BLOCK_BYTES // row_bytes, length)
        source = self.source()
        if source is None or count < 2:
            return None
        first = max(0, min(index - count + 1 if is_backwards else index, length - count))
        # The fault may lie in another row, as with a damaged file. If not, the item will raise it.
        with contextlib.suppress(Error):
            rows = part_of(self._session, source, (slice(first, first + count),))
            return _Block(first, self._array_class(self._session, rows).numpy())
        return None


class Row(NamedTuple):
    """Where an item of an iteration can find its values."""

    reader: RowReader
    position: int

    def read(self) -> HostArray | None:
        return self.reader.read(self.position)


def items(array: Array, positions: range) -> Iterator[Array]:
    """`array[i]` for each position, as the array is when the loop reaches it."""
    item = None
    for position in positions:
        # Only items hold the reader. Held here, it could make an assignment copy the array.
        item = _item(array, position, item._row if item is not None else None)
        yield item


def _item(array: Array, position: int, previous: Row | None) -> Array:
    value = array._value
    item = array[position]
    if item._value.is_traced:
        return item
    is_unchanged = previous is not None and previous.reader.source() is value
    reader = previous.reader if previous and is_unchanged else RowReader(array)
    # Another thread may have assigned to the array in the meantime.
    if array._value is value:
        item._row = Row(reader, position)
    return item
