"""What touching a name costs: beside the same on a small name, a quiet one, or its bare files."""

import contextlib
import functools
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import tensoryard as ty
from timing import Measured, Row, interleaved, wanted

MIB = 1 << 20
ROW = np.ones((1, 4096), np.float32)


@contextlib.contextmanager
def daemon(durable: bool, memory_limit: int) -> Iterator[tuple[ty.Session, Path]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        ty.local(
            device="cpu", data_dir=folder if durable else None, memory_limit=str(memory_limit)
        ) as session,
    ):
        yield session, Path(folder)


def grow(session: ty.Session, name: str, size: int) -> None:
    part = np.ones((16 * MIB // ROW.nbytes, ROW.size), ROW.dtype)
    for _ in range(size // part.nbytes):
        session.append(name, part)


def one_row_at_two_sizes(durable: bool) -> Iterator[Row]:
    places = np.random.default_rng(0)

    def append(name: str) -> object:
        session.append(name, ROW)
        return session.load(name)[-1].numpy()

    def assign(name: str) -> object:
        place = int(places.integers(sizes[name] // ROW.nbytes))
        session.assign(name, place, ROW)
        return session.load(name)[place].numpy()

    sizes = {"small": 16 * MIB, "large": 4096 * MIB}
    where = "on disk" if durable else "in memory"
    if not wanted(f"append, assign a row of 4 GiB, {where}"):
        return
    with daemon(durable, 6000 * MIB) as (session, folder):
        for name, size in sizes.items():
            grow(session, name, size)
        for change in (append, assign):
            contenders: dict[str, Callable[[], object]] = {
                name: functools.partial(change, name) for name in sizes
            }
            seconds = interleaved(7, contenders, calls=15)
            before = set(folder.glob("chunks/*"))
            change("large")
            written = sum(file.stat().st_size for file in set(folder.glob("chunks/*")) - before)
            yield Row(
                f"{change.__name__} a row of 4 GiB and read it back, {where}",
                seconds["large"],
                "the same at 16 MiB",
                seconds["small"],
                1 / 1.5,
                note=f"{written >> 10} KiB of new files for a row of 16" if durable else "",
            )


def search_beside_appends(durable: bool) -> Iterator[Row]:
    work = (
        f"top 10 of 200,000x384 beside 20 appends a second, {'on disk' if durable else 'in memory'}"
    )
    if not wanted(work):
        return
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((200_000, 384), np.float32)
    turn_seconds = 1.5

    def search(client: ty.Session) -> int:
        query, end, count = client.put(matrix[7]), time.monotonic() + turn_seconds, 0
        while time.monotonic() < end:
            scores = client.load("index") @ query
            assert int(ty.top_k(scores, 10).indices[0]) == 7
            count += 1
        return count

    def append() -> None:
        start = time.monotonic()
        for step in range(int(20 * turn_seconds)):
            time.sleep(max(start + step / 20 - time.monotonic(), 0))
            session.append("index", matrix[100:110])

    with (
        daemon(durable, 4000 * MIB) as (session, _),
        ty.connect(session.address) as first,
        ty.connect(session.address) as second,
        ThreadPoolExecutor(3) as pool,
    ):
        session.store("index", matrix)
        session.sync()
        searches = {False: 0, True: 0}
        for appends in [False, True] * 4:
            appending = pool.submit(append) if appends else None
            searches[appends] += sum(pool.map(search, [first, second]))
            if appending is not None:
                appending.result()
        peak = session.stats()["memory"]["cpu"]["peak_bytes"] / matrix.nbytes
    busy, quiet = (4 * turn_seconds / searches[appends] for appends in (True, False))
    note = f"peak memory {peak:.2f} of the matrix; the target is 1.3"
    yield Row(work, busy, "the same with no appends", quiet, 0.85, note=note)


def forget(files: list[Path]) -> None:
    """Drops the files from the system's cache."""
    for path in files:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def gemv_beyond_memory() -> Iterator[Row]:
    if not wanted("gemv over 2 GiB"):
        return
    with daemon(True, 512 * MIB) as (session, folder):
        grow(session, "matrix", 2048 * MIB)
        files = sorted(folder.glob("chunks/*"), key=lambda file: int(file.stem))
        vector, piece = session.put(ROW[0]), bytearray(MIB)

        def multiply() -> None:
            assert float((session.load("matrix") @ vector)[-1]) == ROW.size

        def read() -> None:
            for path in files:
                with path.open("rb", buffering=0) as file:
                    while file.readinto(piece):
                        pass

        def cold(work: Callable[[], None]) -> Measured:
            forget(files)
            start = time.perf_counter()
            work()
            return Measured(time.perf_counter() - start)

        states: dict[str, dict[str, Callable[[], object]]] = {
            "cached by the system": {"ours": multiply, "read": read},
            "cold": {"ours": lambda: cold(multiply), "read": lambda: cold(read)},
        }
        for state, contenders in states.items():
            seconds = interleaved(3, contenders)
            work = f"gemv over 2 GiB, with a limit of 512 MiB, {state}"
            yield Row(work, seconds["ours"], "reading its files", seconds["read"], 0.7)


def costs() -> Iterator[Row]:
    for durable in (False, True):
        yield from one_row_at_two_sizes(durable)
        yield from search_beside_appends(durable)
    yield from gemv_beyond_memory()
