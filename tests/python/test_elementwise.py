"""Elementwise functions and their fusion, against NumPy."""

import copy
import operator

import numpy as np
import pytest

import tensoryard as ty
from harness import DTYPES, INTEGERS, NARROW_FLOATS, assert_same, epsilon, sample
from tensoryard._functions import _elementwise

FUNCTIONS = [name for name in _elementwise.__all__ if name not in ("clip", "where")]
SPECIAL = [0.0, -0.0, 1, -1, 0.5, -2.5, 1e-30, 1e30, 100, -100, 1e4, np.inf, -np.inf, np.nan]
# Correctly rounded, or exact.
EXACT = [
    "add", "subtract", "multiply", "divide", "sqrt", "square", "reciprocal", "remainder",
    "floor_divide", "nextafter",
]  # fmt: skip

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def operands_for(name, values):
    arity = getattr(ty, name).__code__.co_argcount
    return [values] if arity == 1 else [values[:, None], values]


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if not name.startswith("bitwise")])
@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
def test_real_functions(session, name, dtype):
    values = np.concatenate([SPECIAL, 3 * sample(ty.float64, 150)]).astype(dtype)
    operands = operands_for(name, values)
    actual, expected = getattr(ty, name)(*operands).numpy(), getattr(np, name)(*operands)
    assert actual.dtype == expected.dtype
    if name == "floor_divide":  # On infinities, NumPy departs from the standard.
        expected = np.where(
            np.isinf(values[:, None]) | np.isinf(values), np.divide(*operands), expected
        )
    if name in EXACT or expected.dtype == bool:
        np.testing.assert_array_equal(actual, expected)
        return
    exact = getattr(np, name)(*(x.astype(np.longdouble) for x in operands)).astype(dtype)
    floor = epsilon(dtype) if name == "logaddexp" else np.finfo(dtype).smallest_subnormal
    np.testing.assert_allclose(actual, exact, rtol=4 * epsilon(dtype), atol=floor)


@pytest.mark.parametrize("name", ["sin", "cos"])
@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
def test_sines_keep_their_relative_accuracy_beside_their_zeros(session, name, dtype):
    x = (np.arange(-700, 700) * np.pi / 2).astype(dtype)
    exact = getattr(np, name)(x.astype(np.longdouble)).astype(dtype)
    np.testing.assert_allclose(getattr(ty, name)(x), exact, rtol=4 * epsilon(dtype))


COMPLEX = [
    "abs", "acos", "acosh", "add", "asin", "asinh", "atan", "atanh", "conj", "cos", "cosh",
    "divide", "equal", "exp", "expm1", "imag", "isfinite", "isinf", "isnan", "log", "log1p", "log2",
    "log10", "multiply", "negative", "not_equal", "pow", "real", "reciprocal", "round", "sign",
    "sin", "sinh", "sqrt", "square", "subtract", "tan", "tanh",
]  # fmt: skip


@pytest.mark.parametrize("name", COMPLEX)
@pytest.mark.parametrize("dtype", [ty.complex64, ty.complex128], ids=str)
def test_complex_functions(session, name, dtype):
    operands = operands_for(name, sample(dtype, 60))
    actual = getattr(ty, name)(*operands).numpy()
    assert actual.dtype == getattr(np, name)(*operands).dtype
    exact = getattr(np, name)(*(x.astype(np.clongdouble) for x in operands))
    np.testing.assert_allclose(actual, exact.astype(actual.dtype), rtol=16 * epsilon(dtype))


@pytest.mark.parametrize("dtype", [ty.complex64, ty.complex128], ids=str)
def test_tanh_of_an_infinity_has_a_zero_with_the_sign_of_the_imaginary_part(session, dtype):
    heights = [sign * y for y in (0.0, 1, 2, 3, 4, 5, np.inf) for sign in (1, -1)]
    z = np.array([complex(x, y) for x in (np.inf, -np.inf) for y in heights], dtype)
    actual = ty.tanh(z).numpy()
    np.testing.assert_array_equal(actual, np.sign(z.real))
    np.testing.assert_array_equal(np.signbit(actual.imag), np.signbit(z.imag))


INTEGRAL = [
    "abs", "add", "bitwise_and", "bitwise_invert", "bitwise_left_shift", "bitwise_or",
    "bitwise_right_shift", "bitwise_xor", "equal", "floor_divide", "greater", "less_equal",
    "logical_xor", "maximum", "minimum", "multiply", "negative", "remainder", "sign", "square",
    "subtract",
]  # fmt: skip


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_functions_wrap_and_never_trap(session, dtype):
    limits = np.iinfo(dtype)
    edges = np.array([limits.min, limits.max, 0, 1, 7, 64], dtype)
    values = np.concatenate([edges, np.array([-1]).astype(dtype), sample(dtype, 70)])
    for name in INTEGRAL:
        operands = operands_for(name, values)
        assert_same(getattr(ty, name)(*operands), getattr(np, name)(*operands))
    assert_same(ty.pow(values[:, None], edges[2:]), values[:, None] ** edges[2:])


def test_signed_and_unsigned_integers_compare_exactly(session):
    signed, unsigned = np.array([-1, 2**63 - 1, 2**53 + 1]), np.array([2**63, 2**53], np.uint64)
    for compare in (operator.eq, operator.lt, operator.ge):
        expected = compare(signed[:, None], unsigned)
        assert_same(compare(session.put(signed)[:, None], session.put(unsigned)), expected)


@pytest.mark.parametrize("dtype", NARROW_FLOATS, ids=str)
def test_narrow_floats_compute_in_float32_and_round_once(session, dtype):
    x, y = sample(dtype, 500), sample(dtype, 500, seed=1)
    assert_same(ty.multiply(x, y), (x.astype(np.float32) * y.astype(np.float32)).astype(dtype))


def test_clip_and_where(session):
    x = sample(ty.int8, (4, 50))
    a = session.put(x)
    assert_same(ty.clip(a, -5, 1000), np.clip(x, -5, 127))
    assert_same(ty.clip(a, min=a[0]), np.maximum(x, x[0]))
    assert_same(ty.clip(a, max=3), np.minimum(x, 3))
    assert_same(ty.where(a > 0, a, 7), np.where(x > 0, x, 7))
    assert_same(ty.where(a > 0, 1, 0.5), np.where(x > 0, 1, 0.5))


def test_result_type_is_the_daemons(session):
    for a in DTYPES:
        for b in DTYPES:
            assert ty.result_type(a, b) == ty.concat([np.zeros(1, a), np.zeros(1, b)]).dtype


def test_in_place_operators_rebind_the_object_and_nothing_else(session):
    a = session.put(np.ones(1 << 17, np.float32))
    alias, view, twin = a, a[:], copy.copy(a)
    session.store("kept", a)
    a += np.float64(1)
    assert (alias.dtype, float(alias[5])) == (ty.float32, 2)
    for untouched in (view, twin, session.load("kept")):
        assert ty.all(untouched == 1)
    with pytest.raises(TypeError, match="complex64 does not fit in float32"):
        a *= 1j
    with pytest.raises(ValueError, match="does not fit"):
        a -= ty.zeros((2, 1))


@pytest.mark.parametrize("dtype", [ty.int32, ty.bfloat16, ty.float32, ty.complex64], ids=str)
def test_fusion_changes_no_bit(session, dtype):
    x, y = (session.put(sample(dtype, (300, 301), seed)) for seed in (0, 1))

    def chain():
        value = (x * y + x) * 0.5 - y.T.T[::-1]
        for _ in range(40):
            value = ty.tanh(value) * x + y[0]
        return value.numpy()

    fused = chain()
    with session.profile():  # Which runs each op by itself.
        assert_same(fused, chain())


def test_a_value_in_the_middle_of_a_chain_stays_readable(session):
    x = sample(ty.float32, 1 << 17)
    middle = session.put(x) * 2
    end = (middle + 1) * middle
    assert_same(end, (x * 2 + 1) * (x * 2))
    assert_same(middle, x * 2)


def test_a_chain_makes_no_temporaries():
    with ty.local(device="cpu") as session:
        x, y = (ty.random.uniform(1 << 22, seed=seed) for seed in (0, 1))
        result = (x * y + x * x) * 0.5 - (y * y + x)
        session.sync()
        assert session.stats()["memory"]["cpu"]["peak_bytes"] < 3.2 * result.nbytes


def test_assignment_reuses_memory_that_nothing_else_holds():
    with ty.local(device="cpu") as session:
        x = ty.random.uniform(1 << 22, seed=0)
        expected = x.numpy()
        for target in (x, expected):
            for step in range(3):
                target += 1
                target[step::1000] = 5
                target[[7, step]] = -1
                session.sync()
        assert_same(x, expected)
        assert session.stats()["memory"]["cpu"]["peak_bytes"] < 1.2 * x.nbytes
