"""A gRPC channel to the daemon that carries bytes, so that callers frame their own messages."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import grpc

from tensoryard import _wire
from tensoryard._errors import InvalidArgumentError, from_rpc

_QUERY_TIMEOUT_SECONDS = 20.0

_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    # A connection of its own, so that one session's transfers never delay another's calls.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
    # Left to itself, gRPC widens its window until a slow reader holds over 100 MiB. Each
    # of its threads keeps about a window's worth of freed memory.
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 2 << 20),
    ("grpc.http2.max_frame_size", 2 << 20),
    # Reads a download on the calling thread, where grpcio has this.
    ("SingleThreadedUnaryStream", 1),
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


def _read_pem(path: FilePath | None) -> bytes | None:
    if not path or path == "system":
        return None
    try:
        text = Path(path).read_bytes()
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {str(path)!r}: {error.strerror}") from None
    if b"-----BEGIN " not in text:
        raise InvalidArgumentError(f"{str(path)!r} is not a PEM file")
    return text


def _open(address: str, access: Access) -> Any:
    if address.startswith("unix:") or not (access.tls_ca or access.tls_cert or access.tls_key):
        return grpc.insecure_channel(address, options=_OPTIONS)
    if bool(access.tls_cert) != bool(access.tls_key):
        raise InvalidArgumentError("a client certificate and its key come together")
    files = map(_read_pem, (access.tls_ca, access.tls_key, access.tls_cert))
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(*files), options=_OPTIONS)


class Channel:
    def __init__(self, address: str, access: Access) -> None:
        token = (access.token or "").strip()
        # gRPC would refuse it too, and print it.
        if not (token.isascii() and token.isprintable()):
            raise InvalidArgumentError("a token takes only printable ASCII characters")
        self._channel = _open(address, access)
        self._metadata = (("authorization", f"Bearer {token}"),) if token else None

    def ask(self, method: str, /, *, timeout: float = _QUERY_TIMEOUT_SECONDS, **fields: Any) -> Any:
        """One of the RPCs that the daemon answers at once."""
        send: Any = self._channel.unary_unary(_path(method))
        request = _wire.encode(f"{method}Request", **fields)
        try:
            response = send(request, timeout=timeout, metadata=self._metadata)
        except grpc.RpcError as error:
            raise from_rpc(error) from None
        return _wire.message(f"{method}Response").FromString(response)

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
        self._channel.close()


@contextlib.contextmanager
def running(call: Any) -> Iterator[Any]:
    """Raises a call's errors as ours, and cancels it if the block is left early."""
    try:
        yield call
    except grpc.RpcError as error:
        raise from_rpc(error) from None
    finally:
        call.cancel()
