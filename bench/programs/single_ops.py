"""What one small op costs in a loop, with the daemon's share, beside NumPy in-process."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import tensoryard as ty
from compute import synced
from programs.sources import python_loop
from timing import Row, interleaved, wanted

ROUNDS = 5
CALLS = 20_000
# The most that one op may take, in seconds.
EAGER_TARGET = 12e-6
COMPILED_TARGET = 1e-6

# Each with the number of ops in it. `i` is new at each call, and so are the extents that follow it.
EAGER = {
    "x + v": 1,
    "x * (0.5 + i)": 1,
    "a[i]": 1,
    "a[:i, 1]": 1,
    "xp.reshape(wide[:i], (i, 1))": 2,
    "xp.sum(wide[: i % 5000])": 2,
    "a.__setitem__(i, v)": 1,
}
# Each takes a vector of 6 to the next.
COMPILED = {
    "x + v": 1,
    "x * 0.5 + v": 2,
    "m @ x": 1,
    "x + a[i]": 2,
    "x - xp.sum(x * v)": 3,
    "m.T @ xp.tanh(x)": 3,
}


def _operands(put: Callable[[Any], Any], xp: Any) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    arrays = {
        "x": rng.random(6),
        "v": rng.random(6) / 6,
        "m": np.linalg.qr(rng.random((6, 6))).Q,
        "a": rng.random((2 * ROUNDS * CALLS, 6)),
        "wide": rng.random(2 * ROUNDS * CALLS),
    }
    return {"xp": xp, **{name: put(array) for name, array in arrays.items()}}


def _eager_loop(expression: str, names: dict[str, Any]) -> Callable[[], None]:
    once, indices = eval(f"lambda i: {expression}", names), itertools.count()

    def run() -> None:
        for i in itertools.islice(indices, CALLS):
            once(i)

    return run


def _chain(expression: str, names: dict[str, Any], loop: Callable[..., Any]) -> Any:
    return loop(0, CALLS, eval(f"lambda i, x: {expression}", names), names["x"])


def per_op() -> Iterator[Row]:
    with ty.local(device="cpu") as session:
        ours, theirs = _operands(session.put, ty), _operands(np.asarray, np)
        for how, table, target in [
            ("eager", EAGER, EAGER_TARGET),
            ("compiled", COMPILED, COMPILED_TARGET),
        ]:
            for expression, ops in table.items():
                name = f"each op of `{expression}`, {how}"
                if not wanted(name):
                    continue
                mine: Callable[[], object]
                peer: Callable[[], object]
                if how == "eager":
                    mine, peer = (_eager_loop(expression, names) for names in (ours, theirs))
                else:
                    mine = ty.compile(functools.partial(_chain, expression, ours, ty.fori_loop))
                    peer = functools.partial(_chain, expression, theirs, python_loop)
                seconds = interleaved(ROUNDS, {"ours": synced(session, mine), "NumPy": peer})
                each, numpy = (seconds[who] / (CALLS * ops) for who in ("ours", "NumPy"))
                yield Row(
                    name, each, "NumPy", numpy, numpy / target, note=f"at most {target * 1e6:g} µs"
                )
