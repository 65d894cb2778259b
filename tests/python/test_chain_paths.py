"""Chains of elementwise steps and their totals, on every path that size decides."""

import numpy as np
import pytest

import tensoryard as ty
from harness import assert_same, sample

pytestmark = pytest.mark.sanitized


@pytest.fixture
def session(anywhere):
    return anywhere


@pytest.mark.parametrize("dtype", [ty.float16, ty.bfloat16], ids=str)
def test_steps_on_scalars_within_a_long_chain(session, dtype):
    x = sample(ty.float32, (301, 333)).astype(dtype)
    a, (two, three) = session.put(x), np.array([2, 3], dtype)
    for _ in range(2):  # The first round also asks the daemon about each op.
        assert_same((a * 3 + 2) * a - 3, (x * three + two) * x - three)
        assert_same(ty.max(a * 3 + 2, axis=1), np.max(x * three + two, axis=1))


@pytest.mark.parametrize("length", [1025, 9000, 700_000])
def test_any_and_all_find_the_one_term_that_decides_them(session, length):
    places = [0, 15, 16, 255, 256, length // 2, length - 1]
    x = np.zeros((len(places) + 1, length), np.float32)
    x[range(len(places)), places] = 1
    a = session.put(x)
    for truths in (lambda: session.put(x > 0), lambda: a > 0):
        assert_same(ty.any(truths(), axis=1), x.any(axis=1))
        assert_same(ty.all(~truths(), axis=1), ~x.any(axis=1))
    assert [bool(ty.any(a[i])) for i in range(len(x))] == list(x.any(axis=1))


@pytest.mark.parametrize(
    "scales", [(1, 1), (1, 1e306), (1e-170, 1e-137), (0, 1e-300), (1e134, 1e136)]
)
def test_long_totals_of_doubles_whose_blocks_differ_in_scale(session, scales):
    x = sample(ty.float64, 6000) * np.repeat(scales, 3000)
    wide = x.astype(np.longdouble)
    for program in (
        "xp.mean(abs(x))",
        "xp.std(x)",
        "xp.linalg.vector_norm(x)",
        "xp.linalg.vector_norm(x * 1j)",
    ):
        expected = eval(program, {"xp": np, "x": wide})
        np.testing.assert_allclose(
            eval(program, {"xp": ty, "x": session.put(x)}), float(expected), rtol=1e-14
        )


@pytest.mark.parametrize("length", [1, 15, 16, 33, 64, 65, 5000])
def test_logic_reads_any_byte_but_zero_as_true(session, length):
    stored = sample(ty.uint8, (3, 7, length + 1)) & 0x83
    (a, b, c), (x, y, z) = session.put(stored.view(bool))[..., 1:], stored[..., 1:] != 0
    assert_same((a & b | ~c) ^ a, (x & y | ~z) ^ x)
    assert_same(ty.logical_xor(ty.logical_and(a, b), ty.logical_or(b[0], c)), (x & y) ^ (y[0] | z))
    assert_same(ty.astype(a ^ b, ty.uint8) + 1, (x ^ y).astype(np.uint8) + 1)
    own = ty.asarray(a, copy=True)
    own ^= b
    assert_same(own, x ^ y)


@pytest.mark.parametrize("dtype", [ty.int8, ty.uint8, ty.int16, ty.uint16], ids=str)
def test_narrow_integers_shift_by_one_count(session, dtype):
    x = np.random.default_rng(0).integers(0, 1 << 16, (5, 333)).astype(dtype)
    for by in (0, 1, 7, 8, 15, 16, 100):
        assert_same(session.put(x) >> by, x >> by)
        assert_same(session.put(x) << by, x << by)


@pytest.mark.parametrize("dtype", [ty.int32, ty.int64, ty.float32, ty.float64], ids=str)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_comparisons_that_choose_or_multiply(session, dtype):
    values = [0, 1, -1, 7] + [-0.0, np.nan, np.inf, -np.inf] * (dtype.kind == "f")
    x, y = np.random.default_rng(0).choice(values, (2, 70_001)).astype(dtype)
    a, b = session.put(x), session.put(y)
    tests = [f"x {sign} y" for sign in ("==", "!=", "<", "<=", ">", ">=")]
    tests += [f"xp.{name}(x)" for name in ("isnan", "isinf", "isfinite", "signbit")]
    for test in tests:
        for program in (f"xp.where({test}, x, y)", f"({test}) * y - y * ~({test})"):
            expected = eval(program, {"xp": np, "x": x, "y": y})
            for _ in range(2):  # The first round also asks the daemon about each op.
                actual = eval(program, {"xp": ty, "x": a, "y": b})
                np.testing.assert_array_equal(actual.numpy(), expected, strict=True)
