"""Each error is a tensoryard.Error and also the built-in that NumPy code would expect."""

import grpc
import numpy as np


class Error(Exception):
    """Anything that the daemon or this package refuses."""

    def __reduce__(self) -> tuple[object, ...]:
        # Without one of our own, Dask bypasses the constructor, which MemoryError forbids.
        return type(self), self.args, vars(self)


class InvalidArgumentError(Error, ValueError):
    """A wrong shape, attribute or value."""


class DTypeError(Error, TypeError):
    """A dtype that the operation does not take."""


class OutOfRangeError(Error, IndexError):
    """An index beyond an axis."""


class OutOfMemoryError(Error, MemoryError):
    """The daemon's memory limit, or another of its limits, is reached."""


class NotFoundError(Error, KeyError):
    """Nothing is stored under that name."""

    # KeyError would put the whole message in quotes.
    __str__ = Exception.__str__


class DeadlineError(Error, TimeoutError):
    """A call or a transfer ran out of time."""


class PermissionDeniedError(Error, PermissionError):
    """The token was refused."""


class DisconnectedError(Error, ConnectionError):
    """There is no daemon, or the session has ended."""


class BrokenConnectionError(DisconnectedError):
    """The connection failed, and another may work."""


class NoDaemonError(DisconnectedError):
    """The session was lost, and no daemon came within the restart timeout."""


class OutcomeUnknownError(DisconnectedError):
    """The session was lost during a change to names, which may or may not have been made."""


class UnlistedPeerError(Error):
    """One daemon may not copy from another."""


class VersionConflictError(Error, ValueError):
    """A name is not at the version that `if_version` expects."""


class StorageError(Error, OSError):
    """The daemon's disk is full, or a stored file is damaged."""


class CancelledError(Error, RuntimeError):
    """Session.cancel stopped this."""


class NotFiniteError(InvalidArgumentError, FloatingPointError):
    """An op produced NaN or Inf, in a session that checks for them."""


class TraceError(Error, TypeError):
    """A function that is being traced did something that a program cannot hold."""


class ForkError(Error, RuntimeError):
    """The process was forked after it connected."""


class LinAlgError(Error, np.linalg.LinAlgError):
    """A factorization cannot take these values."""


_BY_KIND: dict[str, type[Error]] = {
    "type": DTypeError,
    "linalg": LinAlgError,
    "nonfinite": NotFiniteError,
    "version": VersionConflictError,
    "storage": StorageError,
    "cancelled": CancelledError,
    "shutdown": DisconnectedError,
}
_BY_CODE: dict[int, type[Error]] = {
    code.value[0]: error
    for code, error in {
        grpc.StatusCode.INVALID_ARGUMENT: InvalidArgumentError,
        grpc.StatusCode.UNIMPLEMENTED: InvalidArgumentError,
        grpc.StatusCode.OUT_OF_RANGE: OutOfRangeError,
        grpc.StatusCode.RESOURCE_EXHAUSTED: OutOfMemoryError,
        grpc.StatusCode.NOT_FOUND: NotFoundError,
        grpc.StatusCode.DEADLINE_EXCEEDED: DeadlineError,
        grpc.StatusCode.PERMISSION_DENIED: PermissionDeniedError,
        grpc.StatusCode.UNAUTHENTICATED: PermissionDeniedError,
        grpc.StatusCode.UNAVAILABLE: BrokenConnectionError,
        grpc.StatusCode.CANCELLED: DisconnectedError,
    }.items()
}
# gRPC has no code for these two, which the daemon never sends.
_CUT_BY_PROXY = {grpc.StatusCode.INTERNAL: "RST_STREAM", grpc.StatusCode.UNKNOWN: "status: 413"}


def from_status(code: int, message: str, kind: str) -> Error:
    return (_BY_KIND.get(kind) or _BY_CODE.get(code, Error))(message)


def from_rpc(error: grpc.RpcError) -> Error:
    if (sign := _CUT_BY_PROXY.get(error.code())) and sign in (error.details() or ""):
        return BrokenConnectionError(
            "a proxy cut the call short; lift its limits on a request's size and time "
            f"({error.details()})"
        )
    trailers = dict(error.trailing_metadata() or ())
    kind = str(trailers.get("tensoryard-error-kind", ""))
    return from_status(error.code().value[0], error.details() or error.code().name, kind)
