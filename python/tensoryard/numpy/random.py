"""numpy.random. Arrays are drawn in the daemon, so a seed gives other numbers than in NumPy."""

import functools
from typing import Any

import numpy as np

from tensoryard.numpy._dispatch import by_numpy, counterpart
from tensoryard.numpy._generator import NATIVE, Generator as Generator, check_not_traced

__all__ = list(np.random.__all__)

_shared = Generator(np.random.PCG64())


class RandomState(np.random.RandomState):
    """NumPy's own legacy generator, which gives NumPy's numbers, as NumPy arrays."""

    def shuffle(self, x: Any) -> None:
        """Shuffles in place. NumPy's method would swap views of our rows, and so lose some."""
        by_numpy(super().shuffle, "RandomState.shuffle")(x)


def _refused_in_traces(draw: Any, name: str) -> Any:
    @functools.wraps(draw)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        check_not_traced()
        return draw(*arguments, **keywords)

    return by_numpy(checked, name)


def __getattr__(name: str) -> Any:
    """The other functions of the one shared generator, and NumPy's classes."""
    if name in NATIVE:
        return getattr(_shared, name)
    if not name.startswith("_") and hasattr(np.random.RandomState, name):
        # It draws from the same bits, and so follows `seed`.
        return _refused_in_traces(getattr(np.random.RandomState(_shared.bit_generator), name), name)
    return counterpart(np.random, name)


def __dir__() -> list[str]:
    return __all__


def default_rng(seed: Any = None) -> Generator:
    """A new Generator. The seed is anything that NumPy's default_rng takes."""
    if isinstance(seed, Generator):
        return seed
    return Generator(np.random.default_rng(seed).bit_generator)


def seed(seed: Any = None) -> None:
    """Starts the shared generator anew, and NumPy's too, from which SciPy and others draw."""
    np.random.seed(seed)
    set_state(np.random.PCG64(seed).state)


def get_state(legacy: bool = True) -> Any:
    """The shared generator's state, for set_state."""
    return _shared.bit_generator.state


def set_state(state: Any) -> None:
    """Returns the shared generator to a state that get_state gave."""
    _shared.bit_generator.state = state


def rand(*shape: int) -> Any:
    """Uniform on [0, 1)."""
    return _shared.random(shape or None)


def randn(*shape: int) -> Any:
    """Normal, with mean 0 and variance 1."""
    return _shared.standard_normal(shape or None)


def random_sample(size: Any = None) -> Any:
    """Uniform on [0, 1)."""
    return _shared.random(size)


ranf = sample = random_sample


def randint(low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
    """Uniform on [low, high), or on [0, low) if there is no high."""
    return _shared.integers(low, high, size, dtype)
