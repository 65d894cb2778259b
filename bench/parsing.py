"""The CLI reading a table and storing it, from start to exit, against numpy.loadtxt."""

import functools
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import tensoryard as ty
from timing import Row, interleaved


def against_loadtxt() -> Iterator[Row]:
    values = np.random.default_rng(0).standard_normal((200_000, 50))
    tables = {
        "19 digits": (values, "%.18e"),
        "6 digits": (values, "%.6g"),
        "integers": (values * 100, "%d"),
    }
    with ty.local(device="cpu") as session, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        command = ["tensoryard", "--server", session.address, "put", "table", str(path)]
        for name, (table, style) in tables.items():
            np.savetxt(path, table, style, ",")
            contenders: dict[str, Callable[[], object]] = {
                "ours": functools.partial(subprocess.check_output, command),
                "theirs": functools.partial(np.loadtxt, path, delimiter=","),
            }
            seconds = interleaved(3, contenders)
            yield Row(
                f"CSV, 10M numbers, {name}", seconds["ours"], "numpy.loadtxt", seconds["theirs"], 2
            )
