"""Dask's operations on resident chunks, against NumPy."""

import pickle

import dask.array as da
import distributed
import numpy as np
import pytest
from clusters import cluster_of

import tensoryard as ty
import tensoryard.dask as td
from harness import assert_same, eventually, sample

TOKEN = "token-of-the-cluster"


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    tokens = tmp_path_factory.mktemp("cluster") / "tokens"
    tokens.write_text(f"team {TOKEN}\n")
    with cluster_of(2, f"--token-file={tokens}", connect={"token": TOKEN}) as cluster:
        yield cluster


def resident(array, chunks):
    return td.from_dask(da.from_array(array, chunks))


def kinds_of_chunks(x):
    def is_chunk(block):
        return np.full((1,) * x.ndim, isinstance(block, td.Chunk))

    return set(x.map_blocks(is_chunk, chunks=(1,) * x.ndim, dtype=bool).compute().flat)


WORK = {
    "arithmetic": lambda xp, x, y: (x * y + 2) / (abs(y) + 1) - x**2,
    "functions": lambda xp, x, y: xp.arctan2(xp.exp(x), xp.sqrt(abs(y))) + xp.rint(y),
    "where": lambda xp, x, y: xp.where((x > 0) & ~(y > 1), x, 0.5).clip(0.25, 1),
    "broadcast": lambda xp, x, y: x - y[0] * np.arange(30, dtype=np.float32),
    "sum": lambda xp, x, y: x.sum(),
    "nansum": lambda xp, x, y: xp.nansum(xp.where(y > 0, x, np.nan), axis=0),
    "prod": lambda xp, x, y: (1 + x / 9).prod(axis=1),
    "extremes": lambda xp, x, y: x.max(axis=0) - y.min(),
    "mean": lambda xp, x, y: x.mean(axis=0, keepdims=True),
    "std": lambda xp, x, y: x.std(axis=0) + y.var(ddof=1),
    "argmax": lambda xp, x, y: x.argmax(axis=0),
    "argmin": lambda xp, x, y: x.argmin(),
    "any": lambda xp, x, y: (x > 2).any(axis=1) ^ (y > -2).all(axis=1),
    "norm": lambda xp, x, y: xp.linalg.norm(x, axis=0),
    "astype": lambda xp, x, y: (x * 9).astype(np.int16) // 2,
    "narrow": lambda xp, x, y: x.astype(ty.bfloat16),
    "integers": lambda xp, x, y: xp.sqrt(abs(x * 9).astype(np.int16)) + (x > 0).sum(),
    "concat": lambda xp, x, y: xp.concatenate([x, y[:7]]),
    "stack": lambda xp, x, y: xp.stack([x, y], axis=1).reshape(50, -1),
    "index": lambda xp, x, y: x[3:47:2, ::-1][[5, 1, 20]].T,
    "dot": lambda xp, x, y: xp.dot(x[:, 0], y[:, 1]),
    "gemv": lambda xp, x, y: x @ y[0] + x.dot(np.ones(30, np.float32)),
    "matmul": lambda xp, x, y: x.T @ y,
    "tensordot": lambda xp, x, y: xp.tensordot(x, y, axes=(1, 1)),
}


@pytest.mark.parametrize("name", WORK)
def test_it_gives_what_numpy_does_and_stays_in_the_daemons(cluster, name):
    x, y = (sample(ty.float32, (50, 30), seed) for seed in (1, 2))
    result = WORK[name](da, resident(x, (20, 16)), resident(y, (25, 10))).persist()
    actual, expected = td.to_numpy(result), np.asarray(WORK[name](np, x, y))
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    exact = np.asarray(WORK[name](np, x.astype(float), y.astype(float))).astype(float)
    bound = 1e-5 * np.abs(exact).max() if actual.dtype.kind == "f" else 0
    np.testing.assert_allclose(actual.astype(float), exact, rtol=0, atol=bound)
    assert kinds_of_chunks(result) == {True}


def test_compute_gives_numpy_and_a_rechunk_goes_from_daemon_to_daemon(cluster):
    matrix = sample(ty.complex64, (1200, 400))
    before = cluster.total("bytes_pulled")
    assert_same(cluster.spread(matrix, 4).rechunk((-1, 100)).compute(), matrix)
    assert cluster.total("bytes_pulled") - before >= matrix.nbytes / 2


def test_workers_hold_references_that_dask_weighs_truly(cluster):
    x = cluster.spread(sample(ty.float64, (2048, 256)), 2)
    assert cluster.used() == [2 << 20, 2 << 20]
    sizes = cluster.client.nbytes([future.key for future in distributed.futures_of(x)], False)
    assert all(0 <= size - (2 << 20) < 100 for size in sizes.values())
    for future in distributed.futures_of(x):
        pickled = cluster.client.submit(pickle.dumps, future).result()
        assert len(pickled) < 1000
        assert TOKEN.encode() not in pickled


def test_a_small_slice_does_not_keep_its_chunk(cluster):
    corner = cluster.spread(sample(ty.float64, (2048, 256)), 2)[:4].persist()
    distributed.wait(corner)
    eventually(lambda: sum(cluster.used()) == 4 * 256 * 8)


def assert_factors(matrix, factors, rank=None):
    u, s, vh = map(td.to_numpy, factors)
    assert [f.dtype for f in factors] == [u.dtype, s.dtype, vh.dtype]
    assert [f.shape for f in factors] == [u.shape, s.shape, vh.shape]
    bound = 100 * np.finfo(s.dtype).eps
    expected = np.linalg.svdvals(matrix.astype(np.complex128))[:rank]
    np.testing.assert_allclose(s, expected, rtol=0, atol=bound * expected[0])
    np.testing.assert_allclose((u * s) @ vh, matrix, rtol=0, atol=bound * expected[0])
    for gram in (u.conj().T @ u, vh @ vh.conj().T):
        np.testing.assert_allclose(gram, np.eye(len(s)), rtol=0, atol=bound)


@pytest.mark.parametrize(
    ("matrix", "chunks"),
    [
        (sample(ty.float64, (3000, 12)) * np.logspace(0, -20, 12), (700, 12)),
        (sample(ty.complex64, (9, 2000)), (4, 600)),
        (sample(ty.int16, (140, 3)), (2, 3)),
        (sample(ty.float32, (500, 2)) @ sample(ty.float32, (2, 8)), ((250, 0, 249, 1), 8)),
        (sample(ty.float16, (6, 6)), (6, 6)),
    ],
    ids=["graded", "wide", "many short chunks", "deficient", "one chunk"],
)
def test_svd(cluster, matrix, chunks):
    x = resident(matrix, chunks)
    factors = td.svd(x)
    assert_factors(matrix, factors)
    values = td.to_numpy(factors[1])
    bound = 100 * np.finfo(values.dtype).eps * values[0]
    np.testing.assert_allclose(td.to_numpy(td.svd(x, compute_uv=False)), values, atol=bound)


def test_dasks_own_svd_takes_our_chunks(cluster):
    matrix = sample(ty.float64, (900, 10))
    assert_factors(matrix, da.linalg.svd(resident(matrix, (200, 10))))


def test_truncated_svd_recovers_a_matrix_of_its_rank(cluster):
    matrix = sample(ty.float64, (600, 4)) @ sample(ty.float64, (4, 90))
    factors = td.truncated_svd(resident(matrix, (200, 45)), 4, iterations=1)
    assert_factors(matrix, cluster.client.persist(list(factors)), rank=4)


def test_a_block_function_may_use_the_whole_library(cluster):
    x = sample(ty.float32, (8, 9))
    ordered = resident(x, (3, 9)).map_blocks(lambda c: td.Chunk(ty.sort(c.array)), dtype=x.dtype)
    assert_same(td.to_numpy(ordered), np.sort(x))


def test_errors_name_their_cause(cluster):
    matrix = np.ones((40, 3))
    with pytest.raises(ValueError, match=r"k must be from 1 to 3, got 4"):
        td.truncated_svd(resident(matrix, 10), 4)
    with pytest.raises(ValueError, match=r"needs a matrix .* \(40,\)"):
        td.svd(resident(matrix, 10)[:, 0])
    with pytest.raises(TypeError, match=r"numpy\.einsum"):
        da.einsum("ij->i", resident(matrix, 10)).compute()
    with pytest.raises(ValueError, match="attached already"):
        td.attach(cluster.client, cluster.addresses, token=TOKEN)
    td.attach(cluster.client, token=TOKEN)
    matrix[25, 1] = np.nan
    with pytest.raises(ty.linalg.LinAlgError, match="NaN"):
        td.svd(resident(matrix, 10))
