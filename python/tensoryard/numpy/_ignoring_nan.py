"""The reductions that leave NaN out. Those of order are with the quantiles."""

from typing import Any

import numpy as np

from tensoryard._errors import InvalidArgumentError
from tensoryard.numpy import _reductions
from tensoryard.numpy._conversion import into, ours
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._ndarray import ndarray


def _replaced(a: Any, value: float) -> Any:
    x = ours(a)
    return np.where(np.isnan(x), value, x) if x.dtype.kind not in "biu" else x


def _present(x: ndarray, where: Any) -> Any:
    return ~np.isnan(x) if where is True else ~np.isnan(x) & where


def _total(name: str, total: Any, neutral: int) -> Any:
    def function(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = True,
    ) -> Any:
        return total(_replaced(a, neutral), axis, dtype, out, keepdims, initial, where)

    return mirror(function, name)


nansum = _total("nansum", _reductions.sum, 0)
nanprod = _total("nanprod", _reductions.prod, 1)


@mirror
def nancumsum(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    return _reductions.cumsum(_replaced(a, 0), axis, dtype, out)


@mirror
def nancumprod(a: Any, axis: int | None = None, dtype: Any = None, out: Any = None) -> Any:
    return _reductions.cumprod(_replaced(a, 1), axis, dtype, out)


nanmax = _reductions.extremum("nanmax", np.fmax)
nanmin = _reductions.extremum("nanmin", np.fmin)


def _place(name: str, place_of: Any, loser: float) -> Any:
    def function(a: Any, axis: Any = None, out: Any = None, *, keepdims: bool = False) -> Any:
        x = ours(a)
        if x.size and np.isnan(x).all(axis).any():
            raise InvalidArgumentError("All-NaN slice encountered")
        return place_of(_replaced(x, loser), axis, out, keepdims=keepdims)

    return mirror(function, name)


nanargmax = _place("nanargmax", _reductions.argmax, -np.inf)
nanargmin = _place("nanargmin", _reductions.argmin, np.inf)


@mirror
def nanmean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: bool = False,
    *,
    where: Any = True,
) -> Any:
    x = ours(a)
    return _reductions.mean(x, axis, dtype, out, keepdims, where=_present(x, where))


def _spread(name: str, spread: Any) -> Any:
    def function(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        out: Any = None,
        ddof: float = 0,
        keepdims: bool = False,
        *,
        where: Any = True,
        mean: Any = None,
        correction: float | None = None,
    ) -> Any:
        x, taken = ours(a), _reductions.degrees_taken(ddof, correction)
        present = _present(x, where)
        found = spread(x, axis, dtype, None, taken, keepdims, where=present, mean=mean)
        is_defined = _reductions.count_nonzero(present, axis, keepdims=keepdims) > taken
        return into(out, np.where(is_defined, found, np.nan)[()])

    return mirror(function, name)


nanvar = _spread("nanvar", _reductions.var)
nanstd = _spread("nanstd", _reductions.std)
