"""Ops through the daemon, on resident operands, against array libraries in-process."""

import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import scipy.sparse

import tensoryard as ty
import workloads
from limits import Demand, Limits
from peers import in_process
from timing import Row, interleaved, wanted

ROUNDS = 7
# Long enough for any library's idle threads to stop spinning.
SETTLE_SECONDS = 0.25


def synced(session: ty.Session, queue: Callable[[], Any]) -> Callable[[], Any]:
    def run() -> Any:
        result = queue()
        session.sync()
        return result

    return run


def race(
    work: str,
    ours: Callable[[], object],
    peers: Mapping[str, Callable[[], object]],
    demand: Demand,
    target: float,
    note: str = "",
) -> Row:
    """Ours against the fastest of the peers, and against the machine's limits."""
    first = interleaved(1, peers, settle=SETTLE_SECONDS)
    near = {name: peers[name] for name in peers if first[name] < 2 * min(first.values())}
    seconds = interleaved(ROUNDS, {"ours": ours, **near}, settle=SETTLE_SECONDS)
    floor, limit = Limits.measure().floor(demand)
    best = min(near, key=seconds.__getitem__)
    return Row(work, seconds["ours"], best, seconds[best], target, floor, limit, note)


def _race_workload(
    session: ty.Session, workload: workloads.Workload, peers: Mapping[str, in_process.Library]
) -> Row:
    operands = workload.operands(1)
    resident = [session.put(operand) for operand in operands]
    for peer in peers.values():
        peer.prepare(workload.name)
    return race(
        workload.name,
        synced(session, lambda: workload.run(ty, *resident)),
        {name: peer.run for name, peer in peers.items()},
        workload.demand(*operands),
        workload.target,
        _compare_errors(session, *operands) if workload is workloads.TRUNCATED_SVD else "",
    )


def _compare_errors(session: ty.Session, a: Any) -> str:
    """How far each result's Frobenius error lies above that of the exact truncation."""
    least = np.sqrt(np.linalg.eigvalsh(a.T @ a)[: -workloads.RANK].sum())

    def excess(xp: Any, operand: Any) -> float:
        u, s, vh = map(np.asarray, workloads.TRUNCATED_SVD.run(xp, operand))
        return float(np.linalg.norm(a - (u * s) @ vh) / least - 1)

    ours, theirs = excess(ty, session.put(a)), excess(np, a)
    assert ours <= theirs, f"truncated_svd is less accurate than its peer: {ours} > {theirs}"
    return f"error above the optimum: ours {ours:.0e}, theirs {theirs:.0e}"


def _race_sparse(session: ty.Session, columns: tuple[int, ...]) -> Iterator[Row]:
    name = f"CSR, 200000², 10M values, times {f'{columns[0]} columns' if columns else 'a vector'}"
    if wanted(name):
        a = scipy.sparse.random_array(
            (200_000,) * 2, density=2.5e-4, format="csr", dtype=np.float32, rng=0
        )
        x = workloads.normal(200_000, *columns)
        matrix, dense = ty.sparse.csr(a), session.put(x)
        demand = Demand(a.data.nbytes + a.indices.nbytes + x.nbytes, x.nbytes)
        yield race(
            name, synced(session, lambda: matrix @ dense), {"SciPy": lambda: a @ x}, demand, 1.3
        )


def array_api() -> Iterator[Row]:
    with ty.local(device="cpu") as session, in_process.libraries() as peers:
        for workload in workloads.ARRAY_API:
            if wanted(workload.name):
                yield _race_workload(session, workload, peers)
        for columns in ((), (16,)):
            yield from _race_sparse(session, columns)


def against_array_libraries() -> Iterator[Row]:
    with ty.local(device="cpu") as session, in_process.libraries() as peers:
        for name, peer in peers.items():
            print(f"  {name}: {peer.description}", file=sys.stderr)
        for workload in workloads.AGAINST_ARRAY_LIBRARIES:
            if wanted(workload.name):
                yield _race_workload(session, workload, peers)
        if wanted(workloads.TRUNCATED_SVD.name):
            scikit_learn = {
                name.replace("NumPy", "scikit-learn"): peer
                for name, peer in peers.items()
                if name.startswith("NumPy")
            }
            yield _race_workload(session, workloads.TRUNCATED_SVD, scikit_learn)
