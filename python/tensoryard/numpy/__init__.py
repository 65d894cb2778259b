"""NumPy's names, signatures, promotion and views, for arrays that live in a tensoryard daemon.

    import tensoryard
    import tensoryard.numpy as np

    tensoryard.local(default=True)
    a = np.zeros((3, 4))
    a[0][1] = 5
    print(a.T.sum(axis=1))

A function that the daemon lacks runs in NumPy, with a FallbackWarning. docs/numpy.md has the rest.
"""

from importlib import import_module as _import_module
from typing import Any as _Any

import numpy as _np

if int(_np.__version__.partition(".")[0]) < 2:
    raise ImportError(f"tensoryard.numpy needs NumPy 2, and this is {_np.__version__}")

from tensoryard import __array_api_version__ as __array_api_version__
from tensoryard._functions._inspection import (
    NamespaceInfo as __array_namespace_info__,  # noqa: F401, N813
)

# Importing a module of functions enters them in the table that `__getattr__` reads.
from tensoryard.numpy import (  # noqa: F401
    _applying,
    _bits,
    _calculus,
    _einsum,
    _elementwise,
    _ignoring_nan,
    _products,
    _quantiles,
    _sets,
    _statistics,
    _ufuncs,
    fft as fft,
    lib as lib,
    linalg as linalg,
    random as random,
)
from tensoryard.numpy._dispatch import counterpart as _counterpart
from tensoryard.numpy._fallback import FallbackWarning as FallbackWarning
from tensoryard.numpy._grids import c_ as c_, mgrid as mgrid, ogrid as ogrid, r_ as r_
from tensoryard.numpy._inspection import finfo as finfo
from tensoryard.numpy._ndarray import ndarray as ndarray
from tensoryard.numpy._ufunc import ufunc as ufunc

#: That of the NumPy whose rules apply.
__version__ = _np.__version__
__all__ = ["FallbackWarning", *(name for name in _np.__all__ if not name.startswith("_"))]


def __getattr__(name: str) -> _Any:
    if name == "testing":
        # As in NumPy, it is imported on first use, since that takes long.
        return _import_module(f"{__name__}.testing")
    globals()[name] = found = _counterpart(_np, name)
    return found


def __dir__() -> list[str]:
    return __all__
