import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import tensoryard as ty
from harness import DTYPES, Daemon, assert_same, eventually, sample


def test_versions_count_up_and_are_never_reused(session):
    first = session.store("x", [1])
    assert session.append("x", [2]) == first + 1
    assert session.accumulate("x", [10, 10]) == first + 2
    x = session.load("x")
    assert (x.version, x.numpy().tolist()) == (first + 2, [11, 12])
    session.delete("x")
    assert session.store("x", [0]) > first + 2
    assert x.numpy().tolist() == [11, 12]


def test_if_version_is_a_compare_and_swap(session):
    version = session.store("x", 1, if_version=0)
    for stale in (0, version + 1):
        for change in (session.store, session.accumulate):
            with pytest.raises(ty.VersionConflictError, match=f"'x' is at version {version}"):
                change("x", 2, if_version=stale)
        with pytest.raises(ty.VersionConflictError):
            session.delete("x", if_version=stale)
    assert session.store("x", 3, if_version=version) == version + 1
    with pytest.raises(ty.VersionConflictError, match="'y' does not exist"):
        session.store("y", 1, if_version=version)


@pytest.mark.sanitized
def test_a_group_changes_whole_or_not_at_all(session):
    versions = session.store({"a": np.zeros((1, 2)), "b": np.zeros((1, 3))})
    with pytest.raises(ValueError, match=r"append to 'b'.*only axis 0 may differ"):
        session.append({"a": np.ones((1, 2)), "new": [1], "b": np.ones((1, 2))})
    with pytest.raises(KeyError, match="'missing'"):
        session.delete(["a", "missing"])
    assert {name: name.version for name in session.list()} == versions


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (lambda s: s.append("x", np.ones((1, 2), np.int8)), TypeError, "the rows are int8"),
        (lambda s: s.append("x", np.float32(1)), ValueError, "got a scalar"),
        (lambda s: s.append("x", s.load("x"), keep_last=0), ValueError, "at least 1, got 0"),
        (lambda s: s.accumulate("x", np.ones(2, np.float32)), ValueError, r"got float32 \(2,\)"),
        (lambda s: s.accumulate("x", np.ones((1, 2))), TypeError, "cannot take float64"),
        (lambda s: s.accumulate("x", s.load("x"), 1j), TypeError, "alpha is complex"),
        (lambda s: s.accumulate("x", s.load("x"), np.nan), ValueError, "must be finite"),
        (lambda s: s.accumulate("n", [1], 0.5), TypeError, "must be an integer"),
        (lambda s: s.store("x", 1, if_version=-1), ValueError, "not valid"),
        (lambda s: s.store("a\nb", 1), ValueError, "control character"),
        (lambda s: s.store({}), ValueError, "1 to 4096 names, got 0"),
        (lambda s: s.load(["x"] * 4097), ValueError, "1 to 4096 names, got 4097"),
    ],
)
def test_a_wrong_change_names_its_cause_and_changes_nothing(session, change, error, words):
    version = session.store("x", np.ones((1, 2), np.float32))
    with pytest.raises(error, match=words):
        change(session)
    assert [(name, name.version) for name in session.list()] == [("x", version)]


@pytest.mark.parametrize("dtype", DTYPES[1:], ids=str)
def test_accumulate_scales_and_rounds_once(session, dtype):
    a, b = sample(dtype, 50, seed=1), sample(dtype, 50, seed=2)
    session.accumulate("x", a)
    session.accumulate("x", b, alpha=2)
    wide = dtype if dtype.kind in "iuc" else np.float64
    assert_same(session.load("x"), (a.astype(wide) + 2 * b.astype(wide)).astype(dtype))


@pytest.mark.sanitized
def test_a_load_waits_for_a_newer_version(daemon, session):
    with ty.connect(daemon.tcp) as reader, ThreadPoolExecutor(1) as pool:
        with pytest.raises(TimeoutError, match=r"after 0\.05 s, no tensor is stored as 'x'"):
            reader.load("x", timeout=0.05)
        version = session.store("x", 1)
        with pytest.raises(TimeoutError, match="not newer than"):
            reader.load("x", after=version)
        waiting = pool.submit(reader.load, ["x", "y"], after={"x": version}, timeout=60)
        session.store("y", 5)
        # The wait holds up nothing else in its session.
        assert int(reader.put(1) + 1) == 2
        assert not waiting.done()
        session.store("x", 2)
        assert [int(each) for each in waiting.result()] == [2, 5]


@pytest.mark.sanitized
def test_cancel_ends_a_waiting_load(session):
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(session.load, "never", timeout=60)
        eventually(lambda: session.cancel() or waiting.done())
        assert isinstance(waiting.exception(), ty.CancelledError)


def test_an_append_copies_none_of_the_old_rows(session):
    rows = session.put(np.ones((64, 1024)), device="cpu")
    before = session.stats()["copies"]["host_to_host"]["bytes"]
    for _ in range(50):
        session.append("log", rows)
    assert session.stats()["copies"]["host_to_host"]["bytes"] == before
    assert session.load("log").shape == (3200, 1024)


def test_keep_last_frees_the_rows_that_it_drops(session):
    for step in range(100):
        session.append("window", np.full((1, 1 << 15), step, np.float64), keep_last=3)
        window = session.load("window")
    assert window[:, 0].numpy().tolist() == [97, 98, 99]
    assert session.stats()["memory"]["cpu"]["used_bytes"] <= 7 << 18


@pytest.fixture(scope="module", params=["in memory", "on disk"])
def small_store(request, tmp_path_factory):
    flags = [f"--data-dir={tmp_path_factory.mktemp('data')}"] * (request.param == "on disk")
    with Daemon("--memory-limit=8MiB", *flags) as daemon, ty.connect(daemon.unix) as session:
        yield session, bool(flags)


STEP = st.tuples(
    st.sampled_from(["store", "append", "append", "append", "accumulate", "load", "evict"]),
    st.integers(0, 40),
    st.none() | st.integers(1, 60),
)


@settings(max_examples=60)
@given(columns=st.sampled_from([0, 1, 300]), steps=st.lists(STEP, max_size=14))
@pytest.mark.sanitized
def test_any_history_gives_what_numpy_does(small_store, columns, steps):
    session, durable = small_store
    expected = np.empty((0, columns), np.int64)
    session.store("x", expected)
    for seed, (kind, count, keep_last) in enumerate(steps):
        rows = sample(ty.int64, (len(expected) if kind == "accumulate" else count, columns), seed)
        if kind == "store":
            session.store("x", session.put(rows[::-1])[::-1])
            expected = rows
        elif kind == "append":
            session.append("x", rows, keep_last)
            expected = np.concatenate([expected, rows])[-(keep_last or 0) :]
        elif kind == "accumulate":
            session.accumulate("x", rows, alpha=-3)
            expected = expected - 3 * rows
        elif kind == "load":
            assert_same(session.load("x"), expected)
        elif durable:
            session.put(np.empty(8 << 20, np.uint8), device="cpu")
    assert_same(session.load("x"), expected)


@pytest.mark.parametrize("durable", [False, True])
def test_eight_writers_lose_no_update_and_readers_see_no_mix(tmp_path, durable, at_length):
    rounds = at_length(40, 2000)
    done = threading.Event()

    def write(_):
        with ty.connect(daemon.tcp) as session:
            one = session.put(np.ones(3000, np.int64))
            return [session.accumulate({"a": one, "b": one})["a"] for _ in range(rounds)]

    def read():
        seen = set()
        with ty.connect(daemon.tcp) as session:
            while not done.is_set():
                a, b = session.load(["a", "b"], timeout=60)
                assert set(a.numpy()) == set(b.numpy()) == {a.version} == {b.version}
                seen.add(a.version)
        return seen

    with Daemon(*[f"--data-dir={tmp_path}"] * durable) as daemon, ThreadPoolExecutor(10) as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            versions = np.concatenate(list(pool.map(write, range(8))))
        finally:
            done.set()
        assert all(len(reader.result()) > 1 for reader in readers)
        assert sorted(versions) == list(range(1, 8 * rounds + 1))
        with ty.connect(daemon.tcp) as session:
            assert_same(session.load("b"), np.full(3000, 8 * rounds))
