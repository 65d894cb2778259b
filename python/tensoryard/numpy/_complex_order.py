"""NumPy orders complex numbers by their real parts, and then by their imaginary parts."""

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
