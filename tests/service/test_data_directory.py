import contextlib
import shutil
import sqlite3
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from data_files import chunk_files, flip_a_bit

import tensoryard as ty
from harness import DTYPES, Daemon, assert_same, eventually, sample, serve


def disk_bytes(directory):
    total = 0
    for file in chunk_files(directory):
        # Compaction may remove it meanwhile.
        with contextlib.suppress(FileNotFoundError):
            total += file.stat().st_size
    return total


@pytest.mark.sanitized
def test_compaction_merges_small_files_and_frees_removed_rows_under_a_snapshot(tmp_path):
    expected = sample(ty.float64, (300, 4000))
    with ty.local(data_dir=tmp_path) as session:
        for row in expected:
            session.append("x", row[None])
        eventually(lambda: len(chunk_files(tmp_path)) < 100)
        version = session.list()[0].version
    with ty.local(data_dir=tmp_path) as session:
        snapshot = session.load("x")
        assert session.remove_rows("x", np.s_[::2]) == version + 1
        time.sleep(0.5)
        assert_same(snapshot, expected)
        del snapshot
        session.sync()
        eventually(lambda: disk_bytes(tmp_path) <= 1.25 * expected[1::2].nbytes)
    with ty.local(data_dir=tmp_path) as session:
        assert_same(session.load("x"), expected[1::2])


def test_compaction_passes_over_a_missing_file(tmp_path):
    with ty.local(data_dir=tmp_path) as session:
        for step in range(10):
            session.append("x", [step])
    chunk_files(tmp_path)[2].unlink()
    with ty.local(data_dir=tmp_path) as session:
        for step in range(10, 200):
            session.append("x", [step])
        eventually(lambda: len(chunk_files(tmp_path)) < 100)


def test_a_deleted_names_files_go_with_its_last_snapshot(tmp_path):
    expected = sample(ty.float64, 100_000)
    with ty.local(data_dir=tmp_path) as session:
        session.store("x", expected)
    with ty.local(data_dir=tmp_path) as session:
        snapshot = session.load("x")
        session.delete("x")
        assert session.list() == []
        assert_same(snapshot, expected)
        del snapshot
        session.sync()
        eventually(lambda: chunk_files(tmp_path) == [])


def test_a_time_to_live_runs_on_while_the_daemon_is_down(tmp_path):
    with ty.local(data_dir=tmp_path) as session:
        session.store("lasting", np.ones(3), ttl=3600)
        session.store("brief", np.ones(3), ttl=0.3)
    time.sleep(0.3)
    with ty.local(data_dir=tmp_path) as session:
        assert session.list() == ["lasting"]
        eventually(lambda: len(chunk_files(tmp_path)) == 1)


def test_a_damaged_block_spoils_only_the_reads_that_touch_it(tmp_path):
    expected = sample(ty.float64, (9, 1 << 15))
    with ty.local(data_dir=tmp_path) as session:
        session.store("x", expected)
    flip_a_bit(chunk_files(tmp_path)[0])
    with ty.local(data_dir=tmp_path) as session:
        x = session.load("x")
        for damaged in (x[4], ty.sum(x), x):
            with pytest.raises(ty.StorageError, match=r"'x'.*chunks/1\.rows.*block 18"):
                damaged.numpy()
        assert_same(x[:4], expected[:4])
        assert_same(x[5:] + 0, expected[5:])
        # These would bring the whole name into memory, if they could.
        assert_same(x[:, ::2][5:] + 0, expected[5:, ::2])
        for _ in range(12):
            assert_same(x[np.array([0, 8, 3, 5])], expected[[0, 8, 3, 5]])
        session.assign("x", 4, expected[4])
        assert_same(session.load("x"), expected)


@pytest.mark.sanitized
def test_names_never_become_paths(tmp_path):
    names = ["../../escape", "/etc/x", ".", "a/../b", "CON", "x'; DROP TABLE names; --", "é" * 512]
    with ty.local(data_dir=tmp_path / "in/data") as session:
        session.store({name: i for i, name in enumerate(names)})
    files = {
        str(path.relative_to(tmp_path / "in/data"))
        for path in tmp_path.rglob("*")
        if path.is_file()
    }
    assert {file for file in files if not file.startswith("catalogue.sqlite")} == {
        "reserve",
        *(f"chunks/{i + 1}.rows" for i in range(len(names))),
    }
    with ty.local(data_dir=tmp_path / "in/data") as session:
        assert [int(each) for each in session.load(names)] == list(range(len(names)))


def test_the_directory_is_locked(tmp_path):
    with Daemon(f"--data-dir={tmp_path}"):
        second = serve(f"--data-dir={tmp_path}")
    assert second.returncode == 1
    assert "locked by another tensoryard-server" in second.stderr


def test_a_catalogue_that_another_program_has_open_is_locked_and_not_damaged(tmp_path):
    assert serve(f"--data-dir={tmp_path}").returncode == 0
    with contextlib.closing(sqlite3.connect(tmp_path / "catalogue.sqlite")) as database:
        database.execute("SELECT * FROM names")
        result = serve(f"--data-dir={tmp_path}")
    assert result.returncode == 1
    assert "locked by another program" in result.stderr
    assert serve(f"--data-dir={tmp_path}").returncode == 0


def test_the_store_exceeds_memory_and_a_start_reads_none_of_it(tmp_path):
    arrays = {f"x{i}": np.full(1 << 20, i, np.float64) for i in range(12)}
    with ty.local(data_dir=tmp_path, memory_limit="20MiB", device="cpu") as session:
        for name, array in arrays.items():
            session.store(name, array)
    flags = [f"--data-dir={tmp_path}", "--memory-limit=20MiB", "--device=cpu"]
    with Daemon(*flags) as daemon, ty.connect(daemon.tcp) as session:
        read = int(Path(f"/proc/{daemon.process.pid}/io").read_text().split()[1])
        assert read < 4 << 20
        assert session.stats()["memory"]["cpu"]["peak_bytes"] == 0
        assert session.stats()["stored_bytes"] == 96 << 20
        for name, array in [*arrays.items()] * 2:
            assert_same(session.load(name), array)


def test_an_append_writes_only_its_rows_and_dropped_rows_leave_the_disk(tmp_path):
    with ty.local(data_dir=tmp_path) as session:
        session.append("log", np.zeros((8, 1 << 14)))
        (first,) = chunk_files(tmp_path)
        session.append("log", np.ones((1, 1 << 14)))
        assert chunk_files(tmp_path)[0] == first
        assert [file.stat().st_size for file in chunk_files(tmp_path)] == [8 << 17, 1 << 17]
        session.append("log", np.ones((1, 1 << 14)), keep_last=2)
        assert [file.stat().st_size for file in chunk_files(tmp_path)] == [1 << 17] * 2
        session.delete("log")
        assert chunk_files(tmp_path) == []


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (flip_a_bit, "checksum does not match"),
        (lambda file: file.write_bytes(b"short"), "it has 5 bytes, not 8000"),
        (Path.unlink, "it is missing"),
        (lambda file: shutil.copy(file.with_stem("2"), file), "checksum does not match"),
    ],
    ids=["flipped", "cut", "missing", "swapped"],
)
@pytest.mark.sanitized
def test_a_damaged_file_is_reported_by_name_and_the_rest_serves(tmp_path, damage, words):
    with ty.local(data_dir=tmp_path) as session:
        session.store("bad", np.zeros(1000))
        session.store("good", np.ones(1000))
    damage(chunk_files(tmp_path)[0])
    with ty.local(data_dir=tmp_path) as session:
        with pytest.raises(ty.StorageError, match=rf"'bad'.*chunks/1\.rows.*{words}"):
            session.load("bad")
        with pytest.raises(ty.StorageError):
            session.accumulate("bad", np.ones(1000))
        assert_same(session.load("good"), np.ones(1000))
        session.store("bad", 7)
        assert int(session.load("bad")) == 7


def set_format_version(catalogue):
    with contextlib.closing(sqlite3.connect(catalogue)) as database:
        database.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (Path.unlink, "it is missing"),
        (lambda file: file.write_bytes(b"text" * 2000), "catalogue is damaged"),
        (set_format_version, "format version 99"),
    ],
    ids=["missing", "overwritten", "newer"],
)
def test_a_catalogue_that_cannot_be_read_stops_the_start_and_costs_no_rows(tmp_path, damage, words):
    with ty.local(data_dir=tmp_path) as session:
        session.store("x", np.ones(10))
    with contextlib.closing(sqlite3.connect(tmp_path / "catalogue.sqlite")) as database:
        database.execute("PRAGMA wal_checkpoint")
    damage(tmp_path / "catalogue.sqlite")
    result = serve(f"--data-dir={tmp_path}")
    assert result.returncode == 1
    assert words in result.stderr
    assert len(chunk_files(tmp_path)) == 1


def on_a_small_disk(folder):
    """A command's prefix, which gives it a file system of 10 MiB at the folder."""
    mount = f'mount -t tmpfs -o size=10m none {folder} && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*prefix, "true"], check=False, capture_output=True).returncode:
        pytest.skip("cannot mount a small file system here")
    return prefix


@pytest.mark.parametrize("limit", ["file size", "disk"])
def test_a_full_disk_fails_that_call_and_keeps_the_old_value(tmp_path, limit):
    prefix = on_a_small_disk(tmp_path) if limit == "disk" else ["prlimit", f"--fsize={6 << 20}"]
    old, large = np.ones((2, 1000)), np.zeros((1000, 1000))
    with (
        Daemon(f"--data-dir={tmp_path}", prefix=prefix) as daemon,
        ty.connect(daemon.tcp) as session,
    ):
        version = session.store("x", old)
        for change in (session.store, session.append):
            with pytest.raises(ty.StorageError, match=r"disk is full|too large"):
                change({"other": old, "x": large})
        assert [(name, name.version) for name in session.list()] == [("x", version)]
        assert_same(session.load("x"), old)
        assert session.append("x", old) == version + 1


def test_deletes_work_however_often_another_program_fills_the_disk(tmp_path):
    with (
        Daemon(f"--data-dir={tmp_path}/data", prefix=on_a_small_disk(tmp_path)) as daemon,
        ty.connect(daemon.tcp) as session,
    ):
        names = [f"small{i}" for i in range(20)]
        session.store({"large": np.ones(200_000), **dict.fromkeys(names, np.ones(3))})
        # The file system is mounted for the daemon alone.
        with open(f"/proc/{daemon.process.pid}/root{tmp_path}/other", "wb", buffering=0) as other:
            for name in [*names, "large"]:
                with pytest.raises(OSError, match="No space"):
                    other.writelines(bytes(4096) for _ in range(10_000))
                with pytest.raises(ty.StorageError, match="disk is full"):
                    session.store("new", np.ones(1000))
                session.delete(name)
        assert session.list() == []
        session.store("new", np.ones(1000))


@pytest.mark.sanitized
def test_any_view_of_any_dtype_survives_a_restart(tmp_path):
    arrays = {str(dtype): sample(dtype, (300, 500)) for dtype in DTYPES}
    with ty.local(data_dir=tmp_path) as session:
        session.store({name: session.put(array).T[::-1] for name, array in arrays.items()})
    with ty.local(data_dir=tmp_path) as session:
        for name, array in arrays.items():
            assert_same(session.load(name), array.T[::-1])
