"""Who gets the cores. These tests look at the order in which work ends, never at its time."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensoryard as ty
from harness import Daemon, assert_same, eventually
from raw_client import RawClient, collect


@pytest.fixture
def connect(tmp_path):
    (tmp_path / "tokens").write_text("busy busy-token\nother other-token\n")
    with (
        Daemon(f"--token-file={tmp_path}/tokens", "--threads=2", "--device=cpu") as daemon,
        contextlib.ExitStack() as sessions,
    ):
        yield lambda tenant: sessions.enter_context(
            ty.connect(daemon.unix, token=f"{tenant}-token")
        )


def start_long_products(connect, count):
    """Each session's product takes a core about a minute."""
    sessions = [connect("busy") for _ in range(count)]
    sessions[0].store("wide", np.ones((256, 65536), np.float32))
    products = []
    for session in sessions:
        wide = session.load("wide")
        products.append(ty.broadcast_to(wide, (600, *wide.shape)) @ wide[:256].T)
        with pytest.raises(TimeoutError):
            session.sync(timeout=0.01)
    return sessions, products


@pytest.mark.parametrize("tenant", ["busy", "other"])
def test_short_and_long_work_ends_before_the_long_kernels_that_came_first(connect, tenant):
    sessions, _ = start_long_products(connect, 4)
    late = connect(tenant)
    assert float(ty.sum(late.put(np.ones(200_000)))) == 200_000
    square = late.put(np.ones((600, 600), np.float32))
    assert_same(square @ square, np.full((600, 600), 600, np.float32))
    for session in sessions:
        with pytest.raises(TimeoutError):
            session.sync(timeout=0.01)


def test_an_endless_run_of_calls_does_not_starve_a_session_that_has_worked_before():
    with (
        Daemon("--threads=1", "--device=cpu") as daemon,
        ty.connect(daemon.unix) as session,
        contextlib.closing(RawClient(daemon.unix)) as client,
        ThreadPoolExecutor(8) as pool,
    ):
        session.store("stack", np.eye(300) * np.ones((12, 1, 1)))
        # Each call is a new session, which has had less time than this one.
        square = session.put(np.ones((1500, 1500)))
        assert float((square @ square)[0, 0]) == 1500
        is_over, answered = threading.Event(), []

        def keep_calling():
            while not is_over.is_set():
                answered.append(len(collect(client.Call(op="det", operands=[{"name": "stack"}]))))

        callers = [pool.submit(keep_calling) for _ in range(8)]
        try:
            eventually(lambda: len(answered) > 8)
            product = square[:500] @ square
            session.sync(timeout=20)
        finally:
            is_over.set()
        assert float(product[0, 0]) == 1500
        assert [each.result() for each in callers] == [None] * 8


def test_work_that_has_given_way_can_be_cancelled(connect):
    sessions, products = start_long_products(connect, 6)
    for session, product in zip(sessions, products, strict=True):
        session.cancel()
        with pytest.raises(ty.CancelledError):
            product[0, 0, 0].numpy()
    eventually(lambda: sessions[0].stats()["queued_commands"] == 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
def test_a_product_has_the_same_bits_whether_or_not_the_cores_are_free(connect, dtype):
    session = connect("other")
    rng = np.random.default_rng(0)
    shapes = [(32, 784, 256), (784, 32, 256), (301, 203, 175), (67, 500, 999), (99, 4100, 101)]
    pairs = [
        (rng.normal(size=(m, k)).astype(dtype), rng.normal(size=(k, n)).astype(dtype))
        for m, k, n in shapes
    ]

    def products():
        resident = [(session.put(a), session.put(b)) for a, b in pairs]
        return [each.numpy() for a, b in resident for each in (a @ b, a @ a.T, b.T @ b)]

    alone = products()
    exact = [x.astype(complex) @ y for a, b in pairs for x, y in [(a, b), (a, a.T), (b.T, b)]]
    start_long_products(connect, 2)
    for first, second, reference in zip(alone, products(), exact, strict=True):
        assert_same(second, first)
        assert np.abs(first - reference).max() < 20 * np.finfo(dtype).eps * np.abs(reference).max()
