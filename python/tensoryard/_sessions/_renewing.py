"""Lets a session outlive its daemon.

A Session keeps its connection for life, so the arrays of one that is lost go on raising. Its own
calls pass to a successor, which is a new Session at the same address.
"""

from __future__ import annotations

import functools
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar

from tensoryard._errors import (
    CancelledError,
    DisconnectedError,
    NoDaemonError,
    NotFoundError,
    OutcomeUnknownError,
)

if TYPE_CHECKING:
    from tensoryard._sessions._session import Session

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_PAUSE_SECONDS = 0.1


def latest(session: Session) -> Session:
    """The session, or the one that has taken its place."""
    found = session
    while found._successor is not None:
        found = found._successor
    if found is not session:
        session._successor = found
    return found


def _replace(lost: Session, cancels: int) -> Session:
    """Gives the successor that another thread has found, or else waits for a daemon.

    `cancels` is how often the session had been cancelled when the caller began.
    """
    timeout = lost._connection.restart_timeout
    give_up = time.monotonic() + timeout
    while lost._successor is None:
        if lost._cancels != cancels:
            raise CancelledError("the wait was cancelled")
        if lost._is_closed:
            raise NoDaemonError("the session is closed")
        try:
            new = type(lost)(lost._connection.reopen())
        except DisconnectedError as error:
            if time.monotonic() >= give_up:
                raise NoDaemonError(
                    f"lost the session, and waited {timeout:g} s for another: {error}"
                ) from None
            time.sleep(_PAUSE_SECONDS)
            continue
        if lost._checks_finite:
            new.check_finite()
        with lost._changing_state:
            is_wanted = lost._successor is None and not lost._is_closed
            if is_wanted:
                lost._successor = new
        (lost if is_wanted else new)._connection.close()
    return latest(lost)


def outlives_restarts(
    method: Callable[Concatenate[Session, _Arguments], _Result],
) -> Callable[Concatenate[Session, _Arguments], _Result]:
    """With a restart timeout, calls the method again in a successor if the session is lost."""

    @functools.wraps(method)
    def call(self: Session, /, *args: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        if not self._connection.restart_timeout:
            return method(self, *args, **keywords)
        session = latest(self)
        while True:
            cancels = session._cancels
            try:
                return method(session, *args, **keywords)
            # The second comes from a call inside this one, which has done the waiting.
            except (OutcomeUnknownError, NoDaemonError):
                raise
            # A daemon that has restarted answers a transfer with the second, for the session.
            except (DisconnectedError, NotFoundError):
                if session._pipeline.answers():
                    raise
            session = _replace(session, cancels)

    return call
