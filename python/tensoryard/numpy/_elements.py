"""The blocks of an array that the client holds while a Python loop goes over single elements."""

import math
from typing import Any

import numpy as np

from tensoryard._arrays._array import Argument, Array
from tensoryard._arrays._layouts import Layout
from tensoryard._dtypes import HostArray
from tensoryard.numpy import _layout, _strided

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
    A loop that branches on what it reads waits anyway, so for it a fetch pays with its first hit.
    """

    __slots__ = (
        "_blocks", "_handle", "_hits", "_last_miss", "_misses", "_patience", "_upkeep", "device",
    )  # fmt: skip

    def __init__(self, whole: Array) -> None:
        self.device = whole.device
        # The tensor that the blocks are copies of. An assignment gives the array another handle.
        self._handle = 0
        # Each block has its values, and a flag for each that is set once the value is out of date.
        self._blocks: dict[int, tuple[HostArray, bytearray]] = {}
        self._patience = _LEAST_PATIENCE
        # The tensor's handle and the session's count of round trips, when a read last missed.
        self._last_miss = 0, 0
        # These count from the last fetch. The upkeep is how often a write has checked a block.
        self._misses = 0
        self._hits = _WORTHWHILE_HITS
        self._upkeep = 0

    def read(self, whole: Array, position: int) -> Any:
        """The element with this row-major number, as a NumPy scalar, or None if it is not here."""
        handle = whole._value.handle
        if self._handle == handle:
            block = self._blocks.get(position // _BLOCK)
            if block is not None and not block[1][position % _BLOCK]:
                self._hits += 1
                return block[0][position % _BLOCK]
        trips = whole._session._pipeline.round_trips
        # The program has waited for the daemon since it last missed in this same tensor.
        is_branching = self._last_miss[0] == handle and self._last_miss[1] != trips
        worth = _WORTHWHILE_HITS if is_branching else 1
        self._misses += worth
        if self._misses < self._patience:
            self._last_miss = handle, trips
            return None
        has_paid = self._hits * worth >= _WORTHWHILE_HITS
        self._patience = _LEAST_PATIENCE if has_paid else min(4 * self._patience, _MOST_PATIENCE)
        return self._fetch(whole, position // _BLOCK)[position % _BLOCK]

    def write_element(self, whole: Array, position: int, element: HostArray) -> None:
        """Assigns one element in the daemon, and here too, so that the blocks stay of use."""
        with whole._session._assigning:
            is_current = self._handle == whole._value.handle
            block = self._blocks.get(position // _BLOCK) if is_current else None
            at = position % _BLOCK
            if block and not block[1][at] and block[0][at, ...].tobytes() == element.tobytes():
                return
            _strided.write(whole, (position, (), ()), element)
            if block:
                block[0][at], block[1][at] = element, False
            if is_current:
                self._handle = whole._value.handle

    def write_part(self, whole: Array, layout: Layout, values: Argument) -> None:
        """Assigns to a layout in the daemon, and flags the copies of its elements as out of date.

        Once the flagging has cost more than the hits have saved, all the blocks are given up.
        """
        with whole._session._assigning:
            is_current = self._handle == whole._value.handle
            _strided.write(whole, layout, values)
            if is_current and self._upkeep <= 4 * (self._hits + _MOST_BLOCKS):
                self._upkeep += len(self._blocks)
                self._outdate(layout)
                self._handle = whole._value.handle

    def _outdate(self, layout: Layout) -> None:
        """Flags the layout's elements. If it has several axes, some between them may be flagged."""
        span = _layout.span(layout)
        step = math.gcd(*layout[2]) or 1
        for number, (_, is_outdated) in self._blocks.items():
            start, stop = span.start - number * _BLOCK, span.stop - number * _BLOCK
            if start < _BLOCK and stop > 0:
                np.frombuffer(is_outdated, bool)[max(start, start % step) : stop : step] = True

    def _fetch(self, whole: Array, number: int) -> HostArray:
        self._hits = self._misses = self._upkeep = 0
        self._last_miss = 0, 0
        source = Array(whole._session, whole._value)
        first = number * _BLOCK
        block = _strided.read(source, (first, (min(_BLOCK, source.size - first),), (1,))).numpy()
        with whole._session._assigning:
            if self._handle != source._value.handle or len(self._blocks) >= _MOST_BLOCKS:
                self._blocks, self._handle = {}, source._value.handle
            self._blocks[number] = block, bytearray(len(block))
        return block
