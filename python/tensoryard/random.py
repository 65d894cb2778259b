"""Random arrays. A seed gives the same numbers on any device and with any number of threads."""

import numpy as np

from tensoryard._array import Array
from tensoryard._attributes import as_ints
from tensoryard._creation import Shape, Wanted, Where, asarray
from tensoryard._ops import one, optional_dtype

__all__ = [
    "integers", "normal", "permutation", "uniform",
]  # fmt: skip


# In a program, the seed may be an integer that is traced, such as a loop's index.
Seed = int | Array


def _seed(seed: Seed, device: Where) -> Array:
    return asarray(seed if isinstance(seed, Array) else np.uint64(int(seed) % 2**64), device=device)


def uniform(shape: Shape, *, seed: Seed, dtype: Wanted = None, device: Where = None) -> Array:
    """On [0, 1)."""
    return one("random_uniform", _seed(seed, device), shape=as_ints(shape), **optional_dtype(dtype))


def normal(shape: Shape, *, seed: Seed, dtype: Wanted = None, device: Where = None) -> Array:
    """With mean 0 and variance 1."""
    return one("random_normal", _seed(seed, device), shape=as_ints(shape), **optional_dtype(dtype))


def integers(
    low: int, high: int, shape: Shape, *, seed: Seed, dtype: Wanted = None, device: Where = None
) -> Array:
    """On [low, high)."""
    return one(
        "random_integers",
        _seed(seed, device),
        low=low,
        high=high,
        shape=as_ints(shape),
        **optional_dtype(dtype),
    )


def permutation(count: int, *, seed: Seed, device: Where = None) -> Array:
    """The integers below `count`, shuffled."""
    return one("random_permutation", _seed(seed, device), count=count)
