"""Python's numbers beside arrays, as NumPy 2 takes them."""

import itertools
import warnings

import numpy as np
import pytest

import tensoryard as ty
from harness import INTEGERS, assert_same

BEYOND = [-(2**70), -(2**63) - 1, -(2**63), -32769, -1, 256, 32768, 2**63, 2**64 - 1, 2**64, 10**30]
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]


def extremes(dtype):
    return np.array([np.iinfo(dtype).min, 1, 64, np.iinfo(dtype).max], dtype)


def test_samples_scale_to_fractions(session):
    assert_same(session.put(np.array([16384], np.int16)) / 32768, np.array([0.5]))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_compare_exactly_with_any_python_integer(session, dtype):
    x = extremes(dtype)
    a = session.put(x)
    for op, value in itertools.product(COMPARISONS, BEYOND):
        assert_same(getattr(ty, op)(a, value), getattr(np, op)(x.astype(object), value))
        assert_same(getattr(ty, op)(value, a), getattr(np, op)(value, x.astype(object)))
    for value in BEYOND:
        assert_same(ty.logical_and(a, value), x != 0)
        assert_same(ty.isin(a, value), x.astype(object) == value)
        assert int(ty.searchsorted(a, value)) == sum(int(each) < value for each in x)


@pytest.mark.parametrize("op", ["divide", "atan2", "hypot", "logaddexp", "copysign"])
def test_functions_of_floats_take_any_python_integer(session, op):
    for dtype, value in itertools.product(INTEGERS, BEYOND):
        x = extremes(dtype)
        expected = getattr(np, op)(x.astype(float), float(value))
        np.testing.assert_allclose(getattr(ty, op)(session.put(x), value), expected, rtol=1e-15)


def test_integer_arithmetic_refuses_one_that_does_not_fit(session):
    with pytest.raises(OverflowError, match="300 out of bounds for int8"):
        ty.ones(3, dtype=ty.int8) + 300


def test_a_float_with_no_infinity_is_compared_and_bounded(session):
    x = np.array([-448, 1, 448], ty.float8_e4m3fn)
    a = session.put(x)
    assert_same(a < 1000, np.ones(3, bool))
    assert_same(ty.minimum(a, 1000), x)
    assert_same(ty.call("fmin", a, 1000)[0], x)
    assert_same(ty.clip(a, min=0), np.array([0, 1, 448], x.dtype))


def test_promotion_does_not_follow_the_installed_numpy(session, monkeypatch):
    """NumPy 1 promoted by value, which this result_type imitates."""
    modern = np.result_type
    monkeypatch.setattr(np, "result_type", lambda *x: modern(x[0], *map(np.min_scalar_type, x[1:])))
    half = ty.ones(3, dtype=ty.float16)
    assert ty.minimum(half, ty.finfo(ty.float16).max).dtype == ty.float16
    assert (ty.ones(3, dtype=ty.int8) + 1).dtype == ty.int8
    assert (ty.ones(3, dtype=ty.int8) * 0.5).dtype == ty.float64
    assert (ty.ones(3, dtype=ty.bool) + 1).dtype == ty.int64
    with warnings.catch_warnings(action="ignore"):
        assert (half * 1e10).dtype == ty.float16


@pytest.mark.parametrize(
    ("ends", "dtype"),
    [
        ((2**63, 2**63 + 1), ty.uint64),
        ((2**63 - 2, 2**63 + 2), ty.uint64),
        ((2**64 - 1, 0, -(2**62)), ty.uint64),
        ((2**63 - 2, 2**63), ty.int64),
        ((-(2**63), 2**63 - 1, 2**63 + 5), ty.int64),
    ],
    ids=str,
)
def test_a_range_takes_the_dtype_that_holds_it(session, ends, dtype):
    assert_same(ty.arange(*ends), np.array(range(*ends), dtype))


@pytest.mark.parametrize(
    ("ends", "dtype"),
    [
        ((2**64, 2**64 + 1), None),
        ((-1, 2**64, 2**62), None),
        ((300,), ty.int8),
        ((-1, 3), ty.uint8),
        ((2**63, 2**63 + 1), ty.int64),
    ],
    ids=str,
)
def test_a_range_that_would_wrap_is_refused(session, ends, dtype):
    with pytest.raises(OverflowError, match="out of bounds"):
        ty.arange(*ends, dtype=dtype)


def test_a_list_keeps_every_digit(session):
    assert_same(ty.asarray([2**64 - 1, 1.0], dtype=ty.uint64), np.array([2**64 - 1, 1], np.uint64))
