"""Tokens, quotas and certificates change while the daemon runs."""

import contextlib
import signal
import socket
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from operated import OperatedDaemon, make_certificate, replace, run_cli, scrape

import tensoryard as ty
from harness import Daemon, assert_same, eventually, used_bytes
from raw_client import Code, RawClient

MIB = np.ones(1 << 20, np.uint8)


def admits(daemon, token):
    try:
        daemon.connect(token).close()
    except PermissionError:
        return False
    return True


def test_sighup_with_nothing_to_reload_harms_nothing():
    with Daemon(stderr=subprocess.PIPE) as daemon, ty.connect(daemon.tcp) as session:
        x = session.put([1, 2])
        daemon.process.send_signal(signal.SIGHUP)
        assert any("SIGHUP" in line for line in daemon.process.stderr)
        assert int(ty.sum(x)) == 3


@pytest.mark.sanitized
def test_a_revoked_tokens_calls_and_sessions_end_and_no_others_do(tmp_path):
    with (
        OperatedDaemon(tmp_path, tokens="ann old\nann kept\n") as daemon,
        daemon.connect("old") as old,
        daemon.connect("kept") as kept,
        contextlib.closing(RawClient(daemon.unix, "old")) as raw,
        ThreadPoolExecutor(2) as pool,
    ):
        held, mine = old.put(MIB), kept.put([1, 2])
        old.sync()
        endless = ty.while_loop(lambda x: x > 0, lambda x: x, old.put(1))
        waits = [pool.submit(endless.numpy), pool.submit(raw.AwaitTensors, names=[{"name": "x"}])]
        ended = threading.Event()
        snapshot = raw.Snapshot({} for more in ([1], iter(ended.wait, True)) for _ in more)
        next(snapshot)

        daemon.reload(tokens="ann kept\n")
        with pytest.raises(grpc.RpcError, match="the token was revoked"):
            next(snapshot)
        ended.set()
        assert "the token was revoked" in str(waits[0].exception())
        assert waits[1].exception().code() == Code.UNAUTHENTICATED
        with pytest.raises(ty.Error, match="token"):
            held.numpy()
        assert not admits(daemon, "old")
        assert int(ty.sum(mine)) == 3
        eventually(lambda: kept.stats()["sessions"] == 1 and used_bytes(kept) < 1000)
        assert daemon.records(event="reloaded", what="tokens")[0]["revoked"] == "1"
        assert len(daemon.records(event="session_closed", why="the token was revoked")) == 1


def test_a_token_that_turns_read_only_keeps_its_session_and_one_that_changes_tenant_does_not(
    tmp_path,
):
    with (
        OperatedDaemon(tmp_path, tokens="ann one\nann two\n") as daemon,
        daemon.connect("one") as one,
        daemon.connect("two") as two,
    ):
        one.store("x", 1)
        daemon.reload(tokens="ann one read-only\nbob two\n")
        with pytest.raises(PermissionError, match="cannot change 'x': the token is read-only"):
            one.store("x", 2)
        assert int(one.load("x")) == 1
        with pytest.raises(ty.Error):
            two.load("x")
        assert "ann, read-only" in run_cli(daemon.unix, "one", "info").stdout
        daemon.reload(tokens="ann one\n")
        one.store("x", 2)


def test_a_tenant_that_comes_back_finds_its_names_and_its_quota(tmp_path):
    data = f"--data-dir={tmp_path}/data"
    with OperatedDaemon(tmp_path, data) as daemon, daemon.connect("bob") as bob:
        bob.store("x", 7)
    with OperatedDaemon(tmp_path, data, tokens="ann ann\n") as daemon:
        daemon.reload(tokens="ann ann\nbob new\n", config='quota = ["bob=2MiB"]')
        with daemon.connect("new") as bob:
            assert int(bob.load("x")) == 7
            assert bob.stats()["memory"]["cpu"]["limit_bytes"] == 2 << 20
            # Upkeep has heard of the tenant too.
            bob.store("brief", 1, ttl=0.01)
            eventually(lambda: daemon.records(event="name_expired", tenant="bob", name="brief"))
        # Its quota must not keep its last token alive.
        daemon.reload(tokens="ann ann\n")
        assert not admits(daemon, "new")
        eventually(lambda: "'bob', which is no tenant" in str(daemon.records(level="warning")))


def test_quotas_follow_the_config_file(tmp_path):
    with (
        OperatedDaemon(tmp_path, config='quota = ["ann=8MiB"]') as daemon,
        daemon.connect("ann") as ann,
    ):
        held = [ann.put(MIB) for _ in range(4)]
        ann.sync()
        daemon.reload(config='quota = ["ann=3MiB"]')
        with pytest.raises(MemoryError, match="of the 3 MiB memory quota"):
            ann.put(MIB).numpy()
        assert_same(held[0], MIB)
        daemon.reload(config="quota = []\nthreads = 1")
        assert ann.put(np.tile(MIB, 16)).numpy().all()
        assert "--threads has changed" in str(daemon.records(level="warning"))


def test_a_slip_in_a_tenants_name_is_audited_and_shows_in_the_metrics(tmp_path):
    with OperatedDaemon(tmp_path, config='quota = ["ann=8MiB", "bob=8MiB"]') as daemon:
        daemon.reload(
            tokens="ann ann\nbob bob\neve eve\n", config='quota = ["ann=8MiB", "eve=1MiB"]'
        )
        assert daemon.records(event="reloaded", what="config")[0]["changed"] == "bob eve"
        assert daemon.metrics()["rule_without_tenant"] == 0
        assert not daemon.records(level="warning")
        daemon.reload(config='quota = ["an=8MiB"]')
        eventually(lambda: daemon.metrics()["rule_without_tenant"] == 1)
        daemon.reload(config='quota = ["ann=8MiB"]')
        eventually(lambda: daemon.metrics()["rule_without_tenant"] == 0)


def test_files_are_followed_as_kubernetes_and_editors_change_them(tmp_path):
    def publish(generation, text):
        """The kubelet writes a new folder, and turns the link ..data to it."""
        (tmp_path / generation).mkdir()
        (tmp_path / generation / "tokens").write_text(text)
        (tmp_path / "..next").symlink_to(generation)
        (tmp_path / "..next").replace(tmp_path / "..data")

    publish("..1", "ann first\n")
    (tmp_path / "tokens").symlink_to("..data/tokens")
    with OperatedDaemon(tmp_path, tokens=None) as daemon:
        publish("..2", "ann other\n")
        eventually(lambda: admits(daemon, "other") and not admits(daemon, "first"))
        daemon.tokens.write_text("ann third\n")
        daemon.config.write_text('share = ["ann:open/"]')
        eventually(lambda: "'ann:open/'" in run_cli(daemon.unix, "third", "info").stdout)
        assert not daemon.records(cause="signal")


@pytest.mark.parametrize(
    ("what", "text", "words"),
    [
        ("tokens", "", "it has no tokens"),
        ("tokens", "ann new hunter2\n", "line 1: needs two words"),
        ("tokens", None, "No such file"),
        ("config", 'quota = ["ann=lots"]', "is not a size"),
        ("config", "qouta = 1", "there is no setting qouta"),
        ("config", "quota = [\n", "a list lacks its ]"),
        ("config", 'quota = ["ann=16', "a list lacks its ]"),
        ("config", 'share = ["ann:open/]\nthreads = 1', "a string in it lacks its quote"),
        ("config", None, "server.toml"),
    ],
)
def test_a_bad_file_keeps_the_old_settings_and_is_logged_and_counted(tmp_path, what, text, words):
    with OperatedDaemon(tmp_path, config='quota = ["ann=8MiB"]') as daemon:
        file = getattr(daemon, what)
        good = file.read_text()
        file.unlink() if text is None else replace(file, text)
        daemon.reload()
        with daemon.connect("ann") as ann:
            assert ann.stats()["memory"]["cpu"]["limit_bytes"] == 8 << 20
        assert words in daemon.records(event="reload_failed", what=what)[0]["error"]
        assert words in daemon.records(level="error")[0]["message"]
        assert "hunter2" not in str(daemon.records())
        assert daemon.metrics()[f'reload_failures_total{{what="{what}"}}'] >= 1
        assert daemon.metrics()[f'settings_stale{{what="{what}"}}'] == 1
        daemon.reload(**{what: good})
        assert daemon.metrics()[f'settings_stale{{what="{what}"}}'] == 0


def test_the_metrics_password_changes(tmp_path):
    password = tmp_path / "password"
    password.write_text("old")
    with OperatedDaemon(tmp_path, f"--metrics-password-file={password}") as daemon:
        replace(password, "new")
        daemon.reload()
        eventually(lambda: scrape(daemon.metrics_address, "old") == 401)
        assert scrape(daemon.metrics_address, "new")['sessions{tenant="ann"}'] == 0


class Certbot:
    """Keeps the links tls.pem and tls.key on the newest of the certificates that it issues."""

    def __init__(self, folder):
        self._folder, self.authority = folder, folder / "authority.pem"
        self.flags = [f"--tls-cert={folder}/tls.pem", f"--tls-key={folder}/tls.key"]
        make_certificate(folder, "authority")
        self.renew("first")

    def renew(self, name, *options, kinds=("pem", "key")):
        make_certificate(self._folder, name, "-CA=authority.pem", "-CAkey=authority.key", *options)
        for kind in kinds:
            (self._folder / "link").symlink_to(f"{name}.{kind}")
            (self._folder / "link").replace(self._folder / f"tls.{kind}")

    def shown_by(self, daemon):
        """The name in the certificate that a new connection gets."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(self.authority)
        context.set_alpn_protocols(["h2"])
        host, port = daemon.tcp.split(":")
        with (
            socket.create_connection((host, int(port))) as plain,
            context.wrap_socket(plain, server_hostname=host) as secure,
        ):
            return secure.getpeercert()["subject"][0][0][1]


def test_tokens_and_certificates_rotate_under_load_with_no_failed_call(tmp_path, at_length):
    certbot = Certbot(tmp_path)
    token, in_use, done = ["token-0"], {}, threading.Event()

    def work(session, step):
        session.store(f"x{threading.get_ident()}", np.full(50_000, step))
        assert int(ty.sum(session.load(f"x{threading.get_ident()}"))) == 50_000 * step

    def come_and_go(number):
        steps = 0
        while not done.is_set():
            in_use[number] = token[0]
            with ty.connect(daemon.tcp, in_use[number], tls_ca=certbot.authority) as session:
                work(session, steps := steps + 1)
        return steps

    def have_moved_on():
        return list(in_use.values()) == token * 2 or any(client.done() for client in clients)

    def stay():
        steps = 0
        options = {"tls_ca": certbot.authority, "reconnect_timeout": 0}
        with ty.connect(daemon.tcp, "lasting", **options) as session:
            while not done.is_set():
                work(session, steps := steps + 1)
        return steps

    with (
        OperatedDaemon(tmp_path, *certbot.flags, tokens="ann lasting\nann token-0\n") as daemon,
        ThreadPoolExecutor(3) as pool,
    ):
        clients = [pool.submit(come_and_go, 0), pool.submit(come_and_go, 1), pool.submit(stay)]
        try:
            for turn in range(1, at_length(3, 200) + 1):
                new, name = f"token-{turn}", f"renewal{turn}"
                certbot.renew(name)
                daemon.reload(tokens=f"ann lasting\nann {token[0]}\nann {new}\n")
                token[0] = new
                eventually(have_moved_on)
                daemon.reload(tokens=f"ann lasting\nann {new}\n")
                eventually(lambda: certbot.shown_by(daemon) == name)  # noqa: B023
        finally:
            done.set()
        steps = [client.result() for client in clients]
        print(f"{sum(steps[:2])} sessions, {steps[2]} rounds of one more, {turn} rotations")
        assert min(steps) > 0
        assert daemon.failures() == {}
        assert not admits(daemon, "token-0")


def starting_in(seconds):
    return time.strftime("-not_before=%Y%m%d%H%M%SZ", time.gmtime(time.time() + seconds))


def test_a_certificate_is_taken_when_its_time_comes(tmp_path):
    certbot = Certbot(tmp_path)
    with OperatedDaemon(tmp_path, *certbot.flags) as daemon:
        certbot.renew("next", starting_in(3))
        # Each of these connections checks the dates of the certificate that it is shown.
        eventually(lambda: certbot.shown_by(daemon) == "next")
        eventually(lambda: daemon.metrics()['settings_stale{what="certificates"}'] == 0)


def test_a_bad_certificate_keeps_the_old_one_and_does_not_stop_the_tokens(tmp_path):
    certbot = Certbot(tmp_path)
    past = ["-not_before=20200101000000Z", "-not_after=20200102000000Z"]

    def cut_chain_short():
        certbot.renew("cut")
        replace(
            tmp_path / "cut.pem",
            (tmp_path / "cut.pem").read_text() + certbot.authority.read_text()[:200],
        )

    with OperatedDaemon(tmp_path, *certbot.flags) as daemon:
        expiry = daemon.metrics()["certificate_expiry_timestamp_seconds"]
        assert expiry == pytest.approx(time.time() + 86400, abs=3600)
        for number, (spoil, words) in enumerate(
            [
                (lambda: certbot.renew("lonely", kinds=["pem"]), "is not the key of"),
                (cut_chain_short, "damaged or cut short"),
                (lambda: certbot.renew("old", *past), "has expired"),
                (lambda: certbot.renew("early", starting_in(3600)), "is not valid for another"),
            ]
        ):
            spoil()
            daemon.reload(tokens=f"ann token-{number}\n")
            eventually(lambda: words in str(daemon.records(event="reload_failed")))  # noqa: B023
            assert admits(daemon, f"token-{number}")
            assert certbot.shown_by(daemon) == "first"
        certbot.renew("good")
        eventually(lambda: certbot.shown_by(daemon) == "good")


def test_the_authority_of_clients_changes(tmp_path):
    certbot, trusted = Certbot(tmp_path), tmp_path / "clients.pem"
    for name in ("old", "new"):
        make_certificate(tmp_path, name)
    trusted.write_text((tmp_path / "old.pem").read_text())

    def gets_in(name):
        files = {"tls_cert": tmp_path / f"{name}.pem", "tls_key": tmp_path / f"{name}.key"}
        with (
            contextlib.suppress(ConnectionError),
            ty.connect(daemon.tcp, "ann", tls_ca=certbot.authority, **files),
        ):
            return True
        return False

    with OperatedDaemon(tmp_path, *certbot.flags, f"--tls-client-ca={trusted}") as daemon:
        assert (gets_in("old"), gets_in("new")) == (True, False)
        replace(trusted, (tmp_path / "new.pem").read_text())
        daemon.reload()
        eventually(lambda: gets_in("new"))
        assert not gets_in("old")
