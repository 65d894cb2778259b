"""A session's Run stream.

Small commands are held back until there is a batch of them or someone waits, which no caller can
tell from the daemon being slow. The calling thread only touches our own locks and lists, so Ctrl-C
at any point leaves the stream usable.

Batches are kept until the daemon has them. If the connection breaks, a new stream sends them again,
and the daemon drops repeats and sends again the replies that we missed.
"""

import asyncio
import contextlib
import itertools
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

import grpc

from tensoryard._errors import (
    BrokenConnectionError,
    DeadlineError,
    DisconnectedError,
    Error,
    InvalidArgumentError,
    OutcomeUnknownError,
    from_rpc,
    from_status,
)
from tensoryard._transport import _wire
from tensoryard._transport._channel import Channel

# A batch is worth sending once it carries or frees this many bytes, or its work weighs as much.
URGENT = 256 << 10
_BATCH_COMMANDS = 384
_MAX_UNSENT_BATCHES = 16
# A message above gRPC's limit would end the stream, and the session with it.
MAX_COMMAND_BYTES = 2 << 20
_MAX_RELEASES_PER_COMMAND = 65536

# A batch costs both ends far more than a command does. So each that goes out because of its work
# makes the next wait for twice as much, up to this many times the first, until someone waits for a
# reply.
_MOST_WORK_HELD = 32
# A GPU does about this many times a CPU's work in the time that a batch takes to send.
_GPU_SPEED = 128
# Work that is worth a batch first waits this long, about what a batch takes to send. The caller is
# often about to ask for a reply, and one batch then serves for both.
_PATIENCE_SECONDS = 0.0003
# Work and releases that are worth a batch wait at most this long for one that is going anyway.
_FLUSH_DELAY_SECONDS = 0.002
_RETRY_SECONDS = 0.02
# The longest that a caller stands aside for a batch to be sent.
_HANDOVER_SECONDS = 0.001

_Result = TypeVar("_Result")
_FLUSH = b""
_SYNC = _wire.command(sync={})
# The daemon answers such a question on receipt.
_PING = _wire.command(infer={"name": "convert", "operands": [{}]})
_FIRST_SEQUENCE = _wire.tag("RunRequest", "first_sequence")
_ACKNOWLEDGED = _wire.tag("RunRequest", "acknowledged")
_HANDLES = _wire.tag("Release", "handles")
_parse_response = _wire.message("RunResponse").FromString


def check_size(command_bytes: int) -> None:
    if command_bytes > MAX_COMMAND_BYTES:
        raise InvalidArgumentError(
            f"the request takes {command_bytes} bytes, and the limit is {MAX_COMMAND_BYTES}"
        )


class Pipeline:
    def __init__(
        self, channel: Channel, session_id: str, reconnect_timeout: float, *, has_gpu: bool
    ) -> None:
        self._channel = channel
        self._reconnect_timeout = reconnect_timeout
        self._session_id = session_id
        self._lock = threading.Lock()
        # An assignment holds this from reading an array's value until it has released that value.
        # So threads lose none of each other's changes, and no timer sends it without the release.
        self.assigning = threading.RLock()
        # How many times `request` has waited for the daemon.
        self.round_trips = 0
        self._commands: list[bytes] = []
        self._first_sequence = 1
        self._bytes = 0
        self._work = 0
        self._least_work = self._enough_work = URGENT * (_GPU_SPEED if has_gpu else 1)
        self._most_work = _MOST_WORK_HELD * self._least_work
        # When the work first became worth a batch, plus the patience.
        self._due_at = 0.0
        # Finalizers add to these two, and so may not take a lock.
        self._releases: deque[int] = deque()
        self._released_weight = 0
        # The first result of an op that waits here for others to fuse with. Until the batch goes,
        # it and later handles have no memory to free.
        self._first_held_back = 0
        self._unsent: SimpleQueue[bytes | None] = SimpleQueue()
        self._has_room = threading.Event()
        self._has_sent = threading.Event()
        # Each is called once, with its reply or with None.
        self._waiters: dict[int, Callable[[Any], None]] = {}
        self._ended: Error | None = None
        self._abandoned_syncs: deque[SimpleQueue[Any]] = deque()
        # The message of the last error that a call raised, and an error that was only printed.
        self._last_raised = ""
        self._left_for_sync: Error | None = None
        # Each batch with the number of its last command.
        self._unconfirmed: deque[tuple[int, bytes]] = deque()
        self._last_response = 0
        self._received = 0
        self._advances = 0
        # Clear at first and whenever a stream breaks, until one is answered or the session ends.
        self._settled = threading.Event()

        self._call: Any = self._open_stream()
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

    def send(self, command: bytes, work: int, held_back: int = 0) -> None:
        """Queues a command that has no reply. Blocks while too much is unsent."""
        if self._ended is not None:
            self.check_open()
        with self._lock:
            # A batch never ends with an op that is held back, which needs the releases that follow
            # it. Without the release of an assignment's target, the daemon would have to copy that.
            if has_sealed := len(self._commands) >= _BATCH_COMMANDS:
                self._seal()
            elif held_back:
                has_sealed = self._seal_if_due()
            self._commands.append(command)
            self._bytes += len(command)
            self._work += work
            if not self._first_held_back:
                self._first_held_back = held_back
            if became_urgent := self._work >= URGENT > self._work - work:
                self._due_at = time.monotonic() + _PATIENCE_SECONDS
            if held_back or not self._seal_if_due():
                if became_urgent:
                    self._unsent.put(_FLUSH)
                if not has_sealed:
                    return
        # gRPC's threads need the interpreter's lock several times for a batch, and a busy caller
        # would keep them waiting 5 ms each time, while the daemon has nothing to do.
        self._has_sent.clear()
        self._has_sent.wait(_HANDOVER_SECONDS)
        while self._unsent.qsize() > _MAX_UNSENT_BATCHES:
            self._has_room.clear()
            self._has_room.wait(0.01)
            self.check_open()

    def release(self, handle: int, weight: int) -> None:
        """Safe in a finalizer."""
        self._releases.append(handle)
        self._released_weight += 64 if 0 < self._first_held_back <= handle else weight + 64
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
        self.round_trips += 1
        replies: SimpleQueue[Any] = SimpleQueue()
        self._send_for_reply(command, replies.put)
        return self._checked(replies.get())

    def request_change(self, command: bytes) -> Any:
        """As request, for a command that changes names."""
        # Sent into a stream that is known to be broken, it would be in doubt for no reason.
        self.is_alive()
        replies: SimpleQueue[Any] = SimpleQueue()
        self._send_for_reply(command, replies.put)
        if (reply := replies.get()) is None:
            raise OutcomeUnknownError(f"the change may or may not have been made: {self._ended}")
        return self._checked(reply)

    def ping(self) -> None:
        """Returns once all that was sent has arrived, without waiting for it to run."""
        self.request(_PING)

    def answers(self) -> bool:
        """Whether the session goes on. Unlike is_alive, this asks the daemon."""
        with contextlib.suppress(DisconnectedError):
            self.ping()
        return self._ended is None

    def sync(self, timeout: float | None) -> None:
        replies: SimpleQueue[Any] = SimpleQueue()
        self._send_for_reply(_SYNC, replies.put)
        try:
            reply = replies.get(timeout=None if timeout is None else max(timeout, 0))
        except BaseException as error:
            self._abandoned_syncs.append(replies)
            if isinstance(error, Empty):
                raise DeadlineError(f"the work has not finished after {timeout:g} s") from None
            raise
        if self._left_for_sync is not None:
            raise self._note_raised(self._left_for_sync)
        # A sync that was given up may have taken an error, which is ours to raise.
        while self._abandoned_syncs and not self._abandoned_syncs[0].empty():
            missed = self._abandoned_syncs.popleft().get()
            if missed and missed.HasField("error") and missed.error.kind != "cancelled":
                self._checked(missed)
        self._checked(reply)

    @contextlib.contextmanager
    def leaving_errors_for_sync(self) -> Iterator[None]:
        """For a read whose error the caller will not raise.

        The daemon takes an error that was read as dealt with. This keeps it for the next sync,
        unless a call has just raised it, or does so before then.
        """
        last_raised = self._last_raised
        try:
            yield
        except Error as error:
            if self._left_for_sync is None and str(error) != last_raised:
                # A copy has no traceback, which would hold arrays.
                self._left_for_sync = type(error)(*error.args)
            self._last_raised = last_raised
            raise

    def _note_raised(self, error: Error) -> Error:
        """Returns the error, since a variable that held it would form a cycle with its frame."""
        self._last_raised = str(error)
        if self._left_for_sync is not None and str(self._left_for_sync) == str(error):
            self._left_for_sync = None
        return error

    def last_sequence(self) -> int:
        self.check_open()
        with self._lock:
            return self._first_sequence + len(self._commands) - 1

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
            except Error as error:
                self._note_raised(error)
                raise
            time.sleep(_RETRY_SECONDS)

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
        self._settled.set()
        self._unsent.put(None)
        with contextlib.suppress(KeyError):
            while True:
                self._waiters.popitem()[1](None)

    def abandon(self, reason: Error) -> None:
        """As end, in a forked child, where any lock may be held for good."""
        self._ended = reason

    def _send_for_reply(self, command: bytes, waiter: Callable[[Any], None]) -> None:
        check_size(len(command))
        self.check_open()
        with self._lock:
            self.check_open()
            # Releases go first, so that a sync also means that their memory is free.
            self._add_releases()
            self._enough_work = self._least_work
            self._commands.append(command)
            self._waiters[self._first_sequence + len(self._commands) - 1] = waiter
            self._seal()

    def _checked(self, reply: Any) -> Any:
        if reply is None:
            self.check_open()
        if reply.HasField("error"):
            raise self._note_raised(
                from_status(reply.error.code, reply.error.message, reply.error.kind)
            )
        return reply

    def _add_releases(self) -> None:
        if count := min(len(self._releases), _MAX_RELEASES_PER_COMMAND):
            self._released_weight = 0
            handles = struct.pack(f"<{count}Q", *[self._releases.popleft() for _ in range(count)])
            release = _wire.delimited(_HANDLES, handles)
            self._commands.append(_wire.command_header("release", len(release)) + release)

    def _seal_if_due(self) -> bool:
        if self._work >= self._enough_work and (
            self._work >= self._most_work or time.monotonic() >= self._due_at
        ):
            self._enough_work = min(2 * self._enough_work, self._most_work)
        elif self._bytes < URGENT:
            return False
        self._seal()
        return True

    def _seal_between_assignments(self) -> bool:
        """Gives up during an assignment, since that may be waiting for this thread to send."""
        with self._lock:
            if not self.assigning.acquire(blocking=False):
                return False
            self.assigning.release()
            self._seal()
            return True

    def _seal(self) -> None:
        self._add_releases()
        if commands := self._commands:
            # If we are interrupted after this, they are sent again, and the daemon drops repeats.
            first, seen = _wire.varint(self._first_sequence), _wire.varint(self._last_response)
            batch = b"".join([_FIRST_SEQUENCE, first, _ACKNOWLEDGED, seen, *commands])
            self._unconfirmed.append((self._first_sequence + len(commands) - 1, batch))
            self._unsent.put(batch)
            self._commands, self._first_sequence = [], self._first_sequence + len(commands)
            self._bytes = self._work = self._first_held_back = 0
        if self._releases:
            self._unsent.put(_FLUSH)

    def _batches(self, unsent: "SimpleQueue[bytes | None]") -> Iterator[bytes]:
        flush_at = None
        while True:
            try:
                batch = unsent.get(timeout=flush_at and max(flush_at - time.monotonic(), 0))
            except Empty:
                has_sealed = self._seal_between_assignments()
                flush_at = None if has_sealed else time.monotonic() + _FLUSH_DELAY_SECONDS
                continue
            if batch is None:
                return
            if not self._has_room.is_set():
                self._has_room.set()
            if batch:
                flush_at = None
                yield batch
                if unsent.empty():
                    self._has_sent.set()
            elif flush_at is None:
                flush_at = time.monotonic() + _FLUSH_DELAY_SECONDS

    def _opening(self, unconfirmed: list[tuple[int, bytes]]) -> Iterator[bytes]:
        """A stream's first request, and then the batches that its answer says are missing.

        Sending them all again could fill each new stream, where a proxy limits a stream's size.
        """
        yield _wire.encode("RunRequest", session=self._session_id, acknowledged=self._last_response)
        if unconfirmed:
            self._settled.wait()
        yield from (batch for last, batch in unconfirmed if last > self._received)

    def _open_stream(self) -> Any:
        unsent: SimpleQueue[bytes | None] = SimpleQueue()
        with self._lock:
            self.check_open()
            requests = itertools.chain(
                self._opening(list(self._unconfirmed)), self._batches(unsent)
            )
            self._unsent.put(None)
            self._unsent = unsent
            if self._work >= URGENT:
                unsent.put(_FLUSH)
        # Replies are handed over where they are parsed, which saves waking another thread first.
        return self._channel.exchange("Run", requests, parse=self._deliver)

    def _deliver(self, encoded: bytes) -> bool:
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
        # Before anyone wakes, so that their next batch acknowledges this.
        self._last_response = response.number or self._last_response
        for reply in response.replies:
            if waiter := self._waiters.pop(reply.sequence, None):
                waiter(reply)
        while self._unconfirmed and self._unconfirmed[0][0] <= response.received:
            self._unconfirmed.popleft()
        return True

    def _follow_stream(self) -> None:
        try:
            for _ in self._open_stream() if self._call is None else self._call:
                pass
        except grpc.RpcError as error:
            self._settled.clear()
            raise from_rpc(error) from None
        finally:
            self._call = None

    def _keep_reading(self) -> None:
        cause = "its stream ended"
        try:
            self.persist(self._follow_stream, progress=lambda: self._advances)
        except Error as error:
            cause = str(error)
        except ValueError:
            cause = "its channel was closed"
        self.end(DisconnectedError(f"lost the session: {cause}"))
