"""The Array API's fft extension."""

from collections.abc import Sequence
from typing import Literal

from numpy.typing import DTypeLike

from tensoryard._array import Array
from tensoryard._attributes import as_ints
from tensoryard._creation import Where, asarray, astype
from tensoryard._ops import Axes, Operand, one

__all__ = [
    "fft", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifftn", "ifftshift", "ihfft", "irfft",
    "irfftn", "rfft", "rfftfreq", "rfftn",
]  # fmt: skip

Norm = Literal["backward", "ortho", "forward"]
Ints = Sequence[int] | None


def fft(x: Operand, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    return one("fftn", x, lengths=as_ints(n), axes=[axis], norm=norm)


def ifft(x: Operand, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    return one("ifftn", x, lengths=as_ints(n), axes=[axis], norm=norm)


def rfft(x: Operand, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    return one("rfftn", x, lengths=as_ints(n), axes=[axis], norm=norm)


def irfft(x: Operand, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    return one("irfftn", x, lengths=as_ints(n), axes=[axis], norm=norm)


def hfft(x: Operand, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    return one("hfftn", x, lengths=as_ints(n), axes=[axis], norm=norm)


def ihfft(x: Operand, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    return one("ihfftn", x, lengths=as_ints(n), axes=[axis], norm=norm)


def fftn(x: Operand, /, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Array:
    return one("fftn", x, lengths=s, axes=axes, norm=norm)


def ifftn(x: Operand, /, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Array:
    return one("ifftn", x, lengths=s, axes=axes, norm=norm)


def rfftn(x: Operand, /, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Array:
    return one("rfftn", x, lengths=s, axes=axes, norm=norm)


def irfftn(x: Operand, /, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Array:
    return one("irfftn", x, lengths=s, axes=axes, norm=norm)


def fftshift(x: Operand, /, *, axes: Axes = None) -> Array:
    return one("fftshift", x, axes=as_ints(axes))


def ifftshift(x: Operand, /, *, axes: Axes = None) -> Array:
    return one("ifftshift", x, axes=as_ints(axes))


def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: Where = None
) -> Array:
    frequencies = one("fftfreq", asarray(float(d), device=device), n=n)
    return frequencies if dtype is None else astype(frequencies, dtype)


def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: Where = None
) -> Array:
    frequencies = one("rfftfreq", asarray(float(d), device=device), n=n)
    return frequencies if dtype is None else astype(frequencies, dtype)
