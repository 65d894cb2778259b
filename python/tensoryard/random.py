"""Random arrays. A seed gives the same numbers on any device and with any number of threads."""

import numpy as np

from tensoryard._arrays._array import Array
from tensoryard._arrays._hiding import public_names
from tensoryard._functions._creation import Shape, Wanted, Where, asarray
from tensoryard._functions._ops import one, optional_dtype
from tensoryard._sessions._attributes import as_ints

__all__ = [
    "integers", "normal", "permutation", "uniform",
]  # fmt: skip
__dir__ = public_names(__name__)


# In a program, the seed may be an integer that is traced, such as a loop's index.
Seed = int | Array


def _seed(seed: Seed, device: Where) -> Array:
    return asarray(seed if isinstance(seed, Array) else np.uint64(int(seed) % 2**64), device=device)


def uniform(shape: Shape, *, seed: Seed, dtype: Wanted = None, device: Where = None) -> Array:
    """Floats that are spread evenly over [0, 1).

    >>> print(ty.random.uniform(2, seed=1))
    [0.89468472 0.87411194]
    """
    return one("random_uniform", _seed(seed, device), shape=as_ints(shape), **optional_dtype(dtype))


def normal(shape: Shape, *, seed: Seed, dtype: Wanted = None, device: Where = None) -> Array:
    """Floats from the normal distribution with mean 0 and variance 1.

    >>> print(ty.random.normal(2, seed=1))
    [-0.51125409 -1.13262419]
    """
    return one("random_normal", _seed(seed, device), shape=as_ints(shape), **optional_dtype(dtype))


def integers(
    low: int, high: int, shape: Shape, *, seed: Seed, dtype: Wanted = None, device: Where = None
) -> Array:
    """Integers that are spread evenly over [low, high).

    >>> print(ty.random.integers(1, 7, 5, seed=1))
    [6 6 4 1 4]
    """
    return one(
        "random_integers",
        _seed(seed, device),
        low=low,
        high=high,
        shape=as_ints(shape),
        **optional_dtype(dtype),
    )


def permutation(count: int, *, seed: Seed, device: Where = None) -> Array:
    """The integers below `count`, shuffled.

    >>> print(ty.random.permutation(5, seed=1))
    [3 2 4 1 0]
    """
    return one("random_permutation", _seed(seed, device), count=count)
