"""Sessions that outlive their daemon."""

import contextlib
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensoryard as ty
from harness import ROOT, Daemon, assert_same, built_c_flags, eventually, start_python


class Restarting(contextlib.ExitStack):
    """A daemon that comes back at the same address, with the same names."""

    def __init__(self, folder):
        super().__init__()
        self.address = f"unix:{folder}/socket"
        self._flags = [f"--data-dir={folder}/data", "--drain-timeout=0"]
        self.start()

    def start(self):
        self._daemon = self.enter_context(Daemon(*self._flags, at=self.address, tcp=False))

    def end(self, how="kill"):
        if how == "kill":
            self._daemon.kill()
        else:
            self._daemon.process.send_signal(signal.SIGTERM)
            self._daemon.process.wait()

    def freeze(self):
        self._daemon.freeze()

    def restart(self, how="kill"):
        self.end(how)
        self.start()


@pytest.fixture
def yard(tmp_path):
    with Restarting(tmp_path) as restarting:
        yield restarting


def restart_unseen(yard, session, how="kill"):
    """Waits until the client has seen the end, since a change that races it is rightly in doubt."""
    pipeline = session.devices[0].session._pipeline
    yard.restart(how)
    eventually(lambda: not pipeline.is_alive())


@pytest.mark.parametrize("how", ["kill", "terminate"])
def test_names_go_on_and_old_arrays_raise(yard, how):
    large = np.arange(1 << 20)
    with ty.connect(yard.address, restart_timeout=60) as session:
        session.check_finite()
        session.store("twice", ty.compile(lambda x: 2 * x).trace(ty.zeros(3)))
        first = session.append("log", [0])
        for step in (1, 2):
            old, old_large = ty.ones(3), session.put(large)
            restart_unseen(yard, session, how)
            assert session.append("log", [step]) == first + step
            for use in (
                old.numpy,
                old_large.numpy,
                lambda: old + 1,  # noqa: B023
                lambda: ty.ones(3) + old,  # noqa: B023
                lambda: session.store("old", old),  # noqa: B023
                lambda: session.put(old),  # noqa: B023
            ):
                with pytest.raises(ty.DisconnectedError) as raised:
                    use()
                assert not isinstance(raised.value, ty.OutcomeUnknownError)
        assert session.list() == ["log", "twice"]
        assert_same(session.call("twice", session.load("log") + ty.ones(3)), np.array([2.0, 4, 6]))
        with pytest.raises(ty.NotFiniteError):
            ty.log(ty.zeros(1)).numpy()
        restart_unseen(yard, session, how)
        session.store("large", large)
        assert_same(session.load("large"), large)
    with ty.connect(yard.address) as other:
        eventually(lambda: other.stats()["sessions"] == 1)
    with pytest.raises(ty.DisconnectedError, match="closed"):
        session.list()


def test_threads_that_wait_through_an_absence_share_one_new_session(yard):
    with (
        ty.connect(yard.address, restart_timeout=60, reconnect_timeout=0.05) as session,
        ThreadPoolExecutor(3) as pool,
    ):
        waits = [pool.submit(session.load, "later", timeout=60) for _ in range(3)]
        yard.end()
        time.sleep(0.3)
        yard.start()
        with ty.connect(yard.address) as writer:
            writer.store("later", 7)
        assert int(sum(wait.result() for wait in waits)) == 21
        eventually(lambda: session.stats()["sessions"] == 1)


def test_a_call_gives_up_on_a_daemon_that_stays_away_and_a_later_one_finds_it(yard):
    with ty.connect(yard.address, restart_timeout=0.2, reconnect_timeout=0.05) as session:
        yard.end()
        with pytest.raises(ty.DisconnectedError, match=r"waited 0\.2 s for another: no server"):
            session.list()
        yard.start()
        assert session.list() == []


def test_cancel_ends_the_wait_for_a_daemon(yard):
    with (
        ty.connect(yard.address, restart_timeout=200, reconnect_timeout=0.05) as session,
        ThreadPoolExecutor(1) as pool,
    ):
        yard.end()
        wait = pool.submit(session.list)
        eventually(lambda: session.cancel() or wait.done())
        assert isinstance(wait.exception(), ty.CancelledError)


def test_without_the_option_the_session_stays_lost(yard):
    with ty.connect(yard.address) as session:
        restart_unseen(yard, session)
        with pytest.raises(ty.DisconnectedError, match="lost the session") as raised:
            session.delete("log")
        assert not isinstance(raised.value, ty.OutcomeUnknownError)


# This does what outliving.c does.
PYTHON_WRITER = """
import sys
session, count = ty.connect(restart_timeout=60), 0
old = session.put(1)
def append_next():
    global count
    try:
        session.append("log", [count])
    except ty.OutcomeUnknownError:
        count = int(session.load("log")[-1]) + 1
        return False
    count += 1
    return True
while order := sys.stdin.read(1):
    if order == "c":
        session.cancel()
        print("cancelled")
        continue
    while (is_known := append_next()) and order == "+":
        pass
    print("known" if is_known else "unknown", count)
try:
    old.numpy()
except ty.DisconnectedError:
    print("lost")
"""


def start_writer(language, address, folder):
    if language == "python":
        return start_python(PYTHON_WRITER, TENSORYARD_SERVER=address)
    source, program = ROOT / "tests/client/outliving.c", folder / "outliving"
    subprocess.run(
        ["gcc", "-fsanitize=address", source, *built_c_flags(), "-o", program], check=True
    )
    return subprocess.Popen(
        [program, address], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )


def give_order(writer, letter):
    writer.stdin.write(letter)
    writer.stdin.flush()


@pytest.mark.parametrize("language", ["python", "c"])
def test_a_cancel_succeeds_when_the_daemon_dies_under_it(yard, tmp_path, language):
    with start_writer(language, yard.address, tmp_path) as writer:
        try:
            give_order(writer, "1")
            assert writer.stdout.readline() == "known 1\n"
            yard.freeze()
            give_order(writer, "c")
            time.sleep(0.2)
            yard.restart()
            assert writer.communicate(timeout=60)[0] == "cancelled\nlost\n"
        finally:
            writer.kill()


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("language", ["python", pytest.param("c", marks=pytest.mark.sanitized)])
def test_no_append_is_lost_or_doubled_unless_it_was_said_to_be_in_doubt(
    yard, tmp_path, language, at_length
):
    with start_writer(language, yard.address, tmp_path) as writer, ThreadPoolExecutor(1) as pool:

        def order(letter):
            give_order(writer, letter)
            return pool.submit(lambda: writer.stdout.readline().split())

        try:
            assert order("1").result() == ["known", "1"]
            for trial in range(at_length(2, 100)):
                answer = order("+")
                while not answer.done():
                    time.sleep(0.1)
                    yard.restart(("kill", "terminate")[trial % 2])
                    with contextlib.suppress(TimeoutError):
                        answer.result(timeout=1.5)
                assert answer.result()[0] == "unknown"
            yard.restart()
            # Nothing is in doubt once the writer has seen its connection end, which no call shows.
            outcomes = []
            while "known" not in outcomes:
                assert len(outcomes) < 10
                time.sleep(0.2)
                outcome, count = order("1").result()
                outcomes.append(outcome)
                yard.restart()
            assert writer.communicate(timeout=60)[0] == "lost\n"
        finally:
            writer.kill()
    assert writer.returncode == 0
    with ty.connect(yard.address) as session:
        assert_same(session.load("log"), np.arange(int(count)))
