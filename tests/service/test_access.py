import contextlib
import os
import socket
import subprocess
from pathlib import Path

import grpc
import numpy as np
import pytest

import tensoryard as ty
from harness import Daemon, assert_same, serve
from raw_client import SERVICE, Code, RawClient, assert_error, fails, inline, write
from tensoryard._transport import _wire

TOKENS = {"ann": "token-of-ann", "bob": "token-of-bob"}


@pytest.fixture(scope="module")
def token_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("access") / "tokens"
    file.write_text("".join(f"{tenant} {token}\n" for tenant, token in TOKENS.items()))
    return file


@pytest.fixture(scope="module")
def guarded(token_file):
    flags = [f"--token-file={token_file}", "--quota=bob=4MiB", "--log-level=debug", "--device=cpu"]
    with (token_file.parent / "log").open("w+") as log:
        with Daemon(*flags, stderr=log) as daemon:
            yield daemon
        log.seek(0)
        assert "token-of" not in log.read()


def client_of(daemon, token):
    return contextlib.closing(RawClient(daemon.unix, token))


def test_health_needs_no_token_and_reflection_does(guarded):
    with grpc.insecure_channel(guarded.unix) as channel:
        assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=20) == b"\x08\x01"
    command = ["grpcurl", "-plaintext", guarded.tcp, "list"]
    refused = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "Unauthenticated" in refused.stderr
    command[1:1] = ["-H", f"authorization: Bearer {TOKENS['ann']}"]
    assert SERVICE.full_name in subprocess.check_output(command, text=True)


def test_the_health_address_knows_the_service_by_name(tmp_path):
    address = f"unix:{tmp_path}/health"
    with Daemon(f"--health-listen={address}"), grpc.insecure_channel(address) as channel:
        request = _wire.delimited(b"\x0a", SERVICE.full_name.encode())
        assert (
            channel.unary_unary("/grpc.health.v1.Health/Check")(request, timeout=20) == b"\x08\x01"
        )


@pytest.mark.parametrize(("setting", "mode"), [("660", 0o660), ('"0666"', 0o666), ("0o600", 0o600)])
def test_a_socket_gets_its_mode_and_later_files_do_not(tmp_path, setting, mode):
    (tmp_path / "config").write_text(f"socket-mode = {setting}")
    with Daemon(f"--config={tmp_path}/config", umask=0o027) as daemon:
        assert os.stat(daemon.unix.removeprefix("unix:")).st_mode & 0o777 == mode
        assert "Umask:\t0027" in Path(f"/proc/{daemon.process.pid}/status").read_text()


@pytest.mark.parametrize("mode", ["rw", "680", "1777", "-1"])
def test_a_wrong_socket_mode_is_refused(mode):
    result = serve(f"--socket-mode={mode}")
    assert result.returncode == 2
    assert "is not octal permissions" in result.stderr


def test_the_clients_say_that_the_token_is_wrong(guarded):
    with pytest.raises(PermissionError, match="needs a bearer token"):
        ty.connect(guarded.tcp)
    environment = {**os.environ, "TENSORYARD_SERVER": guarded.tcp, "TENSORYARD_TOKEN": "wrong"}
    result = subprocess.run(["tensoryard", "ls"], env=environment, capture_output=True, check=False)
    assert result.returncode == 1
    assert b"the token is not valid" in result.stderr


def test_tenants_have_their_own_names_and_stats(guarded):
    with (
        ty.connect(guarded.tcp, TOKENS["ann"]) as ann,
        ty.connect(guarded.tcp, TOKENS["bob"]) as bob,
    ):
        before = bob.stats()
        ann.store("x", ty.concat([ann.put(np.ones(1 << 16))] * 2))
        after = bob.stats()
        assert {**after, "uptime_seconds": 0} == {**before, "uptime_seconds": 0}
        assert bob.list() == []
        for reach in (bob.load, bob.delete):
            with pytest.raises(KeyError):
                reach("x")
        bob.store("x", 2, if_version=0)
        assert ann.load("x").shape == (1 << 17,)
        ann.delete("x")
        bob.delete("x")


def test_a_tenant_cannot_use_anothers_session_even_knowing_its_id(guarded):
    with (
        client_of(guarded, TOKENS["ann"]) as ann,
        client_of(guarded, TOKENS["bob"]) as bob,
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener,
    ):
        stream = ann.open()
        stream.ask(write(1, [1.0]), {"store": {"name": "secret", "handle": 1}})
        session, point = stream.session, stream.point
        handle = {"session": point, "handle": 1}
        mailbox = {"name": os.urandom(16), "proof": bytes(16)}
        listener.bind(b"\0tensoryard-window-" + mailbox["name"].hex().encode())
        listener.listen()
        for attempt in [
            lambda: bob.CloseSession(session=session),
            lambda: bob.HoldSession(session=session),
            lambda: bob.CancelWork(session=session),
            lambda: list(bob.Run([{"session": session}])),
            lambda: list(bob.Download(**handle)),
            lambda: bob.DownloadShared(source=handle, mailbox=mailbox),
            lambda: bob.Upload([{"target": handle}]),
            lambda: bob.UploadShared(target=handle, mailbox=mailbox),
            lambda: list(bob.Dot(x={"handle": 1}, y=inline([1.0]), options={"session": point})),
        ]:
            with fails(Code.NOT_FOUND, "there is no session"):
                attempt()
        with fails(Code.NOT_FOUND, "secret"):
            list(bob.Dot(x={"name": "secret"}, y=inline([1.0])))
        with fails(Code.NOT_FOUND, "secret"):
            list(bob.Download(name="secret"))
        assert_error(bob.open().read(1), Code.NOT_FOUND, "handle 1")
        assert_same(stream.value(1), [1.0])
        ann.DeleteTensor(name="secret")


def test_a_quota_binds_its_tenant_alone(guarded):
    with (
        ty.connect(guarded.tcp, TOKENS["ann"]) as ann,
        ty.connect(guarded.tcp, TOKENS["bob"]) as bob,
    ):
        held = bob.put(np.ones(3 << 20, np.uint8))
        with pytest.raises(MemoryError, match="of the 4 MiB memory quota is in use"):
            (held + held).numpy()
        assert bob.stats()["memory"]["cpu"]["limit_bytes"] == 4 << 20
        assert ann.put(np.ones(8 << 20, np.uint8)).numpy().all()


def test_tenants_stay_apart_across_a_restart(tmp_path, token_file):
    flags = [f"--token-file={token_file}", f"--data-dir={tmp_path}"]
    with Daemon(*flags) as daemon:
        for value, token in enumerate(TOKENS.values()):
            with ty.connect(daemon.tcp, token) as session:
                session.store("x", value)
    # A start without these tenants neither shows nor sweeps what is theirs.
    with ty.local(data_dir=tmp_path) as session:
        assert session.list() == []
    with Daemon(*flags) as daemon:
        for value, token in enumerate(TOKENS.values()):
            with ty.connect(daemon.tcp, token) as session:
                assert int(session.load("x")) == value


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "it has no tokens"),
        ("ann hunter2\nhunter2\n", "line 2: needs two words"),
        ("ann hunter2\nbob hunter2\n", "line 2: another tenant has the same token"),
        ('ann "hunter2"\n', "unquoted"),
        ("ann hunter2 readonly\n", "only read-only may follow"),
        ("ann read-only\n", "needs a token before read-only"),
        ("ann hunter2\nann hunter2 read-only\n", "with and without read-only"),
    ],
)
def test_a_wrong_token_file_is_refused_without_being_quoted(tmp_path, text, words):
    (tmp_path / "tokens").write_text(text)
    result = serve("--token-file", tmp_path / "tokens")
    assert result.returncode == 1
    assert words in result.stderr
    assert "hunter2" not in result.stderr


def test_a_token_file_may_come_from_any_editor(tmp_path):
    (tmp_path / "tokens").write_bytes(b"\xef\xbb\xbf# Team\r\n\r\n ann\tfirst # old\r\nann second")
    with Daemon("--token-file", tmp_path / "tokens") as daemon:
        with ty.connect(daemon.tcp, "first") as one:
            one.store("x", 1)
        with ty.connect(daemon.tcp, "second") as other:
            assert other.list() == ["x"]


@pytest.mark.parametrize(
    "flags",
    [
        ["--listen=0.0.0.0:0", "--token-file=tokens"],
        ["--listen=[::]:0", "--tls-cert=c", "--tls-key=k"],
        ["--metrics-listen=0.0.0.0:0"],
    ],
)
def test_an_open_address_is_refused_unless_it_is_protected(flags):
    result = serve(*flags)
    assert result.returncode == 2
    assert "is open to the network" in result.stderr
