"""Functions on each element that are not ufuncs in NumPy, and comparisons of whole arrays."""

import operator
from typing import Any

import numpy as np

from tensoryard.numpy._components import complex_from
from tensoryard.numpy._conversion import into, ours
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._ndarray import ndarray
from tensoryard.numpy._reductions import inexact
from tensoryard.numpy._registry import UnsupportedError


def _binding(bound: Any, x: ndarray, is_upper: bool) -> Any:
    """A Python integer beyond the range of an integer dtype bounds nothing on that side."""
    if type(bound) is not int or x.dtype.kind not in "iu":
        return bound
    limits = np.iinfo(x.dtype)
    return min(bound, limits.max) if is_upper else max(bound, limits.min)


@mirror
def clip(
    a: Any,
    min: Any = None,
    max: Any = None,
    out: Any = None,
    *,
    a_min: Any = None,
    a_max: Any = None,
) -> Any:
    x = ours(a)
    low, high = (min if a_min is None else a_min), (max if a_max is None else a_max)
    low = _binding(low, x, is_upper=False)
    if high is None:
        return into(out, x.copy()) if low is None else np.maximum(x, low, out=out)
    raised = x if low is None else np.maximum(x, low)
    return np.minimum(raised, _binding(high, raised, is_upper=True), out=out)


def _rounded(x: Any, decimals: int) -> Any:
    if x.dtype.kind == "c":
        return complex_from(_rounded(x.real, decimals), _rounded(x.imag, decimals))
    scale = 10.0 ** abs(decimals)
    return np.rint(x * scale) / scale if decimals > 0 else np.rint(x / scale) * scale


def _rounding(name: str) -> Any:
    def function(a: Any, decimals: int = 0, out: Any = None) -> Any:
        x = ours(a)
        if x.dtype.kind in "iu" and operator.index(decimals) >= 0:
            return into(out, x.copy("K"))
        if decimals == 0:
            return np.rint(x, out=out)
        return into(out, _rounded(x, decimals).astype(x.dtype, copy=False)[()])

    return mirror(function, name)


round = _rounding("round")
around = _rounding("around")


@mirror
def fix(x: Any, out: Any = None) -> Any:
    return np.trunc(ours(x), out=out)


@mirror
def angle(z: Any, deg: bool = False) -> Any:
    x = ours(z)
    radians = np.arctan2(x.imag if x.dtype.kind == "c" else 0, x.real)
    return radians * (180 / np.pi) if deg else radians


@mirror
def sinc(x: Any) -> Any:
    turned = np.pi * inexact(x)
    return np.where(turned == 0, 1, np.sin(turned) / turned)[()]


def _finite(x: Any, nan: Any, posinf: Any, neginf: Any) -> Any:
    largest = float(np.finfo(x.dtype).max)
    if posinf is None and neginf is None:
        finite = np.clip(x, -largest, largest)
    else:
        finite = np.where(x == np.inf, largest if posinf is None else posinf, x)
        finite = np.where(x == -np.inf, -largest if neginf is None else neginf, finite)
    return np.where(np.isnan(x), nan, finite).astype(x.dtype, copy=False)


@mirror
def nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    if not copy and isinstance(x, np.ndarray):
        raise UnsupportedError("NumPy itself writes to an array of its own")
    # The view leaves a scalar as it is.
    values = ours(x) if np.ndim(x) else ours(x)[...]
    if values.dtype.kind in "biu":
        finite = values.copy("K") if copy else values
    elif values.dtype.kind == "c":
        finite = complex_from(
            *[_finite(part, nan, posinf, neginf) for part in (values.real, values.imag)]
        )
    else:
        finite = _finite(values, nan, posinf, neginf)
    if not copy and finite is not values:
        values[...] = finite
        finite = values
    return finite if finite.ndim else finite[()]


def _real_only(x: Any) -> ndarray:
    if (values := ours(x)).dtype.kind == "c":
        raise TypeError("a complex infinity has no sign")
    return values


@mirror
def isposinf(x: Any, out: Any = None) -> Any:
    return np.equal(_real_only(x), np.inf, out=out)


@mirror
def isneginf(x: Any, out: Any = None) -> Any:
    return np.equal(_real_only(x), -np.inf, out=out)


@mirror
def isreal(x: Any) -> Any:
    return ours(x).imag == 0


@mirror
def iscomplex(x: Any) -> Any:
    return ours(x).imag != 0


@mirror
def real_if_close(a: Any, tol: float = 100) -> Any:
    x = ours(a)
    if x.dtype.kind != "c":
        return x
    bound = tol * np.finfo(x.dtype).eps if tol > 1 else tol
    return x.real if (abs(x.imag) < bound).all() else x


@mirror
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    x, y = (each if type(each) in (int, float, complex) else ours(each) for each in (a, b))
    y = y * 1.0 if not isinstance(y, ndarray) else inexact(y)
    with np.errstate(invalid="ignore"):
        is_close = (abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y) | (x == y)
    return is_close | (np.isnan(x) & np.isnan(y)) if equal_nan else is_close


@mirror
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


@mirror
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    x, y = ours(a1), ours(a2)
    if x.shape != y.shape:
        return False
    return bool(np.all((x == y) | (np.isnan(x) & np.isnan(y)) if equal_nan else x == y))


@mirror
def array_equiv(a1: Any, a2: Any) -> bool:
    x, y = ours(a1), ours(a2)
    pairs = zip(reversed(x.shape), reversed(y.shape), strict=False)
    return all(m == n or 1 in (m, n) for m, n in pairs) and bool(np.all(x == y))
