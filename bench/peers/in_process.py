"""An array library computing in a process of its own, which times itself.

The libraries live in different environments, and would share thread pools in one process.
"""

import contextlib
import functools
import importlib
import os
import subprocess
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import workloads
from programs.sources import PROGRAMS_BY_NAME, Program, python_loop
from sweep import namespaces, rows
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

    def prepare(self, name: str) -> bool:
        """Takes a workload, a program or a row of the sweep, and says whether it can run here."""
        return self._ask(f"prepare {name}") == "ready"

    def run(self) -> Measured:
        return Measured(float(self._ask("run")))


@contextlib.contextmanager
def library(python: str, module: str) -> Iterator[Library]:
    command = [python, "-u", "-m", "peers.in_process", module]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield Library(process)


@contextlib.contextmanager
def libraries() -> Iterator[dict[str, Library]]:
    commands = {
        # The build environment's NumPy is on OpenBLAS, and the peers' on MKL.
        "NumPy-OpenBLAS": (f"{os.environ['CONDA_PREFIX']}/bin/python", "numpy"),
        "NumPy-MKL": (sys.executable, "numpy"),
        "PyTorch": (sys.executable, "torch"),
    }
    with contextlib.ExitStack() as stack:
        yield {name: stack.enter_context(library(*each)) for name, each in commands.items()}


def _as_array_of(xp: Any, array: Any) -> Any:
    if xp is np:
        return array
    # PyTorch takes no ml_dtypes. The clone puts the values in memory of its own choosing.
    return xp.from_numpy(array.view(np.uint8)).view(getattr(xp, array.dtype.name)).clone()


def _jitted(program: Program) -> Callable[[], object]:
    import jax

    jax.config.update("jax_enable_x64", True)
    run = jax.jit(functools.partial(program.run, jax.numpy, jax.lax.fori_loop))
    operands = [jax.numpy.asarray(array) for array in program.operands(1)]
    return lambda: jax.block_until_ready(run(*operands))


def _prepared(xp: Any, name: str) -> Callable[[], object] | None:
    if xp.__name__ == "jax.numpy":
        return _jitted(PROGRAMS_BY_NAME[name])
    names = namespaces.names_for(xp)
    if program := PROGRAMS_BY_NAME.get(name):
        arrays = [_as_array_of(xp, array) for array in program.operands(1)]
        return functools.partial(program.run, names["xp"], python_loop, *arrays)
    if workload := workloads.BY_NAME.get(name):
        arrays = [_as_array_of(xp, array) for array in workload.operands(1)]
        return functools.partial(workload.run, xp, *arrays)
    case = rows.BY_NAME[name]
    operands = {key: _as_array_of(xp, array) for key, array in case.operands().items()}
    work = functools.partial(eval, case.code, names, operands)
    try:
        work()
    except (NameError, RuntimeError, TypeError) as error:
        if xp is np:
            raise
        print(f"  PyTorch cannot run {name}: {error}", file=sys.stderr)
        return None
    return work


def _serve(xp: Any) -> None:
    import threadpoolctl

    pools = [
        f"{pool['internal_api']} {pool['version']} {pool.get('architecture', '')}".strip()
        for pool in threadpoolctl.threadpool_info()
        if pool["user_api"] == "blas"
    ]
    package = sys.modules[xp.__name__.partition(".")[0]]
    print(f"{package.__name__} {package.__version__} on {', '.join(pools)}")
    work = None
    # Some rows overflow on purpose.
    warnings.simplefilter("ignore", RuntimeWarning)
    for line in sys.stdin:
        request, _, name = line.strip().partition(" ")
        if request == "prepare":
            work = _prepared(xp, name)
            print("ready" if work else "unable")
        elif work:
            start = time.perf_counter()
            result = work()
            seconds = time.perf_counter() - start
            del result
            print(seconds)


if __name__ == "__main__":
    _serve(importlib.import_module(sys.argv[1]))
