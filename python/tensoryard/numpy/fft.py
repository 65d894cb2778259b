"""numpy.fft."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tensoryard import fft as _frequencies
from tensoryard._functions._ops import one
from tensoryard.numpy._conversion import Where, into, ours, read
from tensoryard.numpy._dispatch import counterpart, device_for, mirror_of
from tensoryard.numpy._folding import axes_of
from tensoryard.numpy._ndarray import holding
from tensoryard.numpy._reductions import inexact

__all__ = list(np.fft.__all__)

_mirror = mirror_of(np.fft)


def __getattr__(name: str) -> Any:
    return counterpart(np.fft, name)


def __dir__() -> list[str]:
    return __all__


def _transformed(op: str, a: Any, lengths: Any, axes: Any, norm: str | None, out: Any) -> Any:
    x = inexact(a)
    if axes is None:
        axes = range(x.ndim) if lengths is None else range(-len(lengths), 0)
    axes = [normalize_axis_index(each, x.ndim) for each in axes]
    if lengths is not None:
        lengths = [-1 if each is None else each for each in lengths]
    if not axes and op in ("fftn", "ifftn"):
        return into(out, x)
    return into(out, holding(one(op, read(x), lengths=lengths, axes=axes, norm=norm or "backward")))


def _along_one(name: str) -> Any:
    def function(
        a: Any, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None
    ) -> Any:
        if n is not None and n < 1:
            raise ValueError(f"Invalid number of FFT data points ({n}) specified")
        return _transformed(f"{name}n", a, None if n is None else [n], [axis], norm, out)

    return _mirror(function, name)


def _along_several(name: str, default_axes: tuple[int, ...] | None) -> Any:
    def function(
        a: Any, s: Any = None, axes: Any = default_axes, norm: str | None = None, out: Any = None
    ) -> Any:
        return _transformed(f"{name[:-1]}n", a, s, axes, norm, out)

    return _mirror(function, name)


fft, ifft, rfft, irfft, hfft, ihfft = map(
    _along_one, ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
)
fft2, ifft2, rfft2, irfft2 = (
    _along_several(name, (-2, -1)) for name in ("fft2", "ifft2", "rfft2", "irfft2")
)
fftn, ifftn, rfftn, irfftn = (
    _along_several(name, None) for name in ("fftn", "ifftn", "rfftn", "irfftn")
)


@_mirror
def fftshift(x: Any, axes: Any = None) -> Any:
    return holding(one("fftshift", read(x := ours(x)), axes=axes_of(axes, x.ndim)))


@_mirror
def ifftshift(x: Any, axes: Any = None) -> Any:
    return holding(one("ifftshift", read(x := ours(x)), axes=axes_of(axes, x.ndim)))


@_mirror
def fftfreq(n: int, d: Any = 1.0, device: Where = None, *, dtype: Any = None) -> Any:
    """`dtype` is the Array API's."""
    return holding(_frequencies.fftfreq(n, d=d, dtype=dtype, device=device_for(device)))


@_mirror
def rfftfreq(n: int, d: Any = 1.0, device: Where = None, *, dtype: Any = None) -> Any:
    """`dtype` is the Array API's."""
    return holding(_frequencies.rfftfreq(n, d=d, dtype=dtype, device=device_for(device)))
