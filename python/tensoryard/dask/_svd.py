"""SVDs of matrices that are spread over daemons."""

import operator
import uuid
import warnings
from typing import Any, Literal, overload

import dask.array as da
import distributed
import numpy as np

from tensoryard import linalg
from tensoryard._arrays._array import Array
from tensoryard._errors import DTypeError, InvalidArgumentError
from tensoryard.dask._arrays import from_dask
from tensoryard.dask._chunk import compute

Factors = tuple[da.Array, da.Array, da.Array]

# How many chunks' small factors meet in one task.
_FAN_IN = 32


def _split(rows: Array, keeps_basis: bool) -> tuple[Array | None, Array]:
    """An orthonormal basis and a small factor, whose product is `rows`."""
    u, s, vh = linalg.svd(rows, full_matrices=False)
    return u if keeps_basis else None, s[:, None] * vh


def _split_chunk(chunk: Any, keeps_basis: bool) -> Any:
    return compute(_split, chunk, keeps_basis)


def _times_basis(split: Any, rotation: Any) -> Any:
    return split[0] @ rotation


def _from_futures(futures: list[Any], heights: tuple[int, ...], like: da.Array) -> da.Array:
    name = f"svd-{uuid.uuid4().hex}"
    graph = {(name, i, 0): future for i, future in enumerate(futures)}
    return da.Array(graph, name, (heights, like.chunks[1]), meta=like._meta)


def _futures_of(client: Any, x: da.Array) -> list[Any]:
    """One for each block of rows."""
    x = client.persist(x)
    by_key = {future.key: future for future in distributed.futures_of(x)}
    return [by_key[x.name, i, 0] for i in range(x.numblocks[0])]


def _wait_or_raise(client: Any, futures: list[Any]) -> None:
    distributed.wait(futures)
    for future in futures:
        if future.status == "error":
            error = future.exception()
            # Or the error's traceback would keep them all in the daemons.
            client.cancel(futures)
            raise error


def _check_matrix(name: str, x: da.Array) -> None:
    if x.ndim != 2 or not all(extent > 0 for extent in x.shape):
        raise InvalidArgumentError(
            f"{name}: needs a matrix whose shape is known and not empty, got {x.shape}"
        )


def _as_factored(x: da.Array) -> da.Array:
    """In the dtype that the daemon factors it in."""
    x = from_dask(x)
    if x.dtype.kind in "biu":
        return x.astype(np.float64)  # type: ignore[no-any-return]
    return x.astype(np.float32) if x.dtype.itemsize < 4 else x


@overload
def svd(x: da.Array, /, *, compute_uv: Literal[True] = ...) -> Factors: ...
@overload
def svd(x: da.Array, /, *, compute_uv: Literal[False]) -> da.Array: ...
def svd(x: da.Array, /, *, compute_uv: bool = True) -> Factors | da.Array:
    """The thin SVD (U, S, Vh) of a tall or a wide matrix, or without `compute_uv`, S alone.

    Each chunk is factored where it lies, and only small factors travel. The call waits for that
    first pass; the results are persisted, and U has the chunks of x's rows.
    """
    _check_matrix("svd", x)
    if x.shape[0] < x.shape[1]:
        if not compute_uv:
            return svd(x.T, compute_uv=False)
        v, s, ut = svd(x.T)
        return ut.T, s, v.T
    client, n = distributed.default_client(), x.shape[1]
    heights = tuple(height for height in x.chunks[0] if height)
    x = _as_factored(x).rechunk((heights, n))
    splits = client.map(_split_chunk, _futures_of(client, x), keeps_basis=compute_uv, pure=False)
    _wait_or_raise(client, splits)

    ranks = tuple(min(height, n) for height in heights)
    smalls = _from_futures(client.map(operator.itemgetter(1), splits), ranks, x)
    stacks = smalls.rechunk((_FAN_IN * n, n))
    with warnings.catch_warnings():
        # It casts an empty sample of a complex matrix to the dtype of S.
        warnings.filterwarnings("ignore", "Casting complex values")
        rotations, s, vh = da.linalg.tsqr(stacks, compute_svd=True)
    if not compute_uv:
        return client.persist(s)  # type: ignore[no-any-return]

    holders = client.who_has(splits)
    # A single stack has nothing to share out, and would only be passed from worker to worker.
    home = holders.get(splits[0].key) if stacks.numblocks[0] == 1 else None
    rotations, s, vh = client.persist(
        [rotations.rechunk((ranks, n)), s, vh], workers=home or None, allow_other_workers=bool(home)
    )
    blocks = [
        # Left to itself, a busy scheduler would send the basis to the rotation.
        client.submit(
            _times_basis,
            split,
            rotation,
            workers=holders.get(split.key, []),
            allow_other_workers=True,
        )
        for split, rotation in zip(splits, _futures_of(client, rotations), strict=True)
    ]
    return _from_futures(blocks, heights, x), s, vh


def truncated_svd(
    x: da.Array, /, k: int, seed: int = 0, *, iterations: int = 4, oversamples: int = 10
) -> Factors:
    """Approximately, the k largest singular values of a real matrix and their vectors.

    This is Dask's randomized svd_compressed: it is lazy, and takes chunks of any shape.
    """
    _check_matrix("truncated_svd", x)
    if x.dtype.kind == "c":
        raise DTypeError(f"truncated_svd: Dask's algorithm is for real matrices, not {x.dtype}")
    if not 1 <= k <= min(x.shape):
        raise InvalidArgumentError(f"truncated_svd: k must be from 1 to {min(x.shape)}, got {k}")
    return da.linalg.svd_compressed(  # type: ignore[no-any-return]
        _as_factored(x), k, "QR", iterations, oversamples, seed
    )
