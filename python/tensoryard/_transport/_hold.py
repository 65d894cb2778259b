"""A session's call of HoldSession, which grpcio's own threads look after.

It keeps the session alive while Python's threads cannot run, notices a daemon that has frozen, and
says why the session has ended.
"""

from collections.abc import Callable
from typing import Any

import grpc

from tensoryard._errors import from_rpc
from tensoryard._transport import _wire
from tensoryard._transport._channel import Channel

# An older daemon has no HoldSession, and a proxy may pass only the methods that it knows.
_NOT_OFFERED = (grpc.StatusCode.UNIMPLEMENTED, grpc.StatusCode.PERMISSION_DENIED)


class Hold:
    def __init__(self, channel: Channel, session_id: str) -> None:
        self._channel = channel
        self._request = _wire.encode("HoldSessionRequest", session=session_id)
        self._call: Any = None

    def begin(self, on_end: Callable[[], None]) -> None:
        """Starts the call, and calls `on_end` if it fails. Does nothing if there already is one."""
        if self._call is None:
            self._call = self._channel.start("HoldSession", self._request)
            self._call.add_done_callback(lambda call: None if call.cancelled() else on_end())

    def release(self) -> None:
        call, self._call = self._call, None
        if call is not None:
            call.cancel()

    def has_ended(self) -> bool:
        return (call := self._call) is not None and call.done()

    def report(self) -> None:
        """If the call has failed, raises the reason, once."""
        if (call := self._call) is not None and call.done() and call.code() not in _NOT_OFFERED:
            self._call = None
            raise from_rpc(call)
