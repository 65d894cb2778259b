"""Histograms and covariances."""

import math
import operator
from typing import Any

import numpy as np

from tensoryard._errors import InvalidArgumentError
from tensoryard._functions._ops import one
from tensoryard.numpy._conversion import array, asarray, ours, read
from tensoryard.numpy._creation import zeros
from tensoryard.numpy._dispatch import mirror
from tensoryard.numpy._ndarray import holding, ndarray
from tensoryard.numpy._registry import UnsupportedError


def _ends(x: ndarray) -> Any:
    """The least and the greatest value, in one round trip."""
    return np.stack([x.min(), x.max()]).numpy() if x.size else np.empty(0, x.dtype)  # type: ignore[attr-defined]


@mirror
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    values = ours(x) if np.size(x) else zeros(np.shape(x), np.intp)
    if values.ndim != 1 or (weights is not None and np.shape(weights) != values.shape):
        raise InvalidArgumentError(f"bincount takes vectors of one length, got {values.shape}")
    # The daemon counts narrow integers as they are.
    if values.dtype.kind not in "iu" or values.dtype == np.uint64:
        values = values.astype(np.intp, casting="safe" if values.dtype.kind != "u" else "unsafe")
    ends = _ends(values)
    if min(operator.index(minlength), int(ends.min(initial=0))) < 0:
        raise InvalidArgumentError("bincount takes no negative value or length")
    length = max(minlength, max(ends.tolist(), default=-1) + 1)
    extra = [] if weights is None else [read(ours(weights).astype(np.float64, casting="safe"))]
    return holding(one("bincount", values._read(), *extra, length=length))


def _edges(x: ndarray, bins: Any, limits: Any) -> Any:
    """As a NumPy array. NumPy needs only the ends of the data to choose them."""
    if isinstance(bins, str):
        raise UnsupportedError("estimating the number of bins")
    bins = np.asarray(bins)
    ends = _ends(x) if bins.ndim == 0 and limits is None else np.empty(0, x.dtype)
    limits = (
        None
        if limits is None
        else [np.asarray(each)[()] if isinstance(each, ndarray) else each for each in limits]
    )
    return np.histogram_bin_edges(ends, bins if bins.ndim else bins[()], limits)


@mirror
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Any:
    return asarray(_edges(ours(a), bins, range))


@mirror
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    x = ours(a)
    x = x.astype(np.uint8) if x.dtype == bool else x
    if weights is not None and (weights := ours(weights)).shape != x.shape:
        raise InvalidArgumentError(f"the weights have shape {weights.shape}, and not {x.shape}")
    edges = asarray(_edges(x, bins, range), device=x.device)
    if weights is None:
        counts = holding(one("histogram", x._read(), read(edges)))
    else:
        sums = holding(one("histogram", x._read(), read(edges), read(weights)))
        counts = sums.astype(weights.dtype, copy=False)
    return (counts / np.diff(edges).astype(float) / counts.sum() if density else counts), edges


@mirror
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    is_table = getattr(sample, "ndim", None) == 2
    columns = ours(sample).T if is_table else np.atleast_2d(ours(sample))
    counts = bins if hasattr(bins, "__len__") else [bins] * len(columns)
    limits = [None] * len(columns) if range is None else range
    if not len(counts) == len(limits) == len(columns):
        raise InvalidArgumentError(f"each of the {len(columns)} axes needs its bins and its range")
    # Each axis has a bin more at either end, for the values outside.
    edges, number = [], 0
    for column, count, limit in zip(columns, counts, limits, strict=True):
        edges.append(own := asarray(_edges(column, count, limit)))
        place = own.searchsorted(column, "right") - (column == own[-1])
        number = number * (len(own) + 1) + place
    shape = [len(own) + 1 for own in edges]
    sums = bincount(number, weights, math.prod(shape)).reshape(shape)
    sums = sums[(slice(1, -1),) * len(shape)].astype(float)
    if density:
        sums = sums / sums.sum() / math.prod(np.ix_(*map(np.diff, edges)))
    return sums, edges


@mirror
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    if hasattr(bins, "__len__") and len(bins) not in (1, 2):
        bins = [bins, bins]
    counts, edges = histogramdd([x, y], bins, range, density, weights)
    return counts, *edges


@mirror
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    edges, side = ours(bins), "left" if right else "right"
    if (edges[1:] >= edges[:-1]).all():
        return edges.searchsorted(x, side)
    if (edges[1:] <= edges[:-1]).all():
        return len(edges) - edges[::-1].searchsorted(x, side)
    raise InvalidArgumentError("bins must be monotonically increasing or decreasing")


def _variables(table: Any, are_rows: bool) -> Any:
    if (x := ours(table)).ndim > 2:
        raise InvalidArgumentError(f"the data may have at most 2 axes, got shape {x.shape}")
    return x.T if x.ndim == 2 and not are_rows else array(x, copy=None, ndmin=2)


def _observation_weights(weights: Any, count: int) -> Any:
    given = asarray(weights, np.float64)
    if given.shape != (count,):
        raise RuntimeError(f"{count} observations need as many weights, got shape {given.shape}")
    if (given < 0).any():
        raise InvalidArgumentError("weights cannot be negative")
    return given


@mirror
def cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    parts = [_variables(each, rowvar) for each in (m, y) if each is not None]
    if dtype is None:
        dtype = np.result_type(*[each.dtype for each in parts], np.float64)
    x = (np.concatenate(parts) if y is not None else parts[0]).astype(dtype, copy=False)
    count, ddof = x.shape[1], int(not bias) if ddof is None else ddof
    if fweights is None and aweights is None:
        centred = weighted = x - x.mean(1, keepdims=True)
        freedom: Any = max(count - ddof, 0)
    else:
        frequency, trust = (
            1 if each is None else _observation_weights(each, count)
            for each in (fweights, aweights)
        )
        weights = frequency * trust
        total = np.sum(weights)
        centred = x - (x @ weights / total)[:, None]
        weighted = centred * weights
        freedom = np.maximum(total - ddof * np.sum(weights * trust) / total, 0)
    return (centred @ weighted.T.conj() / freedom).astype(dtype, copy=False).squeeze()


@mirror
def corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    covariance = cov(x, y, rowvar, dtype=dtype)
    if covariance.ndim == 0:
        return covariance / covariance
    spread = np.sqrt(covariance.diagonal().real)
    scaled = covariance / spread[:, None] / spread
    # Rounding can leave a value just beyond 1.
    for part in (scaled.real, scaled.imag) if scaled.dtype.kind == "c" else (scaled,):
        part.clip(-1, 1, out=part)
    return scaled
