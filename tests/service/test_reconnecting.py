import contextlib
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cutting_proxy import CuttingProxy
from name_model import NameModel

import tensoryard as ty
from harness import Daemon, assert_same, eventually, sample, start_python, used_bytes
from tensoryard._transport._direct_stream import DirectStream
from tensoryard._transport._pipeline import Pipeline

NEVER = 1 << 50


@pytest.mark.timeout(1200)
@pytest.mark.sanitized
@pytest.mark.usefixtures("either_stream")
def test_every_append_lands_exactly_once_over_cut_connections(tmp_path, at_length):
    count = at_length(150, 5000)

    def write(writer, session):
        for step in range(count):
            row = session.put(np.full((1, 20), writer * count)) + step
            session.append("log", row)
            assert int(row[0, 0]) == writer * count + step

    with (
        Daemon(f"--data-dir={tmp_path}") as daemon,
        CuttingProxy(daemon.tcp, NEVER) as proxy,
        contextlib.ExitStack() as stack,
        ThreadPoolExecutor(4) as pool,
    ):
        sessions = [stack.enter_context(ty.connect(proxy.address)) for _ in range(4)]
        proxy.mean_bytes = 8000
        list(pool.map(write, range(4), sessions))
        with ty.connect(daemon.tcp) as direct:
            log = direct.load("log").numpy()[:, 0]
    print(f"{len(log)} appends over {proxy.cuts} cuts")
    assert proxy.cuts > 10
    for writer in range(4):
        assert_same(log[log // count == writer], writer * count + np.arange(count))


@pytest.mark.timeout(1200)
@pytest.mark.usefixtures("either_stream")
def test_every_kind_of_change_lands_exactly_once_over_cut_connections(tmp_path, at_length):
    model = NameModel(seed=3, most_bytes=2000)
    model.ROW_SHAPES = ((), (3,), (2, 4))
    with (
        Daemon(f"--data-dir={tmp_path}") as daemon,
        CuttingProxy(daemon.tcp, NEVER) as proxy,
        ty.connect(proxy.address) as session,
    ):
        proxy.mean_bytes = 8000
        for _ in range(at_length(400, 20_000)):
            model.step(session)
        model.check(session)
    print(f"{proxy.cuts} cuts")
    assert proxy.cuts > 10


@pytest.mark.sanitized
def test_large_transfers_survive_cuts(daemon):
    small, large = sample(ty.float64, 50_000), sample(ty.float64, 4_000_000)
    with CuttingProxy(daemon.tcp, NEVER) as proxy, ty.connect(proxy.address) as session:
        resident = session.put(large)
        # An upload starts again, and a download goes on where it was.
        proxy.mean_bytes = 1 << 20
        for _ in range(15):
            session.accumulate("sum", small)
        proxy.mean_bytes = 6 << 20
        assert_same(resident, large)
        np.testing.assert_allclose(session.load("sum"), 15 * small)
        assert proxy.cuts > 3
        proxy.mean_bytes = NEVER
        session.sync()


def test_the_cpp_client_appends_exactly_once_over_cut_connections(daemon, session):
    with CuttingProxy(daemon.tcp, 6000, seed=2) as proxy:
        subprocess.run(["appender", proxy.address, "log", "300"], check=True, timeout=120)
    assert proxy.cuts > 5
    assert_same(session.load("log"), np.arange(300))


@pytest.mark.usefixtures("either_stream")
def test_a_session_that_stays_away_past_its_lease_is_freed_and_told(daemon, session):
    with CuttingProxy(daemon.tcp, NEVER) as proxy, ty.connect(proxy.address, lease=1) as away:
        x = away.put(np.ones(1 << 16))
        away.sync()
        proxy.refusing = True
        eventually(lambda: used_bytes(session) == 0)
        proxy.refusing = False
        with pytest.raises(ConnectionError, match="lease ran out"):
            x[0].numpy()


def test_a_process_that_stalls_past_its_lease_while_connecting_gets_a_session(daemon, monkeypatch):
    open_stream, stalls = Pipeline._open_stream, [2.5]

    def late_at_first(pipeline, may_be_direct):
        time.sleep(stalls.pop() if stalls else 0)
        open_stream(pipeline, may_be_direct)

    monkeypatch.setattr(Pipeline, "_open_stream", late_at_first)
    with ty.connect(daemon.tcp, lease=1) as late:
        assert int(late.put(np.arange(4)).sum()) == 6


@pytest.mark.usefixtures("either_stream")
def test_connecting_fails_if_the_stream_is_never_answered(daemon, monkeypatch):
    def silent(pipeline, _):
        pipeline._settled.wait()
        yield from ()

    monkeypatch.setattr(Pipeline, "_opening", silent)
    monkeypatch.setattr(DirectStream, "put", lambda *_: None)
    monkeypatch.setattr("tensoryard._transport._connection.QUERY_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(ty.DisconnectedError, match=r"no answer in 0\.2 s"):
        ty.connect(daemon.tcp, lease=1)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_the_shared_session_is_replaced_after_a_restart(tmp_path, ending):
    at = f"unix:{tmp_path}/socket"
    code = """
old = ty.ones(3)
print(float(ty.sum(old)))
input()
print(float(ty.sum(ty.ones(4))))
try:
    old.numpy()
except ty.DisconnectedError:
    print("lost")
"""
    with Daemon(at=at, tcp=False) as first:
        client = start_python(code, TENSORYARD_SERVER=at)
        assert client.stdout.readline() == "3.0\n"
        if ending == "kill":
            first.kill()
    with Daemon(at=at, tcp=False), client:
        assert client.communicate("\n", timeout=60)[0] == "4.0\nlost\n"
