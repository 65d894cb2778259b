"""Prints gpu_bench's rows, from standard input, beside PyTorch and CuPy where they are installed.

It needs only the standard library, and exits with 1 if a target is missed.
"""

import argparse
import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

# The least that PyTorch's time over ours should be.
TARGET = 0.95
SVD_TARGET = 2.0


class Peer:
    def __init__(self, name: str, device: str) -> None:
        self.xp: Any = importlib.import_module(name)
        self._device = device
        self._is_torch = name == "torch"
        self.random((1,))

    def random(self, shape: tuple[int, ...], dtype: str = "float32") -> Any:
        if self._is_torch:
            return self.cast(self.xp.randint(-128, 128, shape, device=self._device), dtype)
        return self.cast(self.xp.random.randint(-128, 128, shape), dtype)

    def cast(self, x: Any, dtype: str) -> Any:
        return x.to(getattr(self.xp, dtype)) if self._is_torch else x.astype(dtype)

    def seconds(self, work: Callable[[], object], calls: int) -> float:
        times = []
        for _ in range(4):
            start = time.perf_counter()
            for _ in range(calls):
                work()
            if self._device == "cuda":
                (self.xp.cuda if self._is_torch else self.xp.cuda.Device()).synchronize()
            times.append((time.perf_counter() - start) / calls)
        return statistics.median(times[1:])

    def work(self, name: str, shrink: int) -> Callable[[], object]:
        """What gpu_bench does under that name."""
        side = 16384 // shrink
        dtype = "float16" if name.endswith(", float16") else "float32"
        if name == "concat":
            parts = [self.random((side, side // 8)) for _ in range(8)]
            return lambda: self.xp.concatenate(parts, 1)
        if name == "to float16":
            a = self.random((side, side))
            return lambda: self.cast(a, "float16")
        if name.startswith("svd"):
            rows, columns = (4096, 4096) if name == "svd, square" else (1_000_000, 128)
            a = self.random((rows // shrink, columns // shrink))
            return lambda: self.xp.linalg.svd(a, full_matrices=False)
        width = 2 * side if dtype == "float16" else side
        operands: dict[str, list[tuple[int, ...]]] = {
            "dot": [(side * side,)] * 2,
            "gemv": [(side, width), (width,)],
            "matmul": [(side // 2, side // 2)] * 2,
        }
        a, b = (self.random(shape, dtype) for shape in operands[name.partition(",")[0]])
        return lambda: a @ b


def comparisons(
    rows: list[dict[str, Any]], peers: dict[str, Peer], shrink: int
) -> Iterator[tuple[dict[str, Any], str, float, float]]:
    for row in rows:
        name = row["work"]
        if row["peer"] or not peers:
            yield row, row["peer"], row["peer_seconds"], row["target"]
        is_svd = name.startswith("svd")
        for label, peer in peers.items() if not name.startswith("eight sessions") else ():
            target = 0 if label != "torch" else SVD_TARGET if is_svd else TARGET
            yield row, label, peer.seconds(peer.work(name, shrink), 1 if is_svd else 20), target


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shrink", type=int, default=1, help="as was given to gpu_bench")
    parser.add_argument("--device", default="cuda", help="PyTorch's")
    arguments = parser.parse_args()
    # To the end first, so that the daemon has left the GPU.
    rows = [json.loads(line) for line in sys.stdin]
    peers = {}
    for name in ("torch", "cupy"):
        try:
            peers[name] = Peer(name, arguments.device)
        except (ImportError, RuntimeError, AssertionError) as error:
            print(f"not compared with {name}: {error}")

    missed = False
    for row, peer, seconds, target in comparisons(rows, peers, arguments.shrink):
        ratio = seconds / row["seconds"]
        line = f"{row['work']:<18}{row['seconds'] * 1e3:>10.3f} ms"
        line += f"  {ratio:5.2f}x {peer}" * bool(peer) + f", target {target}" * bool(target)
        print(line + ", MISSED" * (ratio < target), flush=True)
        missed |= ratio < target
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
