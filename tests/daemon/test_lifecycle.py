import contextlib
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tensoryard as ty
from harness import Daemon, eventually, sample, serve
from raw_client import RawClient, declare, op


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
    with Daemon("--drain-timeout=0.1") as daemon, ty.connect(daemon.tcp) as session:
        _, s, _ = ty.linalg.svd(session.put(sample(ty.float64, (4000, 4000))))
        eventually(
            lambda: session.stats()["memory"]["cpu"]["used_bytes"] > 4e8 or len(session.devices) > 1
        )
        daemon.process.send_signal(stop)
        with pytest.raises(ConnectionError, match="shutting down"):
            s.numpy()
        assert daemon.process.wait(timeout=10) == 0
        assert not Path(daemon.unix.removeprefix("unix:")).exists()


def test_sigterm_does_not_wait_for_a_dead_client_to_take_its_reply():
    with Daemon("--drain-timeout=600") as daemon, contextlib.closing(RawClient(daemon.unix)) as raw:
        # The sync waits behind an upload, so its reply is made only after the client has gone.
        stream = raw.open(lease_seconds=600)
        stream.send(declare(1, [1]), op("add", [1, 1], [2]), {"sync": {}})
        eventually(lambda: raw.GetStats().queued_commands >= 2)
        stream.call.cancel()
        raw.Upload([{"target": {"session": stream.point, "handle": 1}, "data": b"1"}])
        eventually(lambda: raw.GetStats().queued_commands == 0)
        daemon.process.terminate()
        assert daemon.process.wait(timeout=30) == 0


def test_sigterm_lets_work_in_progress_finish_and_takes_no_new_session(tmp_path):
    with Daemon(f"--data-dir={tmp_path}") as daemon, ty.connect(daemon.tcp) as session:
        a = session.put(np.eye(1500))
        for _ in range(12):
            a = a @ a
        session.stats()
        daemon.process.terminate()

        def refuses():
            try:
                ty.connect(daemon.tcp).close()
            except ConnectionError as error:
                return "shutting down" in str(error)

        eventually(refuses)
        session.store("result", a)
        assert daemon.process.wait(timeout=10) == 0
    with ty.local(data_dir=tmp_path) as session:
        np.testing.assert_array_equal(session.load("result"), np.eye(1500))


def test_a_config_file_sets_flags_and_the_command_line_wins(tmp_path):
    config = tmp_path / "server.toml"
    config.write_text(
        f'# Ours\nlisten = ["unix:{tmp_path}/a", "unix:{tmp_path}/b"]\nmemory-limit = "3MiB"\n'
        'device = "cpu"\nquota = ["default=1MiB"]\ninsecure = true\n'
    )
    result = serve("--config", config)
    assert result.stdout == f"listening on unix:{tmp_path}/a\nlistening on unix:{tmp_path}/b\n"
    assert "memory limit 3 MiB" in result.stderr
    assert "memory limit 5 MiB" in serve("--config", config, "--memory-limit=5MiB").stderr


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_config_may_have_a_comment_on_any_line(tmp_path, ending):
    lines = [
        "# Ann's",
        "listen = [ # two",
        f'  "unix:{tmp_path}/a#1", # the first',
        f'  # "unix:{tmp_path}/old",',
        f"  'unix:{tmp_path}/b',",
        "] # no more",
        'memory-limit = "3MiB"',
    ]
    (tmp_path / "server.toml").write_bytes(ending.join(lines).encode())
    result = serve("--config", tmp_path / "server.toml")
    assert result.stdout == f"listening on unix:{tmp_path}/a#1\nlistening on unix:{tmp_path}/b\n"
    assert "memory limit 3 MiB" in result.stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [("memory-limt = 5", "memory-limt"), ('memory-limit = "lots"', "'lots' is not a size")],
)
def test_a_wrong_config_file_is_refused(tmp_path, text, words):
    (tmp_path / "server.toml").write_text(text)
    result = serve("--config", tmp_path / "server.toml")
    assert result.returncode == 2
    assert words in result.stderr


def test_health_and_reflection(daemon):
    def grpcurl(*arguments):
        return subprocess.check_output(["grpcurl", "-plaintext", daemon.tcp, *arguments], text=True)

    assert "SERVING" in grpcurl("grpc.health.v1.Health/Check")
    assert "tensoryard.v1.TensorService.Svd" in grpcurl("list", "tensoryard.v1.TensorService")


def test_the_health_address_serves_nothing_else_and_follows_a_drain(tmp_path):
    (tmp_path / "tokens").write_text("ann secret")
    address = f"unix:{tmp_path}/health"

    def ask(command):
        return subprocess.run(
            ["tensoryard", "--server", address, command],
            capture_output=True,
            text=True,
            check=False,
        )

    with Daemon("--health-listen", address, "--token-file", tmp_path / "tokens") as daemon:
        assert ask("health").stdout == "serving\n"
        assert ask("ls").returncode == 1
        with ty.connect(daemon.tcp, "secret") as session, ThreadPoolExecutor(1) as pool:
            endless = ty.while_loop(lambda x: x > 0, ty.sqrt, session.put(2.0))
            pool.submit(endless.numpy)
            eventually(lambda: session.stats()["queued_commands"])
            daemon.process.terminate()
            eventually(lambda: "shutting down" in ask("health").stderr)
            daemon.process.terminate()
    assert "no server at" in ask("health").stderr


def test_a_low_soft_limit_on_descriptors_turns_no_client_away():
    with Daemon(prefix=["prlimit", "--nofile=64:1024"]) as daemon, contextlib.ExitStack() as stack:
        sessions = [stack.enter_context(ty.connect(daemon.tcp)) for _ in range(70)]
        assert sessions[-1].stats()["sessions"] == 70


def test_idle_memory_goes_back_to_the_system():
    with ty.local(device="cpu") as session:
        session.put(np.ones(64 << 20, np.uint8))
        session.sync()
        eventually(lambda: session.stats()["memory"]["cpu"]["cached_bytes"] == 64 << 20)
        eventually(lambda: session.stats()["memory"]["cpu"]["cached_bytes"] == 0)


def test_a_killed_daemon_leaves_no_shared_memory_file():
    before = set(os.listdir("/dev/shm"))
    with Daemon() as daemon:
        with ty.connect(daemon.unix) as session:
            ty.linalg.svdvals(session.put(np.eye(300))).numpy()
        daemon.kill()
    left = set(os.listdir("/dev/shm")) - before
    assert [name for name in left if f"_{daemon.process.pid}_" in name] == []


def malloc_symbols(daemon, which):
    """The names that the daemon's malloc library, and then the daemon itself, define or import."""
    mapped = Path(f"/proc/{daemon.process.pid}/maps").read_text().split()
    (library,) = {path for path in mapped if "libjemalloc" in path}
    command = ["nm", "--dynamic", "--just-symbols", "--without-symbol-versions", f"--{which}-only"]
    files = library, f"/proc/{daemon.process.pid}/exe"
    return [set(subprocess.check_output([*command, each], text=True).split()) for each in files]


def test_malloc_reaches_its_thread_local_data_without_the_loader(daemon):
    """Otherwise it and glibc 2.39 call each other for ever, once a library such as CUDA loads."""
    imports, _ = malloc_symbols(daemon, "undefined")
    assert "mmap" in imports
    assert "__tls_get_addr" not in imports


def test_whatever_a_library_may_free_comes_from_the_same_malloc(daemon):
    ours = set.union(*malloc_symbols(daemon, "defined"))
    assert {"malloc", "calloc", "realloc", "aligned_alloc", "posix_memalign", "memalign"} <= ours
