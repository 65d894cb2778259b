"""The evaluator's quicker loops give the bits that the general ones do."""

import operator

import numpy as np
import pytest

import tensoryard as ty
from harness import assert_same, epsilon, sample

pytestmark = [pytest.mark.sanitized, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv]


@pytest.fixture(params=["daemon", "low_daemon"])
def session(request):
    with ty.connect(request.getfixturevalue(request.param).unix) as session:
        yield session


def assert_same_but_for_nans(actual, expected):
    """Which NaN comes out is left open."""
    actual, is_nan = actual.numpy(), np.isnan(expected)
    assert_same(np.isnan(actual), is_nan)
    assert_same(actual[~is_nan], expected[~is_nan])


@pytest.mark.parametrize("length", [5, 127, 128, 515, 1000, 5000])
@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
def test_operands_with_one_value_for_each_row(session, dtype, length):
    x, column = sample(dtype, (137, length)), sample(ty.float16, (137, 1), seed=1)
    a, c = session.put(x), session.put(column)
    for function in ARITHMETIC:
        assert_same_but_for_nans(function(a, c), function(x, column))
        assert_same_but_for_nans(function(c, a), function(column, x))
    # One reader can take a single value, and the other needs a block of it.
    assert_same(ty.maximum(a - c, c), np.maximum(x - column, column))
    assert_same(ty.broadcast_to(c, x.shape) * 2 - c, np.broadcast_to(column, x.shape) * 2 - column)
    assert_same(ty.max(a * c + 1, axis=1), np.max(x * column + 1, axis=1))
    expected = x.astype(np.longdouble).var(axis=1).astype(float)
    np.testing.assert_allclose(ty.var(a, axis=1), expected, rtol=8 * epsilon(dtype))
