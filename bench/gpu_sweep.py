"""The sweep on a GPU, beside one peer. It uses the daemon that TENSORYARD_SERVER names.

It exits with 1 if a row fails, or if a target beside PyTorch is missed.
"""

import argparse
import collections
import contextlib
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
# The targets are for the first of these numbers. The second shows how much of a miss is the one
# round trip that ends each run of calls.
CALLS_IN_A_ROW = (8, 64)
# A first call that takes this long is not repeated, since warming up is a small part of it.
LONG_SECONDS = 2


class Contender:
    """One library, and the operands that it has on the GPU."""

    def __init__(self, library: Any, put: Callable[[Any], Any], wait: Callable[[], object]) -> None:
        self.names = namespaces.names_for(library)
        self.put = put
        self.wait = wait
        self.resident: dict[str, Any] = {}

    def each_of(self, calls: int, case: Case, made: dict[str, Any]) -> float:
        for name in set(case.operand_names) - self.resident.keys():
            self.resident[name] = self.put(made[name])
        # Only the last few results are kept, so that many calls fit in memory.
        results = collections.deque[Any](maxlen=CALLS_IN_A_ROW[0])
        start = time.perf_counter()
        results.extend(eval(case.code, self.names, self.resident) for _ in range(calls))
        self.wait()
        return (time.perf_counter() - start) / calls

    def seconds(self, case: Case, made: dict[str, Any]) -> list[float]:
        """The time of one call, for each of CALLS_IN_A_ROW."""
        # The first call compiles kernels and makes plans.
        alone = self.each_of(1, case, made)
        if alone < LONG_SECONDS:
            alone = self.each_of(1, case, made)
        if alone > SHORT_SECONDS:
            return [alone, alone]
        few, many = CALLS_IN_A_ROW
        usual = statistics.median(self.each_of(few, case, made) for _ in range(3))
        return [usual, self.each_of(many, case, made)]


def peer_named(name: str) -> Contender:
    library: Any = importlib.import_module(name)
    if name == "torch":
        library.set_default_device("cuda")

        def put(x: Any) -> Any:
            # PyTorch takes no ml_dtypes.
            return library.as_tensor(x.view("uint8")).view(getattr(library, x.dtype.name))

        return Contender(library, put, library.cuda.synchronize)
    return Contender(
        library,
        library.asarray,
        library.cuda.Device().synchronize if name == "cupy" else lambda: None,
    )


def race(
    session: ty.Session, peer: Contender, cases: list[Case], scale: float
) -> Iterator[tuple[Case, list[float] | None]]:
    """Gives each row's ratios, which are 0 if we failed, and None if the peer lacks it."""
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
        # The daemon then compiles the kernels of many rows at once. A failure shows again below.
        for case in rows:
            with contextlib.suppress(ty.Error):
                ours.each_of(1, case, made)
        for case in rows:
            try:
                seconds = ours.seconds(case, made)
            except ty.Error as error:
                print(f"FAILED {case.name}: {error}", flush=True)
                yield case, [0, 0]
                continue
            line = f"{seconds[0] * 1e3:10.3f} ms"
            try:
                ratios = [a / b for a, b in zip(peer.seconds(case, made), seconds, strict=True)]
            except (NameError, AttributeError, TypeError, ValueError, RuntimeError) as error:
                print(f"{line} {'':15} {case.name} (not in the peer: {error!s:.60})")
                yield case, None
                continue
            print(f"{line} {ratios[0]:6.2f}x {ratios[1]:6.2f}x {case.name}", flush=True)
            yield case, ratios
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
        for case, both in race(session, peer, cases, arguments.elements / operands.ELEMENTS):
            outcomes[case] = both
            if time.monotonic() > deadline:
                break
    raced = {case.name: both for case, both in outcomes.items() if both and both[0]}
    means = []
    for column, calls in enumerate(CALLS_IN_A_ROW):
        column_ratios = [both[column] for both in raced.values()]
        means.append(statistics.geometric_mean(column_ratios) if raced else 0)
        print(
            f"geometric mean of {len(raced)} of {len(cases)} rows: {means[-1]:.2f}x "
            f"{arguments.peer} with {calls} calls in a row, "
            f"and {sum(x < TARGET_ROW for x in column_ratios)} under {TARGET_ROW}"
        )
    slow = sorted((both[0], name) for name, both in raced.items() if both[0] < TARGET_ROW)
    for ratio, name in slow:
        print(f"under {TARGET_ROW}: {ratio:.2f}x {name}")
    misses = arguments.peer == "torch" and (bool(slow) or means[0] < TARGET_MEAN)
    return int(misses or [0, 0] in outcomes.values())


if __name__ == "__main__":
    sys.exit(main())
