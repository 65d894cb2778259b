"""The SVD of a Dask array: with its chunks in daemons, and as NumPy's, on the same workers."""

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import Any

import dask.array as da
import distributed

import tensoryard as ty
import tensoryard.dask as td
from peers import dask_cluster
from timing import Row, interleaved, wanted

SHAPES = [(1_600_000, 64), (160_000, 512)]
CHUNKS = 16


def _finished(client: Any, svd: Any, x: da.Array) -> None:
    distributed.wait(client.persist(list(svd(x))))


def against_plain_dask() -> Iterator[Row]:
    cores = len(os.sched_getaffinity(0))
    plain_svd = functools.partial(da.linalg.svd, coerce_signs=False)
    with contextlib.ExitStack() as stack:
        daemons = [stack.enter_context(ty.local(device="cpu", threads=1)) for _ in range(cores)]
        # Apart, so that plain Dask keeps its own settings.
        theirs = stack.enter_context(dask_cluster.connect(cores, threads=1))
        ours = stack.enter_context(dask_cluster.connect(cores, threads=1))
        td.attach(ours, [daemon.address for daemon in daemons])
        for rows, columns in SHAPES:
            name = f"Dask svd, {rows}x{columns}"
            if not wanted(name):
                continue
            x = da.random.default_rng(0).normal(size=(rows, columns), chunks=(rows // CHUNKS, -1))
            plain, resident = theirs.persist(x), ours.persist(td.from_dask(x))
            seconds = interleaved(
                3,
                {
                    "ours": functools.partial(_finished, ours, td.svd, resident),
                    "plain": functools.partial(_finished, theirs, plain_svd, plain),
                },
                settle=0.5,
            )
            yield Row(name, seconds["ours"], "Dask on NumPy", seconds["plain"], target=1.5)
