"""Other ways to keep an array in another process. Each runs its server as a child, on loopback."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def child(*command: str) -> Iterator[str]:
    """Runs a server that stops when its standard input closes, and gives its first line."""
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout is not None
        yield process.stdout.readline().strip()


def python_child(module: str, argument: str) -> contextlib.AbstractContextManager[str]:
    return child(sys.executable, "-u", "-m", module, argument)
