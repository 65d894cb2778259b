"""Gathers a session's commands into batches, and waits for their replies.

Small commands are held back until there is a batch of them or someone waits, which no caller can
tell from the daemon being slow. Ctrl-C at any point leaves the session usable.
"""

import asyncio
import contextlib
import math
import struct
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from tensoryard._errors import (
    DeadlineError,
    DisconnectedError,
    Error,
    InvalidArgumentError,
    OutcomeUnknownError,
    from_status,
)
from tensoryard._transport import _wire
from tensoryard._transport._channel import Channel
from tensoryard._transport._delivery import Delivery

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
# How often a caller that has too many unsent batches looks again.
_BACKLOG_SECONDS = 0.002

_Result = TypeVar("_Result")
_SYNC = _wire.command(sync={})
# The daemon answers such a question on receipt.
_PING = _wire.command(infer={"name": "convert", "operands": [{}]})
_HANDLES = _wire.tag("Release", "handles")


def check_size(command_bytes: int) -> None:
    if command_bytes > MAX_COMMAND_BYTES:
        raise InvalidArgumentError(
            f"the request takes {command_bytes} bytes, and the limit is {MAX_COMMAND_BYTES}"
        )


class Pipeline(Delivery):
    def __init__(
        self, channel: Channel, session_id: str, reconnect_timeout: float, *, has_gpu: bool
    ) -> None:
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
        # The first sequence number of each batch that must go soon, and when that was asked for.
        self._flushes: SimpleQueue[tuple[int, float] | None] = SimpleQueue()
        self._abandoned_syncs: deque[SimpleQueue[Any]] = deque()
        # The message of the last error that a call raised, and an error that was only printed.
        self._last_raised = ""
        self._left_for_sync: Error | None = None
        super().__init__(channel, session_id, reconnect_timeout)
        threading.Thread(target=self._keep_flushing, name="tensoryard", daemon=True).start()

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
                    self._flush_soon()
                if not has_sealed:
                    return
        self._stream.push(stands_aside=True)
        while self._stream.backlog() > _MAX_UNSENT_BATCHES:
            time.sleep(_BACKLOG_SECONDS)
            self.check_open()

    def release(self, handle: int, weight: int) -> None:
        """Safe in a finalizer."""
        self._releases.append(handle)
        self._released_weight += 64 if 0 < self._first_held_back <= handle else weight + 64
        if self._released_weight >= URGENT and self._ended is None:
            self._released_weight = 0
            self._flush_soon()

    def flush(self) -> dict[str, Any]:
        """Sends what is held back, and returns the SessionPoint just after it."""
        self.check_open()
        with self._lock:
            self._seal()
            point = {"id": self._session_id, "after": self._first_sequence - 1}
        self._stream.push()
        return point

    def request(self, command: bytes) -> Any:
        """Sends a command and waits for its reply."""
        self.round_trips += 1
        return self._checked(self._exchange(command, SimpleQueue()))

    def request_change(self, command: bytes) -> Any:
        """As request, for a command that changes names."""
        # Sent into a stream that is known to be broken, it would be in doubt for no reason.
        self.is_alive()
        if (reply := self._exchange(command, SimpleQueue())) is None:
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
        try:
            reply = self._exchange(_SYNC, replies, timeout)
        except BaseException as error:
            # An interrupted sync may never have been sent.
            if replies.put in list(self._waiters.values()) or not replies.empty():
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
        try:
            return super().persist(attempt, progress)
        except Error as error:
            self._note_raised(error)
            raise

    async def request_async(self, command: bytes) -> Any:
        loop = asyncio.get_running_loop()
        replies: asyncio.Queue[Any] = asyncio.Queue()

        def deliver(reply: Any) -> None:
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(replies.put_nowait, reply)

        self._send_for_reply(command, deliver)
        self._stream.push()
        return self._checked(await replies.get())

    def end(self, reason: Error) -> None:
        super().end(reason)
        self._flushes.put(None)

    def _exchange(
        self, command: bytes, replies: "SimpleQueue[Any]", timeout: float | None = None
    ) -> Any:
        """Sends a command, and returns its reply, or None if the session ends first.

        Raises Empty if the timeout passes first.
        """
        until = math.inf if timeout is None else time.monotonic() + timeout
        self._send_for_reply(command, replies.put)
        self._stream.attend(replies, until)
        left = until - time.monotonic()
        return replies.get(timeout=None if left > threading.TIMEOUT_MAX else max(left, 0))

    def _send_for_reply(self, command: bytes, waiter: Callable[[Any], None]) -> None:
        """The caller must then push."""
        check_size(len(command))
        self.check_open()
        with self._lock:
            self.check_open()
            # Releases go first, so that a sync also means that their memory is free.
            self._add_releases()
            self._enough_work = self._least_work
            self._commands.append(command)
            self._waiters[self._first_sequence + len(self._commands) - 1] = waiter
            # If the session has ended since the check above, nobody will call the waiter.
            self.check_open()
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
        self._stream.push()
        return True

    def _seal(self) -> None:
        self._add_releases()
        if commands := self._commands:
            # If we are interrupted after this, they are sent again, and the daemon drops repeats.
            self._put_batch(self._first_sequence, commands)
            self._commands, self._first_sequence = [], self._first_sequence + len(commands)
            self._bytes = self._work = self._first_held_back = 0
        if self._releases:
            self._flush_soon()

    def _flush_soon(self) -> None:
        """Safe in a finalizer."""
        self._flushes.put((self._first_sequence, time.monotonic()))

    def _keep_flushing(self) -> None:
        for batch, asked_at in iter(self._flushes.get, None):
            due = asked_at + _FLUSH_DELAY_SECONDS
            while batch == self._first_sequence and self._ended is None:
                if (left := due - time.monotonic()) > 0:
                    time.sleep(left)
                elif self._seal_between_assignments():
                    break
                else:
                    due = time.monotonic() + _FLUSH_DELAY_SECONDS
