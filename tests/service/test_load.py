"""The daemon under more demand than it can meet. With --slow, these also hold it to its times."""

import json
import os
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from operated import OperatedDaemon, run_cli

import tensoryard as ty
from harness import Daemon, eventually, sample, start_python, status_bytes, used_bytes


def cpu_seconds(daemon):
    fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def refusals(daemon):
    return sum(n for labels, n in daemon.failures().items() if "RESOURCE_EXHAUSTED" in labels)


@pytest.mark.timeout(1200)
def test_twice_the_memory_in_demand_gives_only_clear_errors(tmp_path, at_length):
    # The more clients there are, the longer each holds its memory, so that two cores suffice.
    processes, threads, seconds, pace = at_length((4, 8, 8, 1), (20, 50, 600, 6))
    limit = 2 << 30
    share = 2 * limit // (processes * threads)
    choices, outcomes, killed = random.Random(1), Counter(), 0
    with OperatedDaemon(tmp_path, f"--memory-limit={limit}") as daemon:
        with daemon.connect("ann") as session:
            session.store("board", np.zeros((1000, 100), np.float32))
        idle = status_bytes(daemon.process.pid, "VmRSS")
        end = time.time() + seconds

        def start():
            address = choices.choice([daemon.tcp, daemon.unix])
            arguments = f"{address!r}, {threads}, {share}, {choices.random()}, {pace}"
            return start_python(f"from service.demand import main; main({arguments})")

        clients = [start() for _ in range(processes)]
        while time.time() + (pause := at_length(3, 15)) < end:
            time.sleep(pause)
            with clients.pop(choices.randrange(processes)) as victim:
                victim.kill()
            clients.append(start())
            killed += threads
            daemon.reload(tokens=f"ann ann\nbob guest{killed}\n")
            saved = run_cli(daemon.unix, "ann", "backup", tmp_path / "backup")
            assert saved.returncode == 0, saved.stderr
        # What the killed clients met is not reported, so the last ones must run short too.
        refused = refusals(daemon)
        eventually(lambda: time.time() > end and refusals(daemon) > refused, 120)
        with ThreadPoolExecutor(processes) as pool:
            for output, _ in pool.map(lambda each: each.communicate(timeout=120), clients):
                outcomes.update(json.loads(output))
        assert [client.returncode for client in clients] == [0] * processes
        peak = status_bytes(daemon.process.pid, "VmHWM")

        with daemon.connect("ann") as session:
            session.delete("board")
            eventually(lambda: session.stats()["sessions"] == 1 and used_bytes(session) == 0, 60)
        eventually(lambda: status_bytes(daemon.process.pid, "VmRSS") < idle + (100 << 20), 60)
        after = status_bytes(daemon.process.pid, "VmRSS")
    print(f"{dict(outcomes)}, {killed} killed; MiB: {idle >> 20}, peak {peak >> 20}, {after >> 20}")
    assert outcomes.keys() == {"right", "out of memory"}
    assert peak <= 1.15 * limit


def test_small_calls_pass_another_sessions_svd(at_length):
    side = at_length(1500, 2500)
    with (
        Daemon("--device=cpu") as daemon,
        ty.connect(daemon.tcp) as large,
        ty.connect(daemon.tcp) as small,
    ):
        x = small.put(np.ones(100))
        float(ty.dot(x, x))
        factors = ty.linalg.svd(large.put(sample(ty.float64, (side, side))))
        times = []
        while large.stats()["queued_commands"]:
            for _ in range(20):
                start = time.perf_counter()
                assert float(ty.dot(x, x)) == 100
                times.append(time.perf_counter() - start)
        assert factors[1].numpy().min() > 0
    p50, p99 = np.percentile(times, [50, 99]) * 1e3
    print(f"{len(times)} calls: p50 {p50:.2f} ms, p99 {p99:.2f} ms")
    assert len(times) > 40
    assert at_length(True, p99 < 20)


def test_cancel_stops_a_large_matmul_and_leaves_the_session_usable(at_length):
    delays = []
    with Daemon("--device=cpu") as daemon, ty.connect(daemon.tcp) as session:
        a = session.put(np.ones((8000, 8000)))
        for _ in range(at_length(1, 10)):
            before = cpu_seconds(daemon)
            product = a @ a
            dependent = product + 1
            with pytest.raises(TimeoutError):
                session.sync(timeout=0.01)
            eventually(lambda: cpu_seconds(daemon) > before + 0.5)  # noqa: B023
            start = time.perf_counter()
            session.cancel()
            with pytest.raises(ty.CancelledError):
                dependent.numpy()
            delays.append(time.perf_counter() - start)
            assert float(a[0, 0] + 1) == 2
            assert used_bytes(session) < a.nbytes + (1 << 20)
    print(f"the slowest of {len(delays)} took {max(delays) * 1e3:.0f} ms")
    assert at_length(True, max(delays) < 0.2)
