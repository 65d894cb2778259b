"""The ways to get a session."""

import os
import threading

from tensoryard._errors import InvalidArgumentError
from tensoryard._sessions._renewing import latest
from tensoryard._sessions._session import Session, entered
from tensoryard._transport import _process
from tensoryard._transport._channel import Access, FilePath
from tensoryard._transport._connection import Connection
from tensoryard._transport._daemon import Daemon

_DEFAULT_ADDRESS = "127.0.0.1:7433"


def connect(
    address: str | None = None,
    token: str | None = None,
    *,
    tls_ca: FilePath | None = None,
    tls_cert: FilePath | None = None,
    tls_key: FilePath | None = None,
    shared_memory: bool = True,
    reconnect_timeout: float = 10,
    restart_timeout: float = 0,
    lease: int = 30,
    default: bool = False,
) -> Session:
    """Opens a session at HOST:PORT or unix:PATH; by default TENSORYARD_SERVER, or this machine.

    `tls_ca` turns TLS on: it is the PEM file of the authority that signed the daemon's certificate,
    or "system". `tls_cert` and `tls_key` are ours, for mutual TLS. These and `token` default to
    TENSORYARD_TLS_CA and so on.

    A broken connection is retried for `reconnect_timeout` seconds, and the daemon keeps the session
    for `lease` seconds without one. Over a Unix socket, large arrays move through shared memory
    where that works, unless `shared_memory` is false.

    With a `restart_timeout` above zero, the session outlives its daemon. A call that finds it lost
    waits that many seconds for a daemon, and goes on in a new session. Arrays from before raise
    DisconnectedError, and a change that may or may not have been made raises OutcomeUnknownError.

    With `default`, functions such as `zeros` use this session wherever no `with` block names one,
    in every thread, until it is closed or another becomes the default.

    >>> with ty.connect(session.address) as another:
    ...     print(another.put([1, 2]) + 1)
    [2 3]
    """
    setting = os.environ.get
    access = Access(
        token or setting("TENSORYARD_TOKEN"),
        tls_ca or setting("TENSORYARD_TLS_CA"),
        tls_cert or setting("TENSORYARD_TLS_CERT"),
        tls_key or setting("TENSORYARD_TLS_KEY"),
    )
    address = address or setting("TENSORYARD_SERVER") or _DEFAULT_ADDRESS
    if not restart_timeout >= 0:
        raise InvalidArgumentError(f"restart_timeout must be at least 0, got {restart_timeout}")
    times = reconnect_timeout, lease, restart_timeout
    return _open(Connection(address, access, shared_memory, *times), default)


def local(
    *,
    device: str = "auto",
    memory_limit: int | str | None = None,
    threads: int | None = None,
    data_dir: FilePath | None = None,
    default: bool = False,
) -> Session:
    """Starts a daemon for this session alone. It stops with the session.

    The daemon is the one that pip installed with `tensoryard[server]`, or else the
    tensoryard-server on PATH. `default` is as in `connect`.

    >>> with ty.local(memory_limit="256MiB"):
    ...     print(ty.arange(3))
    [0 1 2]
    """
    _process.prepare_to_connect()
    flags = {
        "device": device,
        "memory-limit": memory_limit,
        "threads": threads,
        "data-dir": data_dir,
    }
    daemon = Daemon([f"--{flag}={value}" for flag, value in flags.items() if value is not None])
    try:
        connection = Connection(daemon.address, Access(), shared_memory=True, daemon=daemon)
        return _open(connection, default)
    except BaseException:
        daemon.stop()
        raise


# The last session that was opened with default=True.
_default: Session | None = None
# The session at TENSORYARD_SERVER, which is opened when it is first needed.
_shared: Session | None = None
_shared_lock = threading.Lock()


def _open(connection: Connection, is_default: bool) -> Session:
    global _default
    session = Session(connection)
    if is_default:
        _default = session
    return session


def current_session() -> Session:
    """The innermost `with` session, or else the default, or else a shared one at TENSORYARD_SERVER.

    Nobody could replace the shared one, so once it is lost or closed a new one takes its place.
    A default that is lost stays, and raises, so that work does not move to another daemon unseen.
    """
    global _shared
    if sessions := entered.get():
        return latest(sessions[-1])
    if (default := _default) is not None and not latest(default)._is_closed:
        return latest(default)
    if not os.environ.get("TENSORYARD_SERVER"):
        raise InvalidArgumentError(
            "there is no current session: pass device=, use `with tensoryard.connect(...)`, "
            "connect with default=True, or set TENSORYARD_SERVER"
        )
    with _shared_lock:
        if _shared is None or not _shared._pipeline.is_alive():
            _shared = connect()
        return _shared
