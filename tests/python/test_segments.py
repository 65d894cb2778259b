"""Reductions over segments, against NumPy's reduction of each segment alone."""

import math

import numpy as np
import pytest

import tensoryard as ty
from harness import assert_same

REFERENCES = {"sum": np.sum, "prod": np.prod, "max": np.max, "min": np.min}
DTYPES = ["bool", "int8", "uint16", "int32", "uint32", "uint64", "float16", "float32", "float64"]

pytestmark = pytest.mark.sanitized


def total_of_nothing(name, dtype):
    if name in ("sum", "prod"):
        return None
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if name == "max" else np.iinfo(dtype).max
    return name == "min" if dtype.kind == "b" else -np.inf if name == "max" else np.inf


def expected(name, x, pointers, axis):
    initial = total_of_nothing(name, x.dtype)
    keywords = {} if initial is None else {"initial": initial}
    parts = np.split(x, pointers, axis)[1:-1]
    return np.stack([REFERENCES[name](part, axis, **keywords) for part in parts], axis)


def exact_terms(name, shape, dtype, rng):
    """Values whose totals no order of arithmetic can round."""
    if name == "prod":
        return rng.choice([1, -1], shape).astype(dtype)
    if name == "sum" and np.dtype(dtype).kind in "fc":
        return rng.integers(-1, 2, shape).astype(dtype)
    return rng.integers(-100, 100, shape).astype(dtype)


def found(session, name, x, pointers, axis=0):
    return ty.call(f"segment_{name}", session.put(x), pointers, axis=axis)[0].numpy()


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_segments_of_each_dtype(anywhere, name, dtype):
    rng = np.random.default_rng(0)
    pointers = np.array([2, 2, 3, 40, 41, 41, 700, 1990])
    for shape, axis in ((2000,), 0), ((2000, 3), 0), ((2, 2000), 1), ((2, 2000, 2), -2):
        x = exact_terms(name, shape, dtype, rng)
        assert_same(found(anywhere, name, x, pointers, axis), expected(name, x, pointers, axis))


@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.parametrize("shape", [(1_500_000,), (600_000, 2), (3000, 40), (60, 2500), (9, 9000)])
def test_segments_of_every_length_in_one_call(session, name, shape):
    rng, length = np.random.default_rng(1), shape[0]
    pointers = np.sort([0, *(length / 10 * rng.random(3000 if length > 60 else 9) ** 5), length])
    pointers = pointers.astype(np.int32)
    for dtype in ("int16", "float32"):
        x = exact_terms(name, shape, dtype, rng)
        assert_same(found(session, name, x, pointers), expected(name, x, pointers, 0))


@pytest.mark.parametrize("name", ["sum", "prod"])
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_segments(anywhere, name, dtype):
    x = np.random.default_rng(2).choice([1, -1, 1j, -1j], (1500, 2)).astype(dtype)
    pointers = np.array([0, 1, 1, 9, 1500])
    for each in (x, x[:, 0]):
        wanted = expected(name, each, pointers, 0)
        np.testing.assert_array_equal(found(anywhere, name, each, pointers), wanted, strict=True)


def test_segments_of_views(anywhere):
    x = np.random.default_rng(3).integers(-9, 9, (6, 50, 4))
    a, pointers = anywhere.put(x), np.array([0, 1, 1, 3])
    for view in (lambda v: v.mT, lambda v: v[::-2, 3:], lambda v: v[:, :1].mT, lambda v: v[1:]):
        for axis in range(3):
            cuts = np.minimum(pointers, view(x).shape[axis])
            (totals,) = ty.call("segment_sum", view(a), cuts, axis=axis)
            assert_same(totals.numpy(), expected("sum", view(x), cuts, axis))


def test_empty_axes_and_no_segments(anywhere):
    assert_same(found(anywhere, "prod", np.ones((0, 2), "int8"), [0, 0]), np.ones((1, 2), int))
    assert found(anywhere, "max", np.ones((3, 0)), [0, 1, 3]).shape == (2, 0)
    assert found(anywhere, "sum", np.ones((3, 2)), [1]).shape == (0, 2)


def test_nan_and_overflow_stay_within_their_segments(anywhere):
    x, pointers = np.array([1, np.nan, 1e308, 1e308, -1e308, 2]), [0, 2, 5, 6]
    assert_same(found(anywhere, "sum", x, pointers), np.array([np.nan, 1e308, 2]))
    assert_same(found(anywhere, "min", x, pointers), np.array([np.nan, -1e308, 2]))


@pytest.mark.parametrize("length", [200, 8000, 3_000_000])
def test_long_sums_keep_their_digits(session, length):
    x = np.full((length, 2), 0.1)
    for each in (x, x[:, 0].copy()):
        totals = found(session, "sum", each, [0, length])
        np.testing.assert_allclose(totals, math.fsum(x[:, 0]), rtol=1e-14)


@pytest.mark.parametrize(
    ("x", "pointers", "error", "message"),
    [
        (np.ones(4), [0, 3, 2], ty.InvalidArgumentError, "pointers 1 and 2 are 3 and 2"),
        (np.ones(4), [-1, 3], ty.InvalidArgumentError, "are -1 and 3"),
        (np.ones(4), [0, 5], ty.InvalidArgumentError, "are 0 and 5, .* 0 to 4"),
        (np.ones(4), np.zeros(0, int), ty.InvalidArgumentError, "one pointer or more"),
        (np.ones(4), [0.0, 1.0], TypeError, "pointers must be integers"),
        (np.ones(4, complex), [0, 1], TypeError, "has no order"),
    ],
)
def test_bad_segments_are_refused(anywhere, x, pointers, error, message):
    with pytest.raises(error, match=message):
        found(anywhere, "max", x, np.asarray(pointers))
