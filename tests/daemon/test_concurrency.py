from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tensoryard as ty
from harness import assert_same, sample


def workload(address, seed):
    with ty.connect(address) as session:
        a = session.put(sample(ty.float32, (700, 400), seed))
        x = session.put(sample(ty.float32, (400,), seed))
        y = ty.gemv(ty.astype(ty.concat([a, session.load("shared")]), ty.bfloat16), x)
        decoded = ty.decompress(ty.compress(a, "int8"))
        reproducible = [y, ty.dot(y, y), decoded]
        through_blas = [a.T @ a, ty.linalg.svdvals(a[:200, :150])]
        return [r.numpy() for r in reproducible], [r.numpy() for r in through_blas]


def test_32_concurrent_sessions_give_the_serial_results(daemon, session):
    session.store("shared", sample(ty.float32, (300, 400), seed=99))
    addresses = [daemon.tcp, daemon.unix] * 16
    serial = list(map(workload, addresses, range(32)))
    with ThreadPoolExecutor(32) as pool:
        concurrent = list(pool.map(workload, addresses, range(32)))
    for (same, close), (serial_same, serial_close) in zip(concurrent, serial, strict=True):
        for actual, expected in zip(same, serial_same, strict=True):
            assert_same(actual, expected)
        # BLAS may add in another order when it has the cores to itself.
        for actual, expected in zip(close, serial_close, strict=True):
            np.testing.assert_allclose(actual, expected, rtol=0, atol=4e-6 * expected.max())


def test_concurrent_threaded_gemms_do_not_mix(daemon):
    def multiply(t):
        with ty.connect(daemon.tcp) as session:
            tall = session.put(np.full((300000, 3), t, np.float64))
            identity = session.put(np.eye(3)).T
            return all(((tall @ identity).numpy() == t).all() for _ in range(5))

    with ThreadPoolExecutor(12) as pool:
        assert all(pool.map(multiply, range(12)))
