"""Killing the daemon during changes of every kind loses nothing that it acknowledged."""

import contextlib
import os
import random
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from data_files import chunk_files, query
from operated import replace, run_cli

import tensoryard as ty
from harness import Daemon, assert_same

PAIRS = {"p", "q", "P", "Q"}


class Writers:
    """Each change makes a name's contents follow from its version."""

    WIDTH = 3000

    def __init__(self):
        self.acknowledged = {"stored": 0, "log": 0, "sum": 0, "field": 0, "program": 0}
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
        if name == "program":
            add = ty.compile(lambda x: x + session.load("sum")[0] * 0 + version)
            return session.store(name, add.trace(session.put(0)))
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
        if version := found.get("field"):
            assert_same(session.load("field"), self.field_at(version))
        self.check_one_moment(session, found)

    def check_one_moment(self, session, found):
        """`found` has the versions that the names had at that moment."""
        if version := found.get("program"):
            assert int(session.call("program", 1)) == 1 + version
        if version := found.get("stored"):
            assert_same(session.load("stored"), self.pattern(version))
            assert_same(session.load("twin"), -self.pattern(version))
        if version := found.get("log"):
            rows = np.arange(1, version + 1)[-20:]
            assert_same(session.load("log"), np.repeat(rows, self.WIDTH).reshape(-1, self.WIDTH))
        if version := found.get("sum"):
            assert_same(session.load("sum"), np.full(self.WIDTH, version))
        if version := found.get("field"):
            assert session.list("field")[0].attrs == {"v": version - (version - 1) % 4}
        pair = sorted(found.keys() & PAIRS)
        assert pair in (["p", "q"], ["P", "Q"])
        assert [int(each) for each in session.load(pair)] == [1, 2]
        assert len(session.load_all("run/")) in (0, 3)


def check_backup(writers, folder, scratch):
    """Whenever it was cut short, the folder has one whole backup. This gives that one's time."""
    with ty.connect(scratch.unix) as session:
        session.delete_all("")
        result = run_cli(scratch.unix, "", "restore", folder)
        assert result.returncode == 0, result.stderr
        lines = [line.split("\t") for line in (folder / "manifest").read_text().splitlines()]
        writers.check_one_moment(session, {x[1]: int(x[5]) for x in lines if x[0] == "name"})
    return lines[1][4]


@pytest.mark.timeout(7200)
def test_kill_9_loses_nothing_acknowledged_and_tears_nothing(tmp_path, tmp_path_factory, at_length):
    writers, delays, backups = Writers(), random.Random(1), set()
    operator = tmp_path_factory.mktemp("operator")
    config, backup = operator / "server.toml", operator / "backup"
    config.write_text("")
    with ty.local(data_dir=tmp_path) as session:
        session.store({"p": 1, "q": 2})
        # After any delete, a new name would not start at version 1.
        for name in writers.acknowledged:
            writers.acknowledged[name] = writers.change(session, name, 1)
        assert run_cli(session.address, "", "backup", backup).returncode == 0
    # Low thresholds keep compaction at work.
    environment = {**os.environ, "TENSORYARD_LOW_THRESHOLDS": "1"}
    flags = [f"--data-dir={tmp_path}", f"--config={config}", "--log-level=warn"]
    with Daemon("--log-level=warn") as scratch:
        for turn in range(at_length(15, 2000)):
            with Daemon(*flags, env=environment) as daemon, ThreadPoolExecutor(6) as pool:
                with ty.connect(daemon.unix) as session:
                    writers.check(session)
                running = [
                    pool.submit(writers.write_until_disconnected, daemon.unix, name)
                    for name in writers.acknowledged
                ]
                running.append(pool.submit(writers.move_until_disconnected, daemon.unix))
                command = ["tensoryard", "--server", daemon.unix, "-q", "backup", backup]
                with subprocess.Popen(command, stderr=subprocess.DEVNULL) as saving:
                    replace(config, f'disk-quota = ["default={1 + turn % 5}GiB"]')
                    daemon.process.send_signal(signal.SIGHUP)
                    time.sleep(delays.uniform(0.02, 0.4))
                    daemon.kill()
                    saving.kill()
                for each in running:
                    each.result()
            backups.add(check_backup(writers, backup, scratch))
    with ty.local(data_dir=tmp_path) as session:
        writers.check(session)
    print(f"{turn + 1} kills, {len(backups)} backups; changes that landed: {writers.acknowledged}")
    assert min(writers.acknowledged.values()) > 1
    # Files that a kill left half written are swept.
    assert len(chunk_files(tmp_path)) == query(tmp_path, "SELECT count(*) FROM files")
    assert (
        query(tmp_path, "SELECT count(*) FROM files WHERE id NOT IN (SELECT file FROM extents)")
        == 0
    )
