"""What a solver's append costs from Fortran, beside the same from the C++ client."""

import functools
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from timing import Measured, Row, interleaved

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build"
APPENDS = "400"


def seconds_of(*command: str | Path) -> Measured:
    return Measured(subprocess.check_output(command, text=True))


def compiled(folder: str) -> Path:
    sources = [BUILD / "include/tensoryard.f90", BENCH / "append_bench.f90"]
    link = [f"-L{BUILD}/lib", "-ltensoryard", f"-Wl,-rpath,{BUILD}/lib"]
    subprocess.run(["gfortran", "-O2", *sources, *link, "-o", "solver"], cwd=folder, check=True)
    return Path(folder, "solver")


def against_the_cpp_client() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        solver = compiled(folder)
        listening = {"a Unix socket": f"unix:{folder}/socket", "TCP": "127.0.0.1:0"}
        serve = ["tensoryard-server", "--private", "--device=cpu", "--log-level=warn"]
        serve += [f"--listen={address}" for address in listening.values()]
        with subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as daemon:
            assert daemon.stdout is not None
            for link in listening:
                address = daemon.stdout.readline().split()[-1].decode()
                seconds = interleaved(
                    7,
                    {
                        "an array": functools.partial(seconds_of, solver, address, APPENDS, "0"),
                        "a section": functools.partial(seconds_of, solver, address, APPENDS, "2"),
                        "C++": functools.partial(seconds_of, "append_bench", address, APPENDS),
                    },
                )
                for source in ("an array", "a section"):
                    work = f"append 256 KiB from {source} in Fortran, over {link}"
                    yield Row(work, seconds[source], "the C++ client", seconds["C++"], 1 / 1.2)
