"""A Run call to this machine, whose socket the calling thread writes and reads itself.

grpcio passes each request and response through several threads, which on one machine takes most
of a round trip. It still has a part here. Its call of HoldSession keeps the session alive while
Python's threads cannot run, notices a daemon that has frozen, and says why a session has ended.
"""

import contextlib
import re
import select
import socket
import threading
import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

import grpc

from tensoryard._errors import from_rpc
from tensoryard._transport import _wire
from tensoryard._transport._channel import NARROW_WINDOW, Channel
from tensoryard._transport._http2 import CallFraming

_UNIX_SOCKET = re.compile(r"unix:(?://)?(.+)")
_LOOPBACK = re.compile(r"(127(?:\.\d+){3}|localhost|\[::1\]):(\d+)")
_CONNECT_SECONDS = 1.0
# When the daemon ends the call, HoldSession gets this long to bring the reason.
_REASON_SECONDS = 5.0
# A thread that is reading looks this often for a reply that a signal handler's call has read.
_GLANCE_SECONDS = 0.05
_READ_BYTES = 128 << 10
# An older daemon has no HoldSession, and a proxy may pass only the methods that it knows.
_HOLD_IS_NOT_OFFERED = (grpc.StatusCode.UNIMPLEMENTED, grpc.StatusCode.PERMISSION_DENIED)


def open_directly(
    channel: Channel, session_id: str, deliver: Callable[[bytes], None]
) -> "DirectStream | None":
    """None unless the channel's address is on this machine, has no TLS, and takes a connection."""
    if channel.is_secure or not hasattr(select, "epoll"):
        return None
    with contextlib.suppress(OSError), contextlib.ExitStack() as unless_opened:
        if path := _UNIX_SOCKET.fullmatch(channel.address):
            link = unless_opened.enter_context(socket.socket(socket.AF_UNIX))
            link.settimeout(_CONNECT_SECONDS)
            link.connect(path[1])
        elif loopback := _LOOPBACK.fullmatch(channel.address):
            target = loopback[1].strip("[]"), int(loopback[2])
            link = unless_opened.enter_context(socket.create_connection(target, _CONNECT_SECONDS))
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            return None
        link.setblocking(False)
        stream = DirectStream(link, channel, session_id, deliver)
        unless_opened.pop_all()
        return stream
    return None


def _shut_down(link: socket.socket) -> None:
    """Wakes whoever waits on the socket. What has arrived can still be read."""
    with contextlib.suppress(OSError):
        link.shutdown(socket.SHUT_RDWR)


class DirectStream:
    """A thread that waits for a reply reads for everyone, and otherwise the one in `follow` does.

    An exception such as Ctrl-C's can lose bytes on their way to or from the socket. The stream is
    then *torn*: it ends at once, and its owner opens another, as after any broken connection.
    """

    def __init__(
        self,
        link: socket.socket,
        channel: Channel,
        session_id: str,
        deliver: Callable[[bytes], None],
    ) -> None:
        self.is_torn = False
        self._link = link
        self._deliver = deliver
        # The thread whose turn it is to read holds this, also while it waits.
        self._turn = threading.RLock()
        # This guards the socket and all that follows. Nobody waits while holding it.
        self._lock = threading.Lock()
        self._framing = CallFraming(channel.headers("Run"), NARROW_WINDOW)
        self._is_answered = False
        self._is_over = False
        self._is_attended = False
        # What the thread in `follow` sleeps on.
        self._watch = select.epoll()
        self._watched = select.EPOLLIN
        self._watch.register(link, self._watched)
        request = _wire.encode("HoldSessionRequest", session=session_id)
        self._hold = channel.start("HoldSession", request)
        self._hold.add_done_callback(lambda _: self.close())

    def put(self, batch: bytes) -> None:
        try:
            with self._lock:
                self._framing.send(batch)
                self._write()
        except BaseException:
            self.is_torn = True
            self.close()
            raise

    def backlog(self) -> int:
        return len(self._framing.held)

    def make_way(self) -> None:
        """`put` has already written all that can be."""

    def attend(self, ask: Callable[[], None], replies: "SimpleQueue[Any]", until: float) -> None:
        try:
            if not self._turn.acquire(blocking=False):
                return ask()
            self._set_attended(True)
            ask()
            self._read_until(replies, until)
            self._set_attended(False)
            self._turn.release()
        except BaseException:
            self.is_torn = True
            self.close()
            raise

    def follow(self) -> None:
        """Raises if the session's own connection has failed too, or the session has ended."""
        try:
            while not (self._is_over or self.is_torn):
                self._watch.poll()
                with self._lock:
                    self._write()
                if self._turn.acquire(blocking=False):
                    self._read()
                    self._turn.release()
            patience = _REASON_SECONDS if self._is_answered and self._framing.has_ended else 0
            with contextlib.suppress(grpc.FutureTimeoutError, grpc.FutureCancelledError):
                error = self._hold.exception(timeout=patience)
                if error and error.code() not in _HOLD_IS_NOT_OFFERED:
                    raise from_rpc(error)
        finally:
            self._hold.cancel()
            with self._lock:
                self._is_over = True
                _shut_down(self._link)
                self._watch.close()
                self._link.close()

    def close(self) -> None:
        with self._lock:
            _shut_down(self._link)

    def _set_attended(self, is_attended: bool) -> None:
        with self._lock:
            self._is_attended = is_attended
            self._update_watch()

    def _update_watch(self) -> None:
        wanted = 0 if self._is_attended else select.EPOLLIN
        if self._framing.outgoing:
            wanted |= select.EPOLLOUT
        if wanted != self._watched and not self._is_over:
            self._watched = wanted
            self._watch.modify(self._link, wanted)

    def _read_until(self, replies: "SimpleQueue[Any]", until: float) -> None:
        readable = select.poll()
        with self._lock:
            if self._is_over:
                return
            readable.register(self._link, select.POLLIN)
        while replies.empty() and not (self._is_over or self.is_torn):
            if (left := until - time.monotonic()) <= 0:
                return
            if readable.poll(1000 * min(left, _GLANCE_SECONDS)):
                self._read()

    def _read(self) -> None:
        with self._lock:
            if self._is_over or self.is_torn:
                return
            try:
                data = self._link.recv(_READ_BYTES)
            except BlockingIOError:
                return
            except ConnectionError:
                data = b""
            for response in self._framing.receive(data):
                self._is_answered = True
                self._deliver(response)
            self._is_over = not data or self._framing.has_ended
            if self._is_over:
                _shut_down(self._link)
            self._write()

    def _write(self) -> None:
        outgoing = self._framing.outgoing
        if self.is_torn:
            # A second interruption may have kept the first from doing this.
            _shut_down(self._link)
        elif outgoing and not self._is_over:
            try:
                del outgoing[: self._link.send(outgoing, socket.MSG_NOSIGNAL)]
            except BlockingIOError:
                pass
            except ConnectionError:
                # The reader finds the end too, after whatever the daemon said last.
                outgoing.clear()
        self._update_watch()
