"""A long mixed load leaves the daemon's memory, threads, descriptors and disk as it found them."""

import contextlib
import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from data_files import chunk_files
from name_model import NameModel
from operated import OperatedDaemon, make_certificate, run_cli

import tensoryard as ty
from harness import assert_same, eventually, sample, status_bytes, used_bytes

TOKENS = "ann ann\nbob bob\neve eve\n"
MATRIX = sample(ty.float64, (1024, 256))


class Load:
    """Each method is one user's round. All of them check what they get."""

    def __init__(self, daemon, folder, stack):
        self.daemon, self.folder, self.turn = daemon, folder, 0
        self.ann, self.eve = (stack.enter_context(daemon.connect(name)) for name in ("ann", "eve"))
        self.model = NameModel(seed=1, most_bytes=200_000)
        self.ann.store({"open/matrix": MATRIX, "field": MATRIX})
        scale = ty.compile(lambda x: self.ann.load("open/matrix") @ x)
        self.ann.store("open/f", scale.trace(self.ann.put(MATRIX[0])))

    def visit(self, choices):
        address = choices.choice([self.daemon.tcp, self.daemon.unix])
        with ty.connect(address, "bob", tls_ca=self.folder / "authority.pem") as session:
            x = MATRIX[choices.randrange(1024)]
            np.testing.assert_allclose(session.call("ann:open/f", x).numpy(), MATRIX @ x, atol=1e-9)
            rounds = choices.randrange(50)
            assert int(ty.fori_loop(0, rounds, lambda i, total: total + i, session.put(0))) == sum(
                range(rounds)
            )
            if choices.random() < 0.1:
                assert session.put(np.ones(9 << 20, np.uint8)).numpy().all()
            with pytest.raises(MemoryError):
                (ty.ones(1 << 27) + 1).numpy()

    def write(self, choices):
        row, value = choices.randrange(1024), choices.random()
        self.ann.assign("field", row, value)
        self.ann.append("log", MATRIX[:8], keep_last=400)
        self.ann.store(f"brief/{row}", value, ttl=1)
        assert_same(self.ann.load("field")[row], np.full(256, value))

    def change_in_every_way(self, _):
        self.model.step(self.eve)

    def rotate(self, _):
        """A visitor's token is revoked under it, and the certificate and a quota change."""
        self.turn += 1
        self.daemon.reload(tokens=f"{TOKENS}bob guest{self.turn}\n")
        with self.daemon.connect(f"guest{self.turn}") as guest:
            held = guest.put(MATRIX)
            guest.sync()
            issue_certificate(self.folder)
            self.daemon.reload(tokens=TOKENS, config=config_of(64 + self.turn % 2))
            with pytest.raises(ty.Error, match="token"):
                held.numpy()

    def back_up(self, _):
        for token, command in (("ann", ["backup"]), ("bob", ["restore", "--prefix=field"])):
            result = run_cli(self.daemon.unix, token, *command, self.folder / "backup")
            assert result.returncode == 0, result.stderr

    def run(self, seconds):
        """Gives how many rounds of each kind there were."""
        end = time.monotonic() + seconds
        pauses = {
            self.visit: 0.3,
            self.write: 0.1,
            self.change_in_every_way: 0.1,
            self.rotate: 5,
            self.back_up: 5,
        }

        def repeat(one_round):
            choices, count = random.Random(end), 0
            while count == 0 or time.monotonic() < end:
                one_round(choices)
                count += 1
                time.sleep(max(min(pauses[one_round], end - time.monotonic()), 0))
            return Counter({one_round.__name__: count})

        with ThreadPoolExecutor(len(pauses)) as pool:
            counts = sum(pool.map(repeat, pauses), Counter())
        self.model.check(self.eve)
        return counts


def config_of(mebibytes):
    return f'share = ["ann:open/"]\nquota = ["bob={mebibytes}MiB"]\ndisk-quota = ["ann=1GiB"]'


def issue_certificate(folder):
    make_certificate(folder, "next", "-CA=authority.pem", "-CAkey=authority.key")
    for kind in ("pem", "key"):
        (folder / f"next.{kind}").replace(folder / f"tls.{kind}")


def load_and_clear(daemon, folder, seconds):
    with contextlib.ExitStack() as stack:
        counts = Load(daemon, folder, stack).run(seconds)
    for tenant in ("ann", "bob", "eve"):
        with daemon.connect(tenant) as session:
            session.delete_all("")
            eventually(
                lambda: (
                    (
                        session.stats()["sessions"],
                        used_bytes(session),
                        session.stats()["disk_used_bytes"],
                    )
                    == (1, 0, 0)
                )
            )
    eventually(lambda: not chunk_files(folder / "data"))
    return counts


def holdings(daemon, folder):
    process = f"/proc/{daemon.process.pid}"
    return {
        "resident KiB": status_bytes(daemon.process.pid, "VmRSS") >> 10,
        "threads": len(os.listdir(f"{process}/task")),
        "descriptors": len(os.listdir(f"{process}/fd")),
        "disk KiB": sum(file.stat().st_size for file in (folder / "data").rglob("*")) >> 10,
    }


@pytest.mark.timeout(4500)
def test_a_mixed_load_leaves_nothing_behind(tmp_path, at_length):
    # Idle memory and gRPC's spare threads go after a while, which only the long run waits for.
    warm_up, seconds, rest = at_length((0, 1, 0), (30, 3600, 40))
    make_certificate(tmp_path, "authority")
    issue_certificate(tmp_path)
    flags = [
        f"--tls-cert={tmp_path}/tls.pem",
        f"--tls-key={tmp_path}/tls.key",
        "--memory-limit=256MiB",
    ]
    with OperatedDaemon(
        tmp_path, *flags, f"--data-dir={tmp_path}/data", tokens=TOKENS, config=config_of(64)
    ) as daemon:
        # Code is paged in, and pools of threads fill, at their first use.
        load_and_clear(daemon, tmp_path, warm_up)
        time.sleep(rest)
        before = holdings(daemon, tmp_path)
        counts = load_and_clear(daemon, tmp_path, seconds)
        time.sleep(rest)
        print(f"{dict(counts)}\nbefore: {before}\nafter: {holdings(daemon, tmp_path)}")
        print([str(each.resolve()) for each in Path(f"/proc/{daemon.process.pid}/fd").iterdir()])
        eventually(lambda: holdings(daemon, tmp_path)["descriptors"] <= before["descriptors"])
        after = holdings(daemon, tmp_path)
    assert after["disk KiB"] <= before["disk KiB"] + 2048
    assert at_length(True, after["threads"] <= before["threads"] + 2)
    assert at_length(True, after["resident KiB"] <= before["resident KiB"] + 16384)
