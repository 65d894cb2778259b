"""Arrays that live in a tensoryard daemon. This is an Array API namespace.

with tensoryard.connect("127.0.0.1:7433") as session:
    a = session.put(matrix)
    u, s, vh = tensoryard.linalg.svd(a, full_matrices=False)  # queued
    print(s.numpy())                                          # waits
"""

import pkgutil as _pkgutil
from importlib import resources as _resources
from math import e as e, inf as inf, nan as nan, pi as pi

from tensoryard import (
    _dtypes,
    blas as blas,
    fft as fft,
    linalg as linalg,
    random as random,
    sparse as sparse,
)
from tensoryard._arrays import _hiding
from tensoryard._arrays._array import Array as Array, Device as Device
from tensoryard._arrays._views import LostWriteWarning as LostWriteWarning
from tensoryard._dtypes import (
    bfloat16 as bfloat16,
    complex64 as complex64,
    complex128 as complex128,
    float8_e4m3fn as float8_e4m3fn,
    float8_e5m2 as float8_e5m2,
    float16 as float16,
    float32 as float32,
    float64 as float64,
    int8 as int8,
    int16 as int16,
    int32 as int32,
    int64 as int64,
    uint8 as uint8,
    uint16 as uint16,
    uint32 as uint32,
    uint64 as uint64,
)
from tensoryard._errors import (
    CancelledError as CancelledError,
    DeadlineError as DeadlineError,
    DisconnectedError as DisconnectedError,
    DTypeError as DTypeError,
    Error as Error,
    ForkError as ForkError,
    InvalidArgumentError as InvalidArgumentError,
    NotFiniteError as NotFiniteError,
    NotFoundError as NotFoundError,
    OutcomeUnknownError as OutcomeUnknownError,
    OutOfMemoryError as OutOfMemoryError,
    OutOfRangeError as OutOfRangeError,
    PermissionDeniedError as PermissionDeniedError,
    StorageError as StorageError,
    TraceError as TraceError,
    VersionConflictError as VersionConflictError,
)
from tensoryard._functions._creation import *
from tensoryard._functions._elementwise import *
from tensoryard._functions._inspection import *
from tensoryard._functions._manipulation import *
from tensoryard._functions._ops import *
from tensoryard._functions._ordering import *
from tensoryard._functions._quantizing import *
from tensoryard._functions._scientific import *
from tensoryard._functions._statistics import *
from tensoryard._programs._compiling import *
from tensoryard._programs._control import *
from tensoryard._sessions._connecting import connect as connect, local as local
from tensoryard._sessions._names import StoredName as StoredName
from tensoryard._sessions._profile import Profile as Profile
from tensoryard._sessions._session import Session as Session
from tensoryard.linalg import tensordot as tensordot, vecdot as vecdot

# Stubs that users generate from the .proto files are the package tensoryard.v1, wherever they lie.
__path__ = _pkgutil.extend_path(__path__, __name__)
__version__ = (_resources.files(__name__) / "VERSION").read_text().strip()
__array_api_version__ = "2025.12"
__array_namespace_info__ = NamespaceInfo
__dir__ = _hiding.public_names(__name__)

bool = _dtypes.bool_
newaxis = None
