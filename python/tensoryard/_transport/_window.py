"""Moving one array through shared memory; Mailbox in transfer.proto gives the exchange."""

import contextlib
import itertools
import mmap
import os
import socket
import struct
from collections.abc import Callable, Iterable
from typing import Any

import grpc
import numpy as np

from tensoryard._dtypes import HostArray, as_dtype
from tensoryard._transport import _wire
from tensoryard._transport._channel import Channel, running

_GREETING = struct.Struct("<16sII")
_LENGTH = struct.Struct("<I")


class Window:
    def __init__(self, link: socket.socket, slots: HostArray) -> None:
        self._link = link
        self._slots = list(slots)
        self.slot_bytes: int = slots.shape[1]

    def send(self, pieces: Iterable[HostArray]) -> None:
        """Each piece, of any layout and byte order, must fit a slot."""
        for index, (piece, slot) in enumerate(zip(pieces, itertools.cycle(self._slots))):
            if index >= len(self._slots) and not self._link.recv(1):
                return
            np.ndarray(piece.shape, as_dtype(piece.dtype), slot)[...] = piece
            self._link.send(_LENGTH.pack(piece.nbytes), socket.MSG_NOSIGNAL)
        self._link.shutdown(socket.SHUT_WR)

    def receive(self, sink: Callable[[HostArray], None]) -> None:
        for slot in itertools.cycle(self._slots):
            if not (length := self._link.recv(_LENGTH.size)):
                return
            sink(slot[: _LENGTH.unpack(length)[0]])
            self._link.send(b"\0", socket.MSG_NOSIGNAL)


def _accept(mailbox: socket.socket, proof: bytes, stack: contextlib.ExitStack) -> Window:
    while True:
        link = stack.enter_context(mailbox.accept()[0])
        # Anyone can connect, and may then say nothing.
        link.settimeout(5)
        with contextlib.suppress(TimeoutError):
            greeting, descriptors, _, _ = socket.recv_fds(link, _GREETING.size, 1)
            for descriptor in descriptors:
                stack.callback(os.close, descriptor)
            if greeting.startswith(proof) and descriptors:
                _, slot_bytes, slots = _GREETING.unpack(greeting)
                link.settimeout(None)
                memory = mmap.mmap(descriptors[0], slots * slot_bytes)
                return Window(link, np.frombuffer(memory, np.uint8).reshape(slots, slot_bytes))
        link.close()


def _stop_waiting(mailbox: socket.socket) -> None:
    with contextlib.suppress(OSError):
        mailbox.shutdown(socket.SHUT_RDWR)


def through_window(
    channel: Channel, method: str, move: Callable[[Window], None], **fields: Any
) -> bool:
    """Makes a call while `move` uses its window. False if there was none, and nothing happened."""
    name, proof = os.urandom(16), os.urandom(16)
    request = _wire.encode(f"{method}Request", mailbox={"name": name, "proof": proof}, **fields)
    with contextlib.ExitStack() as stack:
        try:
            mailbox = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
            mailbox.settimeout(None)
            mailbox.bind(f"\0tensoryard-window-{name.hex()}")
            mailbox.listen()
        except OSError:
            return False
        call = stack.enter_context(running(channel.start(method, request)))
        call.add_done_callback(lambda _: _stop_waiting(mailbox))
        try:
            move(_accept(mailbox, proof, stack))
        except OSError as error:
            # The daemon's end failed, and the call's status says why.
            if not (isinstance(error, ConnectionError) or call.done()):
                raise
        if call.code() == grpc.StatusCode.FAILED_PRECONDITION:
            return False
        call.result()
    return True
