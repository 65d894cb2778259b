"""A daemon of our own."""

import importlib.util
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tensoryard._errors import DisconnectedError

_READY = "listening on "


def _find_program() -> str:
    package = importlib.util.find_spec("tensoryard_server")
    if package is not None and package.origin is not None:
        return str(Path(package.origin).with_name("bin") / "tensoryard-server")
    if program := shutil.which("tensoryard-server"):
        return program
    raise DisconnectedError(
        "tensoryard-server is not on PATH; install tensoryard[server], or in a checkout, run under "
        "./dev exec"
    )


class Daemon:
    """It stops when its standard input closes, so it cannot outlive us, however we end."""

    def __init__(self, flags: Sequence[str]) -> None:
        # In a session of its own, so that Ctrl-C at our terminal does not reach it.
        self._process = subprocess.Popen(
            [_find_program(), "--private", "--log-level=warn", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        try:
            line = self._process.stdout.readline().decode() if self._process.stdout else ""
            if not line.startswith(_READY):
                raise DisconnectedError("the local daemon did not start; its message is above")
        except BaseException:
            self.stop()
            raise
        self.address = line.removeprefix(_READY).strip()

    def stop(self) -> None:
        self._process.terminate()
        self._process.communicate()

    def abandon(self) -> None:
        """In a forked child: lets the daemon stop when our parent ends."""
        if self._process.stdin:
            self._process.stdin.close()
