"""A gRPC channel to the daemon that carries bytes, so that callers frame their own messages."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from tensoryard import _wire
from tensoryard._errors import from_rpc

_QUERY_TIMEOUT_SECONDS = 20.0

_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    # A connection of its own, so that one session's transfers never delay another's calls.
    ("grpc.use_local_subchannel_pool", 1),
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


class Channel:
    def __init__(self, address: str, token: str | None) -> None:
        self._channel = grpc.insecure_channel(address, options=_OPTIONS)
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

    def start(self, method: str, request: bytes) -> Any:
        return self._channel.unary_unary(_path(method)).future(request, metadata=self._metadata)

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
