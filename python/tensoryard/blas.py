"""BLAS by its own names, for real and complex vectors. Each returns what BLAS would overwrite."""

from tensoryard._arrays._array import Array
from tensoryard._arrays._hiding import public_names
from tensoryard._functions._ops import Operand, call, dot, gemv, one

__all__ = [
    "asum", "axpy", "copy", "dot", "dotc", "gemv", "ger", "gerc", "geru", "iamax", "nrm2", "scal",
    "spr", "swap", "tpmv",
]  # fmt: skip
__dir__ = public_names(__name__)


def scal(alpha: complex, x: Operand, /) -> Array:
    """alpha * x.

    >>> print(ty.blas.scal(2, [1.0, 2.0]))
    [2. 4.]
    """
    return one("scal", x, alpha=alpha)


def axpy(alpha: complex, x: Operand, y: Operand, /) -> Array:
    """alpha * x + y.

    >>> print(ty.blas.axpy(2, [1.0, 2.0], [10.0, 10.0]))
    [12. 14.]
    """
    return one("axpy", x, y, alpha=alpha)


def copy(x: Operand, /) -> Array:
    """A dense copy, which does not keep a view's source in memory.

    >>> print(ty.blas.copy(ty.arange(1000)[:3]))
    [0 1 2]
    """
    return one("copy", x)


def swap(x: Operand, y: Operand, /) -> tuple[Array, Array]:
    """y and x, which must have one shape.

    >>> print(*ty.blas.swap([1.0, 2.0], [3.0, 4.0]))
    [3. 4.] [1. 2.]
    """
    first, second = call("swap", x, y)
    return first, second


def asum(x: Operand, /) -> Array:
    """The sum of the magnitudes of the real and imaginary parts.

    >>> print(ty.blas.asum([3 - 4j, -1]))
    8.0
    """
    return one("asum", x)


def nrm2(x: Operand, /) -> Array:
    """The Euclidean norm, without overflow on the way.

    >>> print(ty.blas.nrm2([3.0, 4.0]))
    5.0
    """
    return one("nrm2", x)


def iamax(x: Operand, /) -> Array:
    """The index of the first largest term of `asum`. It counts from 0.

    >>> print(ty.blas.iamax([1.0, -5.0, 3.0]))
    1
    """
    return one("iamax", x)


def dotc(x: Operand, y: Operand, /) -> Array:
    """The dot product of the conjugate of x, and y.

    >>> print(ty.blas.dotc([1 + 2j], [3 + 1j]))
    (5-5j)
    """
    return one("dotc", x, y)


def ger(alpha: complex, x: Operand, y: Operand, a: Operand | None = None, /) -> Array:
    """alpha * outer(x, y) + a.

    >>> print(ty.blas.ger(2, [1.0, 2.0], [3.0, 4.0]))
    [[ 6.  8.]
     [12. 16.]]
    """
    return one("ger", x, y, *([] if a is None else [a]), alpha=alpha)


def geru(alpha: complex, x: Operand, y: Operand, a: Operand | None = None, /) -> Array:
    """As `ger`, by the name that BLAS gives it for complex vectors.

    >>> print(ty.blas.geru(1, [2 + 0j], [1 + 1j]))
    [[2.+2.j]]
    """
    return one("geru", x, y, *([] if a is None else [a]), alpha=alpha)


def gerc(alpha: complex, x: Operand, y: Operand, a: Operand | None = None, /) -> Array:
    """As ger, with y conjugated.

    >>> print(ty.blas.gerc(1, [2 + 0j], [1 + 1j]))
    [[2.-2.j]]
    """
    return one("gerc", x, y, *([] if a is None else [a]), alpha=alpha)


def spr(alpha: complex, x: Operand, packed: Operand, /, *, lower: bool = False) -> Array:
    """alpha * outer(x, x) + a, for a symmetric a whose triangle is packed by columns.

    >>> print(ty.blas.spr(1, [1.0, 2.0], ty.zeros(3)))
    [1. 2. 4.]
    """
    return one("spr", x, packed, alpha=alpha, lower=lower)


def tpmv(
    packed: Operand,
    x: Operand,
    /,
    *,
    lower: bool = False,
    trans: bool = False,
    conjugate: bool = False,
    unit_diagonal: bool = False,
) -> Array:
    """A triangular matrix, packed by columns, times x.

    >>> print(ty.blas.tpmv([1.0, 2.0, 3.0], [10.0, 1.0]))
    [12.  3.]
    """
    return one(
        "tpmv",
        packed,
        x,
        lower=lower,
        trans=trans,
        conjugate=conjugate,
        unit_diagonal=unit_diagonal,
    )
