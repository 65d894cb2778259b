"""Ranks write their slabs of one field, while an analyst follows the modes of its history.

Usage: follow_snapshots.py [ADDRESS]. Each rank is a process with a session of its own. The field is
a sum of three standing waves, and so has three modes; no snapshot ever reaches the analyst. Without
an address, the history grows to about four times the memory of the daemon that this starts.
"""

import contextlib
import multiprocessing
import sys
import tempfile
from collections.abc import Iterator
from multiprocessing.synchronize import Barrier

import numpy as np

import tensoryard as ty

RANKS = 3
STEPS = 480
POINTS = 3 * 5000


def simulate(address: str, rank: int, all_ranks: Barrier) -> None:
    slab = slice(rank * POINTS // RANKS, (rank + 1) * POINTS // RANKS)
    x = np.linspace(0, np.pi, POINTS)[slab]
    noise = np.random.default_rng(rank)
    with ty.connect(address) as session:
        for step in range(STEPS):
            waves = sum(np.sin(n * x) * np.cos(n * step / 4) / n for n in (1, 2, 3))
            session.assign("field", slab, waves + 0.01 * noise.standard_normal(len(x)))
            # One rank takes the snapshot, once all have written and before any writes again.
            if all_ranks.wait(timeout=60) == 0:
                session.append("history", session.load("field")[None])
            all_ranks.wait(timeout=60)


@contextlib.contextmanager
def connected() -> Iterator[ty.Session]:
    with (
        tempfile.TemporaryDirectory() as folder,
        ty.connect(sys.argv[1])
        if len(sys.argv) > 1
        else ty.local(data_dir=folder, memory_limit="14MiB") as session,
    ):
        yield session


def main() -> None:
    with connected() as session:
        session.store("field", np.zeros(POINTS), attrs={"units": "m"})
        first = seen = session.store("history", np.empty((0, POINTS)), attrs={"units": "m"})
        # A process that has connected may not fork.
        spawn = multiprocessing.get_context("spawn")
        barrier = spawn.Barrier(RANKS)
        ranks = [
            spawn.Process(target=simulate, args=(session.address, rank, barrier))
            for rank in range(RANKS)
        ]
        for rank in ranks:
            rank.start()

        while seen < first + STEPS:
            history = session.load("history", after=min(seen + 39, first + STEPS - 1), timeout=60)
            seen = history.version or seen
            _, s, modes = ty.linalg.truncated_svd(history, 4, iterations=2, oversamples=2)
            session.store({"modes": modes, "strengths": s})
            count = (s.numpy() > 0.02 * float(s[0])).sum()
            print(f"after {seen - first} snapshots, {history.nbytes >> 20} MiB: {count} modes")
        for rank in ranks:
            rank.join()


if __name__ == "__main__":
    main()
