import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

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


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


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
        (lambda s: s.assign("y", 0, 1), KeyError, "no tensor is stored as 'y'"),
        (lambda s: s.assign("x", (0, 0, 0), 1), IndexError, "3 indices are too many"),
        (lambda s: s.assign("x", 0, [1, 2, 3]), ValueError, r"cannot put int64 \(3,\)"),
        (lambda s: s.assign("x", 0, 1j), TypeError, "complex"),
        (lambda s: s.assign("x", [0, -2], 1), IndexError, "index -2 is out of range"),
        (lambda s: s.assign("x", [0.5], 1), TypeError, "rows must be integers"),
        (lambda s: s.assign("x", (0, [1]), 1), IndexError, "or one array of rows"),
        (lambda s: s.assign("x", None, 1), TypeError, "needs an index"),
        (lambda s: s.remove_rows("x", [True, True]), IndexError, r"mask has shape \(2,\)"),
        (lambda s: s.remove_rows("x", 1), IndexError, "index 1 is out of range"),
        (lambda s: s.remove_rows("x", [[0]]), ValueError, "must be a vector"),
        (lambda s: s.rename("x", "x"), ValueError, "to itself"),
        (lambda s: s.rename("x", ""), ValueError, "1 to 1024 bytes"),
        (lambda s: s.rename({"x": "y", "y": "x"}), ValueError, "changes 'y' twice"),
        (lambda s: s.delete_all(None), TypeError, "a prefix is a string"),
        (lambda s: s.store("x", 1, ttl=0), ValueError, "ttl must be above 0"),
        (lambda s: s.store("x", 1, ttl=np.nan), ValueError, "got nan"),
        (lambda s: s.store("x", 1, attrs=[1]), TypeError, "attrs are a dict"),
        (lambda s: s.store("x", 1, attrs={"a": s}), TypeError, "JSON has no Session"),
        (lambda s: s.store("x", 1, attrs={"a": np.inf}), ValueError, "cannot be stored"),
        (lambda s: s.store("x", 1, attrs={"a": "x" * 70_000}), ValueError, "may take 64 KiB"),
        (lambda s: s.store("x", 1, attrs=nested(70)), ValueError, "nested 64 deep, got 70"),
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


def test_ranks_assign_their_slabs_of_a_group(session):
    session.store({"u": np.zeros((2, 6), np.float32), "v": np.zeros((2, 6), np.int8)})
    before = session.load("u")
    first = session.assign({"u": 0.5, "v": [1, 2]}, np.s_[1, 2:4])
    second = session.assign({"u": (np.s_[..., -1], [7, 8]), "v": ([0], 3)})
    assert second == {name: version + 1 for name, version in first.items()}
    with pytest.raises(IndexError, match=r"assign to 'v': index 2 is out of range"):
        session.assign({"u": (0, 9), "v": (2, 9)})
    with pytest.raises(ty.VersionConflictError):
        session.assign("u", 0, 9, if_version=first["u"])
    assert session.load("u").numpy().tolist() == [[0, 0, 0, 0, 0, 7], [0, 0, 0.5, 0.5, 0, 8]]
    assert session.load("v").numpy().tolist() == [[3] * 6, [0, 0, 1, 2, 0, 0]]
    assert not before.numpy().any()


def test_rows_leave_several_names_together(session):
    session.store({"ids": np.arange(6), "vectors": np.arange(12).reshape(6, 2)})
    session.remove_rows(["ids", "vectors"], session.load("ids") % 3 == 0)
    session.remove_rows({"ids": -1, "vectors": [3, 3]})
    assert session.load("ids").numpy().tolist() == [1, 2, 4]
    assert session.load("vectors")[:, 0].numpy().tolist() == [2, 4, 8]


def test_a_rename_replaces_its_target_and_wakes_its_readers(daemon, session):
    for _ in range(3):
        seen = session.store("model", [0], attrs={"old": True})
    session.store("draft", [1], attrs={"loss": 0.25}, ttl=600)
    with ty.connect(daemon.tcp) as reader, ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(reader.load, "model", after=seen, timeout=60)
        version = session.rename("draft", "model")
        assert (waiting.result().version, waiting.result().numpy().tolist()) == (version, [1])
    (name,) = session.list()
    assert (name, name.attrs, name.expires is None) == ("model", {"loss": 0.25}, False)
    assert version > seen


def test_attrs_last_until_the_next_store(session):
    start = datetime.now(timezone.utc) - timedelta(milliseconds=1)
    attrs = {"units": "µm/s", "grid": {"dx": np.float32(0.5), "shape": np.arange(2)}}
    session.store("u", [1], attrs=attrs)
    session.append("u", [2])
    session.accumulate("u", [1, 1])
    session.assign("u", 0, 5)
    (name,) = session.list()
    assert name.attrs == {"units": "µm/s", "grid": {"dx": 0.5, "shape": [0, 1]}}
    assert start <= name.modified <= datetime.now(timezone.utc)
    session.append("u", [3], attrs={"steps": 3})
    assert session.list()[0].attrs == {"steps": 3}
    session.store("u", [1])
    assert session.list()[0].attrs == {}


def test_long_attrs_are_listed_over_several_pages(session):
    for i in range(100):
        session.store(f"n{i}", i, attrs={"text": "x" * 65_000})
    assert [len(name.attrs["text"]) for name in session.list()] == [65_000] * 100


@pytest.mark.sanitized
def test_a_name_goes_when_its_time_is_up(session):
    session.store({"brief": np.ones(1 << 16), "saved": 1}, ttl=0.5)
    session.store("saved", 2)
    version = session.append("brief", [2.0])
    snapshot = session.load("brief")
    eventually(lambda: session.stats()["stored_tensors"] == 1)
    assert session.list() == ["saved"]
    with pytest.raises(KeyError):
        session.load("brief")
    assert float(snapshot[-1]) == 2
    assert session.append("brief", [1], if_version=0) > version


@pytest.mark.sanitized
def test_all_the_names_with_a_prefix_load_and_go_at_one_moment(daemon, session):
    session.store({"run/": 0, "run7": 1, **{f"run/{i}": i for i in range(300)}})
    loaded = session.load_all("run/")
    assert list(loaded) == sorted(["", *map(str, range(300))])
    assert (int(loaded["299"]), session.load_all("none/")) == (299, {})
    assert (session.delete_all("run/"), session.delete_all("run/")) == (301, 0)
    assert session.list() == ["run7"]

    def write_pairs():
        with ty.connect(daemon.tcp) as writer:
            for step in range(300):
                writer.store({"run/last": step, f"run/new{step}": step})

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write_pairs)
        while not writing.done():
            session.delete_all("run/")
            if found := session.load_all("run/"):
                assert f"new{int(found['last'])}" in found
        writing.result()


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
