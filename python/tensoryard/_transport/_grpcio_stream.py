"""A Run call that grpcio carries. It serves any address, with or without TLS."""

import threading
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import Any

import grpc

from tensoryard._errors import from_rpc
from tensoryard._transport._channel import Channel

# The longest that a caller stands aside for a batch to be sent.
_HANDOVER_SECONDS = 0.001


class GrpcioStream:
    def __init__(
        self, channel: Channel, opening: Iterator[bytes], deliver: Callable[[bytes], None]
    ) -> None:
        """`opening` gives the first requests, and may block. `deliver` gets each response."""
        self._unsent: SimpleQueue[bytes | None] = SimpleQueue()
        self._has_sent = threading.Event()

        # Replies are handed over where they are parsed, which saves waking another thread first.
        def parse(response: bytes) -> bool:
            deliver(response)
            return True

        self._call = channel.exchange("Run", self._requests(opening), parse)

    def put(self, batch: bytes) -> None:
        self._unsent.put(batch)

    def push(self, stands_aside: bool = False) -> None:
        # gRPC's threads need the interpreter's lock several times for a batch, and a busy caller
        # would keep them waiting 5 ms each time, while the daemon has nothing to do.
        if stands_aside:
            self._has_sent.clear()
            self._has_sent.wait(_HANDOVER_SECONDS)

    def backlog(self) -> int:
        return self._unsent.qsize()

    def attend(self, replies: "SimpleQueue[Any]", until: float) -> None:
        """grpcio's own threads do all the writing and reading."""

    def follow(self) -> None:
        try:
            for _ in self._call:
                pass
        except grpc.RpcError as error:
            raise from_rpc(error) from None

    def close(self) -> None:
        self._unsent.put(None)

    def _requests(self, opening: Iterator[bytes]) -> Iterator[bytes]:
        yield from opening
        for batch in iter(self._unsent.get, None):
            yield batch
            if self._unsent.empty():
                self._has_sent.set()
