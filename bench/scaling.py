"""How time and peak memory grow when a workload has ten times its usual elements."""

from collections.abc import Iterator
from typing import NamedTuple

import tensoryard as ty
import workloads
from compute import synced
from limits import Demand, Limits
from timing import Row, interleaved, wanted

CODECS = [
    workloads.Workload(
        f"compress and decompress, {codec}, 64M",
        lambda scale: [workloads.normal(scale * workloads.SIDE**2)],
        run,
        lambda x: Demand(x.nbytes, x.nbytes),
    )
    for codec, run in {
        "zstd": lambda xp, x: xp.decompress(xp.compress(x, "zstd")),
        "threshold": lambda xp, x: xp.decompress(xp.compress(x, "threshold", t=2.576)),
    }.items()
]


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    operand_bytes: int
    demand: Demand


def _run(workload: workloads.Workload, scale: int) -> Run:
    operands = workload.operands(scale)
    demand, size = workload.demand(*operands), sum(operand.nbytes for operand in operands)
    # A daemon of its own, whose peak is this workload's alone.
    with ty.local(device="cpu") as session:
        resident = [session.put(operand) for operand in operands]
        del operands
        work = synced(session, lambda: workload.run(ty, *resident))
        seconds = interleaved(3, {"ours": work})["ours"]
        return Run(seconds, session.stats()["memory"]["cpu"]["peak_bytes"], size, demand)


def at_ten_times() -> Iterator[Row]:
    limits = Limits.measure()
    for workload in [*workloads.BY_NAME.values(), *CODECS]:
        if not wanted(workload.name):
            continue
        usual, large = _run(workload, 1), _run(workload, 10)
        floor, limit = limits.floor(large.demand)
        growth = floor / limits.floor(usual.demand)[0]
        peaks = [run.peak_bytes / run.operand_bytes for run in (usual, large)]
        yield Row(
            f"10x {workload.name}",
            large.seconds,
            f"{growth:.1f} times the usual size's",
            growth * usual.seconds,
            floor_seconds=floor,
            limit=limit,
            note="peak memory over operands: {:.2f}, then {:.2f}".format(*peaks),
        )
