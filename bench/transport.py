"""The Python client's wire against Arrow Flight, Dask and PyTorch RPC, and over a long link."""

import contextlib
import functools
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import tensoryard as ty
from delaying_proxy import DelayingProxy
from peers import child, dask_cluster, flight, torch_rpc
from timing import Row, interleaved, native

ROUNDS = 5
SIZE = 128 << 20
FLIGHT_BATCH_BYTES = (256 << 10, 1 << 20, 4 << 20)
LONG_ROUND_TRIP_SECONDS = 0.02


def touched(download: Callable[[], Any]) -> Callable[[], Any]:
    """Reads every page, and checks what it finds."""

    def run() -> Any:
        array = download()
        assert array.size == SIZE
        assert (array[::1024] == 1.5).all()
        return array

    return run


def chain(x: ty.Array) -> None:
    total = x
    for _ in range(1000):
        total = total + x
    assert total.numpy()[0] == 1001


def bulk(
    where: str, session: ty.Session, arrow: flight.Client, targets: tuple[float, float]
) -> Iterator[Row]:
    array = np.full(SIZE, 1.5, np.float32)
    # Flight gets whichever batch size suits it best, for each direction.
    uploads = {
        str(size): functools.partial(arrow.upload, array, size) for size in FLIGHT_BATCH_BYTES
    }
    up = interleaved(ROUNDS, {"ours": lambda: session.put(array), **uploads})
    yield Row(f"{where} upload, 512 MiB", up.pop("ours"), "Flight", min(up.values()), targets[0])

    contenders = {
        "ours": touched(session.put(array).numpy),
        "Flight": touched(arrow.download),
        "Flight, copied by batch": touched(arrow.download_by_batch),
    }
    runs = []
    for upload in uploads.values():
        upload()
        runs.append(interleaved(3, contenders))
    for peer, target in (("Flight", targets[1]), ("Flight, copied by batch", 0)):
        best = min(runs, key=lambda run: run[peer])
        yield Row(f"{where} download, 512 MiB", best["ours"], peer, best[peer], target)


def small_calls(
    session: ty.Session,
    peer: str,
    empty_call: Callable[[], object],
    calls: int,
    targets: tuple[float, float] = (0, 0),
) -> Iterator[Row]:
    x = session.put(np.ones(1024, np.float32))
    one = interleaved(3 * ROUNDS, {"ours": lambda: ty.dot(x, x).numpy(), peer: empty_call}, calls)
    yield Row(
        "dot of 1024-vectors, fetched", one["ours"], f"{peer}, an empty call", one[peer], targets[0]
    )
    if targets[1]:
        many = interleaved(
            ROUNDS, {"ours": lambda: chain(x), peer: lambda: [empty_call() for _ in range(1000)]}
        )
        yield Row(
            "1000 dependent additions, fetched",
            many["ours"],
            f"{peer}, 1000 empty calls",
            many[peer],
            targets[1],
        )


def other_peer(
    where: str,
    session: ty.Session,
    peer: str,
    upload: Callable[[Any], Any],
    download: Callable[[Any], Any],
) -> Iterator[Row]:
    array = np.full(SIZE, 1.5, np.float32)
    up = interleaved(3, {"ours": lambda: session.put(array), peer: lambda: upload(array)})
    yield Row(f"{where} upload, 512 MiB", up["ours"], peer, up[peer])
    theirs = upload(array)
    down = interleaved(
        3, {"ours": touched(session.put(array).numpy), peer: touched(lambda: download(theirs))}
    )
    yield Row(f"{where} download, 512 MiB", down["ours"], peer, down[peer])


@contextlib.contextmanager
def daemon_on_tcp() -> Iterator[str]:
    flags = ("--private", "--listen=127.0.0.1:0", "--device=cpu", "--log-level=warn")
    with child("tensoryard-server", *flags) as line:
        yield line.split()[-1]


@contextlib.contextmanager
def over_tcp() -> Iterator[ty.Session]:
    with daemon_on_tcp() as address, ty.connect(address) as session:
        yield session


def raw_seconds_over_long_link(array: Any) -> float:
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        DelayingProxy(f"127.0.0.1:{listener.getsockname()[1]}", LONG_ROUND_TRIP_SECONDS) as proxy,
        socket.create_connection(("127.0.0.1", int(proxy.address.rpartition(":")[2]))) as near,
        listener.accept()[0] as far,
    ):
        target = np.empty_like(array)

        def move() -> None:
            threading.Thread(target=near.sendall, args=(array,), daemon=True).start()
            assert far.recv_into(target, array.nbytes, socket.MSG_WAITALL) == array.nbytes

        return interleaved(3, {"raw": move})["raw"]


def over_long_link() -> Iterator[Row]:
    array = np.full(SIZE, 1.5, np.float32)
    pace = ("500 MiB/s", array.nbytes / (500 << 20))
    yield Row("Raw socket, 20 ms link, 512 MiB", raw_seconds_over_long_link(array), *pace)
    with daemon_on_tcp() as address, DelayingProxy(address, LONG_ROUND_TRIP_SECONDS) as proxy:
        with ty.connect(proxy.address) as session:
            download = touched(session.put(array).numpy)
            seconds = interleaved(
                ROUNDS, {"upload": lambda: session.put(array), "download": download}
            )
        for way, taken in seconds.items():
            yield Row(f"Python {way}, 20 ms link, 512 MiB", taken, *pace, target=1)
        yield from native("wire_bench", proxy.address)


def against_flight() -> Iterator[Row]:
    with over_tcp() as session, flight.connect("grpc://127.0.0.1:0") as arrow:
        yield from bulk("TCP", session, arrow, targets=(1.5, 3))
        yield from small_calls(session, "Flight", arrow.empty_call, calls=500, targets=(0.8, 15))
    with (
        tempfile.TemporaryDirectory() as folder,
        ty.local(device="cpu") as session,
        flight.connect(f"grpc+unix://{folder}/flight") as arrow,
    ):
        yield from bulk("Same-host", session, arrow, targets=(3, 6))


def against_others() -> Iterator[Row]:
    with over_tcp() as session, dask_cluster.connect() as dask:
        scatter = functools.partial(dask.scatter, hash=False)
        yield from other_peer("TCP", session, "Dask", scatter, dask.gather)
        yield from small_calls(
            session,
            "Dask",
            lambda: dask.submit(dask_cluster.nothing, pure=False).result(),
            calls=30,
        )
    with ty.local(device="cpu") as session, torch_rpc.connect():
        yield from other_peer(
            "Same-host", session, "PyTorch RPC", torch_rpc.upload, lambda _: torch_rpc.download()
        )
        yield from small_calls(session, "PyTorch RPC", torch_rpc.empty_call, calls=500)
