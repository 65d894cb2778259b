"""The dozen programs on a GPU, eager and compiled, beside one peer.

It uses the daemon that TENSORYARD_SERVER names, and exits with 1 if a result differs from the
peer's.
"""

import argparse
import functools
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import tensoryard as ty
from gpu_sweep import Contender, peer_named
from programs.sources import PROGRAMS, python_loop

ROUNDS = 5
# Kernels are compiled in the background after each of the first two runs. The first asks about each
# op, and so fuses less than later ones do.
SETTLE_SECONDS = 0.3


def first_and_usual(contender: Contender, run: Callable[[], object]) -> tuple[float, float]:
    """The seconds of the first run, and the median of those that follow the second."""
    seconds = []
    for done in range(2 + ROUNDS):
        start = time.perf_counter()
        run()
        contender.wait()
        seconds.append(time.perf_counter() - start)
        time.sleep(SETTLE_SECONDS if done < 2 else 0)
    return seconds[0], statistics.median(seconds[2:])


def agree(ours: Any, theirs: Any) -> bool:
    expected = np.asarray(theirs.cpu() if hasattr(theirs, "cpu") else theirs)
    bound = np.sqrt(np.finfo(expected.dtype).eps) * np.linalg.norm(expected)
    return bool(np.linalg.norm(np.asarray(ours) - expected) <= bound)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["torch", "numpy"])
    parser.add_argument("--shrink", type=int, default=1, help="divides the largest sizes")
    parser.add_argument("--match", default="", help="a part of the programs' names")
    arguments = parser.parse_args()
    try:
        peer = peer_named(arguments.peer)
    except ImportError as error:
        print(f"SKIPPED: {error}")
        return 0
    ratios, differs = [], False
    print("   eager compiled   first run, ours and the peer's")
    with ty.connect() as session:
        ours = Contender(ty, session.put, session.sync)
        for program in (each for each in PROGRAMS if arguments.match in each.name):
            operands = program.operands(arguments.shrink)
            arrays, there = [ours.put(x) for x in operands], [peer.put(x) for x in operands]
            eager = functools.partial(program.run, ty, python_loop, *arrays)
            compiled = ty.compile(functools.partial(program.run, ty, ty.fori_loop))
            theirs = functools.partial(program.run, peer.names["xp"], python_loop, *there)
            first, usual = first_and_usual(ours, eager)
            _, as_one_call = first_and_usual(ours, functools.partial(compiled, *arrays))
            their_first, their_usual = first_and_usual(peer, theirs)
            ratios.append((their_usual / usual, their_usual / as_one_call))
            is_right = agree(eager(), theirs()) and agree(compiled(*arrays), theirs())
            differs |= not is_right
            print(
                f"{ratios[-1][0]:7.2f}x {ratios[-1][1]:7.2f}x {first * 1e3:7.0f} ms"
                f" {their_first * 1e3:7.0f} ms  {program.name}{'' if is_right else ', DIFFERS'}"
            )
    means = (statistics.geometric_mean(each) for each in zip(*ratios, strict=True))
    print(*(f"{mean:7.2f}x" for mean in means), f" geometric means, beside {arguments.peer}")
    return int(differs)


if __name__ == "__main__":
    sys.exit(main())
