"""Data directories of each format version open whole, and the upgrade survives a kill."""

import contextlib
import random
import subprocess
import tarfile
import time
from pathlib import Path

import numpy as np
import pytest
from data_files import chunk_files, flip_a_bit, query

import tensoryard as ty
from harness import DTYPES, ROOT, assert_same, eventually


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
