"""The operands that the sweep's expressions name. Most have 16M elements, times a scale."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

ELEMENTS = 16_000_000


class Maker:
    """Random values of one dtype, and the sizes that go with a scale."""

    def __init__(self, dtype: str, scale: float, seed: int) -> None:
        self.dtype = np.dtype(dtype)
        self.rng = np.random.default_rng(seed)
        self.count = int(ELEMENTS * scale)
        self.side = math.isqrt(self.count)

    def normal(self, *shape: int) -> Any:
        """For integers, between 1 and 100."""
        if self.dtype.kind in "iu":
            return self.rng.integers(1, 100, shape, self.dtype)
        values: Any = self.rng.standard_normal(shape, np.float32)
        if self.dtype.kind == "c":
            values = values + 1j * self.rng.standard_normal(shape, np.float32)
        return values.astype(self.dtype)

    def uniform(self, *shape: int) -> Any:
        return self.rng.uniform(0.05, 0.95, shape).astype(self.dtype)

    def definite(self, count: int, side: int) -> Any:
        a = self.normal(count, side, side)
        return a @ a.conj().mT + side * np.eye(side, dtype=self.dtype)

    def indices(self, below: int, *shape: int) -> Any:
        return self.rng.integers(0, below, shape)

    def pointers(self, length: int, usual_gap: int) -> Any:
        """They cut an axis into uneven segments, none of them empty."""
        return np.unique([0, *self.indices(length, length // usual_gap), length])


_RECIPES: dict[str, Callable[[Maker], Any]] = {
    "long": lambda m: m.normal(m.count),
    "square": lambda m: m.normal(m.side, m.side),
    "thin": lambda m: m.normal(m.count // 3, 3),
    "cube": lambda m: m.normal(m.count // 2048, 32, 64),
    "rows16": lambda m: m.normal(m.count // 1000, 1000),
    "blocks": lambda m: m.normal(m.count // 16, 4, 4),
    "row": lambda m: m.normal(m.side),
    "triple": lambda m: m.normal(3),
    "taps": lambda m: m.normal(31),
    "edges": lambda m: np.sort(m.normal(101)),
    "unit": lambda m: m.uniform(m.count),
    "above_one": lambda m: 1 / m.uniform(m.count),
    "near_one": lambda m: 1 + m.normal(m.side, m.side) / 1000,
    "bits": lambda m: m.indices(8, m.count).astype(m.dtype),
    "runs": lambda m: np.arange(m.count) % m.side < m.side // 2,
    "mask": lambda m: m.rng.random(m.count) < 0.5,
    "rare": lambda m: m.rng.random((m.side, m.side)) < 0.01,
    "trues": lambda m: np.ones((m.side, m.side), bool),
    "labels": lambda m: m.indices(1000, m.count // 2).astype(m.dtype),
    "keys": lambda m: m.indices(1 << 30, m.count // 8).astype(m.dtype),
    "members": lambda m: m.indices(2000, 500).astype(m.dtype),
    "ordered": lambda m: np.sort(m.normal(m.count // 64)),
    "times": lambda m: np.linspace(-4, 4, m.count // 4, dtype=m.dtype),
    "counts": lambda m: m.indices(3, m.count),
    "places": lambda m: m.indices(m.count // 3, m.count // 2),
    "distinct": lambda m: m.rng.permutation(m.count)[: m.count // 4],
    "entries": lambda m: m.normal(m.count // 4),
    "repeated": lambda m: m.indices(m.side, m.count // 4),
    "short_cuts": lambda m: m.pointers(m.count, 10),
    "long_cuts": lambda m: m.pointers(m.count, 10_000),
    "thin_cuts": lambda m: m.pointers(m.count // 3, 100),
    "row_cuts": lambda m: m.pointers(m.side, 10),
    "picks": lambda m: m.indices(m.side, m.side),
    "grid": lambda m: m.indices(m.side, m.side, m.side),
    "points": lambda m: m.normal(m.side // 4, 64),
    "signal": lambda m: m.normal(1 << (m.count.bit_length() - 2)),
    "smooth": lambda m: m.normal(30 ** int(math.log(m.count, 30)) * 4),
    "prime": lambda m: m.normal(1_000_003 if m.count >= ELEMENTS else 131),
    "image": lambda m: m.normal(*[1 << (m.side.bit_length() - 1)] * 2),
    "frames": lambda m: m.normal(m.count // 2000, 1000),
    "matrix": lambda m: m.normal(m.side // 4, m.side // 4),
    "small": lambda m: m.normal(m.side // 8, m.side // 8),
    "definite": lambda m: m.definite(1, m.side // 4)[0],
    "tall": lambda m: m.normal(m.count // 128, 32),
    "packed": lambda m: m.normal(m.side * (m.side + 1) // 2),
    "stack3": lambda m: m.definite(m.count // 36, 3),
    "stack8": lambda m: m.definite(m.count // 256, 8),
    "stack64": lambda m: m.definite(max(m.count // 16384, 2), 64),
}
# A name that ends in _b is another draw of the same kind.
NAMES = {*_RECIPES, *(f"{name}_b" for name in _RECIPES)}


@functools.lru_cache(maxsize=24)
def make(name: str, dtype: str, scale: float) -> Any:
    return _RECIPES[name.removesuffix("_b")](Maker(dtype, scale, seed=sum(name.encode())))
