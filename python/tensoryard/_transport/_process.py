"""What a connection needs of the whole process: malloc settings, and care at fork and exit."""

import atexit
import ctypes
import os
from typing import Protocol

from tensoryard._errors import ForkError
from tensoryard._transport import _malloc


class Closeable(Protocol):
    def close(self) -> None: ...

    def abandon(self) -> None:
        """In a forked child: makes every later call raise, without touching gRPC."""


_open: set[Closeable] = set()
_has_connected = False
_forked_after_connecting = False


def fork_error() -> ForkError:
    return ForkError(
        "tensoryard cannot be used in a process forked after it connected, because gRPC does not "
        "survive a fork; start workers with multiprocessing's 'spawn' or 'forkserver'"
    )


def prepare_to_connect() -> None:
    global _has_connected
    if _forked_after_connecting:
        raise fork_error()
    if not _has_connected:
        _has_connected = True
        _malloc.tune()


def track(connection: Closeable) -> None:
    _open.add(connection)


def forget(connection: Closeable) -> None:
    _open.discard(connection)


def _close_all() -> None:
    # An open stream would keep the interpreter from exiting.
    for connection in list(_open):
        connection.close()


def _abandon_all() -> None:
    global _forked_after_connecting
    _forked_after_connecting = _has_connected
    while _open:
        connection = _open.pop()
        connection.abandon()
        # Collecting it would shut down a socket that the parent is still using.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(connection))


atexit.register(_close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_all)
