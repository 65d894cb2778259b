"""Many clients at once: on one matrix, and on the cores."""

import contextlib
import functools
import multiprocessing
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import tensoryard as ty
from peers import child
from timing import Row, wanted

CLIENTS = 32
SECONDS = 4.0


def seconds_per_query(clients: int, search: Callable[[int], Callable[[], object]]) -> float:
    """Each client is a thread that asks again as soon as it has its answer."""
    ready = threading.Barrier(clients)

    def run(number: int) -> int:
        ask = search(number)
        ask()
        ready.wait()
        end, count = time.monotonic() + SECONDS, 0
        while time.monotonic() < end:
            ask()
            count += 1
        return count

    with ThreadPoolExecutor(clients) as pool:
        return SECONDS / sum(pool.map(run, range(clients)))


def top_ten() -> Iterator[Row]:
    work = f"top 10 of 200,000x384, {CLIENTS} clients"
    if not wanted(work):
        return
    import faiss

    matrix = np.random.default_rng(0).standard_normal((200_000, 384), np.float32)
    index = faiss.IndexFlatIP(matrix.shape[1])
    index.add(matrix)
    with ty.local(device="cpu") as owner, contextlib.ExitStack() as sessions:
        owner.store("index", matrix)

        def ours(number: int) -> Callable[[], object]:
            session = sessions.enter_context(ty.connect(owner.address))
            stored = session.load("index")
            return lambda: ty.top_k(stored @ session.put(matrix[number]), 10).indices.numpy()

        def theirs(number: int) -> Callable[[], object]:
            return functools.partial(index.search, matrix[number : number + 1], 10)

        alone, together = (seconds_per_query(clients, ours) for clients in (1, CLIENTS))
        peer = min(seconds_per_query(clients, theirs) for clients in (1, CLIENTS))
    yield Row(work, together, "one client", alone, 3)
    yield Row(work, together, "FAISS's flat index", peer, 2)


def keep_busy(address: str, op: str, seconds: float) -> None:
    rng = np.random.default_rng(0)
    operands: dict[str, Any] = {
        "matmul": rng.standard_normal((2048, 2048), np.float32),
        "sort": rng.standard_normal(16 << 20, np.float32),
        "eig": rng.standard_normal((600, 600)),
    }
    with contextlib.ExitStack() as stack:
        sessions = [stack.enter_context(ty.connect(address, token="busy")) for _ in range(CLIENTS)]
        sessions[0].store("operand", operands[op])
        for session in sessions:
            x = session.load("operand")
            for _ in range(20):
                ty.call(op, *[x] * (2 if op == "matmul" else 1))
            with contextlib.suppress(TimeoutError):
                session.sync(timeout=0.001)
        time.sleep(seconds)


def beside_a_busy_tenant(op: str) -> Iterator[Row]:
    beside = f"beside another tenant's {CLIENTS} sessions of {op}"
    if not wanted(beside):
        return
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tokens").write_text("busy busy\nother other\n")
        flags = ["--private", "--device=cpu", "--log-level=warn", f"--token-file={folder}/tokens"]
        with (
            child("tensoryard-server", *flags) as line,
            ty.connect(line.split()[-1], token="other") as session,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
        ):
            short, square = session.put(np.ones(200_000)), session.put(np.ones((2048, 2048)))

            def seconds_of(work: Callable[[], ty.Array]) -> float:
                start = time.perf_counter()
                float(work())
                return time.perf_counter() - start

            def long_work() -> float:
                return statistics.median(
                    seconds_of(lambda: (square @ square)[0, 0]) for _ in range(3)
                )

            alone = long_work()
            busy = pool.submit(keep_busy, session.address, op, 9)
            time.sleep(3)
            waits = []
            for _ in range(300):
                time.sleep(0.005)
                waits.append(seconds_of(lambda: ty.sum(short)))
            shared = long_work()
            if busy.done():
                raise RuntimeError("the busy tenant stopped before the measurement did")
            busy.result()
    yield Row(
        f"p99 of a sum of 200,000, {beside}", float(np.quantile(waits, 0.99)), "50 ms", 0.05, 1
    )
    yield Row(f"matmul, float64, 2048², {beside}", shared, "the same on idle cores", alone, 0.4)


def many_clients() -> Iterator[Row]:
    yield from top_ten()
    for op in ("matmul", "sort", "eig"):
        yield from beside_a_busy_tenant(op)
