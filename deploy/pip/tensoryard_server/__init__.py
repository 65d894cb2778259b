"""tensoryard's two programs, as pip installs them. They lie in this package's bin folder."""

import os
import signal
import sys
from typing import NoReturn


def _become(name: str) -> NoReturn:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "bin", name)
    os.execv(program, [program, *sys.argv[1:]])


def run_cli() -> NoReturn:
    _become("tensoryard")


def run_server() -> NoReturn:
    _become("tensoryard-server")
