"""A daemon of our own."""

import shutil
import subprocess
from collections.abc import Sequence

from tensoryard._errors import DisconnectedError

_READY = "listening on "


class Daemon:
    """It stops when its standard input closes, so it cannot outlive us, however we end."""

    def __init__(self, flags: Sequence[str]) -> None:
        program = shutil.which("tensoryard-server")
        if program is None:
            raise DisconnectedError(
                "tensoryard-server is not on PATH; in a checkout, run under ./dev exec"
            )
        # In a session of its own, so that Ctrl-C at our terminal does not reach it.
        self._process = subprocess.Popen(
            [program, "--private", "--log-level=warn", *flags],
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
