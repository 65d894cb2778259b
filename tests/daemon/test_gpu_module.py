"""A real daemon that loads the simulated GPU in place of its CUDA module."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensoryard as ty
from harness import ROOT, Daemon, assert_same, sample, serve, simulated_gpu


@pytest.fixture
def installed(tmp_path):
    """Gives the options that start that daemon, with a fault if one is named."""
    simulated_gpu(tmp_path)
    return lambda fault=None: simulated_gpu(
        tmp_path, **({"SIMULATED_CUDA_FAULT": fault} if fault else {})
    )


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


def test_two_tenants_long_ops_and_programs_all_get_their_turn(installed, tmp_path):
    (tmp_path / "tokens").write_text("busy busy-token\nother other-token\n")
    shift = np.roll(np.eye(16), 1, axis=1)

    def work(number):
        x = np.arange(16 * 4096.0).reshape(16, 4096) + number
        with ty.connect(daemon.unix, token="busy-token" if number else "other-token") as session:
            wide, left = session.put(x), session.put(shift)
            row = session.put(np.ones(x.size))

            def step(_, state):
                matrix, total = state
                # The second product is estimated to be long, and so needs a place on the GPU.
                return left @ matrix, total + ty.reshape(matrix, (-1,)) @ row

            def loop(matrix, total):
                return ty.fori_loop(0, 5, step, (matrix, total))

            run = ty.compile(loop) if number % 2 else loop
            matrix, total = run(wide, session.put(np.zeros(())))
            assert_same(matrix, np.roll(x, -5, axis=0))
            assert float(total) == 5 * x.sum()

    flags = ["--device=cuda:0", f"--token-file={tmp_path}/tokens"]
    with Daemon(*flags, **installed()) as daemon, ThreadPoolExecutor(20) as pool:
        list(pool.map(work, range(20)))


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
    assert report.stdout.count(b" ms") >= len(rows.splitlines()) == 11
    assert report.returncode == (b"MISSED" in report.stdout)


def test_the_gpu_sweep_and_program_run_and_report(gpu_daemon):
    environment = {**os.environ, "TENSORYARD_SERVER": gpu_daemon.unix}
    sweep = [ROOT / "bench/gpu_sweep.py", "numpy", "--elements=4096", "--match=sort"]
    report = subprocess.run(
        [sys.executable, *sweep], env=environment, capture_output=True, text=True, check=False
    )
    assert re.search(r"geometric mean of (\d+) of \1 rows", report.stdout), report.stderr
    assert "FAILED" not in report.stdout
    programs = [ROOT / "bench/gpu_programs.py", "numpy", "--shrink=32", "--match=stencil"]
    assert "geometric means" in subprocess.check_output(
        [sys.executable, *programs], env=environment, text=True
    )
    program = [ROOT / "bench/array_program.py", "--points=600"]
    assert "agree" in subprocess.check_output(
        [sys.executable, *program], env=environment, text=True
    )


def test_without_cufft_transforms_run_on_the_host_and_the_log_says_so(installed):
    x = sample(ty.float64, (6, 10))
    with (
        Daemon(**installed("kNoCufft"), stderr=subprocess.PIPE) as daemon,
        ty.connect(daemon.tcp) as session,
    ):
        spectrum = ty.fft.rfftn(session.put(x) * 2)
        assert str(spectrum.device) == "cuda:0"
        np.testing.assert_allclose(spectrum + 1, np.fft.rfftn(x * 2) + 1, atol=1e-13)
    assert "without cuFFT, so Fourier transforms run on the host" in daemon.log


def test_a_missing_library_is_named(installed, tmp_path):
    module = tmp_path / "lib/libtensoryard_cuda.so"
    subprocess.run(["patchelf", "--add-needed", "libcusolver.so.99", module], check=True)
    assert "libcusolver.so.99" in serve("--device=cuda:0", **installed()).stderr
    module.unlink()
    assert "this build has no CUDA module" in serve("--device=cuda:0", **installed()).stderr
