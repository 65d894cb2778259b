"""The error bounds of docs/operations.md, over each function's whole range."""

import numpy as np
import pytest
from references import COMPLEX_ROUNDINGS, REAL_ROUNDINGS, REFERENCES, mismatches

import tensoryard as ty
from harness import INTEGERS, assert_same

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

BOTH = """acos acosh asin asinh atan atanh cos cosh divide exp expm1 log log10 log1p log2 pow sin
sinh sqrt tan tanh"""
REAL = f"{BOTH} atan2 cbrt erf exp2 floor_divide hypot logaddexp nextafter remainder".split()
COMPLEX = [*BOTH.split(), "abs", "multiply", "reciprocal", "sign", "square"]
COUNT = 6000


def reals(dtype, seed):
    """Numbers of every size, ordinary ones, ones near 1, halves and special values, shuffled."""
    rng = np.random.default_rng(seed)
    limits = np.finfo(dtype)
    parts = [
        2.0 ** rng.uniform(limits.minexp - limits.nmant, limits.maxexp, COUNT),
        2.0 ** rng.uniform(-12, 12, COUNT),
        rng.uniform(0, 4, COUNT),
        1 + rng.choice([-1, 1], COUNT) * 2.0 ** rng.uniform(-limits.nmant, 0, COUNT),
        rng.integers(0, 10, COUNT) / 2,
        rng.choice([0, 1, np.inf, np.nan, limits.max, limits.tiny], COUNT // 10),
    ]
    values = rng.permutation(np.concatenate(parts)).astype(dtype)
    return np.copysign(values, rng.choice([-1, 1], values.size).astype(dtype))


def numbers(dtype, seed):
    if dtype.kind != "c":
        return reals(dtype, seed)
    parts = [reals(np.finfo(dtype).dtype, 2 * seed + i) for i in (0, 1)]
    return np.stack(parts, axis=-1).view(dtype)[:, 0]


def operands_of(name, dtype):
    return [numbers(dtype, seed) for seed in range(getattr(np, name, np.exp).nin)]


def computed(name, *operands):
    return ty.call(name, *operands)[0].numpy()


CASES = [(name, dtype) for name in REAL for dtype in (ty.float32, ty.float64)]
CASES += [(name, dtype) for name in COMPLEX for dtype in (ty.complex64, ty.complex128)]


@pytest.mark.parametrize(("name", "dtype"), CASES, ids=str)
def test_functions_keep_their_bounds(session, name, dtype):
    assert (REAL_ROUNDINGS, COMPLEX_ROUNDINGS) == (4, 8), "the docs give these"
    operands = operands_of(name, dtype)
    actual = computed(name, *operands)
    bounded = REFERENCES[name](*operands, dtype=actual.dtype)
    wrong = mismatches(actual, bounded)
    assert not wrong.any(), [
        wrong.sum(),
        *(x[wrong][:3] for x in (*operands, actual, bounded.values)),
    ]
    if dtype.kind != "c":
        zeros = (actual == 0) & (bounded.values == 0)
        assert_same(np.signbit(actual[zeros]), np.signbit(bounded.values[zeros]))


@pytest.mark.parametrize("name", COMPLEX)
def test_complex_functions_keep_their_bounds_in_single_precision_on_a_gpu(gpu_daemon, name):
    with ty.connect(gpu_daemon.unix) as session:
        test_functions_keep_their_bounds(session, name, ty.complex64)


@pytest.mark.parametrize("dtype", [ty.complex64, ty.complex128], ids=str)
def test_the_least_angle_keeps_a_vast_result_from_nan(anywhere, dtype):
    limits = np.finfo(dtype)
    z = np.array([complex(limits.max, limits.smallest_subnormal)], dtype)
    for name in ("exp", "sinh", "cosh"):
        assert computed(name, z).tolist() == [complex(np.inf, np.inf)], name


@pytest.mark.parametrize(("name", "dtype"), CASES, ids=str)
def test_a_result_does_not_depend_on_its_neighbours(session, name, dtype):
    operands = operands_of(name, dtype)
    order = np.lexsort([abs(x) for x in operands])
    shuffled = computed(name, *operands)
    np.testing.assert_array_equal(computed(name, *(x[order] for x in operands)), shuffled[order])


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
def test_a_power_does_not_depend_on_the_exponents_beside_it(session, dtype):
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(0, 9, 4000), [0, -0.0, -1, 1, np.inf, np.nan, 1e-40] * 9])
    x, y = rng.permutation(x).astype(dtype), rng.normal(0, 9, len(x)).astype(dtype)
    mixed = np.where(np.arange(len(y)) % 50 == 0, dtype.type(2.5), y)
    np.testing.assert_array_equal(
        ty.pow(x, mixed).numpy()[mixed == y], ty.pow(x, y).numpy()[mixed == y]
    )


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
def test_results_that_are_whole_come_out_whole(session, dtype):
    n = np.arange(1, 10, dtype=dtype)
    limits = np.finfo(dtype)
    exponents = np.arange(limits.minexp - limits.nmant, limits.maxexp)
    powers = np.ldexp(dtype.type(1), exponents)
    assert_same(ty.log2(powers), exponents.astype(dtype))
    assert_same(ty.pow(dtype.type(2), exponents.astype(dtype)), powers)
    twos = np.arange(-149, 128)
    assert_same(computed("exp2", twos.astype(dtype)), np.ldexp(dtype.type(1), twos))
    roots = np.arange(-256, 257, dtype=dtype) if dtype == ty.float32 else np.arange(-2e5, 2e5)
    assert_same(computed("cbrt", roots * roots * roots), roots)
    assert_same(ty.log10(10**n), n)
    assert_same(
        ty.pow(n[:, None], n[:7]), (n.astype(int)[:, None] ** np.arange(1, 8)).astype(dtype)
    )
    assert_same(ty.hypot(5 * n, 12 * n), 13 * n)
    assert_same(ty.abs(8 * n + 15j * n), 17 * n)
    assert_same(ty.sqrt(-(n**2) + 0j).numpy().imag, n)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize("bits", [5, 31, 51, 53, 64])
def test_integers_divide_exactly(session, dtype, bits):
    rng = np.random.default_rng(bits)
    drawn = rng.integers(-(2**63), 2**63, (2, 5000)) >> (64 - bits)
    a, b = (abs(drawn) if dtype.kind == "u" else drawn).astype(dtype)
    b[::2] >>= rng.integers(0, min(bits, 8 * dtype.itemsize), 2500).astype(dtype)
    assert_same(ty.floor_divide(a, b), a // b)
    assert_same(ty.remainder(a, b), a % b)
    assert_same(computed("gcd", a, b), np.gcd(a, b))
    assert_same(ty.pow(a, b & 63), a ** (b & 63))


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize("exponent", [0.5, -0.5, 1.7, -1.7, 5, -5, 0, np.inf, np.nan])
def test_powers_of_zeros_among_other_values(session, dtype, exponent):
    bases = np.random.default_rng(0).choice([0.0, 0.0, 1.0, -0.0], 1000).astype(dtype)
    with np.errstate(divide="ignore"):
        expected = np.power(bases, np.full_like(bases, exponent))
    actual = ty.pow(bases, dtype.type(exponent)).numpy()
    np.testing.assert_array_equal(actual, expected)
    is_number = ~np.isnan(expected)
    assert (np.signbit(actual) == np.signbit(expected))[is_number].all()


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
def test_powers_by_small_multiples_of_a_half_keep_their_bounds(session, dtype):
    rng = np.random.default_rng(1)
    bases = np.concatenate([reals(dtype, 0), rng.uniform(-3, 3, COUNT).astype(dtype)])
    exponents = (rng.integers(-270, 271, bases.size) / 2).astype(dtype)
    actual = ty.pow(bases, exponents).numpy()
    assert not mismatches(actual, REFERENCES["pow"](bases, exponents, dtype=dtype)).any()
    order = np.argsort(exponents)
    np.testing.assert_array_equal(ty.pow(bases[order], exponents[order]), actual[order])


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
def test_large_powers_that_are_representable_are_exact(anywhere, dtype):
    limit = 2 ** (np.finfo(dtype).nmant + 1)
    pairs = [(x, n) for x in range(-40, 41) for n in range(5, 54) if 1 < abs(x**n) < limit]
    bases, exponents = np.array(pairs, dtype).T
    expected = np.array([x**n for x, n in pairs], dtype)
    assert_same(ty.pow(bases, exponents), expected)
    assert_same(ty.pow(bases**2, exponents / 2), abs(expected))
    twos = np.arange(-126, 128)
    assert_same(ty.pow(dtype.type(2), twos.astype(dtype)), np.ldexp(dtype.type(1), twos))
