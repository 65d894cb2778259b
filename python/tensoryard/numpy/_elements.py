"""The blocks of an array that the client holds while a Python loop goes over single elements."""

from typing import Any

from tensoryard._arrays._array import Array
from tensoryard._dtypes import HostArray
from tensoryard.numpy import _strided

_BLOCK = 8192
_MOST_BLOCKS = 64
# A fetch takes a round trip, which is worth it if about this many reads then need no command.
_WORTHWHILE_HITS = 32
_LEAST_PATIENCE = 4
_MOST_PATIENCE = 4096


class ElementCache:
    """Copies of some blocks of one tensor. The daemon always has the true values.

    A block is fetched after a number of reads have missed. That number grows while fetches do not
    pay, as when the daemon changes the array between reads, so such a loop hardly ever waits.
    """

    __slots__ = ("_blocks", "_handle", "_hits", "_misses", "_patience", "device")

    def __init__(self, whole: Array) -> None:
        self.device = whole.device
        # The tensor that the blocks are copies of. An assignment gives the array another handle.
        self._handle = 0
        self._blocks: dict[int, HostArray] = {}
        self._patience = _LEAST_PATIENCE
        self._misses = 0
        self._hits = _WORTHWHILE_HITS

    def read(self, whole: Array, position: int) -> Any:
        """The element with this row-major number, as a NumPy scalar, or None if it is not here."""
        if self._handle == whole._value.handle:
            block = self._blocks.get(position // _BLOCK)
            if block is not None:
                self._hits += 1
                return block[position % _BLOCK]
        self._misses += 1
        if self._misses < self._patience:
            return None
        return self._fetch(whole, position // _BLOCK)[position % _BLOCK]

    def write(self, whole: Array, position: int, element: HostArray) -> None:
        """Assigns one element in the daemon, and here too, so that the blocks stay of use."""
        with whole._session._assigning:
            is_current = self._handle == whole._value.handle
            block = self._blocks.get(position // _BLOCK) if is_current else None
            if block is not None and block[position % _BLOCK, ...].tobytes() == element.tobytes():
                return
            _strided.write(whole, (position, (), ()), element)
            if block is not None:
                block[position % _BLOCK] = element
            if is_current:
                self._handle = whole._value.handle

    def _fetch(self, whole: Array, number: int) -> HostArray:
        has_paid = self._hits >= _WORTHWHILE_HITS
        self._patience = _LEAST_PATIENCE if has_paid else min(4 * self._patience, _MOST_PATIENCE)
        self._hits = self._misses = 0
        source = Array(whole._session, whole._value)
        first = number * _BLOCK
        block = _strided.read(source, (first, (min(_BLOCK, source.size - first),), (1,))).numpy()
        with whole._session._assigning:
            if self._handle != source._value.handle or len(self._blocks) >= _MOST_BLOCKS:
                self._blocks, self._handle = {}, source._value.handle
            self._blocks[number] = block
        return block
