"""Factorizations by their residuals, and BLAS and sparse products against SciPy's."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from scipy.linalg import get_blas_funcs

import tensoryard as ty
from harness import assert_same, epsilon, sample


@pytest.fixture(params=[ty.float32, ty.float64, ty.complex64, ty.complex128], ids=str)
def dtype(request, session):
    return request.param


def assert_near(actual, expected, dtype, roundings=50):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    bound = roundings * epsilon(dtype) * np.abs(expected).max(initial=0)
    assert np.abs(actual - expected).max(initial=0) <= bound


def adjoint(a):
    return np.conj(np.asarray(a).mT)


def assert_is_qr(q, r, a):
    np.testing.assert_array_equal(r, np.triu(r))
    # Householder QR bounds each column's error, all of which may fall on one element.
    errors = np.linalg.norm(q.astype(np.result_type(q, np.float64)) @ r - a, axis=-2)
    assert np.all(errors <= 20 * epsilon(a.dtype) * np.linalg.norm(a, axis=-2))
    gram = adjoint(q) @ q
    assert_near(gram, np.broadcast_to(np.eye(q.shape[-1]), gram.shape), a.dtype)


@pytest.mark.parametrize(
    "shape", [(9, 9), (2, 30, 7), (5, 12), (3000, 40), (4, 0), (300, 260), (384, 384), (2600, 257)]
)
def test_qr(dtype, shape):
    a = sample(dtype, shape)
    a[..., 1:2] = 2 * a[..., :1]
    for mode in ("reduced", "complete") if shape[0] < 1000 else ("reduced",):
        q, r = map(np.asarray, ty.linalg.qr(a, mode=mode))
        assert (q.shape, r.shape) == tuple(each.shape for each in np.linalg.qr(a, mode))
        assert_is_qr(q, r, a)


def test_qr_of_a_tall_matrix_with_panels_for_every_core():
    a = sample(ty.float32, (8200, 1025))
    with ty.local(device="cpu", threads=2):
        q, r = map(np.asarray, ty.linalg.qr(a))
    assert_is_qr(q, r, a)


@pytest.mark.parametrize("shape", [(1, 1), (3, 8, 8), (150, 150)])
def test_square_matrices(dtype, shape):
    n = shape[-1]
    a = sample(dtype, shape) / n**0.5 + 3 * np.eye(n, dtype=dtype)[::-1]
    b, positive = sample(dtype, (n, 4), seed=1), a @ adjoint(a)
    assert_near(ty.linalg.solve(a, b), np.linalg.solve(a, b), dtype)
    assert_near(ty.linalg.solve(a.mT, b[:, 0]), np.linalg.solve(a.mT, b[:, 0]), dtype)
    assert_near(ty.linalg.inv(a), np.linalg.inv(a), dtype)
    assert_near(ty.linalg.matrix_power(a, -3), np.linalg.matrix_power(a, -3), dtype)
    assert_near(ty.linalg.det(a / 3), np.linalg.det(a / 3), dtype, 50 + n)
    for ours, theirs in zip(ty.linalg.slogdet(a), np.linalg.slogdet(a), strict=True):
        assert_near(ours, theirs, dtype, 50 + n)
    assert_near(ty.linalg.cholesky(np.tril(positive)), np.linalg.cholesky(positive), dtype)
    assert_near(
        ty.linalg.cholesky(np.triu(positive), upper=True),
        np.linalg.cholesky(positive, upper=True),
        dtype,
    )
    assert_near(ty.linalg.eigvalsh(np.tril(positive)), np.linalg.eigvalsh(positive), dtype)
    for matrix, decompose in ((positive, ty.linalg.eigh), (a, ty.linalg.eig)):
        values, vectors = map(np.asarray, decompose(matrix))
        assert_near(matrix @ vectors, vectors * values[..., None, :], dtype, 50 + n)
        assert_near(np.linalg.norm(vectors, axis=-2), np.ones(shape[:-1]), dtype)
    assert_near(ty.sum(ty.linalg.eigvals(positive), axis=-1), np.linalg.trace(positive), dtype)


@pytest.mark.parametrize("n", [128, 129, 256, 300, 1100])
def test_lu_across_panels_has_lapacks_residual(dtype, n):
    a, b = sample(dtype, (n, n)), sample(dtype, (n, 3), 1)
    wide = a.astype(np.complex128)
    ours, theirs = ty.linalg.solve(a, b).numpy(), scipy.linalg.solve(a, b)
    assert np.linalg.norm(wide @ ours - b) <= 3 * np.linalg.norm(wide @ theirs - b)
    sign, logarithm = map(complex, ty.linalg.slogdet(a))
    expected = np.linalg.slogdet(wide)
    assert abs(sign - expected.sign) + abs(logarithm - expected.logabsdet) < 50 * n * epsilon(dtype)
    a[n - 2] = 0
    with pytest.raises(ty.linalg.LinAlgError, match="singular"):
        ty.linalg.solve(a, b).numpy()


def test_least_squares_of_a_deficient_matrix(dtype):
    a, b = sample(dtype, (40, 6)), sample(dtype, (40, 2), seed=1)
    a[:, 5] = a[:, 0]
    x, residuals, rank, s = ty.linalg.lstsq(a, b)
    expected, _, _, values = np.linalg.lstsq(a, b, rcond=1e-5)
    assert int(rank) == int(ty.linalg.matrix_rank(a)) == 5
    assert_near(x, expected, dtype)
    assert_near(ty.linalg.pinv(a), np.linalg.pinv(a, rcond=1e-5), dtype)
    assert_near(s, values, dtype)
    assert_near(residuals, np.sum(np.abs(a @ expected - b) ** 2, axis=0), dtype)


@pytest.mark.parametrize("name", ["qr", "cholesky", "eigh", "eig", "inv", "pinv"])
def test_factorizations_refuse_nan(session, name):
    getattr(ty.linalg, name)(np.array([[1, 0], [np.nan, 1]]))
    with pytest.raises(ty.linalg.LinAlgError, match="NaN"):
        session.sync()


def test_singular_and_indefinite_matrices_are_named(session):
    with pytest.raises(ty.linalg.LinAlgError, match="singular"):
        ty.linalg.inv(np.ones((3, 3))).numpy()
    with pytest.raises(ty.linalg.LinAlgError, match="positive definite"):
        ty.linalg.cholesky(-np.eye(3)).numpy()
    assert float(ty.linalg.det(np.ones((3, 3)))) == 0


def test_blas(dtype):
    x, y, a, packed = (sample(dtype, shape, seed) for seed, shape in enumerate([9, 9, (9, 9), 45]))
    is_complex = dtype.kind == "c"
    alpha = 0.5 - 2j if is_complex else 0.5

    def blas(name):
        return get_blas_funcs(name, (x,))

    assert_near(ty.blas.scal(alpha, x), blas("scal")(alpha, x.copy()), dtype)
    assert_near(ty.blas.axpy(alpha, x, y), blas("axpy")(x, y.copy(), a=alpha), dtype)
    assert_same(ty.stack([*ty.blas.swap(x, y), ty.blas.copy(x)]), [y, x, x])
    assert_near(ty.blas.asum(x), np.sum(abs(x.real) + abs(x.imag)), dtype)
    assert_near(ty.blas.nrm2(x), blas("nrm2")(x), dtype)
    assert int(ty.blas.iamax(x)) == np.argmax(abs(x.real) + abs(x.imag))
    assert_near(ty.blas.dotc(x, y), blas("dotc")(x, y), dtype)
    for name in ("geru", "gerc") if is_complex else ("ger",):
        assert_near(getattr(ty.blas, name)(alpha, x, y, a), blas(name)(alpha, x, y, a=a), dtype)
    for lower in (False, True):
        assert_near(
            ty.blas.spr(alpha, x, packed, lower=lower),
            blas("spr")(9, alpha, x, packed, lower=lower),
            dtype,
        )
        for trans, unit in ((0, True), (1, False), (2, False)):
            ours = ty.blas.tpmv(
                packed, x, lower=lower, trans=trans > 0, conjugate=trans == 2, unit_diagonal=unit
            )
            assert_near(
                ours, blas("tpmv")(9, packed, x, lower=lower, trans=trans, diag=unit), dtype
            )


@pytest.mark.parametrize("columns", [(), (1,), (37,)])
def test_sparse_products(dtype, columns):
    a = scipy.sparse.random_array((9000, 700), density=0.01, dtype=dtype, rng=0)
    x = sample(dtype, (700, *columns))
    assert_near(ty.sparse.matmul(a, x), a @ x, dtype)
    with pytest.raises(ValueError, match="cannot multiply"):
        ty.sparse.csr(a) @ x[1:]


def test_sparse_vectors(dtype):
    values, indices, y = sample(dtype, 3), np.array([7, 0, 4]), sample(dtype, 9, seed=1)
    dense = np.zeros_like(y)
    dense[indices] = values
    assert_near(ty.sparse.dot(values, indices, y), dense @ y, dtype)
    assert_near(ty.sparse.axpy(2, values, indices, y), 2 * dense + y, dtype)
    assert_near(ty.sparse.asum(values, indices), np.sum(abs(dense.real) + abs(dense.imag)), dtype)


@pytest.mark.parametrize("columns", [(), (2,)])
def test_sparse_rows_of_any_length_take_and_check_each_entry(session, columns):
    pointers = np.cumsum([0, *range(10), 256, 257, 1001])
    rng = np.random.default_rng(0)
    values, indices = rng.integers(1, 50, (2, pointers[-1]))
    x = rng.integers(1, 50, (50, *columns))
    expected = scipy.sparse.csr_array((values, indices, pointers), (len(pointers) - 1, 50)) @ x
    np.testing.assert_array_equal(ty.call("csr_matmul", values, indices, pointers, x)[0], expected)
    for place in [*range(28, 36), 700, pointers[-1] - 1]:
        bad = indices.copy()
        bad[place] = 1 << 40
        with pytest.raises(ty.Error, match=f"index {1 << 40} is not within 0 to 49"):
            ty.call("csr_matmul", values, bad, pointers, x)[0].numpy()


@pytest.mark.parametrize(
    ("indices", "pointers"),
    [
        ([0, 3], [0, 2]),
        ([0, -1], [0, 2]),
        ([0, 1], [0, 3]),
        ([0, 1], [0, 2, 1, 2]),
        ([0, 1], [-1, 2]),
    ],
)
def test_sparse_indices_are_checked(session, indices, pointers):
    with pytest.raises((IndexError, ValueError), match="csr_matmul"):
        ty.call("csr_matmul", np.ones(2), indices, pointers, np.ones(3))[0].numpy()
    with pytest.raises(IndexError):
        ty.sparse.axpy(1, np.ones(2), [0, 3], np.ones(3)).numpy()


@pytest.mark.parametrize(
    ("product", "shape", "room_for_one_copy"),
    [(ty.dot, (2**24,), "96MiB"), (ty.matmul, (2048, 2048), "40MiB")],
)
def test_a_view_times_itself_is_copied_once(product, shape, room_for_one_copy):
    with ty.local(memory_limit=room_for_one_copy) as session:
        ones = ty.broadcast_to(session.put(np.float32(1)), shape)
        assert (product(ones, ones).numpy() == shape[0]).all()


@pytest.mark.parametrize("rcond", [None, -1, 1e-12, 1e-3, np.float32(0.5)], ids=str)
def test_lstsq_takes_numpys_rcond(session, rcond):
    a, b = np.diag([1, 1e-2, 1e-6, 1e-20]), np.ones(4)
    x, _, rank, _ = np.linalg.lstsq(a, b, rcond)
    for ours in (ty.linalg.lstsq(a, b, rcond), ty.linalg.lstsq(session.put(a), b, rcond=rcond)):
        assert int(ours.rank) == rank
        np.testing.assert_allclose(ours.x.numpy(), x, rtol=1e-12)
    with pytest.raises(ValueError, match="only one"):
        ty.linalg.lstsq(a, b, rcond=0.1, rtol=0.1)
