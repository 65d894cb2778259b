"""Times the sweep's rows, and sums them up."""

import itertools
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence

import tensoryard as ty
from compute import SETTLE_SECONDS, synced
from peers import in_process
from sweep import namespaces
from sweep.rows import CASES, Case
from timing import Measured, Row, geometric_mean, wanted

# Each contender takes this many rows in a turn, so that everyone rests only once for them all.
ROWS_IN_A_TURN = 6
# The two builds of NumPy differ only in their BLAS and LAPACK.
KINDS_ON_BLAS = ("products", "factors")
TARGET_MEAN = 1.7


def _median_seconds(work: Callable[[], object]) -> float:
    """Of up to nine calls, after one that warms up. The slower the call, the fewer."""
    samples: list[float] = []
    while len(samples) < 2 or (
        len(samples) < 10 and sum(samples) < (0.5 if len(samples) < 4 else 0.1)
    ):
        start = time.perf_counter()
        result = work()
        samples.append(result if isinstance(result, Measured) else time.perf_counter() - start)
        del result
    return statistics.median(samples[1:])


def _time_ours(session: ty.Session, names: namespaces.Names, case: Case) -> float:
    resident = {name: session.put(array) for name, array in case.operands().items()}
    if case.kind == "factors":
        # BLAS makes some of these operands, and its threads spin for a while afterwards.
        time.sleep(SETTLE_SECONDS)
    return _median_seconds(synced(session, lambda: eval(case.code, names, resident)))


def _time_peers(
    peers: Mapping[str, in_process.Library], cases: Sequence[Case]
) -> dict[Case, dict[str, float]]:
    seconds: dict[Case, dict[str, float]] = {case: {} for case in cases}
    for name, peer in peers.items():
        own = [case for case in cases if name != "NumPy-MKL" or case.kind in KINDS_ON_BLAS]
        for case in own:
            if peer.prepare(case.name):
                seconds[case][name] = _median_seconds(peer.run)
        time.sleep(SETTLE_SECONDS if own else 0)
    return seconds


def _rows() -> Iterator[Row]:
    cases = (case for case in CASES if wanted(f"{case.kind}: {case.name}"))
    names = namespaces.names_for(ty)
    with ty.local(device="cpu") as session, in_process.libraries() as peers:
        while turn := list(itertools.islice(cases, ROWS_IN_A_TURN)):
            ours = {case: _time_ours(session, names, case) for case in turn}
            for case, theirs in _time_peers(peers, turn).items():
                best = min(theirs, key=theirs.__getitem__)
                # A Fourier transform should also be as fast as NumPy's.
                target = 1 if case.kind == "fourier" and best != "PyTorch" else case.target
                yield Row(
                    f"`{case.expression}`, {case.dtype}",
                    ours[case],
                    best,
                    theirs[best],
                    target,
                    note=case.kind,
                )


def worst_first() -> list[Row]:
    rows = sorted(_rows(), key=lambda row: row.ratio)
    kinds = dict.fromkeys(case.kind for case in CASES)
    of_kind = {kind: [row for row in rows if row.note == kind] for kind in kinds}
    means = [geometric_mean(kind, some) for kind, some in of_kind.items() if some]
    return [*rows, *means, geometric_mean("everything", rows, TARGET_MEAN)] if rows else []
