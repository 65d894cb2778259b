"""One Array API program, unchanged, on NumPy's arrays and on a daemon's.

It uses the daemon that TENSORYARD_SERVER names, and exits with 1 if the two disagree.
"""

import argparse
import time
from typing import Any

import numpy as np

import tensoryard as ty

CLUSTERS = 8
COMPONENTS = 6
ROUNDS = 10


def cluster_spectra(signals: Any) -> dict[str, Any]:
    """Projects the signals' spectra on their principal components, and runs k-means on those."""
    xp = signals.__array_namespace__()
    spectra = xp.log1p(xp.abs(xp.fft.rfft(signals)))
    centered = spectra - xp.mean(spectra, axis=0)
    variances, directions = xp.linalg.eigh(centered.mT @ centered / centered.shape[0])
    points = centered @ directions[:, -COMPONENTS:]
    centers = points[:CLUSTERS, :]
    numbers = xp.arange(CLUSTERS, device=signals.device)
    for _ in range(ROUNDS):
        distances = xp.sum((points[:, None, :] - centers) ** 2, axis=-1)
        labels = xp.argmin(distances, axis=1)
        members = xp.astype(labels[:, None] == numbers, points.dtype)
        centers = members.mT @ points / xp.sum(members, axis=0)[:, None]
    nearest = xp.take_along_axis(distances, labels[:, None], axis=1)[:, 0]
    return {
        "explained": xp.cumulative_sum(xp.flip(variances)) / xp.sum(variances),
        "sizes": xp.sort(xp.unique_counts(labels).counts),
        "farthest": xp.take(nearest, xp.argsort(nearest)[-5:]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--points", type=int, default=400_000)
    count = parser.parse_args().points
    frequencies = 3 + 3 * (np.arange(count) % CLUSTERS)
    noise = np.random.default_rng(0).standard_normal((count, 64))
    signals = (1 + frequencies[:, None] / 8) * np.sin(
        np.outer(frequencies, np.arange(64) * np.pi / 32)
    ) + noise / 4

    def timed(name: str, given: Any) -> dict[str, Any]:
        start = time.perf_counter()
        results = {key: np.asarray(value) for key, value in cluster_spectra(given).items()}
        print(f"{name}: {time.perf_counter() - start:.3f} s")
        return results

    expected = timed("NumPy", signals)
    with ty.connect() as session:
        resident = session.put(signals)
        timed(f"{resident.device}, with the upload and compiling", resident)
        for key, value in timed(str(resident.device), resident).items():
            np.testing.assert_allclose(value, expected[key], rtol=1e-8, err_msg=key)
    print("the results agree")


if __name__ == "__main__":
    main()
