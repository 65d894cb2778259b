"""Each guide runs as it is typed and prints what its page shows, and those numbers are right."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
import scipy.fft
import scipy.spatial

from harness import ROOT, Daemon

DIGITS = np.loadtxt(ROOT / "examples/digits.csv", delimiter=",")


class Reader:
    """Follows one guide, in a folder that stands for the checkout."""

    def __init__(self, guide, folder, daemon):
        self.page = (ROOT / "docs/guides" / guide).read_text()
        # A script's first line names it, and a block of text straight after it is its output.
        found = re.findall(
            r"```python\n# (\S+)\n(.*?)```(?:\s*```text\n(.*?)```)?", self.page, re.S
        )
        assert len(found) == self.page.count("```python")
        self.scripts = {name: code for name, code, _ in found}
        self.shown = {name: output for name, _, output in found}
        (folder / "examples").symlink_to(ROOT / "examples")
        self.options = {
            "cwd": folder,
            "env": {**os.environ, "TENSORYARD_SERVER": daemon.tcp},
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "text": True,
        }

    def start(self, code):
        return subprocess.Popen([sys.executable, "-c", code], **self.options)

    def run_in_order(self):
        return {name: output_of(self.start(code)) for name, code in self.scripts.items()}


def output_of(process):
    printed, _ = process.communicate()
    assert process.returncode == 0, printed
    return printed


def assert_shows(text, expected, decimals):
    """The text's numbers are the expected ones, to that many decimals."""
    numbers = [float(number) for number in re.findall(r"-?\d+\.?\d*", text)]
    np.testing.assert_allclose(numbers, expected, rtol=0, atol=0.51 * 10.0**-decimals)


@pytest.fixture
def open_guide(tmp_path):
    # A daemon for each guide, since the pages show versions.
    with Daemon(f"--data-dir={tmp_path / 'data'}") as daemon:
        yield lambda guide: Reader(guide, tmp_path, daemon)


def plate_after(steps):
    """The solver's field in closed form: a step scales each sine mode by its own factor."""
    start = np.zeros((64, 64))
    start[24:40, 8:24] = 100
    line = 2 * np.cos(np.pi * np.arange(1, 63) / 63) - 2
    factors = 1 + 0.2 * (line[:, None] + line)
    modes = scipy.fft.dstn(start[1:-1, 1:-1], type=1)
    return np.pad(scipy.fft.idstn(modes * factors**steps, type=1), 1)


def test_the_simulation(open_guide):
    guide = open_guide("simulation.md")
    with guide.start(guide.scripts["follow.py"]) as follower:
        printed = {"solver.py": output_of(guide.start(guide.scripts["solver.py"]))}
        printed["follow.py"] = output_of(follower)
    printed["modes.py"] = output_of(guide.start(guide.scripts["modes.py"]))
    assert printed == guide.shown

    history = np.array([plate_after(steps) for steps in range(0, 401, 100)])
    assert_shows(printed["follow.py"], np.ravel([*enumerate(history.max(axis=(1, 2)))]), 2)
    point, strengths = printed["modes.py"].splitlines()
    assert_shows(point, history[:, 32, 32], 2)
    assert_shows(strengths, np.linalg.svdvals(history.reshape(5, -1))[:3], 1)


def test_the_shared_index(open_guide):
    guide = open_guide("shared-index.md")
    printed = guide.run_in_order()
    assert printed == guide.shown

    vectors = np.vstack([DIGITS, DIGITS[42] + DIGITS[90]])
    ids = np.append(1000 + np.arange(len(DIGITS)), 5000)
    scores = 1 - scipy.spatial.distance.cdist(DIGITS[[42]], vectors, "cosine")[0]
    ranking = np.argsort(-scores)
    before, after = ranking[ranking != len(DIGITS)][:3], ranking[ranking != 42][:3]
    assert_shows(printed["search.py"], [*ids[before], *scores[before]], 3)
    assert_shows(printed["update.py"], ids[after], 0)
    layer = np.cos(np.arange(256)).reshape(4, 64) @ np.sin(np.arange(64)) + [1, 2, 3, 4]
    assert_shows(printed["model.py"], layer, 0)


def test_numpy_on_a_server(open_guide):
    guide = open_guide("numpy-on-a-server.md")
    printed = guide.run_in_order()
    assert printed == guide.shown

    on_numpy = guide.scripts["components.py"].replace("tensoryard.numpy", "numpy")
    assert output_of(guide.start(on_numpy)) == printed["components.py"]
    assert_shows(printed["loop.py"], np.linalg.eigvalsh(np.cov(DIGITS.T))[-1:], 3)


def test_the_shell(open_guide, tmp_path):
    guide = open_guide("shell.md")
    transcript = "".join(re.findall(r"```console\n(.*?)```", guide.page, re.S))
    steps = [step.split("\n", 1) for step in re.split(r"^\$ ", transcript, flags=re.M)[1:]]
    for command, shown in steps:
        assert output_of(subprocess.Popen(command, shell=True, **guide.options)) == shown

    def last_line(command):
        (shown,) = [shown for typed, shown in steps if command in typed]
        return shown.splitlines()[-1]

    assert_shows(last_line("solve"), np.linalg.solve([[2, 1], [1, 3]], [3, 5]), 9)
    weather = np.loadtxt(tmp_path / "weather.csv", delimiter=",", skiprows=1, usecols=(1, 2))
    assert_shows(last_line("svd weather.csv"), np.linalg.svdvals(weather - weather.mean(0)), 6)
    _, s, vh = np.linalg.svd(DIGITS - DIGITS.mean(0), full_matrices=False)
    assert_shows(last_line("get pca/s"), s[:3], 7)
    components = np.loadtxt(tmp_path / "components.csv", delimiter=",")
    np.testing.assert_allclose(np.abs(components @ vh[:2].T), np.eye(2), atol=1e-12)
    np.testing.assert_array_equal(np.load(tmp_path / "digits.npy"), np.uint8(DIGITS), strict=True)
    assert_shows(last_line("op sum").partition("values")[2], [DIGITS.sum(1).max()], 0)
