"""A result that fits its dtype comes out right, even where a step on the way would not fit."""

import numpy as np
import pytest

import tensoryard as ty
from harness import assert_same, epsilon, sample

both_widths = pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def assert_near(actual, expected, dtype, roundings=8):
    actual = actual.numpy()
    assert np.isfinite(actual).all()
    scale = np.abs(np.asarray(expected, np.clongdouble)).max()
    assert (
        np.abs(actual.astype(np.clongdouble) - expected).max() <= roundings * epsilon(dtype) * scale
    )


def huge(dtype):
    return dtype.type(0.9) * np.finfo(dtype).max


def complex_of(dtype):
    return np.result_type(dtype, np.complex64)


@both_widths
@pytest.mark.parametrize("copies", [1, 40_000])
def test_sums_and_means(session, dtype, copies):
    big = huge(dtype)
    x = np.repeat(np.array([big, big, -big, -big], dtype), copies)
    assert_near(ty.mean(x[: 2 * copies]), big, dtype)
    assert_near(ty.mean(x[: 2 * copies] * (1 + 1j)), np.clongdouble(big) * (1 + 1j), dtype, 16)
    few = np.array([big, big, -big], dtype)
    assert_near(ty.sum(few), big, dtype)
    assert_near(ty.cumulative_sum(few)[-1], big, dtype)
    assert_near(ty.linalg.trace(np.diag(few)), big, dtype)
    assert_near(ty.sum(np.stack([few] * 40, axis=1), axis=0), big, dtype)
    assert_near(ty.std(x), big, dtype)


@both_widths
def test_products(session, dtype):
    count = 39 if dtype == ty.float32 else 320
    for x in (
        np.tile([10, 0.1], count),
        np.repeat([10, 0.1], count),
        np.repeat([0.1, 10], 2 * count),
    ):
        for terms in (x.astype(dtype), x.astype(complex_of(dtype))):
            assert_near(ty.prod(terms), 1, dtype, roundings=x.size)
            assert_near(ty.cumulative_prod(terms)[-1], 1, dtype, roundings=x.size)


@both_widths
@pytest.mark.on_cpu
def test_dot_products(session, dtype):
    big = huge(dtype)
    x, y = np.array([big, big, -big], dtype), np.array([2, 1, 2], dtype)
    assert_near(ty.dot(x, y), big, dtype)
    assert_near(ty.vecdot(x, y), big, dtype)
    assert_near(ty.vecdot(np.stack([x, x]), np.stack([y, y])), big, dtype)
    assert_near(ty.blas.dotc(x * 1j, y * 1j), big, dtype)
    assert_near(ty.vecdot(session.put(np.stack([x, x], axis=1)).T, y), big, dtype)
    assert_near(ty.gemv(np.stack([x, x]), y), big, dtype)
    assert_near(ty.matmul(y, np.stack([x, x], axis=1)), big, dtype)
    assert np.isnan(float(ty.dot(x, np.array([np.inf, 1, np.inf], dtype))))


def test_the_variance_is_corrected_for_the_rounding_of_the_mean(session):
    assert float(ty.var(np.array([1e7, 1e7 + 1], np.float32))) == 0.25
    assert float(ty.var(np.array([2.0**52, 2.0**52 + 1]))) == 0.25
    assert float(ty.std(np.array([1e7, 1e7 + 1], np.complex64))) == 0.5
    assert float(ty.var(np.full(100_001, 0.1))) == 0


@both_widths
@pytest.mark.parametrize("order", [2, 3, 0.5, 0.0625, -1, -2])
def test_norms(session, dtype, order):
    limits = np.finfo(dtype)
    for size in (limits.max / 2**22, limits.tiny * 4):
        x = np.array([3, 4], dtype) * dtype.type(size) / 4
        exact = np.sum(x.astype(np.longdouble) ** order) ** (1 / np.longdouble(order))
        assert_near(ty.linalg.vector_norm(x, ord=order), exact, dtype, roundings=64)
    assert_near(ty.std(np.array([1, 3], dtype) * limits.tiny), limits.tiny, dtype)


@both_widths
def test_complex_arithmetic(session, dtype):
    for size in (huge(dtype), np.finfo(dtype).smallest_subnormal):
        z = np.full(40, size, dtype) * complex_of(dtype).type(1 + 1j)
        assert_near(ty.divide(z, z), 1, dtype)
        assert_near(ty.sign(z), (1 + 1j) / np.sqrt(np.longdouble(2)), dtype)
    z = np.array([1.08 * np.exp(1j * np.pi / 8)], complex_of(dtype)) * np.sqrt(np.finfo(dtype).max)
    assert_near(ty.square(z) / 2, z.astype(np.clongdouble) ** 2 / 2, dtype)
    z = np.array([0.8 + 0.9j, 0.9 + 0.9j], complex_of(dtype)) * huge(dtype)
    assert int(ty.blas.iamax(z)) == 1
    assert int(ty.blas.iamax(np.array([5, -(2**63)]))) == 1


@both_widths
def test_fourier_transforms(session, dtype):
    for n in (8, 9, 131, 4096):
        x = np.full(n, huge(dtype) / 4, dtype)
        expected = np.longdouble(x[0]) * (np.arange(n) == 0)
        assert_near(ty.fft.ifft(x), expected, dtype)
        assert_near(ty.fft.irfft(x[: n // 2 + 1], n=n), expected, dtype)
        assert_near(ty.fft.rfft(x, norm="forward"), expected[: n // 2 + 1], dtype)


def test_ranges(session):
    big = np.longdouble(1.5e308)
    assert_near(ty.linspace(-1.5e308, 1.5e308, 5), big * np.linspace(-1, 1, 5), ty.float64)
    assert_near(ty.arange(-1.5e308, 1.6e308, 0.75e308), big * np.linspace(-1, 1, 5), ty.float64)
    assert_near(ty.fft.rfftfreq(100, d=1e307)[-1], 5e-308, ty.float64)
    with pytest.raises(ValueError, match="9223372036854775808, does not fit in int64"):
        ty.call("arange", np.int64(2**63 - 1), np.int64(1), count=2)[0].numpy()
    [wide] = ty.call("arange", np.uint64(2**63), np.uint64(1), count=1, dtype="float64")
    assert_same(wide, np.array([2.0**63]))


@both_widths
@pytest.mark.parametrize("stack", [(), (20,)], ids=str)
def test_solvers(session, dtype, stack):
    unit = np.broadcast_to(np.array([[1, 1], [1, -1]], dtype), (*stack, 2, 2))
    for size in (huge(dtype), np.finfo(dtype).tiny / 64):
        a, b = unit * size, np.array([1, -1], dtype) * size
        assert_near(ty.linalg.solve(a, b), [0, 1], dtype)
        assert_near(ty.linalg.lstsq(a, b).x, [0, 1], dtype)
        assert (ty.linalg.matrix_rank(a).numpy() == 2).all()
        sign, logarithm = ty.linalg.slogdet(a)
        assert_near(sign, -1, dtype)
        assert_near(logarithm, np.log(2 * np.longdouble(size) ** 2), dtype)
        assert_near(abs(ty.linalg.qr(a * dtype.type(0.75)).Q), np.sqrt(np.longdouble(0.5)), dtype)
    a = unit * huge(dtype)
    for inverse in (ty.linalg.inv, ty.linalg.pinv):
        assert_near(inverse(a) * huge(dtype), unit / 2, dtype, roundings=32)
    spread = np.diag(np.array([2.0**100, 2.0**100, 2.0**-100, 2.0**-100], dtype))
    assert float(ty.linalg.det(spread)) == 1


@both_widths
@pytest.mark.parametrize("stack", [(), (20,)], ids=str)
def test_rows_and_columns_of_very_different_sizes(session, dtype, stack):
    q = 2.0 ** (np.finfo(dtype).maxexp - 20)
    for kind in (dtype, complex_of(dtype)):
        a = np.broadcast_to(np.array([[q, 2 * q], [3 / q, 4 / q]], kind), (*stack, 2, 2)).copy()
        for matrices in (a, a.mT.copy()):
            assert_near(ty.linalg.det(matrices), -2, dtype)
            assert_near(
                ty.linalg.slogdet(matrices).logabsdet + 1, np.log(2) + 1, dtype, roundings=512
            )
        assert_near(ty.linalg.solve(a, np.array([3 * q, 7 / q], kind)), [1, 1], dtype)
        x = ty.linalg.solve(a.mT.copy(), np.array([4, 6], kind))
        assert_near(x * np.array([q, 1 / q], kind), [1, 1], dtype)
        a[...] = [[q, q], [0, 1 / q]]
        assert_near(ty.linalg.inv(a)[..., 0, 1], -q, dtype)


def test_more_rows_do_not_lower_the_rank_of_a_fit(session):
    x = np.tile(np.array([160, 180], np.float32), 2000)
    fit = ty.linalg.lstsq(np.stack([np.ones_like(x), x], axis=1), 50 + 3 * x)
    np.testing.assert_allclose(fit.x, [50, 3], rtol=2e-3)
    assert int(fit.rank) == 2


@both_widths
@pytest.mark.parametrize("rows", [5, 300, 200_000])
def test_a_fit_still_sees_that_columns_are_dependent(session, dtype, rows):
    a = sample(dtype, (rows, 3))
    a = np.column_stack([a, a[:, 0] + a[:, 1], np.ones(rows, dtype), np.full(rows, 3, dtype)])
    assert int(ty.linalg.lstsq(a, a[:, 2]).rank) == 4


def test_a_negative_power_of_an_integer_is_refused(session):
    a = session.put(np.array([10, 1]))
    for exponent in (-1, np.array([-2, 3]), np.full(2, -1, np.int8)):
        with pytest.raises(ValueError, match="negative power -"):
            (a**exponent).numpy()
    assert_same(
        ty.pow(np.array([1, -1, -1, 2]), np.array([-5, -3, -2, 3])), np.array([1, -1, 1, 8])
    )


def test_mixed_signs_are_looked_up_exactly(session):
    signed = np.array([-1, 2**53, 2**63 - 1])
    unsigned = np.array([0, 2**53, 2**53 + 1, 2**63, 2**64 - 1], np.uint64)
    for x, among in ((signed, unsigned), (unsigned, signed)):
        exact = x.astype(object)[:, None]
        assert_same(ty.isin(x, among), (exact == among.astype(object)).any(axis=1))
        assert_same(ty.searchsorted(among, x), (exact > among.astype(object)).sum(axis=1))
        assert_same(
            ty.searchsorted(among, x, side="right"), (exact >= among.astype(object)).sum(axis=1)
        )
