"""The fast paths of svd, and truncated_svd, against LAPACK on matrices that are hard for them."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy.linalg import svd as lapack_svd
from sklearn.utils.extmath import randomized_svd

import tensoryard as ty
from harness import Daemon, epsilon, sample

FACTOR_DTYPES = [ty.float32, ty.float64, ty.complex64, ty.complex128]


def wide(array):
    return np.asarray(array).astype(np.result_type(array.dtype, np.float64))


def with_spectrum(dtype, rows, spectrum, seed=0):
    double = np.result_type(dtype, np.float64)
    left = np.linalg.qr(sample(double, (rows, len(spectrum)), seed)).Q
    right = np.linalg.qr(sample(double, (len(spectrum),) * 2, seed + 1)).Q
    return ((left * spectrum) @ right).astype(dtype)


def hard_matrices(dtype, m, n):
    random, limits = sample(dtype, (m, n)), np.finfo(dtype)
    digits = -np.log10(limits.eps)
    yield "random", random
    # Closely spaced where CholeskyQR2 gives way to Householder.
    for share in (0.2, 0.4, 0.45, 0.48, 0.5, 0.52, 0.55, 0.7, 1, 2):
        spectrum = np.logspace(0, -share * digits, n)
        yield f"condition eps^-{share}", with_spectrum(dtype, m, spectrum)
    yield "one small value", with_spectrum(dtype, m, [1] * (n - 1) + [4 * limits.eps**0.5])
    yield "rank 3", with_spectrum(dtype, m, [3, 2, 1] + [0] * (n - 3))
    yield "repeated column", np.concatenate([random[:, :1], random[:, :-1]], axis=1)
    yield "zero columns", (random * (np.arange(n) % 3 > 0)).astype(dtype)
    yield "one nonzero row", (random * (np.arange(m) == m // 2)[:, None]).astype(dtype)
    yield "zeros", np.zeros_like(random)
    yield "large mean", (random + 100).astype(dtype)
    yield "graded columns", (random * np.logspace(-digits, digits, n)).astype(dtype)
    yield "graded rows", (random * np.logspace(digits, -digits, m)[:, None]).astype(dtype)
    # Substitution is stable on Kahan's triangle, and an explicit inverse is not.
    angle = 0.3 * digits * np.log(10) / n
    kahan = np.eye(n) - np.sin(angle) * np.triu(np.ones((n, n)), 1)
    kahan *= np.cos(angle) ** np.arange(n)[:, None]
    yield "Kahan", (np.linalg.qr(wide(random)).Q @ kahan).astype(dtype)
    for power in (-0.97, -0.55, -0.5, -0.3, 0.3, 0.5, 0.55, 0.9):
        yield f"scaled by max^{power}", (random * float(limits.max) ** power).astype(dtype)


def errors(a, u, s, vh):
    """Backward error and loss of orthogonality, in the 2-norm."""
    scale = 2.0 ** np.frexp(np.abs(a).max())[1]
    a, u, s, vh = wide(a) / scale, wide(u), wide(s) / scale, wide(vh)
    identity = np.eye(len(s))
    return np.array(
        [
            np.linalg.norm(a - (u * s) @ vh, 2) / (s[0] or 1),
            np.linalg.norm(u.conj().T @ u - identity, 2),
            np.linalg.norm(vh @ vh.conj().T - identity, 2),
        ]
    )


def assert_as_good_as_lapack(a, factors, what=""):
    # SciPy's, since NumPy would factor float32 as float64.
    theirs = lapack_svd(a, full_matrices=False)
    # LAPACK's bdsqr itself drops entries up to about this, whenever it happens to meet one.
    floor = 50 * epsilon(a.dtype)
    ours, allowed = errors(a, *factors), np.maximum(3 * errors(a, *theirs), floor)
    assert (ours <= allowed).all(), f"{what}: {ours} against {allowed}"
    assert np.abs(wide(factors[1]) - theirs[1]).max() <= 2 * allowed[0] * theirs[1][0], what


@pytest.mark.parametrize("dtype", FACTOR_DTYPES, ids=str)
@pytest.mark.parametrize(("m", "n"), [(9001, 17), (1500, 96)])
def test_tall_and_wide_matrices(session, dtype, m, n):
    for index, (name, a) in enumerate(hard_matrices(dtype, m, n)):
        a = np.ascontiguousarray(a.T) if index % 2 else a
        x = session.put(a)
        factors = ty.linalg.svd(x, full_matrices=False)
        assert_as_good_as_lapack(a, factors, name)
        values = wide(factors.S)
        bound = 60 * epsilon(dtype) * values[0]
        assert np.abs(wide(ty.linalg.svdvals(x)) - values).max() <= bound, name


@pytest.mark.parametrize("dtype", FACTOR_DTYPES, ids=str)
@pytest.mark.parametrize(("m", "n"), [(193, 193), (201, 130)])
def test_nearly_square_matrices(session, dtype, m, n):
    for name, a in hard_matrices(dtype, m, n):
        u, s, vh = map(np.asarray, ty.linalg.svd(a, full_matrices=True))
        assert_as_good_as_lapack(a, (u[:, :n], s, vh), name)
        assert np.abs(wide(u).conj().T @ wide(u) - np.eye(m)).max() <= 50 * epsilon(dtype), name


@pytest.mark.parametrize("dtype", FACTOR_DTYPES, ids=str)
@pytest.mark.parametrize(("m", "n"), [(16, 16), (23, 7), (24, 24), (64, 24), (4, 4)])
def test_stacks_of_small_matrices(session, dtype, m, n):
    names, matrices = zip(*hard_matrices(dtype, m, n), strict=True)
    u, s, vh = map(np.asarray, ty.linalg.svd(np.stack(matrices), full_matrices=False))
    for i, name in enumerate(names):
        assert_as_good_as_lapack(matrices[i], (u[i], s[i], vh[i]), name)


@pytest.mark.parametrize("dtype", [ty.float32, ty.complex64], ids=str)
def test_long_sums_lose_nothing(session, dtype):
    for a in (sample(dtype, (1_000_000, 4)), np.abs(sample(dtype, (1_000_000, 4))).astype(dtype)):
        assert_as_good_as_lapack(a, ty.linalg.svd(a, full_matrices=False))


def test_a_stack_of_tall_matrices(session):
    a = sample(ty.float64, (2, 1, 40, 8000))
    a[1, 0, 5] = 0
    u, s, vh = map(np.asarray, ty.linalg.svd(session.put(a)[::-1], full_matrices=False))
    for i in range(2):
        assert_as_good_as_lapack(a[1 - i, 0], (u[i, 0], s[i, 0], vh[i, 0]))


@settings(max_examples=40)
@given(
    dtype=st.sampled_from(FACTOR_DTYPES),
    n=st.integers(1, 70),
    rows=st.integers(0, 9000),
    decades=st.floats(0, 20),
    transposed=st.booleans(),
)
def test_any_shape_and_condition(session, dtype, n, rows, decades, transposed):
    a = with_spectrum(dtype, n + rows, np.logspace(0, -decades, n))
    x = session.put(a)
    factors = ty.linalg.svd(x.T if transposed else x, full_matrices=False)
    assert_as_good_as_lapack(a.T if transposed else a, factors)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_large_matrices_with_nan_or_inf_are_refused(session, value):
    a = sample(ty.float64, (3000, 200))
    a[1234, 56] = value
    for factors in (ty.linalg.svd(a, full_matrices=False), ty.linalg.truncated_svd(a, 3)):
        with pytest.raises(ty.linalg.LinAlgError, match="NaN" if np.isnan(value) else "Inf"):
            factors.S.numpy()


def excess_error(a, exact, u, s, vh):
    """How far the Frobenius error lies above the least that is possible, against the norm."""
    error = np.linalg.norm(wide(a) - (wide(u) * wide(s)) @ wide(vh))
    return (error - np.linalg.norm(exact[len(s) :])) / np.linalg.norm(exact)


SPECTRA = {
    "slow": np.arange(1, 301) ** -0.5,
    "fast": np.exp(-np.arange(300) / 3),
    "flat": np.linspace(1, 0.5, 300),
    "repeated": np.repeat([5, 2, 1], [4, 40, 256]),
    "rank 4": np.array([4, 3, 2, 1] + [0] * 296),
    "one huge": np.concatenate([[1e5], np.arange(1, 300) ** -1.0]),
}


@pytest.mark.parametrize("dtype", FACTOR_DTYPES, ids=str)
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_truncated_svd_is_as_near_as_scikit_learns(session, dtype, spectrum):
    exact, rounding = SPECTRA[spectrum], 100 * epsilon(dtype)
    real = with_spectrum(ty.float64, 700, exact)
    allowed = max(excess_error(real, exact, *randomized_svd(real, 10, random_state=0)), 0)
    tall = with_spectrum(dtype, 700, exact)
    for a in (tall, tall.T.copy()):
        u, s, vh = map(np.asarray, ty.linalg.truncated_svd(a, 10))
        assert (u.shape, vh.shape) == ((a.shape[0], 10), (10, a.shape[1]))
        assert (u.dtype, s.dtype) == (dtype, a.real.dtype)
        assert excess_error(a, exact, u, s, vh) <= allowed + rounding
        assert (errors(a, u, s, vh)[1:] <= rounding).all()
        assert (np.diff(s) <= 0).all()
        assert (s <= exact[:10] + rounding * exact[0]).all()


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize("power", [-0.9, -0.55, 0.55, 0.9, -np.inf])
def test_truncated_svd_at_any_scale(session, dtype, power):
    scale = float(np.finfo(dtype).max) ** power
    a = with_spectrum(dtype, 400, SPECTRA["fast"] * scale)
    u, s, vh = map(np.asarray, ty.linalg.truncated_svd(a, 5))
    np.testing.assert_allclose(s, SPECTRA["fast"][:5] * scale, rtol=1e-5)
    assert (errors(a, u, s, vh)[1:] <= 100 * epsilon(dtype)).all()


def test_truncated_svd_follows_its_settings(session):
    a = session.put(with_spectrum(ty.float64, 400, SPECTRA["flat"]))
    values = lambda **settings: ty.linalg.truncated_svd(a, 5, **settings).S.numpy()  # noqa: E731
    usual = values()
    np.testing.assert_allclose(values(seed=0), usual, rtol=1e-12)
    assert np.abs(values(seed=1) - usual).max() > 1e-6
    assert (values(iterations=0) < usual).all()
    assert (values(iterations=5) > usual).all()
    np.testing.assert_allclose(values(oversamples=295), SPECTRA["flat"][:5], rtol=1e-12)


@pytest.mark.parametrize("k", [0, 1, 6])
def test_truncated_svd_of_a_small_matrix_is_exact(session, k):
    a = sample(ty.int16, (6, 9))
    u, s, vh = map(np.asarray, ty.linalg.truncated_svd(a, k))
    exact = np.linalg.svd(a)
    np.testing.assert_allclose(s, exact.S[:k], rtol=1e-13)
    expected = (exact.U[:, :k] * exact.S[:k]) @ exact.Vh[:k]
    np.testing.assert_allclose((u * s) @ vh, expected, atol=1e-11)


@pytest.mark.parametrize(
    ("shape", "settings", "words"),
    [
        ((3, 5), {"k": 4}, "from 0 to 3, got 4"),
        ((3, 5), {"k": -1}, "got -1"),
        ((3, 5), {"k": 1, "iterations": 101}, "iterations must be from 0 to 100"),
        ((3, 5), {"k": 1, "oversamples": -2}, "oversamples must be"),
        ((2, 3, 5), {"k": 1}, "needs a matrix"),
    ],
)
def test_truncated_svd_refuses_at_the_call(session, shape, settings, words):
    with pytest.raises(ValueError, match=words):
        ty.linalg.truncated_svd(np.ones(shape), **settings)


@pytest.mark.parametrize(
    ("work", "columns", "most"),
    [
        (lambda x: ty.linalg.svd(x, full_matrices=False), 32, 3.3),
        (lambda x: ty.linalg.svd(ty.broadcast_to(x[:, :1], x.shape), full_matrices=False), 32, 4.3),
        (lambda x: ty.linalg.truncated_svd(x, 4), 1000, 1.5),
        (lambda x: ty.decompress(ty.compress(x, "zstd")), 32, 3.1),
    ],
    ids=["svd", "rank-deficient svd", "truncated_svd", "zstd"],
)
def test_peak_memory_stays_in_proportion(work, columns, most):
    shares = []
    for elements in (800_000, 8_000_000):
        with Daemon("--device=cpu", "--threads=2") as daemon, ty.connect(daemon.unix) as session:
            x = session.put(sample(ty.float64, (elements // columns, columns)))
            work(x)
            session.sync()
            shares.append(session.stats()["memory"]["cpu"]["peak_bytes"] / (8 * elements))
    assert shares[1] <= min(most, 1.05 * shares[0])
