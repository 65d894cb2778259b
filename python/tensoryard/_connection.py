"""What a session holds open. It never refers back to the session, which can thus be collected."""

import contextlib
import sys
import threading

from tensoryard import _process, _wire
from tensoryard._channel import Channel
from tensoryard._daemon import Daemon
from tensoryard._errors import DeadlineError, DisconnectedError, Error
from tensoryard._pipeline import Pipeline
from tensoryard._transfers import Transfers

_CLOSE_TIMEOUT_SECONDS = 2.0


class Connection:
    def __init__(
        self, address: str, token: str | None, shared_memory: bool, daemon: Daemon | None = None
    ) -> None:
        _process.prepare_to_connect()
        self.address = address
        self.channel = Channel(address, token)
        version = _wire.PROTOCOL_VERSION
        try:
            opened = self.channel.ask("OpenSession", min_version=version, max_version=version)
        except (DisconnectedError, DeadlineError) as error:
            self.channel.close()
            cause = str(error).rpartition(": ")[2]
            raise DisconnectedError(
                f"no server at {address} ({cause}); start one with tensoryard-server, "
                "or use tensoryard.local()"
            ) from None
        self.devices: tuple[str, ...] = tuple(opened.devices)
        self.pipeline = Pipeline(self.channel, opened.session)
        try_window = shared_memory and address.startswith("unix:")
        self.transfers = Transfers(self.channel, try_window)
        self._session_id = opened.session
        self._daemon = daemon
        self._closing = threading.Lock()
        self._closed = False
        _process.track(self)

    def close(self) -> None:
        if self._closed:
            return
        with self._closing:
            if self._closed:
                return
            self.pipeline.end(DisconnectedError("the session is closed"))
            # If this fails, the lease does the same later.
            with contextlib.suppress(Error):
                self.channel.ask(
                    "CloseSession", session=self._session_id, timeout=_CLOSE_TIMEOUT_SECONDS
                )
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
