"""Moves large arrays a piece at a time: through shared memory where that works, else the stream."""

import contextlib
import itertools
import queue
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from tensoryard._dtypes import HostArray, TensorType, as_dtype
from tensoryard._errors import Error
from tensoryard._transport import _malloc, _wire
from tensoryard._transport._channel import Channel, running
from tensoryard._transport._pipeline import Pipeline
from tensoryard._transport._window import Window, through_window

# Each message costs grpcio several thread switches, so they are larger here than in C++.
_CHUNK_BYTES = 2 << 20
# A smaller array would not pay for setting a window up.
_SMALLEST_SHARED = 8 << 20
# A smaller one costs the daemon too little memory to be worth a round trip.
_SMALLEST_AWAITING_TURN = 1 << 20
# With the wide window, each of gRPC's threads keeps a window's worth of freed memory. Giving that
# back is slow, so a download does it only near its end. Until then, the pages of its array that it
# has yet to touch make up for it.
_TRIMMED_TAIL_BYTES = 96 << 20
_CHUNKS_BETWEEN_TRIMS = 4
_CHUNKS_READ_AHEAD = 4

_UPLOAD_DATA = _wire.tag("UploadRequest", "data")
_CHUNK_DATA = _wire.tag("TensorChunk", "data")


def _pieces(array: HostArray, limit: int) -> Iterator[HostArray]:
    """Views of at most `limit` bytes that cover an array of any layout, in row-major order."""
    if array.flags.c_contiguous:
        array = array.reshape(-1)
    rows = limit // (array.nbytes // len(array))
    if rows == 0:
        for row in array:
            yield from _pieces(row, limit)
    else:
        for first in range(0, len(array), rows):
            yield array[first : first + rows]


def _bytes_of(dense: HostArray) -> HostArray:
    return dense.reshape(-1).view(np.uint8)


def _pieces_of_each(blocks: Iterable[HostArray], limit: int) -> Iterator[HostArray]:
    return itertools.chain.from_iterable(map(_pieces, blocks, itertools.repeat(limit)))


def _chunks(blocks: Iterable[HostArray]) -> Iterator[bytes]:
    """The UploadRequests that carry the blocks' elements."""
    for piece in _pieces_of_each(blocks, _CHUNK_BYTES):
        data = _bytes_of(np.ascontiguousarray(piece, as_dtype(piece.dtype))).data
        yield _UPLOAD_DATA + _wire.varint(piece.nbytes) + data


class Transfers:
    def __init__(self, channel: Channel, pipeline: Pipeline, try_window: bool) -> None:
        self._pipeline = pipeline
        self._channel = channel
        self._try_window = try_window and sys.platform == "linux"

    def upload(self, target: dict[str, Any], array: HostArray) -> None:
        if not self._upload_shared(target, array.nbytes, lambda: [array]):
            self._upload_streamed(target, array.nbytes, _chunks([array]))

    def upload_blocks(
        self, target: dict[str, Any], nbytes: int, blocks: Callable[[], Iterable[HostArray]]
    ) -> None:
        """Sends the elements of the blocks, which it asks for on this thread, one after another.

        No other thread may ask, because the caller may hold a lock that reading needs, as it does
        inside h5py's visititems.
        """
        if self._upload_shared(target, nbytes, blocks):
            return
        ready: queue.Queue[bytes | None] = queue.Queue(_CHUNKS_READ_AHEAD)

        def feed(call: Any) -> None:
            for chunk in itertools.chain(_chunks(blocks()), [None]):
                while not call.done():
                    with contextlib.suppress(queue.Full):
                        ready.put(chunk, timeout=0.1)
                        break
                else:
                    return

        try:
            self._upload_streamed(target, nbytes, iter(ready.get, None), feed)
        finally:
            # gRPC's thread may still be waiting for a chunk.
            with contextlib.suppress(queue.Full):
                ready.put_nowait(None)

    def _upload_shared(
        self, target: dict[str, Any], nbytes: int, blocks: Callable[[], Iterable[HostArray]]
    ) -> bool:
        def send(window: Window) -> None:
            window.send(_pieces_of_each(blocks(), window.slot_bytes))

        return self._shares(nbytes) and through_window(
            self._channel, "UploadShared", send, target=target
        )

    def _upload_streamed(
        self,
        target: dict[str, Any],
        nbytes: int,
        chunks: Iterator[bytes],
        feed: Callable[[Any], None] = lambda call: None,
    ) -> None:
        """gRPC's own thread takes the chunks, while this one runs `feed` with the call."""
        our_turn = threading.Event()

        def requests() -> Iterator[bytes]:
            yield _wire.encode("UploadRequest", target=target)
            channel.prod_until(our_turn.wait, at_once=True)
            yield from chunks

        channel = self._channel.for_transfer(nbytes)
        try:
            with running(channel.send_stream("Upload", requests())) as call:
                if nbytes >= _SMALLEST_AWAITING_TURN:
                    call.initial_metadata()
                our_turn.set()
                feed(call)
                ended = threading.Event()
                call.add_done_callback(lambda _: ended.set())
                channel.prod_until(ended.wait)
                call.result()
        finally:
            our_turn.set()

    def download(self, source: dict[str, Any], tensor_type: TensorType) -> HostArray:
        array = np.empty(tensor_type.shape, tensor_type.dtype)
        rest = _bytes_of(array)

        def append(piece: HostArray) -> None:
            nonlocal rest
            rest[: len(piece)] = piece
            rest = rest[len(piece) :]

        def receive(window: Window) -> None:
            window.receive(append)

        def fetch_the_rest() -> None:
            done = array.size - len(rest) // array.itemsize
            shares = done == 0 and self._shares(array.nbytes)
            if shares and through_window(self._channel, "DownloadShared", receive, source=source):
                return
            request = _wire.encode("DownloadRequest", first_element=done, **source)
            channel = self._channel.for_transfer(len(rest))
            is_wide = channel is not self._channel
            try:
                with running(channel.receive_stream("Download", request)) as chunks:
                    for count, chunk in enumerate(chunks, start=1):
                        append(np.frombuffer(_wire.find_field(chunk, _CHUNK_DATA), np.uint8))
                        is_due = count % _CHUNKS_BETWEEN_TRIMS == 0
                        if is_wide and is_due and len(rest) <= _TRIMMED_TAIL_BYTES:
                            _malloc.trim()
            finally:
                if is_wide:
                    _malloc.tune()

        self._pipeline.persist(fetch_the_rest, progress=lambda: len(rest))
        if len(rest):
            raise Error(f"the daemon sent {len(rest)} bytes too few for {tensor_type}")
        return array

    def _shares(self, nbytes: int) -> bool:
        return self._try_window and nbytes >= _SMALLEST_SHARED
