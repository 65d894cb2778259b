"""Times the programs, eager and compiled, beside the libraries in-process."""

import functools
import sys
from collections.abc import Iterator

import tensoryard as ty
from compute import SETTLE_SECONDS, synced
from peers import in_process
from programs.sources import PROGRAMS, python_loop
from timing import Row, geometric_mean, interleaved, wanted

ROUNDS = 3
TARGET_MEAN = 1.5


def eager_and_compiled() -> Iterator[Row]:
    eager: list[Row] = []
    compiled: list[Row] = []
    with (
        ty.local(device="cpu") as session,
        in_process.libraries() as peers,
        in_process.library(sys.executable, "jax.numpy") as jax,
    ):
        for program in (each for each in PROGRAMS if wanted(each.name)):
            operands = [session.put(x) for x in program.operands(1)]
            as_one_call = ty.compile(functools.partial(program.run, ty, ty.fori_loop))
            contenders = {
                "eager": synced(
                    session, functools.partial(program.run, ty, python_loop, *operands)
                ),
                "compiled": synced(session, functools.partial(as_one_call, *operands)),
                **{name: peer.run for name, peer in peers.items() if peer.prepare(program.name)},
            }
            if program.has_target and jax.prepare(program.name):
                contenders["JAX"] = jax.run
            seconds = interleaved(ROUNDS, contenders, settle=SETTLE_SECONDS)
            best = min(seconds.keys() & peers.keys(), key=seconds.__getitem__)
            eager.append(Row(f"{program.name}, eager", seconds["eager"], best, seconds[best]))
            compiled.append(
                Row(f"{program.name}, compiled", seconds["compiled"], best, seconds[best])
            )
            yield from (eager[-1], compiled[-1])
            if program.has_target:
                numpy = min((name for name in peers if "NumPy" in name), key=seconds.__getitem__)
                note = f"JAX's jit: {seconds[numpy] / seconds['JAX']:.2f}"
                yield Row(
                    compiled[-1].work, seconds["compiled"], numpy, seconds[numpy], 1, note=note
                )
    if eager:
        yield geometric_mean("the programs, eager", eager, TARGET_MEAN)
        yield geometric_mean("the programs, compiled", compiled)
