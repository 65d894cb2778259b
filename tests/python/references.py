"""What each op that fuses or gives a view should give, by NumPy, and how far it may be from that.

A reference takes an op's operands and attributes, and gives a Bounded. Floats are computed in long
double. A bound counts roundings of the result's dtype.
"""

from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
import scipy.special

import tensoryard as ty
from harness import epsilon

# The most roundings that any real function, or any complex one by its modulus, may be off.
REAL_ROUNDINGS = 4
COMPLEX_ROUNDINGS = 8


class Bounded(NamedTuple):
    values: Any
    roundings: Any = 0
    # What a rounding is relative to, if that is not the value itself.
    scale: Any = None
    # Where there is no one right answer.
    excused: Any = False


def is_float(dtype):
    return dtype.kind not in "biu"


def widened(x):
    if x.dtype.kind == "c":
        return x.astype(np.clongdouble)
    return x.astype(np.float64).astype(np.longdouble) if is_float(x.dtype) else x


def as_float(x):
    return widened(x) if is_float(x.dtype) else x.astype(np.float64).astype(np.longdouble)


def converted(x, dtype):
    if not is_float(x.dtype) or dtype.kind == "b" or is_float(dtype):
        return (x != 0) if dtype.kind == "b" else x.astype(dtype)
    limits = np.iinfo(dtype)
    return np.clip(np.nan_to_num(np.trunc(widened(x))), limits.min, limits.max).astype(dtype)


def _promoted(operands):
    dtype = ty.result_type(*(x.dtype for x in operands))
    if dtype.kind == "c":
        return [as_float(x).astype(np.clongdouble) for x in operands]
    if is_float(dtype):
        return [widened(x) if is_float(x.dtype) else as_float(x) for x in operands]
    return [x.astype(dtype) for x in operands]


def _not_finite(*arrays):
    return np.logical_or.reduce(np.broadcast_arrays(*(~np.isfinite(x) for x in arrays)))


def _function(name):
    def reference(*operands, dtype):
        if name.startswith("logical") or (
            dtype.kind == "b"
            and not is_float(operands[0].dtype)
            and not is_float(operands[-1].dtype)
        ):
            return Bounded(getattr(np, name)(*operands))
        wide = _promoted(operands)
        if is_float(dtype):
            wide = [x if is_float(x.dtype) else as_float(x) for x in wide]
        values = getattr(np, name)(*wide)
        if not is_float(dtype):
            return Bounded(values)
        if wide[0].dtype.kind == "c":
            return _of_complex(name, wide, values, dtype)
        if name == "floor_divide":  # On infinities, NumPy departs from the standard.
            values = np.where(_not_finite(*wide), np.floor(np.divide(*wide)), values)
        scale = np.maximum(abs(values), 1) if name == "logaddexp" else None
        return Bounded(values, REAL_ROUNDINGS, scale)

    return reference


def _of_complex(name, wide, values, dtype):
    excused = _not_finite(*wide, values.astype(dtype), abs(values).astype(ty.finfo(dtype).dtype))
    z = wide[0]
    if name == "log1p":  # NumPy adds the 1 first.
        small = np.log1p(z.real * (2 + z.real) + z.imag**2) / 2 + 1j * values.imag
        values = np.where(abs(z) < 0.5, small, values)
    if name != "pow":
        return Bounded(values, COMPLEX_ROUNDINGS, excused=excused)
    # An error in the logarithm is multiplied by the exponent.
    growth = 1 + abs(wide[1]) * (1 + abs(np.log(z)))
    excused |= (z == 0) | ~(growth * epsilon(dtype) < 1e-3)
    return Bounded(values, COMPLEX_ROUNDINGS * growth, excused=excused)


def _pow(a, b, *, dtype):
    if is_float(dtype):
        return _function("pow")(a, b, dtype=dtype)
    # Only 1 and -1 can have been raised to a negative power.
    return Bounded(np.pow(a.astype(dtype), np.where(b < 0, b & 1, b).astype(dtype)))


def _axes(x, axes):
    return tuple(range(x.ndim)) if axes is None else tuple(axes)


def _reduction(reference):
    def reduce(x, *, dtype, axes=None, keepdims=False, **settings):
        over = {"axis": _axes(x, axes), "keepdims": keepdims}
        terms = as_float(x) if is_float(dtype) else widened(x)
        bounded = reference(terms, over, dtype, **settings)
        if x.dtype.kind != "c":
            return bounded
        return bounded._replace(excused=bounded.excused | np.any(~np.isfinite(x), **over))

    return reduce


def _octaves(x):
    """How far each size is from 1, but for zeros."""
    return abs(np.log2(np.where(x == 0, 1, abs(x))))


def _sum(x, over, dtype):
    if not is_float(dtype):
        return Bounded(np.sum(x, dtype=dtype, **over))
    return Bounded(np.sum(x, **over), 16, np.sum(abs(x), **over))


def _prod(x, over, dtype):
    if not is_float(dtype):
        return Bounded(np.prod(x, dtype=dtype, **over))
    # Even long double has too little range for some.
    leaves_range = np.sum(_octaves(x), **over) > 16000
    values = np.prod(x, **over)
    overflows = (dtype.kind == "c") & ~np.isfinite(values.astype(dtype))
    return Bounded(values, 2 * x.size, excused=leaves_range | overflows)


def _spread(root):
    def reference(x, over, dtype):
        first = x[tuple(slice(1 if axis in over["axis"] else None) for axis in range(x.ndim))]
        variance = np.var(x - first, **over)
        return Bounded(np.sqrt(variance) if root else variance, 16)

    return reference


def _norm(x, over, dtype, ord=2.0):
    if np.isinf(ord):
        return Bounded(np.max(abs(x), **over), 4)
    return Bounded(np.sum(abs(x) ** ord, **over) ** (1 / np.longdouble(ord)), 16)


def _logsumexp(x, over, dtype):
    return Bounded(np.logaddexp.reduce(x, **over), 16, np.maximum(abs(np.max(x, **over)), 1))


def _erf(x, *, dtype):
    """SciPy's has only double precision, and so takes up part of the bound."""
    return Bounded(scipy.special.erf(x.astype(np.float64)), REAL_ROUNDINGS)


def _running(name):
    def reference(x, *, dtype, axis):
        if not is_float(dtype):
            return Bounded(getattr(np, name)(x, axis=axis, dtype=dtype))
        wide = widened(x)
        values = getattr(np, name)(wide, axis=axis)
        excused = np.logical_or.accumulate(_not_finite(values.astype(dtype)), axis) & (
            x.dtype.kind == "c"
        )
        if name == "cumsum":
            return Bounded(values, x.shape[axis], np.cumsum(abs(wide), axis), excused)
        excused |= np.cumsum(_octaves(wide), axis) > 16000
        return Bounded(values, 2 * x.shape[axis], excused=excused)

    return reference


def _vecdot(x, y, *, dtype):
    x, y = _promoted([x, y])
    if not is_float(dtype):
        return Bounded(np.sum(x * y, axis=-1, dtype=dtype))
    scale = np.sum(abs(x * y), axis=-1)
    # Products follow BLAS, in which a term may overflow or underflow.
    limits = ml_dtypes.finfo(dtype)
    tiny = x.shape[-1] * float(limits.smallest_normal)
    return Bounded(np.sum(x.conj() * y, axis=-1), 16, scale + tiny, ~(scale < float(limits.max)))


def _slices(starts, stops, steps):
    return tuple(
        a if step == 0 else slice(a, b, step)
        for a, b, step in zip(starts, stops, steps, strict=True)
    )


def _assign_slice(x, values, *, dtype, **where):
    result = x.copy()
    result[_slices(**where)] = converted(values, dtype)
    return Bounded(result, 1 if dtype != values.dtype else 0)


def _numbers(shape, strides, offset):
    """The row-major number of each element of a strided view."""
    steps = np.moveaxis(np.indices(shape), 0, -1) * np.array(strides, int)
    return offset + steps.sum(axis=-1)


def _assign_strided(x, values, *, dtype, **layout):
    result = x.copy()
    result.reshape(-1)[_numbers(**layout)] = converted(values, dtype)
    return Bounded(result, 1 if dtype != values.dtype else 0)


def _clip(x, low, high, *, dtype):
    def bound(y):
        if is_float(dtype) or is_float(y.dtype) or dtype.kind == "b":
            return widened(converted(y, dtype))
        return np.clip(y.astype(object), np.iinfo(dtype).min, np.iinfo(dtype).max, dtype=object)

    low, high = (np.array(bound(y), widened(x).dtype) for y in (low, high))
    return Bounded(np.minimum(np.maximum(widened(x), low), high), 1)


def _blas_magnitudes(x):
    return (
        abs(as_float(x).real) + abs(as_float(x).imag)
        if is_float(x.dtype)
        else abs(x.astype(object))
    )


def _exactly(function):
    return lambda *operands, dtype, **settings: Bounded(function(*operands, **settings))


FUNCTIONS = """abs acos acosh add asin asinh atan atan2 atanh bitwise_and bitwise_invert
bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor cbrt ceil conj copysign cos cosh
divide equal exp exp2 expm1 floor floor_divide fmax fmin gcd greater greater_equal hypot imag
isfinite isinf isnan less less_equal log log10 log1p log2 logaddexp logical_and logical_not
logical_or logical_xor maximum minimum multiply negative not_equal positive real reciprocal
remainder round sign signbit sin sinh sqrt square subtract tan tanh trunc"""

REFERENCES = {
    **{name: _function(name) for name in FUNCTIONS.split()},
    "pow": _pow,
    "erf": _erf,
    "bitwise_count": lambda x, dtype: Bounded(np.bitwise_count(x).astype(dtype)),
    "nextafter": lambda a, b, dtype: Bounded(np.nextafter(a.astype(dtype), b.astype(dtype))),
    "where": lambda c, a, b, dtype: Bounded(np.where(c != 0, *_promoted([a, b]))),
    "clip": _clip,
    # ml_dtypes rounds twice on the way from 64 bits.
    "convert": lambda x, dtype: Bounded(converted(x, dtype), 1),
    "copy": lambda x, dtype: Bounded(x),
    "scal": lambda x, dtype: Bounded(x),
    "axpy": _function("add"),
    "sum": _reduction(_sum),
    "prod": _reduction(_prod),
    "mean": _reduction(lambda x, over, _: Bounded(np.mean(x, **over), 16, np.mean(abs(x), **over))),
    "var": _reduction(_spread(root=False)),
    "std": _reduction(_spread(root=True)),
    "logsumexp": _reduction(_logsumexp),
    "vector_norm": _reduction(_norm),
    "nrm2": _reduction(_norm),
    "matrix_norm": lambda x, dtype: _reduction(_norm)(x, dtype=dtype, axes=(-2, -1)),
    "asum": lambda x, dtype: Bounded(
        np.sum(_blas_magnitudes(x))
        if is_float(dtype)
        else np.array(sum(np.ravel(_blas_magnitudes(x)).tolist()) % 2**64, np.uint64).astype(dtype),
        16,
    ),
    "iamax": lambda x, dtype: Bounded(np.argmax(_blas_magnitudes(x)), excused=x.dtype.kind == "c"),
    **{
        name: _reduction(lambda x, over, _, name=name: Bounded(getattr(np, name)(x, **over)))
        for name in ["max", "min", "all", "any", "count_nonzero"]
    },
    "nanmax": _reduction(lambda x, over, _: Bounded(np.fmax.reduce(x, **over))),
    "nanmin": _reduction(lambda x, over, _: Bounded(np.fmin.reduce(x, **over))),
    "argmax": _exactly(lambda x, **settings: np.argmax(widened(x), **settings)),
    "argmin": _exactly(lambda x, **settings: np.argmin(widened(x), **settings)),
    "cumulative_sum": _running("cumsum"),
    "cumulative_prod": _running("cumprod"),
    "vecdot": _vecdot,
    "assign_slice": _assign_slice,
    "slice": _exactly(lambda x, **where: x[_slices(**where)]),
    "assign_strided": _assign_strided,
    "strided": _exactly(lambda x, **layout: x.reshape(-1)[_numbers(**layout)]),
    "reshape": _exactly(lambda x, shape: x.reshape(shape)),
    "broadcast_to": _exactly(np.broadcast_to),
    "permute_dims": _exactly(np.permute_dims),
    "moveaxis": _exactly(np.moveaxis),
    "expand_dims": _exactly(lambda x, axes: np.expand_dims(x, axes)),
    "squeeze": _exactly(lambda x, axes: np.squeeze(x, tuple(axes))),
    "flip": _exactly(lambda x, axes=None: np.flip(x, axes)),
    "diagonal": _exactly(lambda x: np.diagonal(x, axis1=-2, axis2=-1)),
}


def mismatches(actual, bounded):
    """Where the values are further from the reference than its bound allows."""
    expected = np.asarray(bounded.values)
    assert actual.shape == expected.shape
    if not is_float(actual.dtype):
        return (actual != expected.astype(actual.dtype)) & ~np.asarray(bounded.excused)
    ours, exact = widened(actual), expected if expected.dtype.itemsize > 8 else as_float(expected)
    rounded = widened(
        exact.astype(np.float64).astype(actual.dtype)
        if actual.dtype.itemsize < 4
        else exact.astype(actual.dtype)
    )
    limits = ml_dtypes.finfo(actual.dtype)
    # A narrow float is computed in float32 and rounded once.
    share = bounded.roundings * np.longdouble(min(epsilon(actual.dtype), epsilon(ty.float32)))
    share = share + (epsilon(actual.dtype) if actual.dtype.itemsize < 4 else 0)
    scale = abs(exact) if bounded.scale is None else bounded.scale
    bound = share * scale + np.minimum(bounded.roundings, 16) * np.longdouble(
        float(limits.smallest_subnormal)
    )
    may_overflow = (
        ~np.isfinite(ours) & np.isfinite(exact) & (abs(exact) + bound >= float(limits.max))
    )
    agrees = (ours == rounded) | (np.isnan(ours) & np.isnan(rounded)) | may_overflow
    return ~(agrees | (np.isfinite(exact) & (abs(ours - exact) <= bound)) | bounded.excused)
