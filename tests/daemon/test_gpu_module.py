"""A real daemon that loads the simulated GPU in place of its CUDA module."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tensoryard as ty
from harness import ROOT, Daemon, assert_same, sample, serve

SERVER = Path(shutil.which("tensoryard-server"))
SIMULATION = SERVER.parent.parent / "lib/libsimulated_cuda_module.so"
pytestmark = pytest.mark.skipif(not SIMULATION.exists(), reason="built without a CUDA toolkit")


@pytest.fixture
def installed(tmp_path):
    """Gives the options that start that daemon, with a fault if one is named."""
    for folder in ("bin", "lib"):
        (tmp_path / folder).mkdir()
    program = shutil.copy(SERVER, tmp_path / "bin")
    # The daemon only asks whether the driver's library loads, so any will do.
    for name in ("libtensoryard_cuda.so", "libcuda.so.1"):
        shutil.copy(SIMULATION, tmp_path / "lib" / name)

    def options(fault=None):
        settings = {"LD_LIBRARY_PATH": tmp_path / "lib"} | (
            {"SIMULATED_CUDA_FAULT": fault} if fault else {}
        )
        return {"program": program, "env": {**os.environ, **settings}}

    return options


def test_arrays_move_between_the_devices_and_outgrow_the_gpu(installed, tmp_path):
    flags = ["--device=cuda:0", "--gpu-memory-limit=8MiB", f"--data-dir={tmp_path}/data"]
    parts = [sample(ty.float32, (512, 1024), seed) for seed in range(8)]
    with Daemon(*flags, **installed()) as daemon, ty.connect(daemon.tcp) as session:
        doubled = [session.put(part) * 2 for part in parts]
        assert {str(x.device) for x in doubled} == {"cuda:0"}
        for x in doubled:
            session.accumulate("sum", x)
        assert_same(session.load("sum"), 2 * sum(parts))
        assert_same(doubled[0].to_device("cpu") + 1, 2 * parts[0] + 1)
        assert session.stats()["copies"]["host_to_device"]["bytes"] > 16 << 20
    with ty.local(device="cpu", data_dir=tmp_path / "data") as session:
        assert_same(session.load("sum"), 2 * sum(parts))


def test_a_sticky_error_fails_pending_calls_and_ends_the_daemon(installed):
    with (
        Daemon(**installed("kIllegalAddress"), stderr=subprocess.PIPE) as daemon,
        ty.connect(daemon.tcp, reconnect_timeout=0) as session,
    ):
        x = session.put(np.ones(10))
        with pytest.raises(ty.Error, match="illegal memory access"):
            (x + x).numpy()
        with pytest.raises(ConnectionError):
            session.load("never", timeout=60)
        daemon.expected_status = 1
        daemon.process.wait(timeout=20)
    assert "cuda:0 has failed, and only a restart can recover it" in daemon.log


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("kOldDriver", "driver is too old: it supports CUDA 12.4, and this build needs 13.0"),
        ("kNoGpu", "driver sees no GPU"),
    ],
)
def test_a_gpu_that_cannot_be_used_says_why(installed, fault, words):
    named, automatic = (serve(f"--device={d}", **installed(fault)) for d in ("cuda:0", "auto"))
    assert (named.returncode, automatic.returncode) == (1, 0)
    assert words in named.stderr
    assert words in automatic.stderr


def test_the_gpu_benchmark_runs_and_reports_every_row(installed):
    with Daemon("--device=cuda:0", **installed()) as daemon:
        rows = subprocess.check_output(["gpu_bench", daemon.unix, "128"])
    command = [sys.executable, ROOT / "bench/gpu_peers.py", "--shrink=128"]
    report = subprocess.run(command, input=rows, capture_output=True, check=False)
    assert report.stdout.count(b" ms") >= len(rows.splitlines()) == 10
    assert report.returncode == (b"MISSED" in report.stdout)


def test_a_missing_library_is_named(installed, tmp_path):
    module = tmp_path / "lib/libtensoryard_cuda.so"
    subprocess.run(["patchelf", "--add-needed", "libcusolver.so.99", module], check=True)
    assert "libcusolver.so.99" in serve("--device=cuda:0", **installed()).stderr
    module.unlink()
    assert "this build has no CUDA module" in serve("--device=cuda:0", **installed()).stderr
