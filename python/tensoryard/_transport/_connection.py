"""What a session holds open. It never refers back to the session, which can thus be collected."""

import contextlib
import functools
import sys
import threading
import time
from typing import Any

import grpc

from tensoryard._errors import (
    BrokenConnectionError,
    CancelledError,
    DeadlineError,
    DisconnectedError,
    Error,
    UnlistedPeerError,
)
from tensoryard._transport import _process, _wire
from tensoryard._transport._channel import QUERY_TIMEOUT_SECONDS, Access, Channel, running
from tensoryard._transport._daemon import Daemon
from tensoryard._transport._pipeline import Pipeline
from tensoryard._transport._transfers import Transfers

_LONGEST_WAIT_SECONDS = 3600.0
_CLOSE_TIMEOUT_SECONDS = 2.0
_MOST_OPENINGS = 3


def _unreachable(address: str, access: Access, error: Error) -> DisconnectedError:
    cause = str(error).rpartition("last error: ")[2].rpartition(f"{address}: ")[2]
    if (
        isinstance(error, DeadlineError)
        or "Failed to connect" in cause
        or "connect failed" in cause
    ):
        return DisconnectedError(
            f"no server at {address} ({cause.rpartition(': ')[2]}); start one with "
            "tensoryard-server, or use tensoryard.local()"
        )
    hint = "check the certificates" if access.tls_ca else "if it uses TLS, pass tls_ca"
    return DisconnectedError(f"cannot connect to {address} ({cause}); {hint}")


def _open_session(channel: Channel, lease: int, reconnect_timeout: float) -> tuple[Any, Pipeline]:
    """Returns the daemon's answer, and the session's stream once the daemon has that too.

    The lease runs until then, so a busy process can lose a session before its first use. Such a
    session held nothing, and another takes its place.
    """
    version = _wire.PROTOCOL_VERSION
    for _ in range(_MOST_OPENINGS):
        opened = channel.ask(
            "OpenSession", min_version=version, max_version=version, lease_seconds=lease
        )
        has_gpu = any(device != "cpu" for device in opened.devices)
        pipeline = Pipeline(channel, opened.session, reconnect_timeout, has_gpu=has_gpu)
        pipeline.end_unless_answered(QUERY_TIMEOUT_SECONDS)
        if pipeline.is_alive():
            break
    pipeline.check_open()
    return opened, pipeline


class Connection:
    def __init__(
        self,
        address: str,
        access: Access,
        shared_memory: bool,
        reconnect_timeout: float = 0,
        lease: int = 0,
        restart_timeout: float = 0,
        daemon: Daemon | None = None,
    ) -> None:
        _process.prepare_to_connect()
        self.address = address
        self.restart_timeout = restart_timeout
        # Opens another session, with the same settings.
        self.reopen = functools.partial(
            Connection, address, access, shared_memory, reconnect_timeout, lease, restart_timeout
        )
        self.channel = Channel(address, access)
        try:
            opened, self.pipeline = _open_session(self.channel, lease, reconnect_timeout)
        except BaseException as error:
            # Closing can wait for good on a call that Ctrl-C has cut short inside grpcio.
            threading.Thread(
                target=self.channel.close, name="tensoryard-close", daemon=True
            ).start()
            if isinstance(error, BrokenConnectionError | DeadlineError):
                raise _unreachable(address, access, error) from None
            if isinstance(error, Error) and "protocol version" in str(error):
                raise DisconnectedError(
                    f"the daemon at {address} is older than this client: {error}; upgrade it"
                ) from None
            raise
        self.devices: tuple[str, ...] = tuple(opened.devices)
        try_window = shared_memory and address.startswith("unix:")
        self.transfers = Transfers(self.channel, self.pipeline, try_window)
        self._waits: set[Any] = set()
        self.id: str = opened.session
        # Daemons that this one has refused to copy from.
        self.unlisted_peers: set[str] = set()
        self._daemon = daemon
        self._closing = threading.Lock()
        self._closed = False
        _process.track(self)

    def await_tensors(self, wanted: list[dict[str, Any]], give_up: float) -> None:
        """Returns when it is worth trying to load them again."""
        timeout = min(give_up - time.monotonic(), _LONGEST_WAIT_SECONDS)
        request = _wire.encode("AwaitTensorsRequest", names=wanted)
        call = self.channel.start("AwaitTensors", request, timeout)
        self._waits.add(call)
        try:
            with contextlib.suppress(DeadlineError, BrokenConnectionError), running(call):
                call.result()
        except grpc.FutureCancelledError:
            raise CancelledError("the wait was cancelled") from None
        finally:
            self._waits.discard(call)

    def pull(self, peer: str, source: dict[str, Any], target: dict[str, Any]) -> None:
        request = _wire.encode("PullRequest", target=target, peer=peer, source=source)
        with running(self.channel.start("Pull", request)) as call:
            if call.code() == grpc.StatusCode.FAILED_PRECONDITION:
                raise UnlistedPeerError(call.details())
            call.result()

    def cancel(self) -> None:
        through = self.pipeline.last_sequence()
        self.pipeline.persist(
            lambda: self.channel.ask("CancelWork", session=self.id, through=through)
        )
        for call in list(self._waits):
            call.cancel()

    def close(self) -> None:
        if self._closed:
            return
        with self._closing:
            if self._closed:
                return
            self.pipeline.end(DisconnectedError("the session is closed"))
            # If this fails, the lease does the same later.
            with contextlib.suppress(Error):
                self.channel.ask("CloseSession", session=self.id, timeout=_CLOSE_TIMEOUT_SECONDS)
            self.channel.close()
            if self._daemon:
                self._daemon.stop()
            self._closed = True
            _process.forget(self)

    def close_in_background(self) -> None:
        """For a finalizer, which may run on one of the threads that closing waits for."""
        if not self._closed and not sys.is_finalizing():
            threading.Thread(target=self.close, name="tensoryard-close", daemon=True).start()

    def abandon(self) -> None:
        self._closed = True
        self.pipeline.abandon(_process.fork_error())
        if self._daemon:
            self._daemon.abandon()
