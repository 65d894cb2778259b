"""Products of bfloat16 matrices, which the CPU may take without converting them."""

import itertools

import numpy as np
import pytest

import tensoryard as ty
from harness import assert_same, sample

pytestmark = [pytest.mark.sanitized, pytest.mark.filterwarnings("ignore::RuntimeWarning")]


def whole_numbers(shape, seed):
    """Their products have exact sums in float32, in any order."""
    return np.random.default_rng(seed).integers(-9, 10, shape).astype(ty.bfloat16)


def exact_product(x, y):
    return (x.astype(np.float64) @ y.astype(np.float64)).astype(np.float32)


def layouts(session, x):
    """By rows and by columns, at an odd offset and with NaN in the gaps between the lines."""
    for is_turned in (False, True):
        lines = x.mT if is_turned else x
        padded = np.pad(lines, [(0, 0)] * (x.ndim - 1) + [(1, 2)], constant_values=np.nan)
        a = session.put(np.ascontiguousarray(padded))[..., 1:-2]
        yield a.mT if is_turned else a


@pytest.mark.parametrize(
    "shapes",
    [
        [(33, 35), (35, 49)],
        [(48, 64), (64, 96)],
        [(41, 1027), (1027, 37)],
        [(790, 33), (33, 401)],
        [(2, 3, 40, 45), (3, 45, 50)],
    ],
    ids=str,
)
def test_every_term_counts_once_and_the_sum_is_rounded_once(anywhere, shapes):
    x, y = whole_numbers(shapes[0], 0), whole_numbers(shapes[1], 1)
    expected = exact_product(x, y)
    for a, b in itertools.product(layouts(anywhere, x), layouts(anywhere, y)):
        np.testing.assert_array_equal(ty.matmul(a, b, dtype=ty.float32), expected)
        assert_same(abs(a @ b), abs(expected.astype(ty.bfloat16)))


@pytest.mark.parametrize("exponents", [(-130, 100), (100, -130), (-70, -70), (-64, -63), (60, 50)])
def test_subnormal_terms_and_sums_are_not_taken_for_zero(anywhere, exponents):
    x, y = (
        (whole_numbers((40, 40), seed) * np.float64(2**exponent)).astype(ty.bfloat16)
        for seed, exponent in enumerate(exponents)
    )
    expected = exact_product(x, y)
    assert np.count_nonzero(expected) > 1500
    np.testing.assert_array_equal(ty.matmul(anywhere.put(x), y, dtype=ty.float32), expected)


def test_nan_and_infinity_reach_only_their_own_rows_and_columns(anywhere):
    x, y = whole_numbers((50, 51), 0), whole_numbers((51, 52), 1)
    x[3, -1], x[-1, 0], y[-1, 7] = np.inf, np.nan, -np.inf
    actual = ty.matmul(anywhere.put(x), y, dtype=ty.float32)
    np.testing.assert_array_equal(actual, exact_product(x, y))


def test_long_sums_have_the_accuracy_of_float32(anywhere):
    x, y = sample(ty.bfloat16, (40, 5000)), sample(ty.bfloat16, (5000, 41), 1)
    error = ty.matmul(anywhere.put(x), y, dtype=ty.float32).numpy() - exact_product(x, y)
    assert np.all(abs(error) <= 4 * np.finfo(np.float32).eps * exact_product(abs(x), abs(y)))
