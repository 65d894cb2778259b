"""Both clients through a real nginx, with its defaults and with the settings in the docs."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from operated import make_certificate, run_cli

import tensoryard as ty
from harness import ROOT, Daemon, assert_same, eventually, sample, start_python
from tensoryard._transport._grpcio_stream import GrpcioStream

DEFAULTS = "server { listen LISTEN; http2 on; location / { grpc_pass grpc://DAEMON; } EXTRA }"


@contextlib.contextmanager
def nginx(server, listen=None):
    """Gives its address. By default that is a Unix socket, which needs no free port."""
    with tempfile.TemporaryDirectory(prefix="ty-") as folder:
        listen = listen or f"unix:{folder}/socket"
        # As root it would look for a group "nobody", which Debian lacks.
        user = "user root;" if os.getuid() == 0 else ""
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
        Path(folder, "nginx.conf").write_text(
            f"{user} daemon off; master_process off; pid {folder}/pid; events {{}}\n"
            f"http {{ access_log off; {paths} {server.replace('LISTEN', listen)} }}"
        )
        command = ["nginx", "-e", f"{folder}/log", "-p", folder, "-c", f"{folder}/nginx.conf"]
        with subprocess.Popen(command) as process:
            try:
                # It writes this once it listens.
                eventually(lambda: Path(folder, "pid").exists() or process.poll() is not None)
                assert process.poll() is None
                yield listen
            finally:
                process.terminate()


def with_defaults(daemon, extra=""):
    return nginx(DEFAULTS.replace("EXTRA", extra).replace("DAEMON", daemon.tcp))


@pytest.mark.usefixtures("either_stream")
def test_a_session_outlives_the_streams_that_nginx_resets_after_a_megabyte(daemon):
    with with_defaults(daemon) as address, ty.connect(address) as session:
        for step in range(100):
            session.append("log", np.full((1, 4096), step))
        queued = [session.put(np.full(4096, step)) for step in range(200)]
        assert_same(ty.concat(queued), np.repeat(np.arange(200), 4096))
        assert_same(session.load("log")[:, 0], np.arange(100))


def test_the_cpp_client_outlives_them_too(daemon, session, tmp_path):
    np.save(tmp_path / "x.npy", np.arange(4096))
    pairs = [word for i in range(100) for word in (f"x{i}", tmp_path / "x.npy")]
    with with_defaults(daemon) as address:
        result = run_cli(address, "", "put", *pairs)
    assert result.returncode == 0, result.stderr
    assert [name.shape for name in session.list()] == [(4096,)] * 100


@pytest.mark.usefixtures("either_stream")
def test_an_idle_session_outlives_nginxs_timeout(daemon):
    impatient = "location ~ /Run$ { grpc_pass grpc://DAEMON; grpc_read_timeout 200ms; }"
    with with_defaults(daemon, impatient) as address, ty.connect(address) as session:
        x = session.put([1, 2])
        session.sync()
        time.sleep(0.5)
        assert int(ty.sum(x)) == 3


@pytest.mark.parametrize("refusal", [403, 404])
def test_a_proxy_need_not_pass_hold_session(daemon, refusal):
    unknown = f"location ~ /HoldSession$ {{ return {refusal}; }}"
    with (
        with_defaults(daemon, unknown) as address,
        ty.connect(address, reconnect_timeout=0) as session,
    ):
        x = session.put([1, 2])
        eventually(lambda: isinstance(session._pipeline._stream, GrpcioStream))
        assert int(ty.sum(x)) == 3


@pytest.mark.parametrize("size", [3 << 19, 8 << 20], ids=["queued", "uploaded"])
@pytest.mark.usefixtures("either_stream")
def test_an_array_that_can_never_pass_fails_and_names_the_proxy(daemon, tmp_path, size):
    array = np.ones(size, np.uint8)
    np.save(tmp_path / "x.npy", array)
    with with_defaults(daemon) as address:
        with (
            ty.connect(address, reconnect_timeout=0.3) as session,
            pytest.raises(ConnectionError, match="a proxy cut the call short"),
        ):
            session.store("x", array)
        assert (
            "a proxy cut the call short"
            in run_cli(address, "", "put", "x", tmp_path / "x.npy").stderr
        )


def test_large_transfers_and_backups_pass_with_the_documented_settings(tmp_path, monkeypatch):
    make_certificate(tmp_path, "tls")
    (tmp_path / "tokens").write_text("ann secret")
    (server,) = re.findall(
        r"```nginx\n(.*?)```", (ROOT / "docs/operating.md").read_text(), re.DOTALL
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        listen = f"127.0.0.1:{probe.getsockname()[1]}"
    monkeypatch.setenv("TENSORYARD_TLS_CA", str(tmp_path / "tls.pem"))
    array = sample(ty.float64, 5 << 20)
    with Daemon(f"--token-file={tmp_path}/tokens") as daemon:
        server = server.replace("127.0.0.1:7433", daemon.tcp).replace("/etc/nginx", str(tmp_path))
        with (
            nginx(server.replace("listen 443", "listen LISTEN"), listen) as address,
            ty.connect(address, "secret", reconnect_timeout=0) as session,
        ):
            session.store("x", array)
            for part in array.reshape(40, -1):
                session.append("rows", part)
            assert run_cli(address, "secret", "backup", tmp_path / "backup").returncode == 0
            session.delete_all("")
            assert run_cli(address, "secret", "restore", tmp_path / "backup").returncode == 0
            for name in ("x", "rows"):
                assert_same(session.load(name), array)


@pytest.mark.slow
def test_a_frozen_daemon_is_noticed_within_a_minute():
    with Daemon() as daemon, ty.connect(daemon.tcp, reconnect_timeout=0) as session:
        session.sync()
        daemon.freeze()
        start = time.monotonic()
        try:
            with pytest.raises(ConnectionError):
                session.sync()
            print(f"after {time.monotonic() - start:.0f} s")
            assert time.monotonic() - start < 60
        finally:
            daemon.process.send_signal(signal.SIGCONT)


@pytest.mark.slow
def test_a_client_that_freezes_between_calls_loses_its_connection():
    with Daemon() as daemon:

        def descriptors():
            return len(os.listdir(f"/proc/{daemon.process.pid}/fd"))

        before = descriptors()
        code = f"""
import grpc, os, signal
channel = grpc.insecure_channel({daemon.tcp!r})
channel.unary_unary("/tensoryard.v1.TensorService/GetServerInfo")(b"")
print(flush=True)
os.kill(os.getpid(), signal.SIGSTOP)
"""
        with start_python(code) as client:
            try:
                client.stdout.readline()
                assert descriptors() > before
                eventually(lambda: descriptors() == before, 65)
            finally:
                client.kill()
