"""Gets each of a session's batches to the daemon, and each reply back, whatever connections break.

Batches are kept until the daemon has them. If the connection breaks, a new stream sends them again,
and the daemon drops repeats and sends again the replies that we missed.
"""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import Any, Protocol, TypeVar

from tensoryard._errors import BrokenConnectionError, DisconnectedError, Error
from tensoryard._transport import _wire
from tensoryard._transport._channel import Channel
from tensoryard._transport._direct_stream import DirectStream, open_directly
from tensoryard._transport._grpcio_stream import GrpcioStream
from tensoryard._transport._hold import Hold

_RETRY_SECONDS = 0.02

_Result = TypeVar("_Result")
_FIRST_SEQUENCE = _wire.tag("RunRequest", "first_sequence")
_ACKNOWLEDGED = _wire.tag("RunRequest", "acknowledged")
_parse_response = _wire.message("RunResponse").FromString


class Stream(Protocol):
    """One Run call."""

    def put(self, batch: bytes) -> None:
        """Queues a batch."""

    def push(self, stands_aside: bool = False) -> None:
        """Starts sending the queued batches.

        With `stands_aside`, the caller pauses briefly if other threads must run to send them.
        """

    def backlog(self) -> int:
        """How many batches have yet to go."""

    def attend(self, replies: "SimpleQueue[Any]", until: float) -> None:
        """Pushes, and may then read responses, until `replies` has one or that time comes."""

    def follow(self) -> None:
        """Sees that responses are delivered, until the call ends."""

    def close(self) -> None: ...


class Delivery:
    def __init__(self, channel: Channel, session_id: str, reconnect_timeout: float) -> None:
        self._channel = channel
        self._reconnect_timeout = reconnect_timeout
        self._session_id = session_id
        # This is held while a batch is made or put, and while the stream is replaced.
        self._lock = threading.Lock()
        # Each is called with its command's reply, or with None. An interruption may repeat that.
        self._waiters: dict[int, Callable[[Any], None]] = {}
        self._ended: Error | None = None
        # Each batch with the number of its last command.
        self._unconfirmed: deque[tuple[int, bytes]] = deque()
        self._last_response = 0
        self._received = 0
        self._advances = 0
        # Clear at first and whenever a stream breaks, until one is answered or the session ends.
        self._settled = threading.Event()

        self._hold = Hold(channel, session_id)
        # The first stream is opened here, and each later try opens its own.
        self._has_followed = False
        self._stream: Stream
        self._open_stream(may_be_direct=True)
        threading.Thread(target=self._keep_reading, name="tensoryard", daemon=True).start()

    def check_open(self) -> None:
        if self._ended is not None:
            raise type(self._ended)(*self._ended.args)

    def end_unless_answered(self, timeout: float) -> None:
        """Waits for the daemon's first answer, and gives the session up if that takes too long."""
        if not self._settled.wait(timeout):
            self.end(DisconnectedError(f"the session opened, but got no answer in {timeout:g} s"))

    def is_alive(self) -> bool:
        """Whether the session goes on. While it is connecting, this waits for the outcome."""
        if self._ended is None and not self._settled.is_set():
            self._settled.wait()
        return self._ended is None

    def persist(
        self, attempt: Callable[[], _Result], progress: Callable[[], object] = lambda: None
    ) -> _Result:
        """Repeats a call that is safe to repeat, while the connection breaks under it.

        It gives up once `progress` has stayed the same for the reconnect timeout.
        """
        give_up, reached = 0.0, object()
        while True:
            self.check_open()
            try:
                return attempt()
            except BrokenConnectionError:
                if (now := progress()) != reached:
                    give_up, reached = time.monotonic() + self._reconnect_timeout, now
                if time.monotonic() >= give_up:
                    raise
            time.sleep(_RETRY_SECONDS)

    def end(self, reason: Error) -> None:
        """Fails every call, waiting or to come. It takes no lock that a signal could find held."""
        self._ended = self._ended or reason
        self._settled.set()
        self._stream.close()
        with contextlib.suppress(KeyError):
            while True:
                self._waiters.popitem()[1](None)

    def abandon(self, reason: Error) -> None:
        """As end, in a forked child, where any lock may be held for good."""
        self._ended = reason

    def _put_batch(self, first_sequence: int, commands: list[bytes]) -> None:
        """The caller holds the lock, and pushes the stream once it has let go of that."""
        first, seen = _wire.varint(first_sequence), _wire.varint(self._last_response)
        batch = b"".join([_FIRST_SEQUENCE, first, _ACKNOWLEDGED, seen, *commands])
        self._unconfirmed.append((first_sequence + len(commands) - 1, batch))
        self._stream.put(batch)

    def _first_request(self) -> bytes:
        return _wire.encode(
            "RunRequest", session=self._session_id, acknowledged=self._last_response
        )

    def _opening(self, unconfirmed: list[tuple[int, bytes]]) -> Iterator[bytes]:
        """A stream's first request, and then the batches that its answer says are missing.

        Sending them all again could fill each new stream, where a proxy limits a stream's size.
        """
        yield self._first_request()
        if unconfirmed:
            self._settled.wait()
        yield from (batch for last, batch in unconfirmed if last > self._received)

    def _open_stream(self, may_be_direct: bool) -> None:
        self.check_open()
        may_be_direct = may_be_direct and not self._hold.has_ended()
        direct = open_directly(self._channel, self._deliver) if may_be_direct else None
        with self._lock:
            unconfirmed = list(self._unconfirmed)
            if direct is None:
                opening = self._opening(unconfirmed)
                self._stream = GrpcioStream(self._channel, opening, self._deliver)
            else:
                self._stream = direct
                for request in (self._first_request(), *(batch for _, batch in unconfirmed)):
                    direct.put(request)
        self._stream.push()
        if direct is not None:
            self._hold.begin(on_end=self._close_if_direct)
        # The session or its hold may have ended before this stream was there to be closed.
        if self._ended is not None or (direct is not None and self._hold.has_ended()):
            self._stream.close()

    def _close_if_direct(self) -> None:
        if isinstance(stream := self._stream, DirectStream):
            stream.close()

    def _deliver(self, encoded: bytes) -> None:
        """If this is interrupted, the response comes again, and only what was left out is done."""
        response = _parse_response(encoded)
        self._received = max(self._received, response.received)
        # A proxy may let every new stream be answered, and then cut each at the same large batch.
        if (
            response.replies
            or not self._unconfirmed
            or self._unconfirmed[0][0] <= response.received
        ):
            self._advances += 1
        if not self._settled.is_set():
            self._settled.set()
            # A grpcio stream keeps the session alive by itself. The hold must go, since nginx
            # delays the reset of one call while another is open on the same connection.
            if isinstance(self._stream, GrpcioStream):
                self._hold.release()
        for reply in response.replies:
            if waiter := self._waiters.get(reply.sequence):
                waiter(reply)
                self._waiters.pop(reply.sequence, None)
        self._last_response = max(self._last_response, response.number)
        while self._unconfirmed and self._unconfirmed[0][0] <= response.received:
            self._unconfirmed.popleft()

    def _follow_streams(self) -> None:
        """Raises BrokenConnectionError if a later try may work."""
        if self._has_followed:
            self._open_stream(may_be_direct=True)
        self._has_followed = True
        while True:
            stream = self._stream
            try:
                stream.follow()
            finally:
                stream.close()
                self._settled.clear()
                # The hold was there when the session ended, so it knows the reason best.
                self._hold.report()
            if not isinstance(stream, DirectStream):
                return
            # If the direct connection itself failed, grpcio takes over. It will either work, or
            # report why the daemon refuses the call.
            self._open_stream(may_be_direct=stream.deserves_successor())

    def _keep_reading(self) -> None:
        cause = "its stream ended"
        try:
            self.persist(self._follow_streams, progress=lambda: self._advances)
        except Error as error:
            cause = str(error)
        except ValueError:
            cause = "its channel was closed"
        finally:
            self.end(DisconnectedError(f"lost the session: {cause}"))
