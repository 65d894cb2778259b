import subprocess

import numpy as np
import pytest
from operated import make_certificate

import tensoryard as ty
from harness import Daemon, assert_same, serve


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Each signs itself, and so is its own authority."""
    folder = tmp_path_factory.mktemp("tls")
    for name in ("server", "client", "stranger"):
        make_certificate(folder, name)
    return folder


@pytest.fixture(autouse=True)
def in_their_folder(certificates, monkeypatch):
    monkeypatch.chdir(certificates)


SERVER = ["--tls-cert=server.pem", "--tls-key=server.key"]


def admits(daemon, **files):
    """Whether both clients get in. They must agree."""
    flags = [f"--{flag.replace('_', '-')}={file}" for flag, file in files.items()]
    command = ["tensoryard", "--server", daemon.tcp, *flags, "dot", "[3]", "[4]"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    try:
        with ty.connect(daemon.tcp, **files) as session:
            assert_same(session.put(np.arange(1 << 20)), np.arange(1 << 20))
    except ConnectionError as error:
        assert result.returncode == 1
        assert "certificates" in str(error) or "TLS" in str(error)  # noqa: PT017
        assert "certificates" in result.stderr or "TLS" in result.stderr
        return False
    assert result.stdout.split()[-1] == "12"
    return True


def test_tls_admits_only_clients_that_trust_the_certificate():
    with Daemon(*SERVER) as daemon:
        assert admits(daemon, tls_ca="server.pem")
        assert not admits(daemon, tls_ca="stranger.pem")
        assert not admits(daemon)


def test_both_clients_take_the_systems_authorities_from_the_same_place(monkeypatch):
    with Daemon(*SERVER) as daemon:
        assert not admits(daemon, tls_ca="system")
        monkeypatch.setenv("SSL_CERT_FILE", "server.pem")
        assert admits(daemon, tls_ca="system")


def test_python_trusts_an_authority_that_the_system_has_installed(monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.delenv("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", raising=False)
    monkeypatch.setattr(
        "tensoryard._transport._channel._SYSTEM_AUTHORITIES", ("absent.pem", "server.pem")
    )
    with Daemon(*SERVER) as daemon, ty.connect(daemon.tcp, tls_ca="system") as session:
        assert int(session.put(1) + 1) == 2


def test_mutual_tls_admits_only_known_certificates():
    with Daemon(*SERVER, "--tls-client-ca=client.pem") as daemon:
        trust = {"tls_ca": "server.pem"}
        assert admits(daemon, **trust, tls_cert="client.pem", tls_key="client.key")
        assert not admits(daemon, **trust, tls_cert="stranger.pem", tls_key="stranger.key")
        assert not admits(daemon, **trust)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--tls-cert=server.pem", "--tls-key=client.key"], "client.key"),
        (["--tls-cert=absent.pem", "--tls-key=server.key"], "absent.pem"),
        ([*SERVER, "--tls-client-ca=server.key"], "server.key"),
    ],
)
def test_wrong_files_stop_the_start(flags, words):
    result = serve("--listen=127.0.0.1:0", *flags)
    assert result.returncode == 1
    assert words in result.stderr


def test_a_daemon_shows_its_certificate_to_a_peer_that_it_trusts():
    client = {"tls_ca": "server.pem", "tls_cert": "server.pem", "tls_key": "server.key"}
    target = {"name": "copy", "type": {"dtype": "DTYPE_FLOAT64", "shape": [3]}}
    with Daemon(*SERVER, "--tls-client-ca=server.pem") as source:
        with ty.connect(source.tcp, **client) as session:
            session.store("x", np.arange(3.0))

        def copied(*flags):
            with Daemon(f"--peer={source.tcp}", *flags) as daemon, ty.connect(daemon.unix) as there:
                there._connection.pull(source.tcp, {"name": "x"}, target)
                return there.load("copy").numpy()

        assert_same(copied("--peer-ca=server.pem", *SERVER), np.arange(3.0))
        for flags in ([], ["--peer-ca=server.pem"], ["--peer-ca=stranger.pem", *SERVER]):
            with pytest.raises(ConnectionError, match="copying from"):
                copied(*flags)
