"""Names, threads, and the ways in which a client process begins and ends."""

import gc
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tensoryard as ty
from harness import Daemon, assert_same, eventually, run_python, start_python, used_bytes
from tensoryard._transport import _pipeline


def test_names_outlive_sessions_and_loads_are_snapshots(daemon, session):
    with ty.connect(daemon.unix) as other:
        first = other.store("données/行列", other.put([1, 2]))
    loaded = session.load("données/行列")
    assert session.store("données/行列", [3.0]) > loaded.version == first
    (listed,) = session.list("don")
    assert (listed, listed.shape, listed.dtype) == ("données/行列", (1,), ty.float64)
    session.delete("données/行列")
    assert loaded.numpy().tolist() == [1, 2]
    for absent in (session.load, session.delete):
        with pytest.raises(KeyError, match="no tensor is stored as 'données/行列'"):
            absent("données/行列")
    for bad, words in [
        ("", "1 to 1024"),
        ("a\0b", "control character"),
        ("n" * 5_000_000, "limit"),
    ]:
        with pytest.raises(ValueError, match=words):
            session.store(bad, loaded)
    session.sync()


def test_a_long_listing_comes_in_pages():
    with ty.local() as session:
        one = session.put(1)
        names = [f"{i:04}" + "n" * 1020 for i in range(4100)]
        for name in names:
            session.store(name, one)
        assert session.list() == names
        assert session.list("004") == names[40:50]


def test_sessions_do_not_mix(daemon, session):
    with ty.connect(daemon.tcp) as other:
        mine, theirs = session.put([1]), other.put([2])
        with pytest.raises(ValueError, match="different sessions"):
            mine + theirs
        with pytest.raises(ValueError, match="different sessions"):
            session.store("x", theirs)
        assert ty.asarray([1]).device.session is other
        assert (ty.asarray(theirs, device=mine.device, dtype=ty.int8) + mine).item() == 3
    assert ty.asarray([1]).device.session is session
    with pytest.raises(ConnectionError, match="closed"):
        theirs.numpy()


def test_the_environment_names_the_default_server(daemon):
    assert run_python("print(int(ty.dot([1, 2], [3, 4])))", TENSORYARD_SERVER=daemon.tcp) == "11\n"


DEFAULTS = """
import gc, os
from concurrent.futures import ThreadPoolExecutor
def current():
    return ty.zeros(1).device.session
ty.connect(os.environ["ADDRESS"], default=True)
gc.collect()
first = current()
assert ThreadPoolExecutor().submit(current).result() is first
with ty.connect(os.environ["ADDRESS"]) as inner:
    assert current() is inner
assert current() is first
kept = ty.ones(2)
second = ty.local(device="cpu", default=True)
assert current() is second
print(kept)
second.close()
try:
    print(current() not in (first, second))
except ty.InvalidArgumentError as error:
    print("default=True" in str(error))
"""


@pytest.mark.parametrize("has_server_variable", [False, True])
def test_a_default_session_needs_no_with_block(daemon, has_server_variable):
    server = daemon.tcp if has_server_variable else ""
    assert run_python(DEFAULTS, ADDRESS=daemon.tcp, TENSORYARD_SERVER=server) == "[1. 1.]\nTrue\n"


def test_work_does_not_move_from_a_lost_default_to_another_daemon(daemon, monkeypatch):
    monkeypatch.setenv("TENSORYARD_SERVER", daemon.tcp)
    with Daemon() as lost:
        session = ty.connect(lost.unix, reconnect_timeout=0, default=True)
        try:
            lost.kill()
            eventually(lambda: not session._pipeline.is_alive())
            with pytest.raises(ty.DisconnectedError):
                ty.zeros(1)
        finally:
            session.close()


def test_a_long_chain_needs_few_handles_and_one_answer(session):
    total = one = session.put(np.ones(3))
    for _ in range(30000):
        total = total + one
    assert total.numpy().tolist() == [30001] * 3
    assert session.stats()["handles"] == 2
    assert len(session._planner._answers) == 1


def test_ops_with_very_many_operands_fit_in_messages_or_are_refused(session):
    one = session.put([1])
    joined = [ty.concat([one] * 16384) for _ in range(40)]
    assert joined[-1].numpy().sum() == 16384
    for count, words in [(16385, "at most 16384 operands"), (700_000, "limit")]:
        with pytest.raises(ValueError, match=words):
            ty.concat([one] * count)
    session.sync()


@pytest.mark.usefixtures("either_stream")
def test_a_chain_of_large_arrays_fits_in_little_more_than_two_of_them():
    with ty.local(memory_limit="40MiB") as session:
        total = session.put(np.zeros(2 << 20))
        for _ in range(300):
            total = total + 1
        assert (total.numpy() == 300).all()


@pytest.mark.usefixtures("either_stream")
def test_threads_share_a_session(daemon):
    def work(t):
        step = np.full(3 if t % 2 else 1 << 20, t)
        total = session.put(step)
        for i in range(2, 8):
            total = total + step
            assert_same(total, step * i)

    with ty.connect(daemon.unix) as session, ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


def test_a_collected_session_closes(daemon, session):
    ty.connect(daemon.tcp).put(np.ones(1 << 20))
    gc.collect()
    eventually(lambda: session.stats()["sessions"] == 1)


def test_no_server_is_a_connection_error_that_says_what_to_do(tmp_path):
    with pytest.raises(ConnectionError, match=r"no server at unix:.*start one"):
        ty.connect(f"unix:{tmp_path}/absent")
    with pytest.raises(ConnectionError, match="did not start"):
        ty.local(device="cuda:99")


def test_shared_memory_falls_back_to_the_stream_across_network_namespaces():
    isolate = ["unshare", "--user", "--map-root-user", "--net"]
    if subprocess.run([*isolate, "true"], check=False).returncode != 0:
        pytest.skip("cannot make a network namespace here")
    x = np.arange(4 << 20)
    with Daemon(prefix=isolate, tcp=False) as daemon, ty.connect(daemon.unix) as session:
        assert_same(session.put(x), x)
        assert session.stats()["bytes_shared"] == 0
    with ty.local() as session:
        assert_same(session.put(x), x)
        assert session.stats()["bytes_shared"] == 2 * x.nbytes


INTERRUPTED = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
with ty.local(device="cpu", threads=1) as session:
    big = ty.broadcast_to(session.put(np.uint8(1)), (1 << 31, 2)).T
    slow = ty.linalg.svd(session.put(np.random.default_rng(0).random((3000, 3000))))
    for wait in (session.sync, slow.S.numpy, slow.U.numpy, big.numpy):
        try:
            print("waiting")
            wait()
            print("finished")
        except KeyboardInterrupt:
            print("interrupted")
    print(session.stats()["sessions"])
"""


def test_ctrl_c_interrupts_any_wait_and_the_session_goes_on():
    with start_python(INTERRUPTED) as process:
        for _ in range(4):
            assert process.stdout.readline() == "waiting\n"
            # Each wait would last for seconds.
            time.sleep(0.05)
            process.send_signal(signal.SIGINT)
            assert process.stdout.readline() == "interrupted\n"
        # Unlike communicate, this also gives what readline has buffered.
        assert process.stdout.read() == "1\n"
    assert process.returncode == 0


LEFT_OPEN = """
session = ty.local()
a = session.put(np.random.default_rng(0).random((3000, 3000)))
factors = ty.linalg.svd(a)
print(session._connection._daemon._process.pid, session.address.removeprefix("unix:"))
input()
"""


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize("killed", [False, True])
def test_local_leaves_nothing_behind_however_python_ends(killed):
    with start_python(LEFT_OPEN) as process:
        pid, socket = process.stdout.readline().split()
        if killed:
            process.kill()
        process.communicate("\n", timeout=20)
    assert process.returncode == (-signal.SIGKILL if killed else 0)
    eventually(lambda: not is_running(pid))
    assert not Path(socket).parent.exists()


FORKED = """
import os, sys
session = ty.local()
x = session.put(np.ones(1 << 20))
if os.fork() == 0:
    for use in (x.numpy, lambda: x + x, session.sync, session.list, ty.local, ty.connect):
        try:
            use()
        except ty.ForkError:
            print("refused")
    session.close()
    sys.exit()
print(os.wait()[1], (x + x).numpy().sum())
"""


def test_use_after_a_fork_raises_and_the_parent_goes_on():
    assert run_python(FORKED).split() == [*["refused"] * 6, "0", "2097152.0"]


KILLED_MIDWAY = """
import os
session = ty.connect(os.environ["ADDRESS"])
session.store("kept", np.broadcast_to(np.uint8(2), (1 << 32,)))
"""


@pytest.mark.parametrize("transport", ["tcp", "unix"])
def test_a_client_killed_in_the_middle_of_an_upload_changes_nothing(transport):
    with Daemon("--memory-limit=5GiB") as daemon, ty.connect(daemon.tcp) as session:
        session.store("kept", [1])
        with start_python(KILLED_MIDWAY, ADDRESS=getattr(daemon, transport)) as process:
            while session.stats()["bytes_received"] < 1 << 20:
                assert process.poll() is None
            process.kill()
        eventually(lambda: used_bytes(session) < 1 << 20)
        assert session.load("kept").numpy().tolist() == [1]


def test_work_goes_in_one_batch_with_the_question_that_soon_follows(session, monkeypatch):
    a, v = session.put(np.ones((1024, 1024))), session.put(np.ones(1024))
    assert float(v @ (a @ (a @ v))) == 2**30
    session.sync()
    for wait in ("_PATIENCE_SECONDS", "_FLUSH_DELAY_SECONDS"):
        monkeypatch.setattr(_pipeline, wait, 60)
    session.sync()
    batches, seal = [], session._pipeline._seal
    monkeypatch.setattr(session._pipeline, "_seal", lambda: batches.append(1) or seal())
    assert float(v @ (a @ (a @ v))) == 2**30
    assert len(batches) == 1


def test_work_that_is_long_for_a_cpu_shares_a_batch_on_a_gpu(gpu_daemon, monkeypatch):
    with ty.connect(gpu_daemon.unix) as session:
        a, v = session.put(np.ones((1024, 1024))), session.put(np.ones(1024))
        monkeypatch.setattr(_pipeline, "_PATIENCE_SECONDS", 0)
        monkeypatch.setattr(_pipeline, "_FLUSH_DELAY_SECONDS", 60)
        assert float(v @ (a @ (a @ v))) == 2**30
        batches, seal = [], session._pipeline._seal
        monkeypatch.setattr(session._pipeline, "_seal", lambda: batches.append(1) or seal())
        assert float(v @ (a @ (a @ v))) == 2**30
        assert len(batches) == 1


def test_work_starts_although_nobody_asks_for_it(daemon, session):
    a, v = session.put(np.ones((1024, 1024))), session.put(np.ones(1024))
    (a @ v).numpy()
    session.sync()
    with ty.connect(daemon.unix) as watcher:
        before = used_bytes(watcher)
        product = a @ v
        eventually(lambda: used_bytes(watcher) >= before + product.nbytes)
