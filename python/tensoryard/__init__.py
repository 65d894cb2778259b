"""Arrays that live in a tensoryard daemon.

with tensoryard.connect("127.0.0.1:7433") as session:
    a = session.put(matrix)
    u, s, vh = tensoryard.linalg.svd(a, full_matrices=False)  # queued
    print(s.numpy())                                          # waits
"""

from importlib import resources as _resources

from tensoryard import linalg
from tensoryard._array import Array, Device
from tensoryard._connecting import connect, local
from tensoryard._dtypes import (
    bfloat16,
    complex64,
    complex128,
    float8_e4m3fn,
    float8_e5m2,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)
from tensoryard._dtypes import bool_ as bool
from tensoryard._errors import (
    CancelledError,
    DeadlineError,
    DisconnectedError,
    DTypeError,
    Error,
    ForkError,
    InvalidArgumentError,
    NotFiniteError,
    NotFoundError,
    OutOfMemoryError,
    OutOfRangeError,
    PermissionDeniedError,
    StorageError,
    VersionConflictError,
)
from tensoryard._names import StoredName
from tensoryard._ops import (
    add,
    asarray,
    astype,
    broadcast_to,
    call,
    compress,
    concat,
    decompress,
    dot,
    from_dlpack,
    gemv,
    matmul,
    multiply,
    permute_dims,
    reshape,
    subtract,
)
from tensoryard._profile import Profile
from tensoryard._session import Session

__version__ = (_resources.files(__name__) / "VERSION").read_text().strip()

__all__ = [
    "Array",
    "CancelledError",
    "DTypeError",
    "DeadlineError",
    "Device",
    "DisconnectedError",
    "Error",
    "ForkError",
    "InvalidArgumentError",
    "NotFiniteError",
    "NotFoundError",
    "OutOfMemoryError",
    "OutOfRangeError",
    "PermissionDeniedError",
    "Profile",
    "Session",
    "StorageError",
    "StoredName",
    "VersionConflictError",
    "add",
    "asarray",
    "astype",
    "bfloat16",
    "bool",
    "broadcast_to",
    "call",
    "complex64",
    "complex128",
    "compress",
    "concat",
    "connect",
    "decompress",
    "dot",
    "float8_e4m3fn",
    "float8_e5m2",
    "float16",
    "float32",
    "float64",
    "from_dlpack",
    "gemv",
    "int8",
    "int16",
    "int32",
    "int64",
    "linalg",
    "local",
    "matmul",
    "multiply",
    "permute_dims",
    "reshape",
    "subtract",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]
