"""NumPy code on tensoryard.numpy, beside the same code on NumPy."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy

import compute
import tensoryard as ty
import tensoryard.numpy
from timing import Row, geometric_mean, interleaved, wanted

LONG = 4_000_000

# Calls on large arrays. `x` and `y` are long vectors, `m` is 2000 by 2000, and `i` has indices.
CALLS = (
    "np.median(x)", "np.median(m, axis=0)", "np.quantile(x, [0.25, 0.5, 0.75])", "np.nanmean(m, 0)",
    "np.nanstd(x)", "np.histogram(x, 100)", "np.bincount(i, x)", "np.cov(m)", "np.corrcoef(x, y)",
    "np.convolve(x, y[:31], 'same')", "np.interp(x, np.linspace(-4, 4, 1000), y[:1000])",
    "np.gradient(m)", "np.pad(m, 2, 'reflect')", "np.kron(m[:50, :50], m[:40, :40])",
    "np.einsum('ij,ij->i', m, m)", "np.einsum('ij,jk->ik', m[:300], m[:, :300])", "np.unique(i)",
    "np.allclose(x, y)", "np.clip(x, -1, 1)", "np.add.at(y[:1000], i, x)", "np.vstack([m, m])",
    "np.maximum.accumulate(x)", "np.random.default_rng(0).normal(3, 2, len(x))",
)  # fmt: skip


def _stencil(np: Any) -> Any:
    u = np.zeros((1000, 1000))
    u[0] = 1
    for _ in range(20):
        u[1:-1, 1:-1] = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4
    return u


def _elimination(np: Any) -> Any:
    a = np.eye(100) * 100 + 1
    for k in range(100):
        for row in a[k + 1 :]:
            row[k:] -= row[k] / a[k, k] * a[k, k:]
    return a


def _edit_distance(np: Any) -> Any:
    first, second = np.arange(100) % 7, np.arange(100) % 5
    cost = np.add.outer(np.arange(101), np.arange(101))
    for i in range(1, 101):
        for j in range(1, 101):
            swap = cost[i - 1, j - 1] + (first[i - 1] != second[j - 1])
            cost[i, j] = min(swap, cost[i - 1, j] + 1, cost[i, j - 1] + 1)
    return cost


def _shortest_paths(np: Any) -> Any:
    lengths = np.arange(1e6).reshape(1000, 1000) * 0.618 % 1
    distances, is_done = lengths[0].copy(), np.zeros(1000, bool)
    for _ in range(1000):
        nearest = int(np.argmin(np.where(is_done, np.inf, distances)))
        is_done[nearest] = True
        distances = np.minimum(distances, distances[nearest] + lengths[nearest])
    return distances


def _relaxation(np: Any) -> Any:
    u, change = np.zeros((500, 500)), 1.0
    u[0] = 1
    while change > 0.002:
        inside = (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]) / 4
        change = float(np.abs(inside - u[1:-1, 1:-1]).max())
        u[1:-1, 1:-1] = inside
    return u


LOOPS: dict[str, Callable[[Any], Any]] = {
    "20 steps of a stencil on 1000²": _stencil,
    "elimination on 100², a row at a time": _elimination,
    "an edit distance, an element at a time": _edit_distance,
    "a stencil on 500² until it settles, waiting at each step": _relaxation,
    "shortest paths among 1000, waiting at each step": _shortest_paths,
}


def _operands(np: Any) -> dict[str, Any]:
    rng = numpy.random.default_rng(0)
    x, y, m = rng.normal(size=LONG), rng.normal(size=LONG), rng.normal(size=(2000, 2000))
    arrays = {"x": x, "y": y, "m": m, "i": rng.integers(0, 1000, LONG)}
    return {"np": np, **{name: np.array(each) for name, each in arrays.items()}}


def _row(session: ty.Session, name: str, ours: Callable[[], Any], theirs: Callable[[], Any]) -> Row:
    seconds = interleaved(3, {"ours": compute.synced(session, ours), "NumPy": theirs}, settle=0.1)
    return Row(name, seconds["ours"], "NumPy", seconds["NumPy"])


def with_the_import_changed() -> Iterator[Row]:
    with ty.local(device="cpu") as session:
        namespaces = tensoryard.numpy, numpy
        ours, theirs = map(_operands, namespaces)
        calls = [
            _row(session, f"`{call}`", *[functools.partial(eval, call, x) for x in (ours, theirs)])
            for call in filter(wanted, CALLS)
        ]
        yield from sorted(calls, key=lambda row: row.ratio)
        if calls:
            yield geometric_mean("those calls", calls)
        for name in filter(wanted, LOOPS):
            yield _row(session, name, *[functools.partial(LOOPS[name], np) for np in namespaces])
