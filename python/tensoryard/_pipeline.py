"""A session's Run stream.

Small commands are held back until there is a batch of them or someone waits, which no caller can
tell from the daemon being slow. The calling thread only touches our own locks and lists, so Ctrl-C
at any point leaves the stream usable.
"""

import asyncio
import contextlib
import struct
import threading
from collections import deque
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import Any

import grpc

from tensoryard import _wire
from tensoryard._channel import Channel
from tensoryard._errors import DisconnectedError, Error, InvalidArgumentError, from_status

# The weight of a command is the bytes that it carries, computes on or frees. This much sends it.
URGENT = 256 << 10
_BATCH_COMMANDS = 256
_MAX_UNSENT_BATCHES = 16
# A message above gRPC's limit would end the stream, and the session with it.
_MAX_COMMAND_BYTES = 2 << 20
_MAX_RELEASES_PER_COMMAND = 65536

_FLUSH = b""
_parse_response = _wire.message("RunResponse").FromString


class Pipeline:
    def __init__(self, channel: Channel, session_id: str) -> None:
        self._session_id = session_id
        self._lock = threading.Lock()
        self._commands: list[bytes] = []
        self._first_sequence = 1
        self._weight = 0
        # Finalizers add to these two, and so may not take a lock.
        self._releases: deque[int] = deque()
        self._released_weight = 0
        self._unsent: SimpleQueue[bytes | None] = SimpleQueue()
        self._has_room = threading.Event()
        # Each is called once, with its reply or with None.
        self._waiters: dict[int, Callable[[Any], None]] = {}
        self._ended: Error | None = None

        self._unsent.put(_wire.encode("RunRequest", session=session_id))
        # Replies are handed over where they are parsed, which saves waking another thread first.
        self._call = channel.exchange("Run", self._batches(), parse=self._deliver)
        threading.Thread(target=self._keep_reading, name="tensoryard", daemon=True).start()

    def check_open(self) -> None:
        if self._ended is not None:
            raise type(self._ended)(*self._ended.args)

    def send(self, command: bytes, weight: int) -> None:
        """Queues a command that has no reply. Blocks while too much is unsent."""
        self.check_open()
        with self._lock:
            self._commands.append(command)
            self._weight += weight
            if self._weight < URGENT and len(self._commands) < _BATCH_COMMANDS:
                return
            self._seal()
        while self._unsent.qsize() > _MAX_UNSENT_BATCHES:
            self._has_room.clear()
            self._has_room.wait(0.01)
            self.check_open()

    def release(self, handle: int, weight: int) -> None:
        """Safe in a finalizer."""
        self._releases.append(handle)
        self._released_weight += weight + 64
        if self._released_weight >= URGENT and self._ended is None:
            self._released_weight = 0
            self._unsent.put(_FLUSH)

    def flush(self) -> dict[str, Any]:
        """Sends what is held back, and returns the SessionPoint just after it."""
        self.check_open()
        with self._lock:
            self._seal()
            return {"id": self._session_id, "after": self._first_sequence - 1}

    def request(self, command: bytes) -> Any:
        """Sends a command and waits for its reply."""
        replies: SimpleQueue[Any] = SimpleQueue()
        self._send_for_reply(command, replies.put)
        return self._checked(replies.get())

    async def request_async(self, command: bytes) -> Any:
        loop = asyncio.get_running_loop()
        replies: asyncio.Queue[Any] = asyncio.Queue()

        def deliver(reply: Any) -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(replies.put_nowait, reply)

        self._send_for_reply(command, deliver)
        return self._checked(await replies.get())

    def end(self, reason: Error) -> None:
        """Fails every call, waiting or to come."""
        with self._lock:
            self._ended = self._ended or reason
        self._unsent.put(None)
        with contextlib.suppress(KeyError):
            while True:
                self._waiters.popitem()[1](None)

    def abandon(self, reason: Error) -> None:
        """As end, in a forked child, where any lock may be held for good."""
        self._ended = reason

    def _send_for_reply(self, command: bytes, waiter: Callable[[Any], None]) -> None:
        # Every op is asked about before it is sent, so this guards send as well.
        if len(command) > _MAX_COMMAND_BYTES:
            raise InvalidArgumentError(
                f"the request takes {len(command)} bytes, and the limit is {_MAX_COMMAND_BYTES}"
            )
        self.check_open()
        with self._lock:
            self.check_open()
            # Releases go first, so that a sync also means that their memory is free.
            self._add_releases()
            self._commands.append(command)
            self._waiters[self._first_sequence + len(self._commands) - 1] = waiter
            self._seal()

    def _checked(self, reply: Any) -> Any:
        if reply is None:
            self.check_open()
        if reply.HasField("error"):
            raise from_status(reply.error.code, reply.error.message, reply.error.kind)
        return reply

    def _add_releases(self) -> None:
        if count := min(len(self._releases), _MAX_RELEASES_PER_COMMAND):
            self._released_weight = 0
            handles = struct.pack(f"<{count}Q", *[self._releases.popleft() for _ in range(count)])
            self._commands.append(_wire.nested((3, 2, 1), handles))

    def _seal(self) -> None:
        self._add_releases()
        if commands := self._commands:
            # If we are interrupted after this, they are sent again, and the daemon drops repeats.
            self._unsent.put(b"".join([b"\x10", _wire.varint(self._first_sequence), *commands]))
            self._commands, self._first_sequence = [], self._first_sequence + len(commands)
            self._weight = 0
        if self._releases:
            self._unsent.put(_FLUSH)

    def _batches(self) -> Iterator[bytes]:
        while (batch := self._unsent.get()) is not None:
            if not self._has_room.is_set():
                self._has_room.set()
            if batch:
                yield batch
            else:
                with self._lock:
                    self._seal()

    def _deliver(self, response: bytes) -> bool:
        for reply in _parse_response(response).replies:
            if waiter := self._waiters.pop(reply.sequence, None):
                waiter(reply)
        return True

    def _keep_reading(self) -> None:
        cause = "its stream ended"
        try:
            for _ in self._call:
                pass
        except grpc.RpcError as error:
            cause = error.details() or cause
        except ValueError:
            cause = "its channel was closed"
        self.end(DisconnectedError(f"lost the session: {cause}"))
