"""BLAS by its own names, for real and complex vectors. Each returns what BLAS would overwrite."""

from tensoryard._array import Array
from tensoryard._ops import Operand, call, dot, gemv, one

__all__ = [
    "asum", "axpy", "copy", "dot", "dotc", "gemv", "ger", "gerc", "geru", "iamax", "nrm2", "scal",
    "spr", "swap", "tpmv",
]  # fmt: skip


def scal(alpha: complex, x: Operand, /) -> Array:
    return one("scal", x, alpha=alpha)


def axpy(alpha: complex, x: Operand, y: Operand, /) -> Array:
    return one("axpy", x, y, alpha=alpha)


def copy(x: Operand, /) -> Array:
    """A dense copy, which does not keep a view's source in memory."""
    return one("copy", x)


def swap(x: Operand, y: Operand, /) -> tuple[Array, Array]:
    first, second = call("swap", x, y)
    return first, second


def asum(x: Operand, /) -> Array:
    """The sum of the magnitudes of the real and imaginary parts."""
    return one("asum", x)


def nrm2(x: Operand, /) -> Array:
    return one("nrm2", x)


def iamax(x: Operand, /) -> Array:
    """Counts from 0."""
    return one("iamax", x)


def dotc(x: Operand, y: Operand, /) -> Array:
    return one("dotc", x, y)


def ger(alpha: complex, x: Operand, y: Operand, a: Operand | None = None, /) -> Array:
    """alpha * outer(x, y) + a."""
    return one("ger", x, y, *([] if a is None else [a]), alpha=alpha)


def geru(alpha: complex, x: Operand, y: Operand, a: Operand | None = None, /) -> Array:
    """As ger."""
    return one("geru", x, y, *([] if a is None else [a]), alpha=alpha)


def gerc(alpha: complex, x: Operand, y: Operand, a: Operand | None = None, /) -> Array:
    """As ger, with y conjugated."""
    return one("gerc", x, y, *([] if a is None else [a]), alpha=alpha)


def spr(alpha: complex, x: Operand, packed: Operand, /, *, lower: bool = False) -> Array:
    """alpha * outer(x, x) + a, for a symmetric a whose triangle is packed by columns."""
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
    """A triangular matrix, packed by columns, times x."""
    return one(
        "tpmv",
        packed,
        x,
        lower=lower,
        trans=trans,
        conjugate=conjugate,
        unit_diagonal=unit_diagonal,
    )
