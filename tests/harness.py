"""Real daemons, and sample data, for the tests."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tensoryard as ty

ROOT = Path(__file__).resolve().parent.parent
# The original CUDA_VISIBLE_DEVICES is saved in TESTS_GPUS, so that worker processes see it too.
_VISIBLE_GPUS = os.environ.setdefault("TESTS_GPUS", os.environ.get("CUDA_VISIBLE_DEVICES", "0"))

INTEGERS = [np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)]
NARROW_FLOATS = [ty.float8_e4m3fn, ty.float8_e5m2, ty.float16, ty.bfloat16]
REAL_FLOATS = [*NARROW_FLOATS, ty.float32, ty.float64]
DTYPES = [ty.bool, *INTEGERS, *REAL_FLOATS, ty.complex64, ty.complex128]
LOSSLESS_CODECS = ["none", "lz4", "zstd", "zlib"]
# Each with the settings that it needs.
CODECS = {
    **{name: {} for name in LOSSLESS_CODECS},
    **{name: {} for name in ["float16", "bfloat16", "float8", "int16", "int8", "uint8"]},
    "zfp": {"tolerance": 0.01},
    "threshold": {"t": 0.75},
    "bitmap": {"t": 0.75},
    "flexible_threshold": {"fraction": 0.1},
}


class Daemon:
    """Listens on loopback and on a Unix socket, and stops with the test run at the latest."""

    def __init__(
        self, *flags, prefix=(), tcp=True, at=None, program="tensoryard-server", **options
    ):
        self._folder = tempfile.TemporaryDirectory(prefix="ty-")
        at = at or f"unix:{self._folder.name}/socket"
        listen = [f"--listen={at}", *["--listen=127.0.0.1:0"] * tcp]
        self.process = subprocess.Popen(
            [*prefix, program, "--private", *listen, *map(str, flags)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            **options,
        )
        addresses = [self.process.stdout.readline().split()[-1] for _ in listen]
        self.unix, self.tcp = addresses[0], addresses[1] if tcp else None
        self.expected_status = 0

    def kill(self):
        self.expected_status = -signal.SIGKILL
        self.process.kill()
        self.process.wait()

    def freeze(self):
        """Returns once every thread has stopped. SIGCONT undoes it."""
        self.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        _, self.log = self.process.communicate(timeout=30)
        self._folder.cleanup()
        assert self.process.returncode == self.expected_status, "the daemon crashed"


def with_real_gpu(**settings):
    """The environment of a program that may use the machine's GPU, which conftest.py hides."""
    return {**os.environ, "CUDA_VISIBLE_DEVICES": _VISIBLE_GPUS, **settings}


def serve(*flags, program="tensoryard-server", **options):
    """Stops as soon as it has started, since its standard input is empty."""
    command = [program, "--private", *map(str, flags)]
    return subprocess.run(
        command, input="", capture_output=True, text=True, timeout=30, check=False, **options
    )


def eventually(condition, seconds=20):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, "it never came true"
        time.sleep(0.02)


def used_bytes(session):
    return sum(memory["used_bytes"] for memory in session.stats()["memory"].values())


def status_bytes(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith(field)).split()[1])


def sample(dtype, shape, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal(shape)
    if dtype.kind == "c":
        values = values + 1j * rng.standard_normal(shape)
    elif dtype.kind == "b":
        values = values > 0
    elif dtype.kind in "iu":
        values = (values * 20).astype(np.int64)
    return np.asarray(values).astype(dtype)


def epsilon(dtype):
    return 0.0 if dtype.kind in "biu" else float(ml_dtypes.finfo(dtype).eps)


def assert_same(actual, expected):
    """Equal in dtype, shape and every bit."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(
        np.frombuffer(actual.tobytes(), np.uint8), np.frombuffer(expected.tobytes(), np.uint8)
    )


def start_python(code, **environment):
    """The code runs with `np` and `ty` imported."""
    return subprocess.Popen(
        [sys.executable, "-u", "-c", f"import numpy as np, tensoryard as ty\n{code}"],
        env={**os.environ, "PYTHONPATH": f"{ROOT}/python:{ROOT}/tests", **environment},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def run_python(code, **environment):
    with start_python(code, **environment) as process:
        try:
            output, _ = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 0
    return output


def code_block(page, containing):
    """The one block of code on a page of the docs that has this text."""
    blocks = re.findall(r"```\w*\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    (block,) = [block for block in blocks if containing in block]
    return block


def built_c_flags():
    """The flags that compile a program against the C client of the daemon's own build."""
    folder = Path(shutil.which("tensoryard-server")).parent.parent / "lib"
    return [f"-I{ROOT}/client/c", f"-L{folder}", f"-Wl,-rpath,{folder}", "-ltensoryard"]


def simulated_gpu(folder, **settings):
    """Installs a daemon whose CUDA module is the simulation, and gives its options."""
    server = Path(shutil.which("tensoryard-server"))
    simulation = server.parent.parent / "lib/libsimulated_cuda_module.so"
    if not simulation.exists():
        pytest.skip("built without the simulation of CUDA")
    if not (folder / "bin").exists():
        for name in ("bin", "lib"):
            (folder / name).mkdir()
        shutil.copy(server, folder / "bin")
        # The daemon only asks whether the driver's library loads, so any will do.
        for name in ("libtensoryard_cuda.so", "libcuda.so.1"):
            shutil.copy(simulation, folder / "lib" / name)
    environment = {**os.environ, "LD_LIBRARY_PATH": str(folder / "lib"), **settings}
    return {"program": folder / "bin" / server.name, "env": environment}
