"""A gRPC channel to the daemon that carries bytes, so that callers frame their own messages."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import grpc

from tensoryard._errors import Error, InvalidArgumentError, from_rpc
from tensoryard._transport import _wire

QUERY_TIMEOUT_SECONDS = 20.0
_FIRST_PROD_SECONDS = 0.005
_PROD_SECONDS = 1.0

# A transfer moves at most one flow-control window in each round trip. Each of gRPC's threads keeps
# about a window's worth of freed memory, so only a long link gets the wide one. The daemon knows it
# by its size, and answers in kind.
NARROW_WINDOW = 2 << 20
_WIDE_WINDOW = 24 << 20
_LONG_ROUND_TRIP_SECONDS = 0.004
# A smaller transfer would not pay for measuring the link.
_WORTH_MEASURING = 16 << 20

# Where Debian, Red Hat, SUSE, and Alpine and macOS keep them. The `ssl` module cannot say: under
# conda it has a list of its own too.
_SYSTEM_AUTHORITIES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
)

_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    # A connection of its own, so that one session's transfers never delay another's calls.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 25_000),
    ("grpc.http2.ping_timeout_ms", 25_000),
    ("grpc.http2.max_pings_without_data", 0),
    # Left to itself, gRPC widens its window until a slow reader holds over 100 MiB.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.max_frame_size", 2 << 20),
)


def _path(method: str) -> str:
    return f"/{_wire.SERVICE}/{method}"


FilePath = str | os.PathLike[str]


@dataclass(frozen=True)
class Access:
    token: str | None = field(default=None, repr=False)
    tls_ca: FilePath | None = None
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None


def _authorities(tls_ca: FilePath | None) -> FilePath | None:
    """For "system", the file that the command line trusts. grpcio would use a list of its own."""
    if tls_ca and tls_ca != "system":
        return tls_ca
    setting = os.environ.get
    chosen = setting("SSL_CERT_FILE") or setting("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH")
    return chosen or next(filter(os.path.isfile, _SYSTEM_AUTHORITIES), None)


def _read_pem(path: FilePath | None) -> bytes | None:
    if not path:
        return None
    try:
        text = Path(path).read_bytes()
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {str(path)!r}: {error.strerror}") from None
    if b"-----BEGIN " not in text:
        raise InvalidArgumentError(f"{str(path)!r} is not a PEM file")
    return text


def _is_secure(address: str, access: Access) -> bool:
    uses_tls = access.tls_ca or access.tls_cert or access.tls_key
    return bool(uses_tls) and not address.startswith("unix:")


def _open(address: str, access: Access, window: int) -> Any:
    options = (*_OPTIONS, ("grpc.http2.lookahead_bytes", window))
    if not _is_secure(address, access):
        return grpc.insecure_channel(address, options=options)
    if bool(access.tls_cert) != bool(access.tls_key):
        raise InvalidArgumentError("a client certificate and its key come together")
    files = map(_read_pem, (_authorities(access.tls_ca), access.tls_key, access.tls_cert))
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(*files), options=options)


class Channel:
    def __init__(self, address: str, access: Access, window: int = NARROW_WINDOW) -> None:
        token = (access.token or "").strip()
        # gRPC would refuse it too, and print it.
        if not (token.isascii() and token.isprintable()):
            raise InvalidArgumentError("a token takes only printable ASCII characters")
        self._channel = _open(address, access, window)
        self.address, self._access = address, access
        self.is_secure = _is_secure(address, access)
        self._metadata = (("authorization", f"Bearer {token}"),) if token else None
        self._measuring = threading.Lock()
        self._is_measured = False
        self._is_closed = False
        self._wide: Channel | None = None

    def for_transfer(self, nbytes: int) -> "Channel":
        """This channel, or over a long link a second one that has the wide window.

        The first large transfer waits a few round trips while the link is measured.
        """
        if nbytes >= _WORTH_MEASURING:
            with self._measuring:
                if not self._is_measured:
                    self._wide = self._open_wide()
                    self._is_measured = True
            # Another thread may have closed this one meanwhile.
            if self._is_closed:
                self.close()
        return self._wide or self

    def _open_wide(self) -> "Channel | None":
        # A busy machine delays some calls, but only a long link delays them all.
        for _ in range(3):
            asked = time.monotonic()
            uptime = self.ask("GetStats").uptime_seconds
            if time.monotonic() - asked < _LONG_ROUND_TRIP_SECONDS:
                return None
        with contextlib.suppress(Error), contextlib.ExitStack() as unless_kept:
            wide = Channel(self.address, self._access, _WIDE_WINDOW)
            unless_kept.callback(wide.close)
            # A load balancer may have picked another daemon, whose age gives it away.
            if 0 <= wide.ask("GetStats").uptime_seconds - uptime <= time.monotonic() - asked:
                unless_kept.pop_all()
                return wide
        return None

    def headers(self, method: str) -> list[tuple[str, str]]:
        """What a call of this method begins with, on a connection without TLS."""
        return [
            (":method", "POST"),
            (":scheme", "http"),
            (":path", _path(method)),
            (":authority", "localhost" if self.address.startswith("unix:") else self.address),
            ("te", "trailers"),
            ("content-type", "application/grpc"),
            *(self._metadata or ()),
        ]

    def ask(self, method: str, /, *, timeout: float = QUERY_TIMEOUT_SECONDS, **fields: Any) -> Any:
        """One of the RPCs that the daemon answers at once."""
        send: Any = self._channel.unary_unary(_path(method))
        request = _wire.encode(f"{method}Request", **fields)
        try:
            response = send(request, timeout=timeout, metadata=self._metadata)
        except grpc.RpcError as error:
            raise from_rpc(error) from None
        return _wire.message(f"{method}Response").FromString(response)

    def prod_until(self, has_come: Callable[[float], bool], at_once: bool = False) -> None:
        """Waits by calling `has_come` with a timeout, and makes small calls in between.

        nginx holds a stream's reset, and under TLS its headers, until it has something else to
        send on the connection. `at_once` is for a wait that holds every upload up.
        """
        seconds = _FIRST_PROD_SECONDS if at_once and self._access.tls_ca else _PROD_SECONDS
        while not has_come(seconds):
            with contextlib.suppress(Error, ValueError):  # The second means that it is closed.
                self.ask("GetServerInfo")
            seconds = min(2 * seconds, _PROD_SECONDS)

    def start(self, method: str, request: bytes, timeout: float | None = None) -> Any:
        send: Any = self._channel.unary_unary(_path(method))
        return send.future(request, timeout=timeout, metadata=self._metadata)

    def send_stream(self, method: str, requests: Iterator[bytes]) -> Any:
        return self._channel.stream_unary(_path(method)).future(requests, metadata=self._metadata)

    def receive_stream(self, method: str, request: bytes) -> Any:
        return self._channel.unary_stream(_path(method))(request, metadata=self._metadata)

    def exchange(
        self, method: str, requests: Iterator[bytes], parse: Callable[[bytes], Any]
    ) -> Any:
        start: Any = self._channel.stream_stream(_path(method), response_deserializer=parse)
        return start(requests, metadata=self._metadata)

    def close(self) -> None:
        self._is_closed = True
        self._channel.close()
        if self._wide is not None:
            self._wide.close()


@contextlib.contextmanager
def running(call: Any) -> Iterator[Any]:
    """Raises a call's errors as ours, and cancels it if the block is left early."""
    try:
        yield call
    except grpc.RpcError as error:
        raise from_rpc(error) from None
    finally:
        call.cancel()
