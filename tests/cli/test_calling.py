"""tensoryard call, on programs that Python has stored."""

import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tensoryard as ty
from harness import eventually


def store(session, name, function, *examples):
    session.store(name, ty.compile(function).trace(*map(session.put, examples)))


def test_call_takes_operands_and_outputs_as_op_does(cli, session):
    store(session, "affine", lambda a, x, b: a @ x + b, np.eye(2), np.ones(2), 1.0)
    session.store("a", np.array([[1.0, 2], [3, 4]]))
    np.save("x.npy", np.array([1.0, -1]))
    (result,) = cli.json("call", "affine", "@a", "x.npy", "10").values()
    assert result["values"] == [9, 9]
    cli("call", "@affine", "[[2,0],[0,2]]", "-", "0.5", "-o", "@y", stdin=b"[1, 2]")
    assert session.load("y").numpy().tolist() == [2.5, 4.5]
    cli("--trace", "trace.json", "call", "affine", "@a", "x.npy", "0", "-o", "y.npy")
    assert np.load("y.npy").tolist() == [-1, -1]
    assert json.loads(Path("trace.json").read_text())


def test_call_gives_several_results_by_name(cli, session):
    def powers(x, count):
        return ty.fori_loop(0, count, lambda _, state: (state[0] * x, state[1] + state[0]), (x, x))

    store(session, "powers", powers, 2.0, 1)
    printed = cli.json("call", "powers", "2", "3")
    assert [result["values"] for result in printed.values()] == [16, 16]
    cli("call", "powers", "3", "1", "-o", "out.npz")
    assert {name: float(value) for name, value in np.load("out.npz").items()} == dict(
        zip(printed, [9, 6], strict=True)
    )


def test_call_is_completed():
    assert subprocess.check_output(["tensoryard", "--complete", "cal"]) == b"call\n"
    assert subprocess.check_output(["tensoryard", "--complete", "call", "--out"]) == b"--output\n"


def test_a_program_may_take_no_operands(cli, session):
    session.store("a", np.arange(4.0))
    store(session, "total", lambda: ty.sum(session.load("a")))
    session.store("a", np.ones(4))
    assert [result["values"] for result in cli.json("call", "total").values()] == [4]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["invers", "[[1]]"], "did you mean 'inverse'"),
        (["inverse"], "got 0"),
        (["inverse", "[[0,0],[0,0]]"], "singular"),
        (["matrix", "[[1]]"], "program"),
    ],
)
def test_call_says_what_is_wrong(cli, session, arguments, words):
    store(session, "inverse", ty.linalg.inv, np.eye(2))
    session.store("matrix", np.eye(2))
    assert words in cli.error(1, "call", *arguments)


def test_ctrl_c_stops_an_endless_loop(cli, daemon, session):
    store(session, "endless", lambda x: ty.while_loop(lambda y: y > 0, ty.sqrt, x), 2.0)
    command = ["tensoryard", "--server", daemon.tcp, "call", "endless", "2", "-o", "out.npy"]
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        # The program, and the wait for its result.
        eventually(lambda: session.stats()["queued_commands"] >= 2)
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    eventually(lambda: session.stats()["queued_commands"] == 0)
    assert list(Path().iterdir()) == []
