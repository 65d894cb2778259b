"""The trace that sessions, deletes and failures leave in the log and in the metrics."""

import contextlib
import re
import subprocess

import numpy as np
import pytest
from data_files import chunk_files, flip_a_bit
from operated import OperatedDaemon, run_cli

import tensoryard as ty
from harness import Daemon, eventually
from raw_client import Code, RawClient, fails


def test_the_audit_has_tokens_sessions_and_deletes_with_tenant_and_peer(tmp_path):
    with OperatedDaemon(tmp_path) as daemon:
        with pytest.raises(PermissionError):
            ty.connect(daemon.tcp, "hunter2")
        with (
            ty.connect(daemon.tcp, "ann") as ann,
            contextlib.closing(RawClient(daemon.unix, "ann")) as raw,
        ):
            ann.store(dict.fromkeys(["a", "b", "c", "d", "run/1", "run/2"], 1))
            ann.delete(["a", "b"])
            with pytest.raises(KeyError):
                ann.delete("absent")
            raw.DeleteTensor(name="c")
            ann.rename("d", "e")
            ann.delete_all("run/")
        records = daemon.records(message="audit")
    peers = [re.sub(r":\d+$", "", each.pop("peer")) for each in records]
    assert peers == [*["127.0.0.1"] * 4, "unix", *["127.0.0.1"] * 3]
    assert [list(each.values())[3:] for each in records] == [
        ["token_refused", "the token is not valid"],
        ["session_opened", "ann", "1"],
        ["name_deleted", "ann", "a"],
        ["name_deleted", "ann", "b"],
        ["name_deleted", "ann", "c"],
        ["name_renamed", "ann", "d", "e"],
        ["prefix_deleted", "ann", "run/", "2"],
        ["session_closed", "ann", "1", "the session was closed"],
    ]


def test_a_name_cannot_forge_a_field_or_a_line():
    name = 'x" tenant=root {} \\n é'
    with Daemon(stderr=subprocess.PIPE) as daemon, ty.connect(daemon.unix) as session:
        session.store(name, 1)
        session.delete(name)
    (line,) = [line for line in daemon.log.splitlines() if "name_deleted" in line]
    assert line.endswith(
        r'audit name_deleted tenant=default peer=unix name="x\" tenant=root {} \\n é"'
    )


def test_a_flood_is_counted_and_crowds_out_no_other_line(tmp_path):
    names = [f"x{i}" for i in range(4000)]
    with (
        OperatedDaemon(tmp_path) as daemon,
        daemon.connect("ann") as ann,
        daemon.connect("bob") as bob,
    ):
        ann.store(dict.fromkeys(names, ann.put(1)))
        ann.delete(names)
        bob.store("y", 1)
        bob.delete("y")
        dropped = daemon.metrics()["audit_lines_dropped_total"]
    assert 2000 < dropped <= 3000
    assert len(daemon.records(event="name_deleted", tenant="ann")) == 4000 - dropped
    assert len(daemon.records(event="name_deleted", tenant="bob")) == 1
    assert sum(int(each["count"]) for each in daemon.records(of="name_deleted")) == dropped


def test_each_failure_is_counted_and_logged_once_and_a_success_is_not(tmp_path):
    with OperatedDaemon(tmp_path, f"--data-dir={tmp_path}/data") as daemon:
        with daemon.connect("ann") as ann:
            ann.store({"large": np.ones((1024, 1024)), "damaged": np.ones(3)})
        assert all(
            run_cli(daemon.tcp, "ann", "dot", "[1]", "[2]").returncode == 0 for _ in range(3)
        )
        eventually(lambda: daemon.metrics().get('calls_total{code="OK",method="Run"}') == 4)
        assert "CANCELLED" not in str([name for name in daemon.metrics() if "calls_total" in name])
        assert daemon.failures() == {}
    flip_a_bit(chunk_files(tmp_path / "data")[-1])
    with (
        OperatedDaemon(tmp_path, f"--data-dir={tmp_path}/data", "--quota=ann=2MiB") as daemon,
        daemon.connect("ann") as ann,
        contextlib.closing(RawClient(daemon.unix, "ann")) as raw,
    ):
        for _ in range(10):
            # The first fails in a reply, and the second in a download.
            with pytest.raises(MemoryError):
                float(ty.sort(ann.load("large"))[0, 0])
            with pytest.raises(MemoryError):
                (ann.load("large") + 1).numpy()
        with pytest.raises(ty.StorageError):
            ann.load("damaged")
        with fails(Code.NOT_FOUND, "no session"):
            raw.CancelWork(session="absent")
        assert run_cli(daemon.tcp, "wrong", "ls").returncode == 1
        assert daemon.failures() == {
            '{code="RESOURCE_EXHAUSTED",tenant="ann"}': 20,
            '{code="DATA_LOSS",tenant="ann"}': 1,
            '{code="NOT_FOUND",tenant="ann"}': 1,
            '{code="UNAUTHENTICATED",tenant=""}': 1,
        }
        logged = daemon.records(event="failure", tenant="ann", peer="unix")
        assert [each["code"] for each in logged] == ["RESOURCE_EXHAUSTED"] * 20 + ["DATA_LOSS"]
        assert "memory quota" in logged[0]["error"]
