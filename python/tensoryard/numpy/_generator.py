"""Random arrays that are drawn in the daemon, under the names of NumPy's Generator."""

import math
import warnings
from typing import Any

import numpy as np

from tensoryard import random as _counters
from tensoryard._dtypes import as_dtype
from tensoryard._errors import InvalidArgumentError, TraceError
from tensoryard._programs._tracing import current_trace
from tensoryard.numpy import _layout
from tensoryard.numpy._conversion import into, ours
from tensoryard.numpy._creation import zeros
from tensoryard.numpy._dispatch import by_numpy, device_for
from tensoryard.numpy._ndarray import holding, ndarray
from tensoryard.numpy._picking import take, take_along_axis

# For a sample of one in this many or fewer, NumPy draws the indices. That takes time and memory in
# proportion to the sample, where the daemon would shuffle the whole population.
_FEW_AMONG = 16


def _parameter(value: Any) -> Any:
    return value if isinstance(value, (int, float, np.generic)) else ours(value)


def _shape(size: Any, *parameters: Any) -> _layout.Shape | None:
    """None if one number is wanted, which is drawn here, as NumPy would give a Python number."""
    if size is None:
        return np.broadcast_shapes(*map(np.shape, parameters)) or None
    shape: _layout.Shape = _layout.stand_in(size).shape
    for each in parameters:
        _layout.check_fits(np.shape(each), shape)
    return shape


def _check_not_negative(name: str, value: Any) -> None:
    if np.any(value < 0):
        raise InvalidArgumentError(f"{name} cannot be negative")


def check_not_traced() -> None:
    if current_trace() is not None:
        raise TraceError(
            "a program would repeat one draw at every call; pass the random array as an "
            "operand, or use tensoryard.random with a seed that is one"
        )


class Generator(np.random.Generator):
    """A source of random arrays. A seed always gives the same ones, but not those of NumPy.

    Each array takes a seed of its own from a NumPy Generator, which also draws single numbers, and
    any distribution that the daemon lacks.
    """

    __module__ = "tensoryard.numpy.random"

    def __init__(self, bit_generator: Any) -> None:
        super().__init__(bit_generator)
        self._numpys = np.random.Generator(bit_generator)

    @property
    def _host(self) -> np.random.Generator:
        """Every draw starts here."""
        check_not_traced()
        return self._numpys

    def __reduce__(self) -> Any:
        return Generator, (self.bit_generator,)

    def __repr__(self) -> str:
        return f"<tensoryard.numpy.random.Generator({type(self.bit_generator).__name__})>"

    def spawn(self, n_children: int) -> list[Any]:
        """Generators whose numbers are independent of this one's and of each other's."""
        return [Generator(each) for each in self.bit_generator.spawn(n_children)]

    def _drawn(self, draw: Any, *arguments: Any, **settings: Any) -> Any:
        seed = int(self._host.integers(2**64, dtype=np.uint64))
        return holding(draw(*arguments, seed=seed, device=device_for(), **settings))

    def _standard(self, name: str, draw: Any, size: Any, dtype: Any, out: Any) -> Any:
        if size is None and out is None:
            return getattr(self._host, name)(dtype=dtype)
        shape = out.shape if size is None else _shape(size)
        return into(out, self._drawn(draw, shape, dtype=as_dtype(dtype)))

    def random(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        """Uniform on [0, 1)."""
        return self._standard("random", _counters.uniform, size, dtype, out)

    def standard_normal(self, size: Any = None, dtype: Any = np.float64, out: Any = None) -> Any:
        """Normal, with mean 0 and variance 1."""
        return self._standard("standard_normal", _counters.normal, size, dtype, out)

    def standard_exponential(
        self, size: Any = None, dtype: Any = np.float64, method: str = "zig", out: Any = None
    ) -> Any:
        """Exponential, with mean 1."""
        size = size if out is None else out.shape
        return into(out, 0 - np.log1p(-self.random(size, dtype)))

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        """Uniform on [low, high)."""
        low, high = _parameter(low), _parameter(high)
        return low + (high - low) * self.random(_shape(size, low, high))

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        """Normal, with this mean and standard deviation."""
        loc, scale = _parameter(loc), _parameter(scale)
        _check_not_negative("scale", scale)
        return loc + scale * self.standard_normal(_shape(size, loc, scale))

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        """The exponential of a normal value."""
        return np.exp(self.normal(mean, sigma, size))

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        """Exponential, with this mean."""
        _check_not_negative("scale", scale := _parameter(scale))
        return scale * self.standard_exponential(_shape(size, scale))

    def multivariate_normal(
        self,
        mean: Any,
        cov: Any,
        size: Any = None,
        check_valid: str = "warn",
        tol: float = 1e-8,
        *,
        method: str = "svd",
    ) -> Any:
        """Normal vectors, with this mean and covariance matrix."""
        centre = ours(mean)
        if centre.ndim != 1 or np.shape(cov) != centre.shape * 2:
            raise InvalidArgumentError(
                f"cov of {np.shape(cov)} does not fit mean of {centre.shape}"
            )
        _, variances, axes = np.linalg.svd(ours(cov))
        if check_valid != "ignore" and not np.allclose(axes.T * variances @ axes, cov, tol, tol):
            problem = "covariance is not symmetric positive-semidefinite"
            if check_valid == "raise":
                raise InvalidArgumentError(problem)
            warnings.warn(problem, RuntimeWarning, stacklevel=2)
        draws = self.standard_normal((*(_shape(size) or ()), len(centre)))
        return centre + (draws * np.sqrt(variances)) @ axes

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = np.int64,
        endpoint: bool = False,
    ) -> Any:
        """Uniform on [low, high), or on [0, low) if there is no high."""
        least, beyond = (0, low) if high is None else (low, high)
        is_plain = np.ndim(least) == np.ndim(beyond) == 0 and int(beyond) + endpoint < 2**63
        if size is None or not is_plain or as_dtype(dtype).kind == "b":
            draw = by_numpy(self._host.integers, "Generator.integers")
            return draw(low, high, size, dtype, endpoint)
        # NumPy checks the bounds against the dtype.
        np.random.default_rng(0).integers(int(least), int(beyond), None, dtype, endpoint)
        bounds = int(least), int(beyond) + endpoint
        return self._drawn(_counters.integers, *bounds, _shape(size), dtype=as_dtype(dtype))

    def permutation(self, x: Any, axis: int = 0) -> Any:
        """A shuffled copy, or the integers below x in a random order."""
        if isinstance(x, (int, np.integer)):
            return self._drawn(_counters.permutation, int(x))
        values = ours(x)
        return take(values, self.permutation(values.shape[axis]), axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Shuffles in place."""
        if isinstance(x, ndarray):
            x[...] = self.permutation(x, axis)
        else:
            self._host.shuffle(x, axis)

    def permuted(self, x: Any, *, axis: int | None = None, out: Any = None) -> Any:
        """A copy in which each line along the axis is shuffled on its own."""
        values = ours(x)
        if axis is None:
            return into(out, self.permutation(values.ravel()).reshape(values.shape))
        return into(out, take_along_axis(values, self.random(values.shape).argsort(axis), axis))

    def _weighted(self, chances: Any, population: int, count: int, replace: bool) -> Any:
        if chances.shape != (population,):
            raise InvalidArgumentError(f"p has shape {chances.shape}, for {population} values")
        _check_not_negative("p", chances)
        totals = chances.astype(np.float64).cumsum()
        if not abs(float(totals[-1]) - 1) <= math.sqrt(np.finfo((chances * 1.0).dtype).eps):
            raise InvalidArgumentError(f"p must sum to 1, and sums to {totals[-1]}")
        if replace:
            return (totals / totals[-1]).searchsorted(self.random(count), "right")
        if np.count_nonzero(chances) < count:
            raise InvalidArgumentError(f"fewer than {count} values have a chance")
        # Each value arrives after an exponential wait at its own rate, and the first ones win.
        # The logarithms keep the wait for a tiny chance from overflowing.
        return (np.log(self.standard_exponential(population)) - np.log(chances)).argsort()[:count]

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        """Draws from an array along an axis, or from the integers below a."""
        is_count = np.ndim(a) == 0
        population = int(a) if is_count else np.shape(a)[axis]
        shape = _shape(size) or ()
        if (count := math.prod(shape)) > (population if not replace else count * (population > 0)):
            raise InvalidArgumentError(f"cannot draw {count} of {population} values")
        if count == 0:
            picks = zeros(0, np.intp)
        elif p is not None:
            picks = self._weighted(ours(p), population, count, replace)
        elif size is None:
            pick = int(self._host.integers(population))
            return pick if is_count else take(a, pick, axis)
        elif replace:
            picks = self.integers(population, size=count)
        elif count * _FEW_AMONG <= population:
            picks = ours(self._host.choice(population, count, replace=False))
        else:
            picks = self.permutation(population)[:count]
        picks = picks.reshape(shape)[()]
        if is_count:
            return picks
        return take(a, picks, axis)


def _drawn_by_numpy(name: str) -> Any:
    def method(self: Generator, /, *arguments: Any, **keywords: Any) -> Any:
        return by_numpy(getattr(self._host, name), f"Generator.{name}")(*arguments, **keywords)

    method.__doc__ = getattr(np.random.Generator, name).__doc__
    return method


#: The methods that draw in the daemon.
NATIVE = frozenset(name for name in vars(Generator) if not name.startswith("_"))

for _name in set(dir(np.random.Generator)) - NATIVE - {"bit_generator"}:
    if not _name.startswith("_"):
        setattr(Generator, _name, _drawn_by_numpy(_name))
