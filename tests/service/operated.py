"""A daemon as an operator runs it: with tokens, a config file, metrics and a log."""

import base64
import http.client
import json
import os
import signal
import subprocess

import tensoryard as ty
from harness import Daemon, eventually


def scrape(address, password=None):
    """The samples by their names and labels, or the HTTP status of a refusal."""
    login = base64.b64encode(f"any:{password}".encode()).decode()
    connection = http.client.HTTPConnection(address, timeout=20)
    connection.request(
        "GET", "/metrics", headers={"Authorization": f"Basic {login}"} if password else {}
    )
    response = connection.getresponse()
    lines = response.read().decode().splitlines()
    connection.close()
    if response.status != 200:
        return response.status
    samples = (line.rsplit(" ", 1) for line in lines if line.startswith("tensoryard_"))
    return {name.removeprefix("tensoryard_"): float(value) for name, value in samples}


def make_certificate(folder, name, *options):
    """NAME.pem and NAME.key, for 127.0.0.1. It signs itself unless the options say otherwise."""
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1 "
        f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
    )
    subprocess.run([*command.split(), *options], cwd=folder, check=True, capture_output=True)


def replace(file, text):
    """At one moment, so that the daemon cannot find it half written."""
    draft = file.with_name(f"{file.name}.draft")
    draft.write_text(text)
    draft.replace(file)


def run_cli(address, token, *arguments):
    command = ["tensoryard", "--server", address, *map(str, arguments)]
    environment = {**os.environ, "TENSORYARD_TOKEN": token}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


class OperatedDaemon(Daemon):
    """Its files are in `folder`. By default each tenant has one token, which is its own name."""

    def __init__(self, folder, *flags, tokens="ann ann\nbob bob\n", config="", **options):
        self.tokens, self.config = folder / "tokens", folder / "server.toml"
        self._log = folder / "log"
        if tokens is not None:
            self.tokens.write_text(tokens)
        self.config.write_text(config)
        files = [f"--token-file={self.tokens}", f"--config={self.config}"]
        watching = ["--metrics-listen=127.0.0.1:0", "--log-format=json"]
        device = [] if "program" in options else ["--device=cpu"]
        with self._log.open("w") as log:
            super().__init__(*files, *watching, *device, *flags, stderr=log, **options)
        self.metrics_address = self.process.stdout.readline().split()[-1]

    def connect(self, token, **options):
        return ty.connect(self.unix, token, **options)

    def metrics(self):
        return scrape(self.metrics_address)

    def failures(self):
        """Those that are not zero, by their labels."""
        prefix = "failures_total"
        counts = self.metrics().items()
        return {k.removeprefix(prefix): n for k, n in counts if k.startswith(prefix) and n}

    def records(self, **wanted):
        """The whole lines of the log that have these fields."""
        lines = self._log.read_text().split("\n")[:-1]
        return [each for each in map(json.loads, lines) if wanted.items() <= each.items()]

    def reload(self, tokens=None, config=None):
        """Returns once the config and the tokens have been read."""
        for file, text in ((self.tokens, tokens), (self.config, config)):
            if text is not None:
                replace(file, text)
        before = len(self.records(what="tokens", cause="signal"))
        self.process.send_signal(signal.SIGHUP)
        eventually(lambda: len(self.records(what="tokens", cause="signal")) > before)
