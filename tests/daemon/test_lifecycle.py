import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tensoryard as ty
from harness import Daemon, eventually, sample


def serve(*flags):
    """Stops as soon as it has started, since its standard input is empty."""
    command = ["tensoryard-server", "--private", *flags]
    return subprocess.run(
        command, input="", capture_output=True, text=True, timeout=30, check=False
    )


@pytest.mark.parametrize("transport", ["tcp", "unix"])
def test_a_taken_address_is_a_clear_error(daemon, transport):
    address = getattr(daemon, transport)
    second = serve(f"--listen={address}")
    assert (second.returncode, second.stdout) == (1, "")
    assert f"cannot listen on {address}: the address is already in use" in second.stderr
    with ty.connect(address) as session:
        session.sync()


def test_a_dead_daemons_socket_is_reused_and_a_file_is_not(tmp_path):
    path = tmp_path / "s"
    command = ["tensoryard-server", "--private", f"--listen=unix:{path}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        first.stdout.readline()
        first.kill()
    assert serve(f"--listen=unix:{path}").stdout == f"listening on unix:{path}\n"
    path.write_text("precious")
    assert "a file is in the way" in serve(f"--listen=unix:{path}").stderr
    assert path.read_text() == "precious"


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--listen=7433", "'7433' is not HOST:PORT"),
        ("--listen=127.0.0.1:70000", "is not HOST:PORT"),
        ("--listen=0.0.0.0:0", "pass --insecure"),
        ("--memory-limit=lots", "'lots' is not a size"),
        ("--device=tpu", "'tpu' is not auto, cpu or cuda:N"),
        ("--frobnicate", "--frobnicate"),
    ],
)
def test_wrong_usage_exits_with_2(flag, words):
    result = serve(flag)
    assert result.returncode == 2
    assert words in result.stderr


def test_a_named_gpu_never_falls_back_and_auto_says_why():
    named = serve("--device=cuda:99")
    assert named.returncode == 1
    assert "cannot use cuda:99" in named.stderr
    automatic = serve()
    assert automatic.returncode == 0
    assert "computing on the CPU only: " in automatic.stderr or "cuda:0: " in automatic.stderr


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly_even_in_the_middle_of_work(stop):
    with Daemon() as daemon, ty.connect(daemon.tcp) as session:
        _, s, _ = ty.linalg.svd(session.put(sample(ty.float64, (4000, 4000))))
        eventually(
            lambda: session.stats()["memory"]["cpu"]["used_bytes"] > 4e8 or len(session.devices) > 1
        )
        daemon.process.send_signal(stop)
        with pytest.raises(ConnectionError, match="shutting down"):
            s.numpy()
        assert daemon.process.wait(timeout=10) == 0
        assert not Path(daemon.unix.removeprefix("unix:")).exists()


def test_health_and_reflection(daemon):
    def grpcurl(*arguments):
        return subprocess.check_output(["grpcurl", "-plaintext", daemon.tcp, *arguments], text=True)

    assert "SERVING" in grpcurl("grpc.health.v1.Health/Check")
    assert "tensoryard.v1.TensorService.Svd" in grpcurl("list", "tensoryard.v1.TensorService")


def test_idle_memory_goes_back_to_the_system():
    with ty.local(device="cpu") as session:
        session.put(np.ones(64 << 20, np.uint8))
        session.sync()
        eventually(lambda: session.stats()["memory"]["cpu"]["cached_bytes"] == 64 << 20)
        eventually(lambda: session.stats()["memory"]["cpu"]["cached_bytes"] == 0)
