"""Workers fit one linear model to data that they keep, by averaging threshold-compressed gradients.

Usage: federated_averaging.py [ADDRESS]. Each worker's samples stay in its own session. It publishes
only a blob with the signs of its gradient's largest elements, and carries the rest over to its next
round. The coordinator adds the blobs to the model in one atomic step.
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tensoryard as ty

WORKERS = 4
ROUNDS = 150
SAMPLES = 4000
FEATURES = 1000
RATE = 0.1
TRUTH = np.random.default_rng(0).standard_normal(FEATURES).astype(np.float32)


def work(address: str, worker: int, version: int) -> None:
    samples = np.random.default_rng(worker + 1).standard_normal((SAMPLES, FEATURES), np.float32)
    with ty.connect(address) as session:
        x, y = session.put(samples), session.put(samples @ TRUTH)
        unsent = session.put(np.zeros(FEATURES, np.float32))
        for round_number in range(ROUNDS):
            model = session.load("model", after=version + round_number - 1, timeout=60)
            errors = ty.gemv(x, model, y, beta=-1)
            gradient = ty.gemv(x, errors, unsent, alpha=1 / SAMPLES, beta=1, trans=True)
            blob, unsent = ty.compress(gradient, "flexible_threshold", fraction=0.1, residual=True)
            session.store(f"gradient/{worker}", blob)


def main() -> None:
    names = [f"gradient/{worker}" for worker in range(WORKERS)]
    with (
        ty.connect(sys.argv[1]) if len(sys.argv) > 1 else ty.local() as session,
        ThreadPoolExecutor(WORKERS) as pool,
    ):
        version = session.store("model", np.zeros(FEATURES, np.float32))
        seen = session.store(dict.fromkeys(names, 0))
        workers = [pool.submit(work, session.address, w, version) for w in range(WORKERS)]
        sent = 0
        for _ in range(ROUNDS):
            blobs = session.load(names, after=seen, timeout=60)
            seen = [blob.version for blob in blobs]
            sent += sum(blob.nbytes for blob in blobs)
            first, *others = map(ty.decompress, blobs)
            session.accumulate("model", sum(others, first), alpha=-RATE / WORKERS)
        for worker in workers:
            worker.result()
        error = np.linalg.norm(session.load("model").numpy() - TRUTH) / np.linalg.norm(TRUTH)
    print(f"relative error: {error:.4f}")
    print(f"compression: {ROUNDS * WORKERS * TRUTH.nbytes / sent:.1f}")


if __name__ == "__main__":
    main()
