"""What the CLI does only on a terminal, and what it does when it is interrupted."""

import contextlib
import json
import os
import pty
import re
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from sklearn.decomposition import PCA

import tensoryard as ty
from harness import eventually, sample, used_bytes


class OnTerminal:
    def __init__(self, daemon, *arguments, stdin=None):
        self.keyboard, screen = pty.openpty()
        command = ["tensoryard", "--server", daemon.tcp, *arguments]
        self.process = subprocess.Popen(
            command, stdin=stdin or screen, stdout=screen, stderr=screen
        )
        os.close(screen)
        self._shown = b""

    def read(self, until=None):
        with contextlib.suppress(OSError):
            while until is None or until.encode() not in self._shown:
                self._shown += os.read(self.keyboard, 1 << 16)
        if until is None:
            os.close(self.keyboard)
            assert self.process.wait() == 0
        return self._shown.decode(errors="replace")


@pytest.mark.parametrize("flags", [[], ["--rank=2"], ["--values-only"]])
def test_svd_shows_the_share_of_all_the_variance(cli, daemon, flags):
    np.save("a.npy", np.diag([4.0, 2j, 2, 1]))
    shown = OnTerminal(daemon, "svd", "a.npy", *flags).read()
    assert re.findall(r"([\d.]+)% +([\d.]+)%", shown)[:2] == [("64.00", "64.0"), ("16.00", "80.0")]
    first, second = (
        line.split()[2].count("█") for line in shown.splitlines() if "%" in line and line[1] in "12"
    )
    assert first == 2 * second
    assert "█" not in cli("svd", "a.npy", *flags)


@pytest.mark.parametrize("flags", [[], ["--rank=2"]])
@pytest.mark.parametrize(("dtype", "offset"), [("i8", 100), ("f2", 100), ("f4", 1e7), ("f8", 1e15)])
def test_svd_of_centered_columns_is_pca(daemon, cli, flags, dtype, offset):
    spread = np.rint(sample(ty.float64, (50, 4)) * [9, 5, 3, 1])
    np.save("a.npy", (spread + offset).astype(dtype))
    pca = PCA(2).fit(spread)
    shown = OnTerminal(daemon, "svd", "a.npy", "--center", *flags, "-o", "f.npz").read()
    shares = np.array(re.findall(r"([\d.]+)% +[\d.]+%", shown)[:2], float)
    np.testing.assert_allclose(shares, 100 * pca.explained_variance_ratio_, atol=0.006)
    with np.load("f.npz") as factors:
        np.testing.assert_allclose(factors["s"][:2], pca.singular_values_, rtol=1e-5)
        np.testing.assert_allclose(abs(factors["vh"][:2]), abs(pca.components_), atol=1e-5)


@pytest.mark.parametrize("matrix", ["[[4,0,0],[0,2,0],[0,0,1]]", "[[0,0,0],[0,0,0],[0,0,0]]"])
def test_the_plot_has_a_bar_for_each_value(cli, matrix):
    cli("svd", matrix, "--plot", "plot.svg")
    values, variance = (
        np.array([264 - float(top) for top in re.findall(r"V([\d.]+)h", path.get("d"))])
        for path in ElementTree.parse("plot.svg").getroot()
        if path.tag.endswith("path") and path.get("fill")
    )
    is_zero = "4" not in matrix
    np.testing.assert_allclose(values / 220, 0 if is_zero else [1, 0.5, 0.25])
    np.testing.assert_allclose(variance / 220, 0 if is_zero else [16 / 21, 20 / 21, 1], atol=1e-3)


def test_a_long_transfer_has_a_bar_on_a_terminal_only(cli, daemon):
    arguments = ["put", "x", "-", "--dtype=uint8", f"--shape={8 << 20}"]

    def feed(process):
        for _ in range(8):
            process.stdin.write(bytes(1 << 20))
            time.sleep(0.1)
        process.stdin.close()

    terminal = OnTerminal(daemon, *arguments, stdin=subprocess.PIPE)
    feed(terminal.process)
    assert re.search(r"sending ▕█.*▏ +\d+% of 8 MiB, [\d.]+ MiB/s.*\r\x1b\[K@x", terminal.read())
    command = ["tensoryard", "--server", daemon.tcp, *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as piped:
        feed(piped)
        assert piped.stderr.read() == b""


def test_top_shows_what_another_session_does(cli, daemon, session):
    x = session.put(sample(ty.float64, 1000))
    terminal = OnTerminal(daemon, "top", "--interval=0.1")
    terminal.read(until="HANDLES")
    for _ in range(20_000):
        x = x * x
    session.sync()
    terminal.read(until="multiply")
    os.write(terminal.keyboard, b"q")
    shown = terminal.read()
    assert re.search(r"\n\d+ +127\.0\.0\.1:\d+ +\d+ s +[1-9]\d* ", shown)
    assert shown.endswith("\x1b[?1049l")
    assert "\x1b" not in cli("top", "--interval=0")
    reports = cli("--json", "top", "--count=2", "--interval=0").splitlines()
    assert [json.loads(line)["ops"]["multiply"] >= 20_000 for line in reports] == [True, True]


def test_ctrl_c_cancels_the_servers_work_and_leaves_no_file(cli, daemon, session):
    session.store("a", np.ones((6000, 6000)))
    before = session.stats()["ops_run"]
    command = ["tensoryard", "--server", daemon.tcp, "op", "matmul", "@a", "@a", "-o", "out.npy"]
    with subprocess.Popen(
        command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        eventually(lambda: session.stats()["queued_commands"] > 0 and used_bytes(session) > 5e8)
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT
    eventually(lambda: session.stats()["queued_commands"] == 0)
    assert session.stats()["ops_run"] == before
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize("name", ["out.csv", "out.npz"])
def test_an_interrupted_write_keeps_the_old_file(cli, daemon, session, name):
    session.store("a", sample(ty.float64, (4000, 4000)))
    Path(name).write_text("old")
    command = ["tensoryard", "--server", daemon.tcp, "get", "a", "-o", name]
    with subprocess.Popen(command + ["--deflate"] * name.endswith("npz")) as process:
        eventually(lambda: len(os.listdir()) == 2)
        process.terminate()
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [(name, "old")]
