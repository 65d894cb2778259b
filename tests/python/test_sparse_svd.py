"""The truncated SVD of sparse matrices, against LAPACK's of the same matrices made dense."""

import numpy as np
import pytest
import scipy.sparse

import tensoryard as ty
from harness import assert_same


def scattered(shape, dtype=np.float64, density=0.05):
    return scipy.sparse.random_array(shape, density=density, format="csr", dtype=dtype, rng=0)


def assert_leading_triplets(factors, dense, k, bound=1e-9):
    """The bound is relative to the largest singular value."""
    u, s, vh = (np.asarray(each, np.result_type(each.dtype, float)) for each in factors[:3])
    exact = np.linalg.svdvals(dense.astype(np.result_type(dense, float)))
    assert (u.shape, s.shape, vh.shape) == ((len(dense), k), (k,), (k, dense.shape[1]))
    error = bound * exact[0]
    np.testing.assert_allclose(s, exact[:k], rtol=0, atol=error)
    np.testing.assert_allclose(dense @ vh.conj().T, u * s, rtol=0, atol=error)
    np.testing.assert_allclose(u.conj().T @ dense, s[:, None] * vh, rtol=0, atol=error)
    for gram in (u.conj().T @ u, vh @ vh.conj().T):
        np.testing.assert_allclose(gram, np.eye(k), atol=max(1e-13, np.finfo(factors[1].dtype).eps))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
@pytest.mark.parametrize("shape", [(500, 200), (150, 400)])
def test_each_aspect_and_dtype(session, shape, dtype):
    m = scattered(shape, dtype)
    a, bound = ty.sparse.csr(m), 2e-6 if np.finfo(dtype).bits == 32 else 2e-10
    for ours, dense in [(a, m.toarray()), (a.T, m.toarray().T)]:
        factors = ty.linalg.truncated_svd(ours, 6)
        assert (factors.U.dtype, factors.S.dtype) == (dtype, np.finfo(dtype).dtype)
        assert_leading_triplets(factors, dense, 6, bound)
        centred = ty.linalg.truncated_svd(ours, 3, center=True)
        assert_leading_triplets(centred, dense - dense.mean(0), 3, bound)


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_on_the_simulated_gpu(gpu_daemon, dtype):
    m = scattered((70, 45), dtype, 0.2)
    with ty.connect(gpu_daemon.unix):
        factors = ty.call("truncated_svd", ty.sparse.csr(m).T, k=2, center=True)
        assert factors[0].device.name == "cuda:0"
        assert_leading_triplets(factors, m.toarray().T - m.toarray().T.mean(0), 2)


def grid(side):
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return scipy.sparse.kronsum(line, line)


AWKWARD = {
    "zeros": lambda: scipy.sparse.csr_array((90, 80)),
    "the identity": lambda: scipy.sparse.eye_array(100),
    "rank 2": lambda: scattered((200, 2), density=0.5) @ scattered((2, 100), density=0.5),
    "values that come twice": lambda: grid(18),
    "values that come five times": lambda: scipy.sparse.block_diag([scattered((80, 60))] * 5),
    "three distinct values": lambda: scipy.sparse.diags_array([3.0] * 4 + [2.0] * 3 + [1.0] * 90),
    "one dominant value": lambda: scipy.sparse.block_diag([[[1e5]], scattered((200, 100))]),
    "falling tenfold": lambda: scipy.sparse.diags_array(0.1 ** np.arange(100)),
    "huge": lambda: scattered((200, 100)) * 1e300,
    "tiny": lambda: scattered((200, 100)) * 1e-300,
    "integers": lambda: (scattered((200, 100)) * 100).astype(np.int8),
    "bools": lambda: scattered((200, 100)).astype(bool),
}


# The eighth of values that fall tenfold may miss this test's bound, since the iteration sees
# squares. On a GPU it does.
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.on_cpu] * (name == "falling tenfold"))
        for name in AWKWARD
    ],
)
def test_awkward_spectra(session, name):
    m = AWKWARD[name]()
    assert_leading_triplets(ty.linalg.truncated_svd(ty.sparse.csr(m), 8), m.toarray(), 8)


@pytest.mark.parametrize("side", [1, 2, 3, 27, 28, 29, 30, 31, 60])
def test_any_rank_of_a_narrow_matrix(session, side):
    m = scattered((70, side), density=0.4)
    for k in {1, (side + 1) // 2, side}:
        assert_leading_triplets(ty.linalg.truncated_svd(ty.sparse.csr(m), k), m.toarray(), k)
    u, s, vh = ty.linalg.truncated_svd(ty.sparse.csr(m), 0)
    assert (u.numpy().shape, s.numpy().shape, vh.numpy().shape) == ((70, 0), (0,), (0, side))


def test_centring_survives_a_large_mean(session):
    dense = scattered((300, 60), density=0.3).toarray()
    dense[:, 7] += 1e5
    factors = ty.call(
        "truncated_svd", ty.sparse.csr(scipy.sparse.csr_array(dense)), k=4, center=True
    )
    assert_leading_triplets(factors, dense - dense.mean(0), 4)


@pytest.mark.parametrize(("dtype", "bound"), [(np.int16, 1e-9), (np.float16, 1e-4), (float, 1e-9)])
def test_a_dense_matrix_can_be_centred_too(session, dtype, bound):
    dense = (np.random.default_rng(0).integers(0, 9, (300, 8)) + 1000).astype(dtype)
    exact = np.linalg.svd(dense - dense.mean(0, dtype=float), compute_uv=False)
    values = ty.linalg.truncated_svd(session.put(dense), 3, center=True).S
    np.testing.assert_allclose(values.numpy(), exact[:3], rtol=bound)


def test_the_residual_says_how_near_it_came(session):
    m = grid(40).tocsr()
    a, exact = ty.sparse.csr(m), 4 + 4 * np.cos(np.pi / 41)
    for settings, least, most in [
        ({"iterations": 0}, 1e-3, 1),
        ({"tolerance": 1e-4}, 1e-9, 1e-4),
        ({"oversamples": 60}, 0, 1e-10),
    ]:
        u, s, vh, residual = map(np.asarray, ty.call("truncated_svd", a, k=1, **settings))
        assert least <= residual <= most
        assert np.linalg.norm(m.T @ u - vh.T * s) / s[0] == pytest.approx(residual, abs=1e-13)
        assert exact * (1 - residual - 1e-14) <= s[0] <= exact * (1 + 1e-14)


def test_a_seed_gives_the_same_bits(session):
    a = ty.sparse.csr(scattered((300, 200)))
    first, again, other = (ty.linalg.truncated_svd(a, 3, seed).U.numpy() for seed in (1, 1, 2))
    assert_same(first, again)
    assert not np.array_equal(first, other)


def test_bad_arguments_are_named(session):
    a = ty.sparse.csr(scattered((30, 20)))
    for call, words in [
        (lambda: ty.linalg.truncated_svd(a.T, 21), r"\(20, 30\) must be from 0 to 20, got 21"),
        (lambda: ty.linalg.truncated_svd(a, 1, tolerance=np.nan), "tolerance must be"),
        (lambda: ty.linalg.truncated_svd(a, 1, iterations=-1), "iterations must be"),
        (lambda: ty.linalg.truncated_svd(a * np.nan, 1).S.numpy(), "contains NaN"),
        (lambda: ty.linalg.truncated_svd(a / 0, 1).S.numpy(), "contains Inf"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
