"""A few rows times a large matrix, beside one row and beside the array libraries."""

import functools
from collections.abc import Iterator

import compute
import tensoryard as ty
import workloads
from peers import in_process
from timing import Row, interleaved, wanted

# The most that so many rows should cost, in rows.
MOST_COST = {2: 1.25, 8: 2.0}


def against_one_row_and_libraries() -> Iterator[Row]:
    with ty.local(device="cpu") as session, in_process.libraries() as peers:
        for count, workload in workloads.FEW_ROWS:
            if not wanted(workload.name):
                continue
            x, w = map(session.put, workload.operands(1))
            contenders = {
                "ours": compute.synced(session, functools.partial(workload.run, ty, x, w)),
                "one": compute.synced(session, functools.partial(workload.run, ty, x[:1], w)),
            }
            # NumPy has no BLAS for float16, and takes seconds.
            rivals = ["PyTorch"] if w.dtype == ty.float16 else list(peers)
            for name in rivals:
                peers[name].prepare(workload.name)
                contenders[name] = peers[name].run
            seconds = interleaved(3, contenders, settle=0.1)
            best = min(rivals, key=seconds.__getitem__)
            yield Row(workload.name, seconds["ours"], best, seconds[best], 1)
            if count in MOST_COST:
                yield Row(
                    workload.name, seconds["ours"], "one row", seconds["one"], 1 / MOST_COST[count]
                )
