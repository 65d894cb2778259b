"""`tensoryard backup` and `restore`."""

import contextlib
import fcntl
import json
import os
import subprocess
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cutting_proxy import CuttingProxy
from data_files import chunk_files, flip_a_bit
from operated import OperatedDaemon, run_cli

import tensoryard as ty
from harness import (
    DTYPES,
    ROOT,
    Daemon,
    assert_same,
    eventually,
    sample,
    simulated_gpu,
    status_bytes,
)
from raw_client import Code, RawClient, fails

MIB = 1 << 20


def cli(address, *arguments, token=""):
    result = run_cli(address, token, "--json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def refusal(address, *arguments, token=""):
    result = run_cli(address, token, *arguments)
    assert result.returncode == 1
    return result.stderr


def blocks(folder):
    return sorted(folder.glob("blocks/*/*"))


def contents(session):
    return {name: (name.attrs, session.load(name).numpy()) for name in session.list()}


def assert_holds(session, expected):
    found = contents(session)
    assert found.keys() == expected.keys()
    for name, (attrs, array) in expected.items():
        assert found[name][0] == attrs
        assert_same(found[name][1], array)


@pytest.mark.sanitized
@pytest.mark.parametrize("where", ["memory", "disk", "gpu"])
def test_values_attrs_and_programs_come_back(tmp_path, where):
    flags = {"disk": [f"--data-dir={tmp_path}/data"], "gpu": ["--device=cuda:0"]}.get(where, [])
    options = simulated_gpu(tmp_path) if where == "gpu" else {}
    matrix = sample(ty.float32, (700, 640))
    with Daemon(*flags, **options) as daemon, ty.connect(daemon.unix) as session:
        there = session.put(matrix) + 0
        session.store({f"dtype/{dtype}": sample(dtype, (2, 3)) for dtype in DTYPES})
        session.store({"../é \\t'\"": 2.5, "empty": np.empty((0, 4)), "@at": [1]})
        session.store({"turned": there.T, "repeated": ty.broadcast_to(there[0], (900, 640))})
        session.store(
            "patched", there, attrs={"units": "m/s\n\t\\", "é": [1, {"a": None}]}, ttl=3600
        )
        session.assign("patched", np.s_[400:420, 7], -1)
        session.remove_rows("patched", [3])
        expected = contents(session)
        session.store("weights", ty.quantize(there, bits=4))
        scale = ty.compile(lambda x: session.load("weights") @ x)
        session.store("scale", scale.trace(there[0]))
        product, expiry = (
            session.call("scale", there[0]).numpy(),
            session.list("patched")[0].expires,
        )
        assert cli(daemon.tcp, "backup", tmp_path / "in/backup")["names"] == len(expected) + 2
    assert (tmp_path / "in/backup").stat().st_mode & 0o777 == 0o700
    with Daemon("--device=cpu") as daemon, ty.connect(daemon.unix) as session:
        session.store({"patched": 0, "other": 1})
        assert cli(daemon.tcp, "restore", tmp_path / "in/backup")["names"] == len(expected) + 2
        np.testing.assert_allclose(session.call("scale", matrix[0]).numpy(), product, atol=1e-3)
        assert abs((session.list("patched")[0].expires - expiry).total_seconds()) < 60
        session.delete(["scale", "weights", "other"])
        assert_holds(session, expected)


def test_a_second_run_fetches_only_what_changed(daemon, session, tmp_path):
    def fetched():
        before = session.stats()["bytes_sent"]
        count = cli(daemon.tcp, "backup", tmp_path)["fetched_bytes"]
        assert session.stats()["bytes_sent"] - before == count
        return count

    field = sample(ty.float64, (8, MIB // 8))
    session.store({"field": field, "twin": field, "small": [1, 2]})
    assert fetched() == 8 * MIB + 16
    assert fetched() == 0
    session.assign("field", np.s_[3, 5], 0)
    session.append("field", field[:1] + 1)
    session.rename("small", "renamed")
    assert fetched() == 2 * MIB
    session.delete("twin")
    assert fetched() == 0
    assert len(blocks(tmp_path)) == 10
    # What has gone bad in the folder is fetched again.
    large = [file for file in blocks(tmp_path) if file.stat().st_size == MIB]
    flip_a_bit(large[0])
    large[1].unlink()
    flip_a_bit(tmp_path / "manifest")
    assert fetched() == 2 * MIB
    expected = contents(session)
    session.delete_all("")
    cli(daemon.tcp, "restore", tmp_path)
    assert_holds(session, expected)


def test_a_run_says_how_many_names_it_dropped(daemon, session, tmp_path):
    session.store(dict.fromkeys("abcde", 1))
    assert cli(daemon.tcp, "backup", tmp_path)["dropped_names"] == 0
    session.store("b", 2)
    for name in "ace":
        session.rename(name, f"{name}2" if name != "e" else "0")
    assert cli(daemon.tcp, "backup", tmp_path)["dropped_names"] == 3
    session.delete("d")
    assert "dropped 1 that the server" in run_cli(daemon.tcp, "", "backup", tmp_path).stdout


def test_a_name_that_is_damaged_on_the_server_is_named_and_spoils_no_backup(tmp_path):
    flags, folder = ["--device=cpu", f"--data-dir={tmp_path}/data"], tmp_path / "backup"
    with Daemon(*flags) as daemon, ty.connect(daemon.unix) as session:
        session.store("sound", 1)
        cli(daemon.unix, "backup", folder)
        before = set(chunk_files(tmp_path / "data"))
        session.store("harmed", np.arange(1000))
    flip_a_bit(*set(chunk_files(tmp_path / "data")) - before)
    with Daemon(*flags) as daemon, ty.connect(daemon.unix) as session:
        assert "'harmed'" in refusal(daemon.unix, "backup", folder)
        assert cli(daemon.unix, "restore", folder, "--check")["names"] == 1
        session.delete("harmed")
        assert cli(daemon.unix, "backup", folder)["names"] == 1


def test_a_name_at_the_same_version_on_a_server_that_restarted_is_not_taken_for_unchanged(tmp_path):
    for value in (1, 2):
        with Daemon(at=f"unix:{tmp_path}/socket") as daemon, ty.connect(daemon.unix) as session:
            assert session.store("x", value) == 1
            assert cli(daemon.unix, "backup", tmp_path / "backup")["fetched_bytes"] == 8


def test_a_backup_under_writes_restores_to_one_moment(daemon, session, tmp_path, at_length):
    done = threading.Event()

    def write():
        """Each step changes a name on the first page and two on the last, at one moment."""
        while not done.is_set():
            writer.accumulate({"a": 1, "z/large": np.ones(300_000), "z/last": 1})

    with (
        Daemon(f"--data-dir={tmp_path}/data") as source,
        ty.connect(source.unix) as writer,
        ThreadPoolExecutor(1) as pool,
    ):
        writer.store(dict.fromkeys([f"m/{i}" for i in range(2100)], writer.put(np.empty(0))))
        writing = pool.submit(write)
        moments = [0]
        try:
            for _ in range(at_length(3, 100)):
                writer.load("a", after=moments[-1], timeout=60)
                cli(source.tcp, "backup", tmp_path / "backup")
                assert cli(daemon.tcp, "restore", tmp_path / "backup")["names"] == 2103
                moments.append(int(session.load("a")))
                assert int(session.load("z/last")) == moments[-1] > moments[-2]
                assert_same(session.load("z/large"), np.full(300_000, float(moments[-1])))
        finally:
            done.set()
            session.delete_all("")
        writing.result()


def test_a_snapshot_keeps_its_moment_and_checks_its_requests(raw, session):
    session.store({"a": np.arange(3), "b": np.zeros(MIB + 1, np.uint8)})
    changed = threading.Event()

    def requests():
        yield {}
        changed.wait()
        yield {"blocks": [{"name": 0}, {"name": 1, "number": 1}]}
        yield {"blocks": [{"name": 1, "number": 1}], "checksums_only": True}

    responses = raw.Snapshot(requests())
    assert [each.name for each in next(responses).page.tensors] == ["a", "b"]
    session.assign("a", 0, 9)
    session.delete("b")
    changed.set()
    assert next(responses).blocks == [np.arange(3).tobytes(), b"\0"]
    # As `xxhsum -H2` gives it.
    assert next(responses).blocks[0].hex() == "a6cd5e9392000f6ac44bdff4074eecdb"
    for asked, words in [
        ([{"name": 1}], "no name 1"),
        ([{"number": 1}], "'a' has no block 1"),
        ([{"number": -1}], "'a' has no block -1"),
        ([{}] * 4097, "at most 4096 blocks"),
    ]:
        with fails(Code.INVALID_ARGUMENT, words):
            list(raw.Snapshot([{}, {"blocks": asked}]))


def test_a_tenant_has_a_limited_number_of_snapshots():
    ended = threading.Event()
    with Daemon() as daemon, contextlib.closing(RawClient(daemon.unix)) as raw:
        held = [
            raw.Snapshot({} for more in ([1], iter(ended.wait, True)) for _ in more)
            for _ in range(8)
        ]
        assert all(next(each).HasField("page") for each in held)
        with fails(Code.RESOURCE_EXHAUSTED, "8 open snapshots"):
            list(raw.Snapshot([{}]))
        ended.set()


def test_an_interrupted_backup_spoils_nothing_and_the_next_goes_on_from_it(
    daemon, session, tmp_path
):
    session.store("x", sample(ty.float64, 3 * MIB, seed=1))
    expected = contents(session)
    cli(daemon.tcp, "backup", tmp_path)
    session.store("x", sample(ty.float64, 3 * MIB, seed=2))
    # With this seed, the first connections are each cut after 2 to 16 MiB.
    with CuttingProxy(daemon.tcp, 4 * MIB, seed=5) as proxy:
        refusal(proxy.address, "backup", tmp_path)
    kept = len(blocks(tmp_path)) - 24
    assert kept > 0
    newer = contents(session)
    cli(daemon.tcp, "restore", tmp_path)
    assert_holds(session, expected)
    session.store("x", newer["x"][1])
    assert cli(daemon.tcp, "backup", tmp_path)["fetched_bytes"] == (24 - kept) * MIB
    assert len(blocks(tmp_path)) == 24


@pytest.mark.parametrize("harm", ["flip", "cut", "lengthen", "remove"])
def test_a_damaged_block_is_found_before_anything_is_restored(daemon, session, tmp_path, harm):
    session.store({"a": 1, "b": np.arange(100), "c": 3})
    cli(daemon.tcp, "backup", tmp_path)
    session.delete_all("")
    (block,) = [file for file in blocks(tmp_path) if file.stat().st_size == 800]
    if harm == "flip":
        flip_a_bit(block)
    elif harm == "remove":
        block.unlink()
    else:
        os.truncate(block, 799 if harm == "cut" else 801)
    assert "'b'" in refusal("unix:/absent", "restore", tmp_path, "--check")
    assert "damaged in 1 of its 3 names, so nothing" in refusal(daemon.tcp, "restore", tmp_path)
    assert session.list() == []
    assert "left out" in refusal(daemon.tcp, "restore", tmp_path, "--skip-damaged")
    assert session.list() == ["a", "c"]


def test_any_change_to_the_manifest_is_found(daemon, session, tmp_path):
    session.store({"a": 1, "b": 2}, attrs={"k": 1})
    cli(daemon.tcp, "backup", tmp_path)
    manifest = tmp_path / "manifest"
    text = manifest.read_text()
    lines = text.splitlines(keepends=True)
    for changed, words in [
        (text.replace("int64", "uint64"), "is damaged"),
        (text.replace(":1}", ":2}"), "is damaged"),
        ("".join(lines[:-1]), "is damaged"),
        ("".join(lines[:2] + lines[4:]), "is damaged"),
        (text + lines[2], "is damaged"),
        ("", "does not begin as a backup's manifest does"),
        (
            text.replace("backup\t1", "backup\t2"),
            "has format version 2, and this release reads up to 1",
        ),
    ]:
        manifest.write_text(changed)
        assert words in refusal(daemon.tcp, "restore", tmp_path)
    assert "format version 2" in refusal(daemon.tcp, "backup", tmp_path)


def test_a_folder_with_something_else_in_it_is_left_alone(tmp_path):
    folder = tmp_path / "backup"
    with OperatedDaemon(tmp_path, tokens="ann ann\nann viewer read-only\nbob bob\n") as daemon:
        with daemon.connect("ann") as ann, daemon.connect("bob") as bob:
            ann.store({"run/x": 1, "y": 2})
            bob.store("z", 3)
            assert cli(daemon.unix, "backup", folder, token="viewer")["names"] == 2
            assert (
                cli(daemon.unix, "backup", tmp_path / "part", "--prefix=run/", token="ann")["names"]
                == 1
            )
            ann.delete_all("")
        manifest = (folder / "manifest").read_text()
        for token, arguments, words in [
            ("ann", ["backup", tmp_path], "is neither empty nor a backup"),
            ("bob", ["backup", folder], "a backup of tenant 'ann'"),
            ("ann", ["backup", folder, "--prefix=run/"], "with prefix ''"),
            ("ann", ["backup", folder], "the server has no names to save"),
            ("ann", ["restore", tmp_path], "has no manifest"),
            ("ann", ["restore", folder, "--prefix=q"], "no name in the backup starts with 'q'"),
            ("viewer", ["restore", folder], "the token is read-only"),
        ]:
            assert words in refusal(daemon.unix, *arguments, token=token)
        assert (folder / "manifest").read_text() == manifest
        (folder / "manifest").write_text(manifest.replace("run/x", "run/w"))
        complaint = refusal(daemon.unix, "backup", folder, token="bob")
        assert "a backup of tenant 'ann'" in complaint
        assert "damage to its manifest" in complaint
        (folder / "manifest").write_text(manifest)
        assert cli(daemon.unix, "restore", folder, "--prefix=run/", token="bob")["names"] == 1
        lock = os.open(folder, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_SH)
        assert "in use by another" in refusal(daemon.unix, "backup", folder, token="ann")
        os.close(lock)


def test_a_name_that_has_expired_since_is_left_out(daemon, session, tmp_path):
    for lifetime in (0.5, 2, 8, 32):
        session.store("lasting", 1)
        session.store("brief", 1, ttl=lifetime)
        if cli(daemon.tcp, "backup", tmp_path)["names"] == 2:
            break
    eventually(lambda: session.list() == ["lasting"], 60)
    assert cli(daemon.tcp, "restore", tmp_path)["left_out"] == 1
    assert session.list() == ["lasting"]


def peak_bytes(address, *arguments):
    """Of the command's memory."""
    with subprocess.Popen(["tensoryard", "--server", address, "-q", *arguments]) as process:
        peak = 0
        while process.poll() is None:
            with contextlib.suppress(OSError, StopIteration):
                peak = status_bytes(process.pid, "VmHWM")
            time.sleep(0.005)
    assert process.returncode == 0
    return peak


@pytest.mark.parametrize("rows", [2, 1024], ids=["long rows", "short rows"])
def test_a_name_larger_than_the_memory_of_either_end_comes_back(tmp_path, rows, at_length):
    count = at_length(12, 256) * MIB
    flags = ["--memory-limit=16MiB", "--device=cpu"]
    with Daemon(*flags, f"--data-dir={tmp_path}/one") as daemon, ty.connect(daemon.unix) as session:
        for first in range(0, count, MIB // 2):
            session.append("flat", ty.arange(first, first + MIB // 2))
        session.store("x", ty.reshape(session.load("flat"), (rows, -1)), attrs={"k": 1})
        session.delete("flat")
        peaks = [peak_bytes(daemon.tcp, "backup", tmp_path / "backup")]
    flags += [f"--data-dir={tmp_path}/two", f"--disk-quota=default={8 * count + 7}"]
    with Daemon(*flags) as daemon, ty.connect(daemon.unix) as session:
        peaks.append(peak_bytes(daemon.tcp, "restore", tmp_path / "backup"))
        (name,) = session.list()
        assert (name, name.shape, name.attrs, name.expires) == (
            "x",
            (rows, count // rows),
            {"k": 1},
            None,
        )
        flat = ty.reshape(session.load("x"), (-1,))
        for first in range(0, count, 4 * MIB):
            assert_same(flat[first : first + 4 * MIB], np.arange(first, first + 4 * MIB))
    print(f"{8 * count >> 20} MiB; the commands took {[peak >> 20 for peak in peaks]} MiB")
    assert max(peaks) < 90 * MIB


def contents_of_version_1():
    """What the fixture holds, besides the program `double`."""
    return {
        **{f"dtype/{dtype}": ({}, np.arange(6).reshape(2, 3).astype(dtype)) for dtype in DTYPES},
        "../scalar é\\": ({"note": "a\tb\n", "list": [1, None]}, np.float64(2.5)),
        "empty": ({}, np.empty((0, 4), np.float32)),
        "blocks": ({"units": "m/s"}, np.repeat(np.arange(5), 60_000).reshape(5, 60_000)),
    }


def test_a_backup_of_format_version_1_restores_and_is_carried_on(daemon, session, tmp_path):
    with tarfile.open(ROOT / "tests/fixtures/backup-v1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    cli(daemon.tcp, "restore", tmp_path)
    assert cli(daemon.tcp, "backup", tmp_path)["fetched_bytes"] == 0
    assert_same(session.call("double", np.arange(3.0)), 2 * np.arange(3.0))
    session.delete("double")
    assert_holds(session, contents_of_version_1())
