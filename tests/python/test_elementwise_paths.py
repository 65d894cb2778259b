"""The evaluator's quicker loops give the bits that the general ones do."""

import itertools
import operator

import numpy as np
import pytest

import tensoryard as ty
from harness import INTEGERS, assert_same, epsilon, sample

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


@pytest.mark.parametrize("dtype", [ty.float16, ty.bfloat16], ids=str)
def test_arithmetic_on_every_16_bit_float(session, dtype):
    x = np.arange(65536 + 21).astype(np.uint16).view(dtype)
    y = np.random.default_rng(0).permutation(x)
    a, b = session.put(x), session.put(y)

    def rounded(function, *operands):
        return function(*(np.float32(each) for each in operands)).astype(dtype)

    for function in ARITHMETIC:
        assert_same_but_for_nans(function(a, b), rounded(function, x, y))
        assert_same_but_for_nans(function(3, a), rounded(function, 3, x))
    assert_same_but_for_nans(ty.sqrt(a), rounded(np.sqrt, x))
    assert_same_but_for_nans(a**2, rounded(np.square, x))
    assert_same_but_for_nans(-abs(a), rounded(lambda each: -abs(each), x))
    for name, wins in (("maximum", operator.gt), ("minimum", operator.lt)):
        expected = np.where(wins(x, y) | np.isnan(x), x, y)
        assert_same_but_for_nans(getattr(ty, name)(a, b), expected)
    chain = rounded(operator.sub, rounded(np.abs, rounded(operator.mul, x, y)), x)
    assert_same_but_for_nans(abs(a * b) - a, chain)
    # The widened operand has a second reader here.
    mixed = np.float32(rounded(operator.add, x, y)) * np.float32(x)
    assert_same_but_for_nans((a + b) * ty.astype(a, ty.float32), mixed)


@pytest.mark.parametrize("length", [5, 19, 20, 39, 40, 127, 515, 1000, 5000])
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


ROW_PROGRAMS = {
    "gaps on both sides": lambda xp, x, y: x[..., 1:] - x[..., :-1],
    "gaps in a later step": lambda xp, x, y: (y[0, 0, 1:] * 2 + 1) * x[..., 1:] - y[..., :-1],
    "planes with gaps too": lambda xp, x, y: x[:, 2:, 1:] + y[:, :-2, :-1] * 3,
    "rows in reverse": lambda xp, x, y: x[:, ::-1] - y[::-1],
    "rows far apart": lambda xp, x, y: x[:, ::3] + y[:, ::3] * y[:, ::3],
    "a value for each row": lambda xp, x, y: (x - y[..., :1]) * (y[..., 1:2] + y[..., 2:3] * 2),
    "a value for each plane": lambda xp, x, y: x[..., 1:] * (y[:, :1, :1] + 1) - y[:, :1, 1:],
    "a value for each row of all planes": lambda xp, x, y: xp.maximum(x, y[:1, :, :1]) - 1,
    "another dtype": lambda xp, x, y: xp.astype(x[..., 1:], xp.float64) + y[..., :1],
    "a narrower result": lambda xp, x, y: x[..., 1:] * 2 < y[..., :-1] + y[..., :1],
    "a choice": lambda xp, x, y: xp.where(x[..., 1:] > y[..., :1], y[..., :-1], x[..., :1]),
    "along the rows": lambda xp, x, y: xp.max(x[..., 1:] - y[..., :1], axis=-1),
    "across the rows": lambda xp, x, y: xp.min(x[..., 1:] * y[..., :1], axis=1),
    "through the rows": lambda xp, x, y: xp.argmax(xp.reshape(x[..., 1:] - y[..., :1], (-1,))),
    "over rows and planes": lambda xp, x, y: xp.max(x - y[:1, :, :1], axis=(0, 2)),
}


@pytest.mark.parametrize("shape", [(3, 90, 22), (40, 7, 43), (5, 61, 200), (2, 9, 3001)], ids=str)
@pytest.mark.parametrize("dtype", [ty.uint8, ty.int16, ty.float16, ty.float32, ty.float64], ids=str)
def test_rows_that_are_read_where_they_lie(session, dtype, shape):
    rng = np.random.default_rng(0)
    x, y = (rng.uniform(0, 100, shape).astype(dtype) for _ in range(2))
    a, b = session.put(x), session.put(y)
    for program in ROW_PROGRAMS.values():
        assert_same(program(ty, a, b), program(np, x, y))
    # The result has gaps too, and lies where an operand does.
    a[:, 1:, 1:] += b[:, :-1, :-1] * b[:, 1:, :1]
    x[:, 1:, 1:] += y[:, :-1, :-1] * y[:, 1:, :1]
    assert_same(a, x)
    a[::-1, ::2, :-1] = b[:, ::2, 1:] - b[:, ::2, :1]
    x[::-1, ::2, :-1] = y[:, ::2, 1:] - y[:, ::2, :1]
    assert_same(a, x)
    a[:, :-1, 1:] = ty.astype(b[0, 1:, 1:] > b[0, 1:, :1], dtype)
    x[:, :-1, 1:] = y[0, 1:, 1:] > y[0, 1:, :1]
    assert_same(a, x)


@pytest.mark.parametrize("length", [31, 33, 47, 95])
@pytest.mark.parametrize("dtype", [ty.float16, ty.bfloat16], ids=str)
def test_the_last_16_bit_floats_are_computed_once_when_in_place(session, dtype, length):
    x = np.arange(1, 40 * (length + 1) + 1).reshape(40, -1).astype(dtype)
    a = session.put(x)
    a[:, 1:] *= 3
    x[:, 1:] = (np.float32(x[:, 1:]) * 3).astype(dtype)
    assert_same(a, x)
    assert_same(ty.astype(ty.astype(a[1, 1:], ty.float32) / 4, dtype), x[1, 1:] / dtype.type(4))


@pytest.mark.parametrize("dtype", [ty.int8, ty.uint64, ty.float32, ty.float64], ids=str)
def test_only_an_exponent_of_two_throughout_squares(session, dtype):
    x = sample(dtype, (3, 7000))
    a = session.put(x)
    assert_same(a**2, x * x)
    assert_same(a ** session.put(np.array(2, np.int8).astype(dtype)), x * x)
    assert_same(a ** ty.astype(session.put(np.array(2)), ty.bool), x)
    exponents = np.array([[2], [1], [0]], dtype)
    assert_same(a ** session.put(exponents), np.stack([x[0] * x[0], x[1], x[2] ** 0]))


@pytest.mark.parametrize("dtype", [ty.int32, ty.uint32, ty.int64, ty.uint64], ids=str)
def test_integer_division_at_the_ends_of_what_doubles_divide(session, dtype):
    limits = np.iinfo(dtype)
    ends = [max(limits.min, 1 - 2**51), min(limits.max, 2**51 - 1)]
    values = [ends[0], ends[0] + 1, -7, -1, 0, 1, 2, 7, ends[1] - 1, ends[1]]
    x = np.array([each for each in values if each >= limits.min], dtype)
    x, y = np.repeat(x, len(x)), np.tile(x, len(x))
    assert_same(session.put(x) // session.put(y), x // y)
    assert_same(session.put(x) % session.put(y), x % y)


@pytest.mark.parametrize("dtype", [ty.complex64, ty.complex128], ids=str)
@pytest.mark.parametrize("length", [1, 3, 8, 1027])
def test_where_keeps_both_parts_of_a_complex_number(session, dtype, length):
    x, y = sample(dtype, length), sample(dtype, length, 1)
    x[::5], y[::3] = complex(np.nan, -0.0), complex(-0.0, np.inf)
    mask = np.random.default_rng(0).random(length) < 0.5
    assert_same(ty.where(session.put(mask), x, y), np.where(mask, x, y))


@pytest.mark.parametrize("dtype", [ty.complex64, ty.complex128], ids=str)
def test_only_a_real_two_makes_a_complex_power_a_square(session, dtype):
    x = sample(dtype, 1027)
    x[::4] = 0
    a = session.put(x)
    assert_same(a**2, ty.square(a).numpy())
    np.testing.assert_allclose(a[1::4] ** (2 + 1j), x[1::4] ** (2 + 1j), rtol=1e-5)


@pytest.mark.parametrize("dtype", [ty.complex64, ty.complex128], ids=str)
def test_whole_complex_powers_keep_the_signs_of_zeros(anywhere, dtype):
    parts = [-2.0, -0.0, 0.0, 3.0]
    x = np.array([complex(*each) for each in itertools.product(parts, parts)], dtype)
    a = anywhere.put(x)
    powers = a ** anywhere.put(np.array([[1], [2], [4]], dtype))
    assert_same(powers, np.stack([x, np.square(x), np.square(np.square(x))]))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers_divided_by_one_number_or_by_one_for_each_row(session, dtype):
    limits, rng = np.iinfo(dtype), np.random.default_rng(0)
    near_powers = [2**bit + step for bit in range(limits.bits + 1) for step in (-1, 0, 1)]
    edges = [sign * each for each in (*range(128), *near_powers) for sign in (1, -1)]
    edges = np.unique(np.array([e for e in edges if limits.min <= e <= limits.max], dtype))
    divisors = np.append(edges, rng.integers(limits.min, limits.max, 50, dtype))[:, None]
    # A quotient that is slightly off shows first beside the largest multiples of the divisor.
    multiples = limits.max // divisors * divisors
    others = np.append(edges, rng.integers(limits.min, limits.max, 301, dtype))
    x = np.hstack([np.tile(others, (len(divisors), 1)), multiples, multiples - 1, -multiples])
    a = session.put(x)
    assert_same(a // session.put(divisors), x // divisors)
    assert_same(a % session.put(divisors), x % divisors)
    for divisor in (0, 1, 7, limits.max, limits.min):
        assert_same(a // divisor, x // dtype.type(divisor))
        assert_same(a % divisor, x % dtype.type(divisor))


@pytest.mark.parametrize("shape", [(70, 90), (17, 1500), (1500, 33), (130, 1100)], ids=str)
@pytest.mark.parametrize("dtype", [ty.int8, ty.float32, ty.complex128], ids=str)
def test_operands_that_lie_across_the_rows_of_the_result(session, dtype, shape):
    x, y = sample(dtype, shape), sample(dtype, shape[::-1], 1)
    z = sample(ty.int16, (shape[1] + 2, shape[0] + 1), 2)
    a, b, c = session.put(x), session.put(y), session.put(z)
    assert_same(a + b.T, x + y.T)
    assert_same(b.T - a[0] + a - c[:1:-1, 1:].T, y.T - x[0] + x - z[:1:-1, 1:].T)
    for key in (np.s_[1:, 2:], np.s_[::-1, ::2]):
        a[key] += b.T[key]
        x[key] += y.T[key]
        assert_same(a, x)


@pytest.mark.parametrize("axes", list(itertools.permutations(range(3))), ids=str)
def test_operands_with_their_axes_in_any_order(session, axes):
    y = sample(ty.float64, (67, 70, 75))
    x = sample(ty.float64, y.transpose(axes).shape, 1)
    a, b = session.put(x), ty.permute_dims(session.put(y), axes)
    assert_same(a - b, x - y.transpose(axes))
    a[:, 1:] = b[:, :-1] * 2
    x[:, 1:] = y.transpose(axes)[:, :-1] * 2
    assert_same(a, x)
