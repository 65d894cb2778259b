"""The ways to get a session."""

import os
import threading

from tensoryard import _process
from tensoryard._channel import Access, FilePath
from tensoryard._connection import Connection
from tensoryard._daemon import Daemon
from tensoryard._errors import InvalidArgumentError
from tensoryard._session import Session, entered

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
    lease: int = 30,
) -> Session:
    """Opens a session at HOST:PORT or unix:PATH; by default TENSORYARD_SERVER, or this machine.

    `tls_ca` turns TLS on: it is the PEM file of the authority that signed the daemon's certificate,
    or "system". `tls_cert` and `tls_key` are ours, for mutual TLS. These and `token` default to
    TENSORYARD_TLS_CA and so on.

    A broken connection is retried for `reconnect_timeout` seconds, and the daemon keeps the session
    for `lease` seconds without one. Over a Unix socket, large arrays move through shared memory
    where that works, unless `shared_memory` is false.
    """
    setting = os.environ.get
    access = Access(
        token or setting("TENSORYARD_TOKEN"),
        tls_ca or setting("TENSORYARD_TLS_CA"),
        tls_cert or setting("TENSORYARD_TLS_CERT"),
        tls_key or setting("TENSORYARD_TLS_KEY"),
    )
    address = address or setting("TENSORYARD_SERVER") or _DEFAULT_ADDRESS
    return Session(Connection(address, access, shared_memory, reconnect_timeout, lease))


def local(
    *,
    device: str = "auto",
    memory_limit: int | str | None = None,
    threads: int | None = None,
    data_dir: FilePath | None = None,
) -> Session:
    """Starts the tensoryard-server on PATH for this session alone. It stops with the session."""
    _process.prepare_to_connect()
    flags = {
        "device": device,
        "memory-limit": memory_limit,
        "threads": threads,
        "data-dir": data_dir,
    }
    daemon = Daemon([f"--{flag}={value}" for flag, value in flags.items() if value is not None])
    try:
        return Session(Connection(daemon.address, Access(), shared_memory=True, daemon=daemon))
    except BaseException:
        daemon.stop()
        raise


_default: Session | None = None
_default_lock = threading.Lock()


def current_session() -> Session:
    """The innermost `with` session, or else one shared session at TENSORYARD_SERVER.

    Nobody could replace the shared one, so once it is lost or closed a new one takes its place.
    """
    global _default
    if sessions := entered.get():
        return sessions[-1]
    if not os.environ.get("TENSORYARD_SERVER"):
        raise InvalidArgumentError(
            "there is no current session: pass device=, use `with tensoryard.connect(...)`, "
            "or set TENSORYARD_SERVER"
        )
    with _default_lock:
        if _default is None or not _default._pipeline.is_alive():
            _default = connect()
        return _default
