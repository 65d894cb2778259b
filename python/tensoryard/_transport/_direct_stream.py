"""A Run call to this machine, whose socket the calling thread writes and reads itself.

grpcio passes each request and response through several threads, which on one machine takes more
than half of a round trip.
"""

import contextlib
import re
import select
import socket
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any

from tensoryard._transport._channel import NARROW_WINDOW, Channel
from tensoryard._transport._http2 import CallFraming

_UNIX_SOCKET = re.compile(r"unix:(?://)?(.+)")
_LOOPBACK = re.compile(r"(127(?:\.\d+){3}|localhost|\[::1\]):(\d+)")
# The longest wait for the connection, and then for each sign of its first answer.
_OPENING_SECONDS = 2.0
# A thread that keeps the others from the socket for this long is taken to be stuck.
_STUCK_SECONDS = 0.25
# The daemon drops a connection that leaves a ping unanswered for somewhat longer than this.
_UNANSWERED_PING_SECONDS = 20.0
_READ_BYTES = 128 << 10


def open_directly(channel: Channel, deliver: Callable[[bytes], None]) -> "DirectStream | None":
    """None unless the channel's address is on this machine, has no TLS, and takes a connection."""
    if channel.is_secure or not hasattr(select, "epoll"):
        return None
    with contextlib.suppress(OSError), contextlib.ExitStack() as unless_opened:
        if path := _UNIX_SOCKET.fullmatch(channel.address):
            link = unless_opened.enter_context(socket.socket(socket.AF_UNIX))
            link.settimeout(_OPENING_SECONDS)
            link.connect(path[1])
        elif loopback := _LOOPBACK.fullmatch(channel.address):
            target = loopback[1].strip("[]"), int(loopback[2])
            link = unless_opened.enter_context(socket.create_connection(target, _OPENING_SECONDS))
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            return None
        link.setblocking(False)
        stream = DirectStream(link, channel, deliver)
        unless_opened.pop_all()
        return stream
    return None


class DirectStream:
    """One thread that waits for a reply *attends*: it reads for all. Otherwise `follow` reads.

    An exception such as Ctrl-C's can lose bytes on their way to or from the socket, and a signal
    handler can keep a thread from the socket for any time. Whoever finds either *tears* the stream:
    it ends at once, and its owner opens another, as after any broken connection.
    """

    def __init__(
        self, link: socket.socket, channel: Channel, deliver: Callable[[bytes], None]
    ) -> None:
        self._link = link
        self._deliver = deliver
        self._unsent: deque[bytes] = deque()
        self._is_torn = False
        # This keeps the socket from being closed while it is shut down.
        self._closing = threading.RLock()
        # This guards the socket's reads and writes, and all that follows.
        self._lock = threading.Lock()
        self._framing = CallFraming(channel.headers("Run"), NARROW_WINDOW)
        self._is_answered = False
        self._is_over = False
        self._is_attended = False
        self._opened_at = self._read_at = time.monotonic()
        # What the thread in `follow` sleeps on.
        self._watch = select.epoll()
        self._watched = select.EPOLLIN
        self._watch.register(link, self._watched)
        self._close_link = weakref.finalize(self, link.close)
        # At exit, the session is closed first.
        self._close_link.atexit = False  # type: ignore[misc]

    def put(self, batch: bytes) -> None:
        self._unsent.append(batch)

    def push(self, stands_aside: bool = False) -> None:
        self._do(self._write)

    def backlog(self) -> int:
        return len(self._unsent) + len(self._framing.held)

    def attend(self, replies: "SimpleQueue[Any]", until: float) -> None:
        try:
            if readable := self._do(self._begin_attending):
                while replies.empty() and (seconds := self._next_wait(until)) > 0:
                    if readable.poll(1000 * seconds):
                        self._do(self._read)
                self._do(self._stop_attending)
            else:
                self._wait_behind_another(replies, until)
        except BaseException:
            self._is_torn = True
            self.close()
            raise

    def follow(self) -> None:
        while not (self._is_over or self._is_torn):
            events = self._watch.poll(None if self._is_answered else _OPENING_SECONDS)
            if not events and not self._is_answered:
                break
            # epoll reports a hang-up until it is read, even while another thread attends.
            must_read = any(mask & (select.EPOLLHUP | select.EPOLLERR) for _, mask in events)
            if self._lock.acquire(timeout=_STUCK_SECONDS):
                try:
                    if not (self._is_over or self._is_torn):
                        (self._read if must_read or not self._is_attended else self._write)()
                finally:
                    self._lock.release()
        self._is_over = True
        self.close()
        # If a stuck thread has the lock, these two are closed when the stream is collected.
        if self._lock.acquire(timeout=_STUCK_SECONDS):
            with self._closing:
                self._watch.close()
                self._close_link()
            self._lock.release()

    def close(self) -> None:
        """Wakes whoever waits on the socket. What has arrived can still be read."""
        with self._closing, contextlib.suppress(OSError):
            self._link.shutdown(socket.SHUT_RDWR)

    def deserves_successor(self) -> bool:
        """Whether another direct stream should follow this one, which has ended.

        It should if this one was torn, or may have been dropped for leaving a ping unanswered.
        """
        has_lasted = time.monotonic() - self._opened_at > _UNANSWERED_PING_SECONDS
        return self._is_torn or (self._is_answered and has_lasted)

    def _tear(self) -> None:
        self._is_torn = True
        self.close()

    def _do(self, work: Callable[[], Any]) -> Any:
        """Calls `work` with the lock, unless the stream has ended."""
        try:
            if self._is_torn or not self._lock.acquire(timeout=_STUCK_SECONDS):
                return self._tear()
            try:
                return None if self._is_over or self._is_torn else work()
            finally:
                self._lock.release()
        except BaseException:
            # The flag is set without calling `_tear`, since a second signal can interrupt a call.
            self._is_torn = True
            self.close()
            raise

    def _next_wait(self, until: float) -> float:
        if self._is_over or self._is_torn:
            return 0
        return min(until - time.monotonic(), _STUCK_SECONDS)

    def _wait_behind_another(self, replies: "SimpleQueue[Any]", until: float) -> None:
        self.push()
        while (seconds := self._next_wait(until)) > 0:
            with contextlib.suppress(Empty):
                return replies.put(replies.get(timeout=seconds))
            if self._do(self._is_neglected):
                self._tear()

    # The methods below are called only with the lock held.

    def _readable(self) -> "select.poll":
        readable = select.poll()
        readable.register(self._link, select.POLLIN)
        return readable

    def _is_neglected(self) -> bool:
        is_quiet = self._is_attended and time.monotonic() - self._read_at > _STUCK_SECONDS
        return is_quiet and bool(self._readable().poll(0))

    def _begin_attending(self) -> "select.poll | None":
        if self._is_attended:
            return None
        self._is_attended = True
        # This comes first, or a quick reply would wake the thread in `follow`.
        self._update_watch()
        self._write()
        return self._readable()

    def _stop_attending(self) -> None:
        self._is_attended = False
        self._update_watch()

    def _update_watch(self) -> None:
        wanted = 0 if self._is_attended else select.EPOLLIN
        if self._framing.outgoing:
            wanted |= select.EPOLLOUT
        if wanted != self._watched:
            self._watched = wanted
            self._watch.modify(self._link, wanted)

    def _read(self) -> None:
        try:
            data = self._link.recv(_READ_BYTES)
        except BlockingIOError:
            return self._write()
        except ConnectionError:
            data = b""
        self._read_at = time.monotonic()
        for response in self._framing.receive(data):
            self._is_answered = True
            self._deliver(response)
        if not data or self._framing.has_ended:
            self._is_over = True
            self.close()
        elif self._framing.outgoing:
            self._write()

    def _write(self) -> None:
        while self._unsent:
            self._framing.send(self._unsent.popleft())
        if outgoing := self._framing.outgoing:
            try:
                del outgoing[: self._link.send(outgoing, socket.MSG_NOSIGNAL)]
            except BlockingIOError:
                pass
            except ConnectionError:
                # The reader finds the end too, after whatever the daemon said last.
                outgoing.clear()
        self._update_watch()
