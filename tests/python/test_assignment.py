"""An assignment replaces an array's value. No thread, and no refused call, may lose it."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensoryard as ty
import tensoryard.numpy as tnp
from harness import assert_same


@pytest.fixture
def pool():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as threads:
        yield threads
    sys.setswitchinterval(interval)


def test_threads_assign_their_own_rows(session, pool):
    a = ty.zeros((400, 50))

    def fill(first):
        for row in range(first, 400, 4):
            a[row] = row + 1

    list(pool.map(fill, range(4)))
    assert_same(a, np.arange(1.0, 401)[:, None] * np.ones(50))


def test_threads_add_in_place_with_no_update_lost(session, pool):
    total = ty.zeros(3, dtype=ty.int64)

    def count(_, total=total):
        for _ in range(500):
            total += 1

    list(pool.map(count, range(4)))
    assert_same(total, np.full(3, 2000))


@pytest.mark.parametrize("length", [10, 100_000])
def test_readers_see_whole_values_while_another_thread_assigns(session, pool, length):
    a = ty.zeros(length)
    readers = [a.numpy, lambda: (a + 0).numpy(), lambda: session.store("a", a) and a.numpy()]
    runs = [pool.submit(lambda read=read: [np.ptp(read()) for _ in range(40)]) for read in readers]
    while not all(run.done() for run in runs):
        for _ in range(20):
            a += 1
        session.sync()  # Or the readers would wait behind an ever longer queue.
    assert [max(run.result()) for run in runs] == [0, 0, 0]


@pytest.mark.parametrize(
    "key",
    [
        [99],
        [-11],
        np.array([[0, 10]], np.uint8),
        np.array([2**63], np.uint64),
        ([0], [3]),
        (slice(1, 4), [0, -4]),
        ([0], 3),
        ([0], 2**70),
        (np.ones(10, bool), [3]),
    ],
    ids=str,
)
def test_an_index_that_the_client_holds_is_checked_at_the_call(session, key):
    x = np.arange(30).reshape(10, 3)
    a = session.put(x)
    with pytest.raises(IndexError, match="out of range"):
        a[key] = 5
    with pytest.raises(IndexError, match="out of range"):
        a[key]
    assert_same(a, x)
    session.sync()


def test_take_checks_such_indices_too(session):
    a = ty.zeros((10, 3))
    with pytest.raises(IndexError, match="index 3 "):
        ty.take(a, [0, 3], axis=1)
    with pytest.raises(IndexError, match="index -11 "):
        ty.take_along_axis(a, [[0, 0, -11]], axis=0)


@pytest.mark.parametrize("values", [300, [1, 300], [[-129, 0]], 1e9, [2**70, 0]], ids=str)
def test_a_python_number_that_does_not_fit_is_refused(session, values):
    a = ty.ones((1, 2), dtype=ty.int8)
    with pytest.raises(OverflowError, match="out of bounds for int8"):
        a[...] = values
    assert_same(a, np.ones((1, 2), np.int8))


@pytest.mark.parametrize("namespace", [ty, tnp])
@pytest.mark.parametrize("write", ["a[3] = v", "a[:, [1, 2]] = 1", "a[v > 0] = 1", "step(a)"])
def test_a_write_stays_in_place_however_its_thread_is_held_up(
    session, monkeypatch, namespace, write
):
    a, v = namespace.zeros((1000, 1000)), namespace.asarray(np.eye(1000)[0])
    names = {"a": a, "v": v, "step": ty.compile(lambda x: x.__setitem__(3, 1))}
    exec(write, names)
    session.sync()
    before = session.stats()["copies"]["host_to_host"]["bytes"]

    # The product makes its batch due, and the pause is long enough for the timer to send it.
    become = ty.Array._become
    monkeypatch.setattr(ty.Array, "_become", lambda *args: time.sleep(0.02) or become(*args))
    for pause in (0, 0.001) * 3:
        a @ v
        time.sleep(pause)
        exec(write, names)
        session.sync()
    assert session.stats()["copies"]["host_to_host"]["bytes"] - before < a.nbytes
    assert float(a.sum()) > 0
