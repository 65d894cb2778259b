"""Products and factorizations, on every path that size decides."""

import numpy as np
import pytest
import scipy.linalg
from closeness import FLOATS, assert_close
from numpy.lib.stride_tricks import sliding_window_view

import tensoryard as ty
from harness import assert_same, epsilon, sample

pytestmark = pytest.mark.sanitized


@pytest.fixture
def session(anywhere):
    return anywhere


@pytest.mark.parametrize("dtype", [ty.int8, ty.float16, ty.float32, ty.complex128], ids=str)
@pytest.mark.parametrize("shape", [(1, 600), (80, 2), (1, 2)], ids=str)
def test_gemv_of_a_broadcast_matrix(session, dtype, shape):
    rng = np.random.default_rng(0)
    whole, x, y = (rng.integers(-1, 2, each).astype(dtype) for each in (shape, 300, 80))
    a = ty.broadcast_to(session.put(whole)[:, ::2], (80, 300))
    expected = np.broadcast_to(whole[:, ::2], a.shape)
    np.testing.assert_array_equal(ty.gemv(a, x, y, alpha=2, beta=3), 2 * (expected @ x) + 3 * y)
    np.testing.assert_array_equal(ty.gemv(a, y, trans=True), y @ expected)
    stack = np.stack([np.tile(x, 2), -np.tile(x, 2)])[..., None]
    np.testing.assert_array_equal(a @ session.put(stack)[:, :300], expected @ stack[:, :300])


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("n", [1, 2, 3, 5, 8, 24, 25])
def test_stacks_of_matrices(session, dtype, n):
    x, b = sample(dtype, (37, n, n)), sample(dtype, (37, n, 3), 1)
    definite = x @ x.conj().mT + n * np.eye(n, dtype=dtype)
    # The rows are rotated so that elimination has to pivot.
    x = np.roll(definite, 1, axis=1)
    wide = x.astype(np.result_type(dtype, np.float64))
    for a in (session.put(x), session.put(x.mT.copy()).mT):
        assert_close(a @ b, wide @ b, dtype, 4)
        assert_close(ty.linalg.solve(a, b), np.linalg.solve(wide, b), dtype, 16)
        assert_close(ty.linalg.solve(a[0], b), np.linalg.solve(wide[0], b), dtype, 16)
        assert_close(ty.linalg.inv(a), np.linalg.inv(wide), dtype, 16)
        assert_close(ty.linalg.det(a / n), np.linalg.det(wide / n), dtype, 16 * n)
        assert_close(ty.linalg.slogdet(a).sign, np.linalg.slogdet(wide).sign, dtype, 16 * n)
    assert_close(
        ty.linalg.cholesky(definite), np.linalg.cholesky(definite.astype(wide.dtype)), dtype, 8
    )
    values, vectors = ty.linalg.eigh(definite)
    assert_close(vectors * values[:, None, :], definite @ vectors.numpy(), dtype, 32)
    values, vectors = ty.linalg.eig(x)
    assert_close(vectors * values[:, None, :], x @ vectors.numpy(), dtype, 64)
    for matrices in (x, b, b.mT):
        for mode in ("reduced", "complete"):
            q, r = (each.numpy() for each in ty.linalg.qr(matrices, mode=mode))
            assert_close(q @ r, matrices, dtype, 8)
            assert_close(
                q.conj().mT @ q,
                np.broadcast_to(np.eye(len(r[0])), (37, len(r[0]), len(r[0]))),
                dtype,
                8,
            )
            assert not np.tril(r, -1).any()


@pytest.mark.parametrize("n", [3, 30])
def test_the_first_bad_matrix_fails_its_stack_and_is_named(session, n):
    stack = np.tile(np.eye(n), (7, 41, 1, 1))
    stack[[5, 5, 6], [37, 38, 2], -1, -1] = 0
    for op in (ty.linalg.inv, ty.linalg.cholesky, lambda a: ty.linalg.solve_triangular(a, a)):
        with pytest.raises(ty.linalg.LinAlgError, match=r"the matrix at \[5, 37\] is"):
            op(stack).numpy()
    assert_same(ty.linalg.det(stack), stack[..., -1, -1])
    stack[4, 3, -1, 0] = np.inf
    for op in (ty.linalg.inv, ty.linalg.cholesky, ty.linalg.eigvalsh, ty.linalg.svdvals):
        with pytest.raises(ty.linalg.LinAlgError, match=r"the matrix at \[4, 3\] contains Inf"):
            op(stack).numpy()


def test_a_tall_matrix_with_nan_is_named(session):
    stack = sample(ty.float32, (3, 2**15, 8))
    stack[1, 5, 5] = np.nan
    with pytest.raises(ty.linalg.LinAlgError, match=r"the matrix at \[1\] contains NaN"):
        ty.linalg.svdvals(stack).numpy()


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("shape", [(9, 4, 4), (2, 40, 40), (1, 300, 300)], ids=str)
@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("unit", [False, True])
def test_triangular_solves_read_one_triangle(session, dtype, shape, upper, unit):
    n = shape[-1]
    x = sample(dtype, shape) / n + 2 * np.eye(n, dtype=dtype)
    unread = np.tri(n, k=0 if unit else -1, dtype=bool)
    spoilt = np.where(unread if upper else unread.T, np.nan, x)
    for b in (sample(dtype, n), sample(dtype, (n, 5))):
        expected = np.stack(
            [
                scipy.linalg.solve_triangular(each, b, lower=not upper, unit_diagonal=unit)
                for each in x
            ]
        )
        for a in (session.put(spoilt), session.put(spoilt.mT.copy()).mT):
            assert_close(
                ty.linalg.solve_triangular(a, b, upper=upper, unit_diagonal=unit),
                expected,
                dtype,
                8,
            )


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize("n", [4, 7, 8, 13, 16, 31, 41, 96, 97])
def test_small_products_of_every_size_and_layout(session, dtype, n):
    """Sums of small whole numbers are exact in any order."""
    rng = np.random.default_rng(n)
    for batch, m, k in [(9, n, n), (3, 5, 300), (1, 10, 9000), (9, 96, 33)]:
        x, y = (rng.integers(-3, 4, (batch, *each)).astype(dtype) for each in ((m, k + 1), (k, n)))
        for a in (session.put(x)[..., 1:], session.put(x.mT.copy()).mT[..., 1:]):
            for b in (session.put(y), session.put(y.mT.copy()).mT):
                assert_same(a @ b, x[..., 1:] @ y)
                assert_same(b.mT @ b, y.mT @ y)


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize(
    ("m", "k", "n"),
    [
        (131, 97, 5),
        (131, 257, 10),
        (70, 300, 195),
        (17, 1024, 405),
        (65, 1025, 100),
        (150, 513, 33),
    ],
)
def test_products_of_medium_depth_in_every_layout(anywhere, dtype, m, k, n):
    rng = np.random.default_rng(k)
    x, y = (rng.integers(-3, 4, (2, *each)).astype(dtype) for each in ((m, k + 1), (k, n + 3)))
    expected = x[..., 1:] @ y[..., 3:]
    for a in (anywhere.put(x), anywhere.put(x.mT.copy()).mT):
        for b in (anywhere.put(y), anywhere.put(y.mT.copy()).mT):
            assert_same(a[..., 1:] @ b[..., 3:], expected)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("zeros", [1, 40, 149, 150])
def test_right_hand_sides_that_start_with_zeros(session, dtype, zeros):
    x = np.roll(sample(dtype, (150, 150)) + 40 * np.eye(150, dtype=dtype), 1, axis=0)
    b = np.tril(sample(dtype, (150, 20), 1), -zeros)
    expected = np.linalg.solve(x.astype(np.complex128), b)
    for a in (session.put(x), session.put(x.T.copy()).T):
        assert_close(ty.linalg.solve(a, b), expected, dtype, 16)


@pytest.mark.parametrize("n", [4, 7, 70, 531])
@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_packed_products_of_several_columns_at_once(session, dtype, lower, n):
    matrix, x = (np.tril if lower else np.triu)(sample(dtype, (n, n))), sample(dtype, n, seed=1)
    packed = matrix.T[(np.triu_indices if lower else np.tril_indices)(n)]
    for unit in (False, True):
        if unit:
            np.fill_diagonal(matrix, 1)
        actual = ty.blas.tpmv(packed, x, lower=lower, unit_diagonal=unit)
        assert_close(actual, matrix.astype(np.clongdouble) @ x, dtype, 8)


@pytest.mark.parametrize("shape", [(128, 128), (150, 201), (255, 130)], ids=str)
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_singular_values_alone_of_a_nearly_square_matrix(daemon, dtype, shape):
    x = sample(dtype, shape)
    x[:, 5] = x[:, 6]
    expected = np.linalg.svdvals(x.astype(np.result_type(dtype, np.float64)))
    with ty.connect(daemon.unix):
        assert_close(ty.linalg.svdvals(x), expected, dtype, 20)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize(
    ("m", "k", "n"), [(3, 3, 1), (1, 5, 4), (4, 1, 3), (24, 24, 1), (2, 40, 2)]
)
def test_products_of_tiny_blocks_of_larger_matrices(session, dtype, m, k, n):
    x, y = sample(dtype, (2, 37, 42, 42))
    a, b = session.put(x), session.put(y)
    for turn in (lambda z: z, lambda z: z.mT):
        found = turn(a)[:, 1 : m + 1, -k:] @ turn(b)[:, -k:, -n:]
        assert_close(found, turn(x)[:, 1 : m + 1, -k:] @ turn(y)[:, -k:, -n:], dtype, 8)


@pytest.mark.parametrize("dtype", [ty.int8, ty.float16, ty.float32, ty.complex128], ids=str)
@pytest.mark.parametrize(("width", "step"), [(2, 1), (3, 1), (70, 1), (70, 3), (500, 1), (500, 9)])
def test_products_read_sliding_windows_where_they_lie(session, dtype, width, step):
    rng = np.random.default_rng(0)
    signals = rng.integers(-1, 2, (2, 700)).astype(dtype)
    both = sliding_window_view(signals, width, 1)[:, ::step]
    (windows,) = ty.call("strided", signals, shape=both.shape, strides=(700, step, 1))
    for a, expected in ((windows, both), (windows.mT, both.mT)):
        for shape in (a.shape[-1], (a.shape[-1], 3)):
            x = rng.integers(-1, 2, shape).astype(dtype)
            np.testing.assert_array_equal(a @ x, expected @ x)
            np.testing.assert_array_equal(a[1] @ x, expected[1] @ x)
            np.testing.assert_array_equal(x.T @ a.mT, x.T @ expected.mT)


@pytest.mark.parametrize("length", [0, 1, 11, 20_001])
@pytest.mark.parametrize("other", [ty.int8, ty.complex64, ty.complex128], ids=str)
def test_dotc_conjugates_its_first_operand(session, length, other):
    real, imag, weights = np.random.default_rng(0).integers(-3, 4, (3, 2 * length))
    x = (real + 1j * imag).astype(ty.complex64)
    y = (weights + 1j * real if other.kind == "c" else weights).astype(other)
    a, b = session.put(x), session.put(y)
    session.store("dotc", a)
    for first in (a, session.load("dotc")):
        np.testing.assert_array_equal(ty.blas.dotc(first, b), np.vdot(x, y), strict=True)
        np.testing.assert_array_equal(ty.vecdot(b[::2], first[::-2]), np.vdot(y[::2], x[::-2]))
    session.delete("dotc")


def hermitian_stack(dtype, n):
    """Random matrices, and those that are hard for rotations, at ordinary and extreme scales."""
    x = sample(dtype, (9, n, n)).astype(np.result_type(dtype, np.float64))
    random, basis, grades = x + x.conj().mT, np.linalg.qr(x)[0], 30.0 ** -np.arange(n)
    spectra = np.arange(n) // 3, (-1) ** np.arange(n), np.arange(n) == 0, grades
    kinds = [
        *random,
        *[(basis[0] * each) @ basis[0].conj().T for each in spectra],
        *[np.zeros((n, n)), np.eye(n)[::-1], np.ones((n, n)), np.diag(-np.arange(n))],
        *[random[0] * np.outer(grades, grades), random[1] * (1 - np.eye(n))],
    ]
    limits = np.finfo(dtype)
    scales = np.resize([1, 1, float(limits.max) / 1e4, float(limits.tiny) * 16], 4 * len(kinds))
    return (np.repeat(kinds, 4, 0) * scales[:, None, None]).astype(dtype), scales


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("n", [1, 2, 3, 4, 7, 12, 13, 20])
def test_eigenproblems_of_a_stack(session, dtype, n):
    stack, scales = hermitian_stack(dtype, n)
    lower = np.tril(stack) + np.triu(np.ones_like(stack), 1)
    values, vectors = (each.numpy() for each in ty.linalg.eigh(session.put(lower)))
    a = stack.astype(np.result_type(dtype, np.float64)) / scales[:, None, None]
    bound = 8 * n * epsilon(dtype)
    for i, matrix in enumerate(a):
        expected, found = np.linalg.eigvalsh(matrix), values[i].astype(float) / scales[i]
        size = max(abs(expected).max(), 1)
        assert abs(found - expected).max() <= bound * size
        assert abs(matrix @ vectors[i] - vectors[i] * found).max() <= bound * size
        assert abs(vectors[i].conj().T @ vectors[i] - np.eye(n)).max() <= bound
    alone = ty.linalg.eigvalsh(session.put(lower)).numpy()
    np.testing.assert_allclose(
        alone / scales[:, None], values / scales[:, None], atol=bound * 4 * n
    )
    shuffled = ty.linalg.eigh(session.put(np.roll(lower, 1, 0)))
    assert_same(shuffled.eigenvalues, np.roll(values, 1, 0))
    np.testing.assert_array_equal(shuffled.eigenvectors, np.roll(vectors, 1, 0))


def matrices_whose_squares_underflow(dtype, n):
    """Symmetric, with some columns so small that a plain sum of their squares loses them."""
    tiny = float(np.finfo(dtype).tiny)
    x = sample(dtype, (n, n)).astype(np.result_type(dtype, np.float64))
    random, grades = x + x.conj().T, tiny ** (np.arange(n) / n)
    places = np.linspace(0, 2 * np.sqrt(-np.log(tiny)), n)
    weights = [np.where(np.arange(n) % (n // 2) == 0, tiny**e, 1) for e in (0.47, 0.52, 0.6)]
    scaled = [random * np.outer(each, each) for each in (grades, grades[::-1], *weights)]
    return np.array([*scaled, np.ones((n, n)), np.exp(-((places[:, None] - places) ** 2))], dtype)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
@pytest.mark.parametrize("n", [4, 7, 24, 32, 40])
def test_factors_of_matrices_whose_squares_underflow(session, dtype, n):
    def widened(arrays):
        return [np.asarray(each, np.result_type(each.dtype, np.float64)) for each in arrays]

    def assert_product(left, right, *orthonormal):
        assert abs(left @ right - a).max() <= bound * abs(a).max() * n**0.5
        for each in orthonormal:
            assert abs(each.conj().mT @ each - np.eye(n)).max() <= bound

    stack, bound = matrices_whose_squares_underflow(dtype, n), 8 * n * epsilon(dtype)
    for a in (stack, *stack):
        x = session.put(a)
        q, r = widened(ty.linalg.qr(x))
        assert_product(q, r, q)
        values, vectors = widened(ty.linalg.eigh(x))
        assert_product(vectors * values[..., None, :], vectors.conj().mT, vectors)
        assert abs(ty.linalg.eigvalsh(x).numpy() - values).max() <= bound * abs(values).max()
        u, s, vh = widened(ty.linalg.svd(x))
        assert_product(u * s[..., None, :], vh, u, vh)
