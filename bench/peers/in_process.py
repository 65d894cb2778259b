"""An array library computing in a process of its own, which times itself.

The libraries live in different environments, and would share thread pools in one process.
"""

import contextlib
import importlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

import workloads
from timing import Measured


class Library:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process
        self.description = self._answer()

    def _answer(self) -> str:
        assert self._process.stdout is not None
        return str(self._process.stdout.readline()).strip()

    def _ask(self, request: str) -> str:
        print(request, file=self._process.stdin, flush=True)
        return self._answer()

    def prepare(self, workload: workloads.Workload) -> None:
        self._ask(f"prepare {workload.name}")

    def run(self) -> Measured:
        return Measured(float(self._ask("run")))


@contextlib.contextmanager
def libraries() -> Iterator[dict[str, Library]]:
    commands = {
        # The build environment's NumPy is on OpenBLAS, and the peers' on MKL.
        "NumPy-OpenBLAS": (f"{os.environ['CONDA_PREFIX']}/bin/python", "numpy"),
        "NumPy-MKL": (sys.executable, "numpy"),
        "PyTorch": (sys.executable, "torch"),
    }
    with contextlib.ExitStack() as stack:
        started = {}
        for name, (python, module) in commands.items():
            command = [python, "-u", "-m", "peers.in_process", module]
            process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
            started[name] = Library(stack.enter_context(process))
        yield started


def _as_array_of(xp: Any, array: Any) -> Any:
    if xp is np:
        return array
    # PyTorch takes no ml_dtypes. The clone puts the values in memory of its own choosing.
    return xp.from_numpy(array.view(np.uint8)).view(getattr(xp, array.dtype.name)).clone()


def _serve(xp: Any) -> None:
    import threadpoolctl

    pools = [
        f"{pool['internal_api']} {pool['version']} {pool.get('architecture', '')}".strip()
        for pool in threadpoolctl.threadpool_info()
        if pool["user_api"] == "blas"
    ]
    print(f"{xp.__name__} {xp.__version__} on {', '.join(pools)}")
    for line in sys.stdin:
        request, _, name = line.strip().partition(" ")
        if request == "prepare":
            workload = workloads.BY_NAME[name]
            operands = [_as_array_of(xp, array) for array in workload.operands(1)]
            print("ready")
        else:
            start = time.perf_counter()
            result = workload.run(xp, *operands)
            seconds = time.perf_counter() - start
            del result
            print(seconds)


if __name__ == "__main__":
    _serve(importlib.import_module(sys.argv[1]))
