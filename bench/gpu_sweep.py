"""The sweep on a GPU, beside one peer. It uses the daemon that TENSORYARD_SERVER names.

It exits with 1 if a row fails, or if a target beside PyTorch is missed.
"""

import argparse
import functools
import importlib
import itertools
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import tensoryard as ty
from sweep import namespaces, operands
from sweep.rows import CASES, Case

TARGET_MEAN = 1.2
TARGET_ROW = 0.7
# Calls that are shorter than this are queued several at a time, as a program would queue them.
SHORT_SECONDS = 0.005
CALLS_IN_A_ROW = 8


class Contender:
    """One library, and the operands that it has on the GPU."""

    def __init__(self, library: Any, put: Callable[[Any], Any], wait: Callable[[], object]) -> None:
        self._names = namespaces.names_for(library)
        self._put = put
        self._wait = wait
        self.resident: dict[str, Any] = {}

    def seconds(self, case: Case, made: dict[str, Any]) -> float:
        for name in made.keys() - self.resident.keys():
            self.resident[name] = self._put(made[name])

        def each_of(calls: int) -> float:
            start = time.perf_counter()
            results = [eval(case.code, self._names, self.resident) for _ in range(calls)]
            self._wait()
            del results
            return (time.perf_counter() - start) / calls

        # The first call compiles kernels and makes plans.
        each_of(1)
        alone = each_of(1)
        return (
            alone
            if alone > SHORT_SECONDS
            else statistics.median(each_of(CALLS_IN_A_ROW) for _ in range(3))
        )


def peer_named(name: str) -> Contender:
    library: Any = importlib.import_module(name)
    if name == "torch":
        library.set_default_device("cuda")
        return Contender(library, library.as_tensor, library.cuda.synchronize)
    return Contender(
        library,
        library.asarray,
        library.cuda.Device().synchronize if name == "cupy" else lambda: None,
    )


def race(
    session: ty.Session, peer: Contender, cases: list[Case], scale: float
) -> Iterator[tuple[Case, float | None]]:
    """Gives each row's ratio, which is 0 if we failed, and None if the peer lacks it."""
    ours = Contender(ty, session.put, session.sync)
    for dtype, same in itertools.groupby(cases, lambda case: case.dtype):
        rows = list(same)
        names = sorted({name for case in rows for name in case.operand_names})
        with ThreadPoolExecutor() as pool:
            made = dict(
                zip(
                    names,
                    pool.map(functools.partial(operands.make, dtype=dtype, scale=scale), names),
                    strict=True,
                )
            )
        for case in rows:
            own = {name: made[name] for name in case.operand_names}
            try:
                seconds = ours.seconds(case, own)
            except ty.Error as error:
                print(f"FAILED {case.name}: {error}", flush=True)
                yield case, 0
                continue
            try:
                ratio = peer.seconds(case, own) / seconds
            except (NameError, AttributeError, TypeError, ValueError, RuntimeError) as error:
                print(
                    f"{seconds * 1e3:10.3f} ms         {case.name} (not in the peer: {error!s:.60})"
                )
                yield case, None
                continue
            print(f"{seconds * 1e3:10.3f} ms {ratio:6.2f}x {case.name}", flush=True)
            yield case, ratio
        ours.resident.clear()
        peer.resident.clear()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["torch", "cupy", "numpy"])
    parser.add_argument("--elements", type=int, default=64_000_000)
    parser.add_argument(
        "--match", default="", help="a pattern for the rows' `kind: expression, dtype`"
    )
    parser.add_argument("--seconds", type=float, default=3600, help="start no row after this long")
    arguments = parser.parse_args()
    deadline = time.monotonic() + arguments.seconds
    try:
        peer = peer_named(arguments.peer)
    except ImportError as error:
        print(f"SKIPPED: {error}")
        return 0
    cases = [case for case in CASES if re.search(arguments.match, f"{case.kind}: {case.name}")]
    # The rows of one dtype share their operands. The slow factorizations come last.
    cases.sort(key=lambda case: (case.kind == "factors", case.dtype != "float32", case.dtype))
    with ty.connect() as session:
        outcomes = {}
        for case, ratio in race(session, peer, cases, arguments.elements / operands.ELEMENTS):
            outcomes[case] = ratio
            if time.monotonic() > deadline:
                break
    ratios = {case.name: ratio for case, ratio in outcomes.items() if ratio}
    mean = statistics.geometric_mean(ratios.values()) if ratios else 0
    print(f"geometric mean of {len(ratios)} of {len(cases)} rows: {mean:.2f}x {arguments.peer}")
    slow = sorted((ratio, name) for name, ratio in ratios.items() if ratio < TARGET_ROW)
    for ratio, name in slow:
        print(f"under {TARGET_ROW}: {ratio:.2f}x {name}")
    misses = arguments.peer == "torch" and (bool(slow) or mean < TARGET_MEAN)
    return int(misses or 0 in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
