"""Every op stops soon after a cancel. The daemon's processor time shows it under any load."""

import contextlib
import math
import os
from pathlib import Path

import numpy as np
import pytest

import tensoryard as ty
from harness import Daemon
from op_samples import required_settings
from raw_client import RawClient

MOST_SECONDS = 0.2
# On one large matrix, these spend their time in a single call to LAPACK.
ONE_LAPACK_CALL = {"cholesky", "eig", "eigh", "lstsq", "matrix_rank", "pinv", "svd"}
SHAPES = {
    "long": lambda n: (n,),
    "tall": lambda n: (n // 2, 2),
    "wide": lambda n: (2, n // 2),
    "stack": lambda n: (n // 16, 4, 4),
    "square": lambda n: (math.isqrt(n),) * 2,
}


@pytest.fixture(scope="module")
def daemon():
    with Daemon("--threads=1", "--memory-limit=6GiB") as daemon:
        yield daemon


def processor_seconds(daemon):
    fields = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def seconds_to_stop(daemon, session, start, delay):
    """None if the op had already ended."""
    results = start()
    with contextlib.suppress(ValueError, IndexError, MemoryError):
        try:
            session.sync(timeout=delay)
        except ty.DeadlineError:
            before = processor_seconds(daemon)
            session.cancel()
            with contextlib.suppress(ty.CancelledError):
                session.sync(timeout=60)
            return processor_seconds(daemon) - before
    del results
    return None


def operands_for(op, x, indices):
    special = {
        "indices": indices,
        "indices...": indices,
        "counts": indices[:1] + x.size,
        "pointers": ty.asarray([0, indices.size]),
        "seed": ty.asarray(1),
        "edges": ty.arange(1000) ** 2,
        **dict.fromkeys(["start", "step", "stop", "value", "spacing"], ty.asarray(1.0)),
    }
    operands = [special.get(name, x) for name in op.operands if not name.endswith("?")]
    if op.name == "matmul" and x.ndim > 1:
        return [x, x.mT]
    return [ty.compress(x)] if op.name == "decompress" else operands


@pytest.mark.timeout(3600)
@pytest.mark.parametrize(
    ("shape", "dtype"),
    [*((name, "float64") for name in SHAPES), ("long", "int64"), ("wide", "int64")],
)
def test_every_op_stops_within_200_ms(daemon, shape, dtype, at_length):
    count = at_length(2**24, 2**26)
    late, interrupted = {}, 0
    with ty.connect(daemon.unix) as session, contextlib.closing(RawClient(daemon.unix)) as raw:
        x = ty.astype(ty.random.uniform(SHAPES[shape](count), seed=0) * 1e6, dtype)
        indices = ty.random.integers(0, len(x), len(x), seed=1)
        for op in raw.ListOps().ops:
            if shape == "square" and op.name in ONE_LAPACK_CALL:
                continue
            operands, settings = operands_for(op, x, indices), required_settings(op, count)
            session.sync()

            def start(name=op.name, operands=operands, settings=settings):
                with contextlib.suppress(ValueError, TypeError, IndexError):
                    return ty.call(name, *operands, **settings)

            for delay in at_length([0.01, 0.1], [0.01, 0.05, 0.15, 0.4, 1]):
                if (seconds := seconds_to_stop(daemon, session, start, delay)) is None:
                    break
                interrupted += 1
                # A virtual machine can stall on a page fault, but not in the same place each time.
                for _ in range(3):
                    if seconds > MOST_SECONDS:
                        seconds = seconds_to_stop(daemon, session, start, delay) or 0
                if seconds > MOST_SECONDS:
                    late[op.name, delay] = seconds
    assert late == {}
    assert interrupted > 20


def test_a_long_sparse_row_times_many_columns_stops(daemon):
    with ty.connect(daemon.unix) as session:
        entries, x = 4 << 20, ty.ones((1, 100_000))
        operands = ty.ones(entries), ty.zeros(entries, dtype=ty.int64), ty.asarray([0, entries]), x
        assert (
            seconds_to_stop(daemon, session, lambda: ty.call("csr_matmul", *operands), 0.3)
            <= MOST_SECONDS
        )


def test_a_product_with_a_quantized_matrix_stops(daemon):
    with ty.connect(daemon.unix) as session:
        for rows, columns, vectors in [(8192, 4096, 4096), (64, 1 << 22, 64)]:
            q = ty.quantize(ty.ones((rows, columns), dtype=ty.float32), bits=4)
            x = ty.random.uniform((vectors, columns), seed=0, dtype=ty.float32)
            session.sync()
            assert seconds_to_stop(daemon, session, lambda q=q, x=x: x @ q.T, 0.03) <= MOST_SECONDS


def test_a_correlation_with_a_long_kernel_stops(daemon):
    with ty.connect(daemon.unix) as session:
        x = ty.random.uniform(1 << 24, seed=0)
        session.sync()
        for taps in (1 << 23, (1 << 24) - 62):

            def start(taps=taps):
                return ty.correlate(x, x[:taps])

            assert seconds_to_stop(daemon, session, start, 0.03) <= MOST_SECONDS


def test_sparse_rows_that_overlap_are_refused_at_once(daemon):
    with ty.connect(daemon.unix) as session:
        entries = 1 << 20
        pointers = session.put(np.tile([0, entries], entries))
        indices = ty.zeros(entries, dtype=ty.int64)
        [result] = ty.call("csr_matmul", ty.ones(entries), indices, pointers, ty.ones(1))
        with pytest.raises(ValueError, match=f"pointers 1 and 2 are {entries} and 0"):
            session.sync(timeout=20)
        del result


def test_a_reduction_of_a_vast_broadcast_stops(daemon):
    with ty.connect(daemon.unix) as session:
        x = ty.random.uniform(200_000, seed=0)
        for axis in (None, 0, 1):

            def start(axis=axis):
                return ty.sum(ty.sin(x[:, None] - x), axis=axis)

            assert seconds_to_stop(daemon, session, start, 0.1) <= MOST_SECONDS
