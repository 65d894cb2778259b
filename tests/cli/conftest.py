import json
import subprocess

import pytest


class Cli:
    """Runs the CLI against the tests' daemon, in a folder of its own."""

    def __init__(self, address):
        self._address = address

    def run(self, *arguments, stdin=b""):
        server = [] if "--local" in arguments else ["--server", self._address]
        command = ["tensoryard", *server, *map(str, arguments)]
        return subprocess.run(command, input=stdin, capture_output=True, check=False)

    def __call__(self, *arguments, stdin=b""):
        result = self.run(*arguments, stdin=stdin)
        assert (result.returncode, result.stderr) == (0, b"")
        return result.stdout.decode()

    def json(self, *arguments, stdin=b""):
        return json.loads(self("--json", *arguments, stdin=stdin))

    def error(self, status, *arguments, stdin=b""):
        result = self.run(*arguments, stdin=stdin)
        assert (result.returncode, result.stdout) == (status, b"")
        return result.stderr.decode()


@pytest.fixture
def cli(daemon, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Cli(daemon.tcp)
