"""Into the daemons, and out of them."""

from typing import Any

import dask.array as da
import numpy as np

from tensoryard._dtypes import HostArray, as_dtype
from tensoryard.dask._chunk import Chunk, compute


def to_chunk(block: Any) -> Any:
    if isinstance(block, Chunk):
        return block
    return compute(lambda array: array, np.asanyarray(block))


def _to_host(block: Any) -> HostArray:
    return np.asarray(block)


def from_dask(x: da.Array) -> da.Array:
    """A Dask array whose chunks go to the workers' daemons as they are computed.

    Dask's operations on it then run there. Its .persist() keeps it resident.
    """
    x = da.asanyarray(x)
    meta = np.empty((0,) * x.ndim, as_dtype(x.dtype))
    return da.map_blocks(to_chunk, x, meta=meta)  # type: ignore[no-any-return]


def to_numpy(x: da.Array) -> HostArray:
    """Computes x, and brings it here through Dask, so that no daemon has to hold all of it."""
    blocks = da.map_blocks(_to_host, x, meta=np.empty((0,) * x.ndim, x.dtype))
    return np.asarray(blocks.compute())
