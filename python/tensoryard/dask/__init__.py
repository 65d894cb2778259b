"""Dask arrays whose chunks live in daemons. Needs the extra: pip install "tensoryard[dask]".

tensoryard.dask.attach(client, ["node1:7433", "node2:7433"])
x = tensoryard.dask.from_dask(dask_array)
u, s, vh = tensoryard.dask.svd(x - x.mean(axis=0))
print(tensoryard.dask.to_numpy(s))
"""

from tensoryard._arrays import _hiding
from tensoryard.dask._arrays import from_dask as from_dask, to_numpy as to_numpy
from tensoryard.dask._attaching import attach as attach
from tensoryard.dask._chunk import Chunk as Chunk
from tensoryard.dask._svd import svd as svd, truncated_svd as truncated_svd

__dir__ = _hiding.public_names(__name__)
