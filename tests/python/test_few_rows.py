"""Products of a matrix with a few vectors, and with several clients' vectors at once."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensoryard as ty
from harness import REAL_FLOATS, assert_same, epsilon, sample


@pytest.mark.parametrize("dtype", REAL_FLOATS, ids=str)
@pytest.mark.parametrize("shape", [(301, 263), (70, 9001), (9001, 70), (1100, 1030)], ids=str)
@pytest.mark.parametrize("by_rows", [True, False])
def test_a_few_rows_each_give_what_they_give_alone(session, dtype, shape, by_rows):
    w, x = (sample(ty.float64, shape) / 8).astype(dtype), sample(dtype, (32, shape[1]), seed=1)
    exact = x.astype(np.float64) @ w.astype(np.float64).T
    ours = session.put(w, "cpu") if by_rows else session.put(np.ascontiguousarray(w.T), "cpu").T
    rows = session.put(x, "cpu")
    alone = np.stack([(ours @ rows[i]).numpy() for i in range(8)])
    sum_error = 30 * epsilon(ty.float64 if dtype == ty.float64 else ty.float32)
    for count in (2, 3, 4, 5, 7, 8, 31, 32):
        for product in (rows[:count] @ ours.T, (ours @ rows[:count].T).T):
            np.testing.assert_allclose(
                product.numpy().astype(np.float64),
                exact[:count],
                rtol=epsilon(dtype),
                atol=(sum_error + epsilon(dtype) / 100) * np.abs(exact).max(),
            )
            if count <= len(alone):
                assert_same(product, alone[:count])


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("dtype", "shape"),
    [(ty.float16, (4203, 1101)), (ty.float16, (203, 20011)), (ty.float64, (2100, 1027))],
    ids=str,
)
@pytest.mark.parametrize("by_rows", [True, False])
def test_up_to_32_rows_keep_their_bits_across_tiles_panels_and_tasks(
    session, dtype, shape, by_rows
):
    w = (sample(ty.float64, shape) / 8).astype(dtype)
    # A result in float32 shows the last bits of the sums, which rounding to float16 would hide.
    x = sample(np.promote_types(dtype, ty.float32), (32, shape[1]), seed=1)
    ours = session.put(w, "cpu") if by_rows else session.put(np.ascontiguousarray(w.T), "cpu").T
    rows = session.put(x, "cpu")
    alone = np.stack([(ours @ rows[i]).numpy() for i in range(len(x))])
    exact = x.astype(np.float64) @ w.astype(np.float64).T
    np.testing.assert_allclose(
        alone, exact, rtol=0, atol=30 * epsilon(x.dtype) * np.abs(exact).max()
    )
    # With more than 8 rows, `x @ w.T` in one dtype is a product of matrices.
    most = 8 if by_rows and dtype == x.dtype else 32
    for count in (2, 3, 6, 7, 8, 9, 18, 31, 32):
        if count <= most:
            assert_same(rows[:count] @ ours.T, alone[:count])


@pytest.mark.sanitized
@pytest.mark.parametrize("dtype", [ty.float16, ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize("by_rows", [True, False])
def test_a_shared_pass_gives_each_client_its_own_bits_and_its_own_fate(low_daemon, dtype, by_rows):
    w, queries = sample(dtype, (9000, 203)), sample(dtype, (6, 203), seed=1)
    queries[1, 5] = np.nan
    done = threading.Event()

    def matrix(session):
        return session.load("shared") if by_rows else session.load("shared").T

    def search(number):
        with ty.connect(low_daemon.unix) as session:
            query = session.put(queries[number])
            call = ty.compile(lambda q: matrix(session) @ q)
            for step in range(12):
                assert_same(call(query) if step % 2 else matrix(session) @ query, alone[number])

    def cancel_over_and_over():
        with ty.connect(low_daemon.unix) as session:
            query = session.put(queries[0])
            while not done.is_set():
                products = [ours @ query for ours in [matrix(session)] * 3]
                session.cancel()
                with contextlib.suppress(ty.CancelledError):
                    assert_same(products[0], alone[0])
                with contextlib.suppress(ty.CancelledError):
                    session.sync()

    with ty.connect(low_daemon.unix) as owner, ThreadPoolExecutor(7) as pool:
        owner.store("shared", w if by_rows else np.ascontiguousarray(w.T))
        alone = [(matrix(owner) @ owner.put(query)).numpy() for query in queries]
        cancelling = pool.submit(cancel_over_and_over)
        try:
            list(pool.map(search, range(len(queries))))
        finally:
            done.set()
        cancelling.result()
        owner.delete("shared")
