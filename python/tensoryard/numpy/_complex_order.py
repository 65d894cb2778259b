"""NumPy orders complex numbers by their real parts, and then by their imaginary parts."""

from collections.abc import Callable
from typing import Any

import numpy as np


def complex_leaders(op: str, x: Any, axis: int | None) -> Any:
    """Flags the elements that are the "max" or "min" of their lines, or a line's NaNs if any."""
    extreme, loser = (np.max, -np.inf) if op == "max" else (np.min, np.inf)
    is_nan = np.isnan(x)
    # No number equals the extreme of a line that has NaN.
    real = np.where(is_nan, np.nan, x.real)
    ties = real == extreme(real, axis, keepdims=True)
    return is_nan | ties & (x.imag == extreme(np.where(ties, x.imag, loser), axis, keepdims=True))


def _precedes(a: Any, b: Any, breaks_tie: np.ufunc) -> Any:
    """False if either has a NaN."""
    has_no_nan = (a.imag == a.imag) & (b.imag == b.imag)
    return (a.real < b.real) & has_no_nan | (a.real == b.real) & breaks_tie(a.imag, b.imag)


COMPLEX_ORDERINGS: dict[np.ufunc, Callable[..., Any]] = {
    np.less: lambda a, b: _precedes(a, b, np.less),
    np.less_equal: lambda a, b: _precedes(a, b, np.less_equal),
    np.greater: lambda a, b: np.less(b, a),
    np.greater_equal: lambda a, b: np.less_equal(b, a),
    np.maximum: lambda a, b: np.where(np.isnan(a) | (b <= a), a, b),
    np.minimum: lambda a, b: np.where(np.isnan(a) | (a <= b), a, b),
    np.fmax: lambda a, b: np.where(np.isnan(b) | (b <= a), a, b),
    np.fmin: lambda a, b: np.where(np.isnan(b) | (a <= b), a, b),
}
