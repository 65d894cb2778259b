"""The real and imaginary parts of a complex array, as views that can be written to."""

from typing import Any

import numpy as np

from tensoryard._arrays._array import Array
from tensoryard._dtypes import HostArray
from tensoryard.numpy import _strided
from tensoryard.numpy._conversion import ours
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._layout import Layout, check_fits
from tensoryard.numpy._ndarray import holding, known, ndarray, result, scalar


def complex_from(real: Any, imaginary: Any) -> Any:
    """Both have one dtype. Plain `real + 1j * imaginary` would make NaN of an infinite part."""
    number = np.result_type(real.dtype, 1j).type
    upright = np.where(np.isfinite(imaginary), imaginary, 0) * number(1j)
    for special in (np.inf, -np.inf):
        upright = np.where(imaginary == special, number(complex(0, special)), upright)
    return np.where(np.isnan(imaginary), number(complex(0, np.nan)), upright) + real


class _Component(ndarray):
    __slots__ = ()

    # The op that reads this part.
    _op = ""

    def _read(self) -> Array:
        return super()._read()._apply(self._op)

    def _element(self, layout: Layout) -> ndarray:
        return getattr(super()._element(layout), self._op)  # type: ignore[no-any-return]

    def _write(self, layout: Layout, values: ndarray | HostArray) -> None:
        check_fits(values.shape, layout[1])
        if not isinstance(values, ndarray):
            values = known(values[()], self.device)
        values = values.astype(self.dtype, copy=False)
        with self._array._session._assigning:
            old = holding(_strided.read(self._array, layout))
            parts = (values, old.imag) if self._op == "real" else (old.real, values)
            super()._write(layout, complex_from(*parts))


class _RealPart(_Component):
    __slots__ = ()
    _op = "real"


class _ImaginaryPart(_Component):
    __slots__ = ()
    _op = "imag"


def _part(z: ndarray, kind: type[_Component]) -> ndarray:
    if type(z) is scalar:
        if z._number is not None:
            return known(getattr(z._number, kind._op), z.device)
        return result(z._read()._apply(kind._op))
    view = z[...]
    view.__class__ = kind
    view._dtype = np.finfo(z.dtype).dtype
    return view


@mirror
def real(val: Any) -> Any:
    if isinstance(val, (int, float, complex)):
        return val.real
    z = ours(val)
    return _part(z, _RealPart) if z.dtype.kind == "c" else z


@mirror
def imag(val: Any) -> Any:
    if isinstance(val, (int, float, complex)):
        return val.imag
    z = ours(val)
    if z.dtype.kind == "c":
        return _part(z, _ImaginaryPart)
    zeros: Any = np.zeros_like(z)
    zeros.flags.writeable = False
    return zeros[()] if type(z) is scalar else zeros
