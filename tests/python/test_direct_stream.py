"""The stream that a client on the daemon's machine writes and reads itself."""

import asyncio
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensoryard as ty
from harness import Daemon, assert_same, eventually, run_python, sample
from tensoryard._transport import _delivery, _direct_stream, _pipeline
from tensoryard._transport._direct_stream import DirectStream, open_directly


def is_direct(session):
    session.sync()
    return isinstance(session._pipeline._stream, DirectStream)


def misdirect(monkeypatch, address):
    """Sends direct connections elsewhere, as a load balancer might."""

    def misdirected(channel, deliver):
        channel.address = address
        return open_directly(channel, deliver)

    monkeypatch.setattr(_delivery, "open_directly", misdirected)


def test_every_spelling_of_this_machine_is_direct(daemon):
    port = daemon.tcp.rpartition(":")[2]
    for address in (daemon.unix, daemon.unix.replace(":", "://"), daemon.tcp, f"localhost:{port}"):
        with ty.connect(address) as session:
            assert is_direct(session), address
    with ty.connect(f"ipv4:{daemon.tcp}") as session:
        assert not is_direct(session)


@pytest.mark.parametrize("length", [119, 120, 300])
def test_a_token_of_any_length_is_sent(tmp_path, length):
    token = "x" * length
    (tmp_path / "tokens").write_text(f"ann {token}")
    with Daemon(f"--token-file={tmp_path}/tokens") as daemon, ty.connect(daemon.unix, token) as ann:
        assert is_direct(ann)


@pytest.mark.parametrize("read_bytes", [1, 7, 4099])
def test_responses_may_arrive_in_any_pieces(daemon, monkeypatch, read_bytes):
    monkeypatch.setattr(_direct_stream, "_READ_BYTES", read_bytes)
    with ty.connect(daemon.unix) as session:
        for length in (0, 1, 100, 5000):
            x = sample(ty.float32, length)
            assert_same(session.put(x), x)
        assert is_direct(session)


@pytest.mark.usefixtures("either_stream")
@pytest.mark.parametrize("transport", ["tcp", "unix"])
def test_both_directions_carry_many_windows_at_once(daemon, transport, monkeypatch):
    # On a busy machine, a thread that is only slow could be taken for stuck.
    monkeypatch.setattr(_direct_stream, "_STUCK_SECONDS", 60)
    x = sample(ty.uint8, (100, 250_000))

    async def fetch_all(arrays):
        return await asyncio.gather(*(each.numpy_async() for each in arrays))

    with ty.connect(getattr(daemon, transport), reconnect_timeout=0) as session:
        stream = session._pipeline._stream
        assert_same(asyncio.run(fetch_all([session.put(row) for row in x])), x)
        assert session._pipeline._stream is stream


@pytest.mark.usefixtures("either_stream")
def test_a_sender_waits_while_the_daemon_takes_nothing():
    megabyte, sent = np.ones(1 << 20, np.uint8), []
    with Daemon() as daemon, ty.connect(daemon.unix) as session, ThreadPoolExecutor(1) as pool:
        daemon.freeze()
        try:
            sending = pool.submit(lambda: [sent.append(session.put(megabyte)) for _ in range(60)])
            eventually(lambda: session._pipeline._stream.backlog() > _pipeline._MAX_UNSENT_BATCHES)
            with pytest.raises(ty.DeadlineError):
                session.sync(timeout=0.1)
            assert len(sent) < 30
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        sending.result()
        session.sync(timeout=float("inf"))
        assert int(ty.sum(ty.stack(sent))) == 60 << 20


def test_a_thread_is_answered_while_another_waits_for_longer(session):
    endless = ty.while_loop(lambda x: x > 0, ty.sqrt, session.put(2.0))
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(endless.numpy)
        eventually(lambda: session._pipeline._stream._is_attended)
        assert session.stats()["sessions"] == 1
        session.cancel()
        assert isinstance(waiting.exception(), ty.CancelledError)


def test_a_second_connection_that_reaches_another_daemon_is_given_up(daemon, monkeypatch):
    with Daemon() as other:
        misdirect(monkeypatch, other.tcp)
        with ty.connect(daemon.tcp, reconnect_timeout=0) as session:
            assert not is_direct(session)
            assert int(ty.sum(session.put([1, 2]))) == 3


def test_an_interruption_at_any_point_loses_and_repeats_nothing(daemon):
    """Python takes a signal as a function starts, or as a C function returns. This tries each."""
    code = f"""
import itertools, sys

def interrupt_at(point):
    points = itertools.count()

    def watch(frame, event, _):
        is_ours = "/_transport/" in frame.f_code.co_filename
        if is_ours and event in ("call", "c_return") and next(points) == point:
            raise KeyboardInterrupt

    sys.setprofile(watch)

with ty.connect({daemon.unix!r}, reconnect_timeout=0) as session:
    total, interruptions = session.put(0), 0
    for step in range(900):
        total = total + 1
        try:
            interrupt_at(step // 3)
            session.sync()
            sys.setprofile(None)
        except KeyboardInterrupt:
            interruptions += 1
        assert int(total) == step + 1
    print(100 < interruptions < 800, type(session._pipeline._stream).__name__)
"""
    assert run_python(code) == "True DirectStream\n"


@pytest.mark.parametrize(
    "handling",
    [
        "assert int(x + 1) == 3",
        "assert pool.submit(lambda: int(x + 1)).result() == 3",
        "session.close()",
    ],
    ids=["reads", "waits for a thread", "closes"],
)
def test_a_signal_handler_may_use_the_session_while_the_socket_is_in_use(daemon, handling):
    code = f"""
import sys
from concurrent.futures import ThreadPoolExecutor
pool, handled = ThreadPoolExecutor(1), []
for call in ("send", "poll", "recv"):
    def handle(frame, event, function):
        if event == "c_return" and function.__name__ == call:
            sys.setprofile(None)
            {handling}
            handled.append(call)

    with ty.connect({daemon.unix!r}, reconnect_timeout=0) as session:
        x = session.put(2)
        try:
            while call not in handled:
                sys.setprofile(handle)
                session.sync()
            assert int(x * 3) == 6
        except ty.DisconnectedError:
            assert session._is_closed
print(*handled)
"""
    assert run_python(code) == "send poll recv\n"


@pytest.mark.parametrize("moment", ["before", "while"])
def test_a_session_outlives_a_library_that_keeps_python_from_running(daemon, moment):
    """The daemon drops a connection whose pings go unanswered. Here the client drops it sooner."""
    code = f"""
import ctypes, sys
from tensoryard._transport import _delivery, _direct_stream
_direct_stream._UNANSWERED_PING_SECONDS = 0
holding_python, open_directly = ctypes.PyDLL(None), _delivery.open_directly

def open_late(*arguments):
    holding_python.sleep(3 if {moment!r} == "while" else 0)
    return open_directly(*arguments)

with ty.connect({daemon.unix!r}, lease=1, reconnect_timeout=0) as session:
    x = session.put([1, 2])
    session.sync()
    first, _delivery.open_directly = session._pipeline._stream, open_late
    sys.setswitchinterval(60)
    holding_python.shutdown(first._link.fileno(), {socket.SHUT_RDWR:d})
    holding_python.sleep(3 if {moment!r} == "before" else 0)
    print(int(ty.sum(x)), type(session._pipeline._stream).__name__)
"""
    assert run_python(code) == "3 DirectStream\n"


def test_a_second_connection_that_is_never_accepted_is_given_up(daemon, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        misdirect(monkeypatch, f"127.0.0.1:{deaf.getsockname()[1]}")
        monkeypatch.setattr(_direct_stream, "_OPENING_SECONDS", 0.2)
        with ty.connect(daemon.tcp, reconnect_timeout=0) as session:
            assert not is_direct(session)


def test_closed_sessions_leave_no_descriptor_or_thread(daemon):
    code = f"""
import os, threading
from harness import eventually
holdings = lambda: (len(os.listdir("/proc/self/fd")), threading.active_count())
first = ty.connect({daemon.unix!r})
first.sync()
before, closed = holdings(), []
for _ in range(20):
    with ty.connect({daemon.unix!r}) as session:
        closed.append(session)
eventually(lambda: all(now <= then for now, then in zip(holdings(), before)))
print("none")
"""
    assert run_python(code) == "none\n"
