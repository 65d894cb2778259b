"""Which of NumPy's functions and ufuncs we have.

The array class reaches the functions through this table, since they are built on that class.
"""

from typing import Any

import numpy as np

from tensoryard._dtypes import DType, as_dtype
from tensoryard._errors import DTypeError

# Ours, by NumPy's own.
OURS: dict[Any, Any] = {}


class UnsupportedError(DTypeError):
    """The daemon cannot do this case, and so NumPy is to run it, as for a dtype that we lack."""


def native_dtype(asked: Any) -> DType:
    """One of the daemon's dtypes. Who asks for the other byte order wants those very bytes."""
    dtype = as_dtype(asked)
    if not np.dtype(asked).isnative:
        raise UnsupportedError(f"the daemon holds {dtype} in its own byte order")
    return dtype
