"""Taking a float apart into a fraction and a power of two, and putting it together, exactly."""

from typing import Any

import numpy as np

# A float64's exponent is stored above this many bits of fraction.
_FRACTION_BITS = 52
# The stored exponent of every number from 1/2 to just under 1.
_EXPONENT_OF_HALF = 1022
_EXPONENT_MASK = 0x7FF << _FRACTION_BITS
# Two to this power brings any subnormal number into the normal range.
_LIFT = 54


def frexp(x: Any) -> Any:
    wide = x.astype(np.float64, copy=False)
    is_subnormal = abs(wide) < np.finfo(np.float64).tiny
    bits = np.where(is_subnormal, wide * 2.0**_LIFT, wide)._as(np.int64)
    fraction = (bits & ~_EXPONENT_MASK | _EXPONENT_OF_HALF << _FRACTION_BITS)._as(np.float64)
    exponent = ((bits & _EXPONENT_MASK) >> _FRACTION_BITS).astype(np.int32) - _EXPONENT_OF_HALF
    is_ordinary = np.isfinite(x) & (x != 0)
    return (
        np.where(is_ordinary, fraction.astype(x.dtype, copy=False), x)[()],
        np.where(is_ordinary, np.where(is_subnormal, exponent - _LIFT, exponent), 0)[()],
    )


def ldexp(x: Any, exponent: Any) -> Any:
    if x.dtype != np.float64:
        return x.astype(np.float64) * 2.0 ** np.clip(exponent, -400, 400)
    # One factor could overflow. Of these two, the first leaves a fraction normal, so only the
    # second rounds.
    fraction, own = frexp(x)
    total = np.clip(np.clip(exponent, -4000, 4000) + own, -1100, 1100)
    return fraction * 2.0 ** (total // 2) * 2.0 ** (total - total // 2)
