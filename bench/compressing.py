"""The codecs through the daemon, against python-blosc2 in-process and against memory."""

import functools
from collections.abc import Iterator
from typing import Any

import blosc2
import ml_dtypes
import numpy as np

import tensoryard as ty
from compute import ROUNDS, race, synced
from limits import Demand, Limits
from timing import Row, interleaved, wanted
from workloads import SIDE, normal

# From its fastest level to its default.
BLOSC_LEVELS = (1, 5)


def _lossless(session: ty.Session, codec: str, weights: Any) -> Iterator[Row]:
    name = f"{codec}, 64M {weights.dtype} weights"
    if not wanted(name):
        return
    resident = session.put(weights)
    blob = ty.compress(resident, codec)
    bits = weights.view(f"u{weights.itemsize}")
    packers = {
        f"blosc2, level {level}": functools.partial(
            blosc2.compress2,
            bits,
            codec=blosc2.Codec[codec.upper()],
            clevel=level,
            typesize=bits.itemsize,
        )
        for level in BLOSC_LEVELS
    }
    packed = {peer: pack() for peer, pack in packers.items()}
    sizes = {"ours": blob.size, **{peer: len(chunk) for peer, chunk in packed.items()}}
    note = "ratio: " + "; ".join(f"{who} {weights.nbytes / n:.3f}" for who, n in sizes.items())
    yield race(
        f"compress, {name}",
        synced(session, lambda: ty.compress(resident, codec)),
        packers,
        Demand(weights.nbytes, blob.size),
        1.2,
        note,
    )
    # Into an array that it keeps, which spares it fresh pages as our pool spares us.
    out = np.empty_like(bits)
    yield race(
        f"decompress, {name}",
        synced(session, lambda: ty.decompress(blob)),
        {peer: functools.partial(blosc2.decompress2, chunk, out) for peer, chunk in packed.items()},
        Demand(blob.size, weights.nbytes),
        1.2,
    )


def _signs(session: ty.Session, codec: str) -> Iterator[Row]:
    name = f"{codec} encoding, 64M, 1% sent"
    if not wanted(name):
        return
    gradient = session.put(normal(SIDE**2))
    encode = synced(session, lambda: ty.compress(gradient, codec, t=2.576))
    seconds = interleaved(3 * ROUNDS, {"ours": encode})["ours"]
    floor, limit = Limits.measure().floor(Demand(4 * gradient.size, encode().size))
    yield Row(name, seconds, "memory bandwidth", floor, 0.6, floor, limit)


def against_blosc() -> Iterator[Row]:
    with ty.local(device="cpu") as session:
        for dtype in (np.float32, ml_dtypes.bfloat16):
            weights = (0.02 * normal(SIDE**2)).astype(dtype)
            for codec in ("lz4", "zstd"):
                yield from _lossless(session, codec, weights)
        for codec in ("threshold", "bitmap"):
            yield from _signs(session, codec)
