"""The Array API's fft extension."""

from collections.abc import Sequence
from typing import Literal

from numpy.typing import DTypeLike

from tensoryard._arrays._array import Array
from tensoryard._arrays._hiding import public_names
from tensoryard._functions._creation import Where, asarray, astype
from tensoryard._functions._ops import Axes, Operand, one
from tensoryard._sessions._attributes import as_ints

__all__ = [
    "fft", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifftn", "ifftshift", "ihfft", "irfft",
    "irfftn", "rfft", "rfftfreq", "rfftn",
]  # fmt: skip
__dir__ = public_names(__name__)

Norm = Literal["backward", "ortho", "forward"]
Ints = Sequence[int] | None


def fft(x: Operand, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The Fourier transform along an axis, which is first cut or padded to n points.

    `norm` says which direction divides by n. With "ortho", both divide by its root.

    >>> print(ty.fft.fft([1.0, 2.0, 3.0, 4.0]).real)
    [10. -2. -2. -2.]
    """
    return one("fftn", x, lengths=as_ints(n), axes=[axis], norm=norm)


def ifft(x: Operand, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse of `fft`.

    >>> print(ty.fft.ifft(ty.fft.fft([1.0, 2.0, 3.0, 4.0])).real)
    [1. 2. 3. 4.]
    """
    return one("ifftn", x, lengths=as_ints(n), axes=[axis], norm=norm)


def rfft(x: Operand, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The `fft` of real values, as its first n // 2 + 1 terms. The others are their conjugates.

    >>> print(ty.fft.rfft([1.0, 2.0, 3.0, 4.0]).real)
    [10. -2. -2.]
    """
    return one("rfftn", x, lengths=as_ints(n), axes=[axis], norm=norm)


def irfft(x: Operand, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse of `rfft`, as n real values. By default n is even.

    >>> print(ty.fft.irfft([10, -2 + 2j, -2]))
    [1. 2. 3. 4.]
    """
    return one("irfftn", x, lengths=as_ints(n), axes=[axis], norm=norm)


def hfft(x: Operand, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The real `fft`, of n points, of a Hermitian signal whose first half is x.

    >>> print(ty.fft.hfft([3 + 0j, 1, 2]))
    [7. 1. 3. 1.]
    """
    return one("hfftn", x, lengths=as_ints(n), axes=[axis], norm=norm)


def ihfft(x: Operand, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse of `hfft`.

    >>> print(ty.fft.ihfft([7.0, 1.0, 3.0, 1.0]).real)
    [3. 1. 2.]
    """
    return one("ihfftn", x, lengths=as_ints(n), axes=[axis], norm=norm)


def fftn(x: Operand, /, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Array:
    """The `fft` over several axes, or by default all, which are cut or padded to the lengths s.

    >>> print(ty.fft.fftn([[4.0, 2.0], [1.0, 0.0]]).real)
    [[7. 3.]
     [5. 1.]]
    """
    return one("fftn", x, lengths=s, axes=axes, norm=norm)


def ifftn(x: Operand, /, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Array:
    """The inverse of `fftn`.

    >>> print(ty.fft.ifftn(ty.fft.fftn([[1.0, 2.0], [3.0, 4.0]])).real)
    [[1. 2.]
     [3. 4.]]
    """
    return one("ifftn", x, lengths=s, axes=axes, norm=norm)


def rfftn(x: Operand, /, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Array:
    """The `fftn` of real values, with only the first half of the last of its axes.

    >>> ty.fft.rfftn(ty.ones((4, 6))).shape
    (4, 4)
    """
    return one("rfftn", x, lengths=s, axes=axes, norm=norm)


def irfftn(x: Operand, /, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Array:
    """The inverse of `rfftn`. Give s if the last axis had an odd length.

    >>> ty.fft.irfftn(ty.fft.rfftn(ty.ones((4, 5))), s=(4, 5), axes=(0, 1)).shape
    (4, 5)
    """
    return one("irfftn", x, lengths=s, axes=axes, norm=norm)


def fftshift(x: Operand, /, *, axes: Axes = None) -> Array:
    """A spectrum with the frequency zero in the middle of the given axes, or by default of all.

    >>> print(ty.fft.fftshift([0, 1, 2, -2, -1]))
    [-2 -1  0  1  2]
    """
    return one("fftshift", x, axes=as_ints(axes))


def ifftshift(x: Operand, /, *, axes: Axes = None) -> Array:
    """The inverse of `fftshift`.

    >>> print(ty.fft.ifftshift([-2, -1, 0, 1, 2]))
    [ 0  1  2 -2 -1]
    """
    return one("ifftshift", x, axes=as_ints(axes))


def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: Where = None
) -> Array:
    """The frequency of each term of `fft`, for n samples that are d apart.

    >>> print(ty.fft.fftfreq(4, d=0.25))
    [ 0.  1. -2. -1.]
    """
    frequencies = one("fftfreq", asarray(float(d), device=device), n=n)
    return frequencies if dtype is None else astype(frequencies, dtype)


def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DTypeLike | None = None, device: Where = None
) -> Array:
    """The frequency of each term of `rfft`, for n samples that are d apart.

    >>> print(ty.fft.rfftfreq(4, d=0.25))
    [0. 1. 2.]
    """
    frequencies = one("rfftfreq", asarray(float(d), device=device), n=n)
    return frequencies if dtype is None else astype(frequencies, dtype)
