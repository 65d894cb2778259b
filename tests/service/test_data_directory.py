import contextlib
import os
import random
import shutil
import sqlite3
import subprocess
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tensoryard as ty
from harness import DTYPES, ROOT, Daemon, assert_same, eventually, sample, serve


def chunk_files(directory):
    return sorted((directory / "chunks").iterdir(), key=lambda file: int(file.stem))


def contents_of_version_1():
    """What the fixture holds. `log` was appended a row at a time, keeping the last five."""
    return {
        **{f"dtype/{dtype}": np.arange(6).reshape(2, 3).astype(dtype) for dtype in DTYPES},
        "../scalar é": np.float64(2.5),
        "empty": np.empty((0, 4), np.float32),
        "log": np.repeat(np.arange(3, 8), 5000).reshape(5, 5000),
        "trimmed": np.repeat(np.arange(2, 5), 5000).reshape(3, 5000),
    }


def contents_of_version_2():
    """What the fixture holds. `field` has been assigned to, and has lost rows, in several files."""
    field = np.repeat(np.arange(6), 10_000).reshape(6, 10_000)
    field[1, 5:9], field[4] = -1, -2
    return {
        **{f"dtype/{dtype}": np.arange(6).reshape(2, 3).astype(dtype) for dtype in DTYPES},
        "renamed é": np.float64(2.5),
        "empty": np.empty((0, 4), np.float32),
        "field": np.delete(field, 2, axis=0),
    }


def extract_fixture(version, folder):
    with tarfile.open(ROOT / f"tests/fixtures/data-v{version}.tar.xz") as archive:
        archive.extractall(folder, filter="data")


def query(directory, sql):
    with contextlib.closing(sqlite3.connect(directory / "catalogue.sqlite")) as database:
        return database.execute(sql).fetchone()[0]


def assert_holds(session, expected):
    assert session.list() == sorted(expected)
    for name, array in expected.items():
        assert_same(session.load(name), array)


@pytest.mark.sanitized
def test_a_directory_of_format_version_1_opens_whole(tmp_path):
    extract_fixture(1, tmp_path)
    expected = contents_of_version_1()
    with ty.local(data_dir=tmp_path) as session:
        assert_holds(session, expected)
        assert session.load("log").version == 8
        assert session.store("deleted", 1) == 3
        session.delete("deleted")
        session.assign("trimmed", np.s_[0, :3], 9)
        expected["trimmed"][0, :3] = 9
    with ty.local(data_dir=tmp_path) as session:
        assert_holds(session, expected)


@pytest.mark.sanitized
def test_a_directory_of_format_version_2_opens_whole(tmp_path):
    extract_fixture(2, tmp_path)
    with ty.local(data_dir=tmp_path) as session:
        assert_holds(session, contents_of_version_2())
        (field,) = session.list("field")
        assert (field.version, field.attrs) == (5, {"units": "µm"})
        assert session.list("empty")[0].expires.year > 2100


def has_open(pid, path):
    # A descriptor may be closed while we look at it.
    with contextlib.suppress(FileNotFoundError):
        return any(each.readlink() == path for each in Path(f"/proc/{pid}/fd").iterdir())
    return False


def test_the_upgrade_rewrites_no_rows_and_survives_a_kill_at_any_point(tmp_path, at_length):
    delays = random.Random(2)
    for attempt in range(at_length(12, 300)):
        directory = tmp_path / str(attempt)
        extract_fixture(1, directory)
        stamps = {file: file.stat().st_mtime_ns for file in chunk_files(directory)}
        command = ["tensoryard-server", "--private", "--device=cpu", f"--data-dir={directory}"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as daemon:
            # The catalogue is upgraded just after it is opened, and the checksums a little later.
            while not has_open(daemon.pid, directory / "catalogue.sqlite"):
                assert daemon.poll() is None
            time.sleep(delays.uniform(0, 0.01) if attempt % 3 else delays.uniform(0.24, 0.3))
            daemon.kill()
        with ty.local(data_dir=directory, device="cpu") as session:
            assert_holds(session, contents_of_version_1())
        assert query(directory, "PRAGMA user_version") == 2
        kept = {file: file.stat().st_mtime_ns for file in chunk_files(directory)}
        assert kept.items() <= stamps.items()


def test_old_files_get_block_checksums_in_the_background_unless_they_are_damaged(tmp_path):
    extract_fixture(1, tmp_path)
    flip_a_bit(max(chunk_files(tmp_path), key=lambda file: file.stat().st_size))

    def one_file_is_left():
        with ty.local(data_dir=tmp_path):
            time.sleep(0.8)
        return query(tmp_path, "SELECT count(*) FROM files WHERE checksums IS NULL") == 1

    eventually(one_file_is_left)
    with ty.local(data_dir=tmp_path) as session, pytest.raises(ty.StorageError, match="checksum"):
        [array.numpy() for array in session.load_all().values()]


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


def flip_a_bit(file):
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)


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


PAIRS = {"p", "q", "P", "Q"}


class Writers:
    """Each change makes a name's contents follow from its version."""

    WIDTH = 3000

    def __init__(self):
        self.acknowledged = {"stored": 0, "log": 0, "sum": 0, "field": 0}
        self.field, self.field_version = np.zeros((30, self.WIDTH), np.int64), 1

    def pattern(self, version):
        return np.full(self.WIDTH * (1 + version % 7), version)

    def change(self, session, name, version):
        if name == "stored":
            return session.store({name: self.pattern(version), "twin": -self.pattern(version)})[
                name
            ]
        if name == "log":
            return session.append(name, np.full((1, self.WIDTH), version), keep_last=20)
        if name == "field":
            return self.change_field(session, version)
        return session.accumulate(name, np.ones(self.WIDTH, np.int64))

    def change_field(self, session, version):
        if version == 1:
            return session.store("field", np.zeros((30, self.WIDTH), np.int64), attrs={"v": 1})
        if version % 4 == 0:
            return session.remove_rows("field", [version % 29])
        if version % 4 == 1:
            return session.append("field", np.full((1, self.WIDTH), version), attrs={"v": version})
        return session.assign("field", self.part_of_field(version), version)

    def part_of_field(self, version):
        return np.s_[version % 29] if version % 2 else np.s_[version % 5 :: 9, version % 100]

    def field_at(self, version):
        """Each call is for a version no older than the last call's."""
        for step in range(self.field_version + 1, version + 1):
            if step % 4 == 0:
                self.field = np.delete(self.field, step % 29, axis=0)
            elif step % 4 == 1:
                self.field = np.concatenate([self.field, np.full((1, self.WIDTH), step)])
            else:
                self.field[self.part_of_field(step)] = step
        self.field_version = version
        return self.field

    def move_until_disconnected(self, address):
        """Renames a pair to and fro, and fills and empties a prefix."""
        with (
            contextlib.suppress(ConnectionError),
            ty.connect(address, reconnect_timeout=0) as session,
        ):
            while True:
                session.rename({name: name.swapcase() for name in session.list() if name in PAIRS})
                session.store(dict.fromkeys(["run/a", "run/b", "run/c"], np.ones(3)))
                session.delete_all("run/")

    def write_until_disconnected(self, address, name):
        with (
            contextlib.suppress(ConnectionError),
            ty.connect(address, reconnect_timeout=0) as session,
        ):
            while True:
                version = self.acknowledged[name] + 1
                assert self.change(session, name, version) == version
                self.acknowledged[name] = version

    def check(self, session):
        found = {name: name.version for name in session.list()}
        for name, acknowledged in self.acknowledged.items():
            # The one in flight may have landed too.
            assert found.get(name, 0) - acknowledged in (0, 1), name
            self.acknowledged[name] = found.get(name, 0)
        if version := found.get("stored"):
            assert_same(session.load("stored"), self.pattern(version))
            assert_same(session.load("twin"), -self.pattern(version))
        if version := found.get("log"):
            rows = np.arange(1, version + 1)[-20:]
            assert_same(session.load("log"), np.repeat(rows, self.WIDTH).reshape(-1, self.WIDTH))
        if version := found.get("sum"):
            assert_same(session.load("sum"), np.full(self.WIDTH, version))
        if version := found.get("field"):
            assert_same(session.load("field"), self.field_at(version))
            assert session.list("field")[0].attrs == {"v": version - (version - 1) % 4}
        pair = sorted(found.keys() & PAIRS)
        assert pair in (["p", "q"], ["P", "Q"])
        assert [int(each) for each in session.load(pair)] == [1, 2]
        assert len(session.load_all("run/")) in (0, 3)


@pytest.mark.timeout(1200)
def test_kill_9_loses_nothing_acknowledged_and_tears_nothing(tmp_path, at_length):
    writers, delays = Writers(), random.Random(1)
    with ty.local(data_dir=tmp_path) as session:
        session.store({"p": 1, "q": 2})
        # After any delete, a new name would not start at version 1.
        for name in writers.acknowledged:
            writers.acknowledged[name] = writers.change(session, name, 1)
    # Low thresholds keep compaction at work.
    environment = {**os.environ, "TENSORYARD_LOW_THRESHOLDS": "1"}
    for _ in range(at_length(15, 200)):
        with (
            Daemon(f"--data-dir={tmp_path}", env=environment) as daemon,
            ThreadPoolExecutor(5) as pool,
        ):
            with ty.connect(daemon.unix) as session:
                writers.check(session)
            running = [
                pool.submit(writers.write_until_disconnected, daemon.unix, name)
                for name in writers.acknowledged
            ]
            running.append(pool.submit(writers.move_until_disconnected, daemon.unix))
            time.sleep(delays.uniform(0.02, 0.4))
            daemon.kill()
            for each in running:
                each.result()
    with ty.local(data_dir=tmp_path) as session:
        writers.check(session)
    print(f"changes that landed: {writers.acknowledged}")
    assert min(writers.acknowledged.values()) > 1
    # Files that a kill left half written are swept.
    assert len(chunk_files(tmp_path)) == query(tmp_path, "SELECT count(*) FROM files")
    assert (
        query(tmp_path, "SELECT count(*) FROM files WHERE id NOT IN (SELECT file FROM extents)")
        == 0
    )


@pytest.mark.sanitized
def test_any_view_of_any_dtype_survives_a_restart(tmp_path):
    arrays = {str(dtype): sample(dtype, (300, 500)) for dtype in DTYPES}
    with ty.local(data_dir=tmp_path) as session:
        session.store({name: session.put(array).T[::-1] for name, array in arrays.items()})
    with ty.local(data_dir=tmp_path) as session:
        for name, array in arrays.items():
            assert_same(session.load(name), array.T[::-1])
