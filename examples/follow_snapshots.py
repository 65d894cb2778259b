"""Simulation ranks append snapshots while an analyst follows their modes with a truncated SVD.

Usage: follow_snapshots.py [ADDRESS]. Each rank is a process with a session of its own. The field is
a sum of three standing waves, and so has three modes; no snapshot ever reaches the analyst.
"""

import multiprocessing
import sys

import numpy as np

import tensoryard as ty

RANKS = 3
STEPS = 40
POINTS = 4096
WINDOW = 96


def simulate(address: str, rank: int) -> None:
    x = np.linspace(0, np.pi, POINTS)
    noise = np.random.default_rng(rank)
    with ty.connect(address) as session:
        for step in range(STEPS):
            t = rank + step / 4
            field = sum(np.sin(n * x) * np.cos(n * t) / n for n in (1, 2, 3))
            snapshot = field + 0.01 * noise.standard_normal((1, POINTS))
            session.append("snapshots", snapshot, keep_last=WINDOW)


def main() -> None:
    with ty.connect(sys.argv[1]) if len(sys.argv) > 1 else ty.local() as session:
        first = seen = session.store("snapshots", np.empty((0, POINTS)))
        # A process that has connected may not fork.
        spawn = multiprocessing.get_context("spawn")
        ranks = [spawn.Process(target=simulate, args=(session.address, r)) for r in range(RANKS)]
        for rank in ranks:
            rank.start()

        while seen < first + RANKS * STEPS:
            snapshots = session.load("snapshots", after=seen, timeout=60)
            seen = snapshots.version or seen
            if snapshots.shape[0] >= 5:
                _, s, modes = ty.linalg.truncated_svd(snapshots, 5)
                session.store({"modes": modes, "strengths": s})
                count = (s.numpy() > 0.02 * float(s[0])).sum()
                print(f"after {seen - first} snapshots: {count} modes")
        for rank in ranks:
            rank.join()


if __name__ == "__main__":
    main()
