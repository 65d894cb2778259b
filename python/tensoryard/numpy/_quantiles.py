"""Medians, quantiles and percentiles, with NaN or without."""

import math
from typing import Any

import numpy as np

from tensoryard._errors import InvalidArgumentError
from tensoryard.numpy._conversion import asarray, into, ours
from tensoryard.numpy._creation import full
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._folding import axes_of
from tensoryard.numpy._ndarray import ndarray
from tensoryard.numpy._reductions import inexact
from tensoryard.numpy._registry import UnsupportedError
from tensoryard.numpy._views import moveaxis

# Hyndman and Fan's alpha and beta, for their methods that interpolate.
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
# These pick one of the values, and so keep its dtype.
_PICKING: dict[str, Any] = {
    "lower": lambda count, q: np.floor((count - 1) * q),
    "higher": lambda count, q: np.ceil((count - 1) * q),
    "nearest": lambda count, q: np.rint((count - 1) * q),
    "inverted_cdf": lambda count, q: np.ceil(count * q - 1),
}
# With more ranks than this, one sort is quicker than a selection for each.
_MOST_SELECTED = 16


def _rank(method: str, count: Any, q: Any) -> Any:
    """Where the quantile lies among `count` sorted values, counted from 0."""
    if method in _PICKING:
        return _PICKING[method](count, q)
    if method == "linear":
        return (count - 1) * q
    if method == "midpoint":
        return (np.floor((count - 1) * q) + np.ceil((count - 1) * q)) / 2
    if method not in _PLOTTING_POSITIONS:
        raise UnsupportedError(f"the method {method!r}")
    alpha, beta = _PLOTTING_POSITIONS[method]
    return count * q + (alpha + q * (1 - alpha - beta)) - 1


def _at_ranks(ordered: Any, ranks: Any) -> Any:
    """One rank is a slice, which needs no upload."""
    return (
        ordered[..., ranks[0] : ranks[0] + 1].copy() if len(ranks) == 1 else ordered.take(ranks, -1)
    )


def _neighbours(lines: ndarray, q: Any, method: str, skips_nan: bool) -> tuple[Any, Any, Any]:
    """The values just below and just above each quantile, and the share of the way between them.

    The lines are the last axis, and so are the quantiles in the results.
    """
    length, may_have_nan = lines.shape[-1], lines.dtype.kind not in "biu"
    if skips_nan and may_have_nan:
        count = np.count_nonzero(~np.isnan(lines), axis=-1, keepdims=True)
        rank = np.maximum(np.minimum(_rank(method, count, q), count - 1), 0)
        ordered = np.sort(lines)
        below, above = (
            np.take_along_axis(ordered, bound(rank).astype(np.intp), -1)
            for bound in (np.floor, np.ceil)
        )
        return below, above, rank - np.floor(rank)
    rank = np.clip(_rank(method, length, q), 0, length - 1)
    lower, upper = np.floor(rank).astype(np.intp), np.ceil(rank).astype(np.intp)
    wanted = np.union1d(lower, upper)
    ordered = np.partition(lines, wanted) if len(wanted) <= _MOST_SELECTED else np.sort(lines)
    below, above = _at_ranks(ordered, lower), _at_ranks(ordered, upper)
    if may_have_nan:
        below = np.where(np.isnan(lines).any(-1, keepdims=True), np.nan, below)
    return below, above, asarray(rank - lower, device=lines.device)


def _quantiles(a: Any, q: Any, axis: Any, keepdims: bool, method: str, skips_nan: bool) -> Any:
    """The method "median" takes the mean of the two values in the middle."""
    x, shares = ours(a), np.asarray(q)
    if x.dtype.kind == "c" or (x.dtype.kind == "b" and method != "median"):
        raise UnsupportedError(f"quantiles of {x.dtype}")
    if not np.all((shares >= 0) & (shares <= 1)):
        raise InvalidArgumentError(f"quantiles must be from 0 to 1, and percentiles to 100: {q}")
    if method == "linear" and shares.dtype.kind in "biu":
        # These are the least and the largest value, which keep their dtype.
        method = "lower"
    axes = axes_of(axis, x.ndim)
    kept = [extent for each, extent in enumerate(x.shape) if each not in axes]
    length = math.prod([x.shape[each] for each in axes])
    lines = moveaxis(x, axes, range(-len(axes), 0)).reshape(*kept, length)
    dtype = np.result_type(inexact(x).dtype, q if type(q) in (int, float) else shares.dtype)
    if length == 0:
        found = full((*kept, shares.size), np.nan, dtype)
    else:
        flat, rule = shares.ravel().astype(np.float64), "linear" if method == "median" else method
        found, above, share = _neighbours(lines, flat, rule, skips_nan)
        if method not in _PICKING:
            below, above, share = (each.astype(dtype) for each in (found, above, share))
            found = _between(below, above, share, is_median=method == "median")
    shape = [1 if each in axes else extent for each, extent in enumerate(x.shape)]
    return moveaxis(found, -1, 0).reshape((*shares.shape, *(shape if keepdims else kept)))[()]


def _between(below: Any, above: Any, share: Any, is_median: bool) -> Any:
    if is_median:
        return np.stack([below, above]).mean(0)
    # Going from the nearer end keeps the results in order, and exact at both ends.
    gap = above - below
    between = np.where(share < 0.5, below + gap * share, above - gap * (1 - share))
    return np.where(below == above, below, between)


def _median(name: str, skips_nan: bool) -> Any:
    def function(
        a: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        keepdims: bool = False,
    ) -> Any:
        return into(out, _quantiles(a, 0.5, axis, keepdims, "median", skips_nan))

    return mirror(function, name)


def _quantile(name: str, whole: int, skips_nan: bool) -> Any:
    def function(
        a: Any,
        q: Any,
        axis: Any = None,
        out: Any = None,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Any:
        if method == "median":
            raise UnsupportedError("NumPy names its methods")
        shares = q if type(q) in (int, float) else np.asarray(q)
        shares = shares if whole == 1 else shares / whole
        return into(out, _quantiles(a, shares, axis, keepdims, method, skips_nan))

    return mirror(function, name)


median = _median("median", skips_nan=False)
nanmedian = _median("nanmedian", skips_nan=True)
quantile = _quantile("quantile", 1, skips_nan=False)
nanquantile = _quantile("nanquantile", 1, skips_nan=True)
percentile = _quantile("percentile", 100, skips_nan=False)
nanpercentile = _quantile("nanpercentile", 100, skips_nan=True)
