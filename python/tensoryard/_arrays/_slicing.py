"""Arrays that are read and written by slices, as h5py's and Zarr's are, a block at a time."""

import itertools
import math
import mmap
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tensoryard._dtypes import DType, HostArray, TensorType, as_dtype
from tensoryard._errors import DTypeError, InvalidArgumentError

Key = tuple[slice, ...]

# The C library reuses blocks of this size, and has to fault in the pages of much larger ones.
_BLOCK_BYTES = 16 << 20
# A block may grow to this size in order to hold whole chunks, each of which is then decoded once.
_LARGEST_BLOCK_BYTES = 128 << 20


def _shape_of(array: Any) -> tuple[int, ...] | None:
    try:
        return tuple(map(operator.index, array.shape))
    except (AttributeError, TypeError):
        return None


def is_sliced(array: Any) -> bool:
    """Whether an array is best read by slices, since it may not be in memory."""
    if isinstance(array, np.ndarray | np.generic):
        return isinstance(array, np.memmap) and array.nbytes > _BLOCK_BYTES
    if not hasattr(array, "dtype") or not hasattr(array, "__getitem__"):
        return False
    # These are in memory already. pandas may also take a slice for labels, and a sparse matrix's
    # slices are not arrays.
    if any(hasattr(type(array), mark) for mark in ("__dlpack__", "iloc", "nnz")):
        return False
    # So are those with dtypes of their own, whose NumPy dtype may depend on all their values.
    if hasattr(array, "__array__") and not isinstance(array.dtype, np.dtype):
        return False
    # A slice of one of our own arrays is another op, while np.asarray is one download.
    return _shape_of(array) is not None and not type(array).__module__.startswith("tensoryard.")


def _chunks_of(array: Any, shape: Sequence[int]) -> list[int]:
    """The extents of the parts that are stored or computed as one."""
    encoding = getattr(array, "encoding", None)
    on_disk = encoding if isinstance(encoding, dict) else {}
    # These are the words of Zarr; of h5py, Zarr and Dask; of xarray; and of netCDF4.
    chunks = (
        getattr(array, "shards", None)
        or getattr(array, "chunks", None)
        or on_disk.get("chunksizes")
        or on_disk.get("chunks")
        or (array.chunking() if hasattr(array, "chunking") else None)
    )
    if not isinstance(chunks, tuple | list) or len(chunks) != len(shape):
        return [1] * len(shape)
    # Dask lists the extent of every chunk along an axis.
    pairs = zip(chunks, shape, strict=True)
    return [max(1, min(int(np.max(chunk)), extent)) for chunk, extent in pairs]


def _block_shape(shape: Sequence[int], unit: Sequence[int], elements: int) -> list[int]:
    """As many units as fit, or else one, filling the last axis first."""
    block = list(unit)
    for axis in reversed(range(len(shape))):
        units = max(1, elements // math.prod(block))
        block[axis] = min(shape[axis], units * unit[axis])
        if block[axis] < shape[axis]:
            break
    return block


def _keys(shape: Sequence[int], block: Sequence[int]) -> Iterator[Key]:
    axes = list(zip(shape, block, strict=True))
    for corner in itertools.product(*(range(0, extent, step) for extent, step in axes)):
        yield tuple(
            slice(start, min(start + step, extent))
            for start, (extent, step) in zip(corner, axes, strict=True)
        )


def _plainest(key: Key, shape: Sequence[int]) -> Any:
    """The same index without its whole axes at the end, for arrays that take only rows."""
    while len(key) > 1 and key[-1] == slice(0, shape[len(key) - 1]):
        key = key[:-1]
    return key[0] if len(key) == 1 else key


def _axes_as_they_lie(array: Any, rank: int) -> list[int]:
    """From the axis with the longest stride to the one with the shortest, if it has strides."""
    if not isinstance(array, np.ndarray):
        return list(range(rank))
    return sorted(range(rank), key=lambda axis: -abs(array.strides[axis]))


def _release_pages(array: Any) -> None:
    """Takes a mapped file's pages out of this process. The system's cache keeps their contents."""
    # The changes to a private mapping are nowhere else.
    if not isinstance(array, np.memmap) or array.mode in (None, "c"):
        return
    mapping: Any = array
    while isinstance(mapping, np.ndarray):
        mapping = mapping.base
    if isinstance(mapping, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        mapping.madvise(mmap.MADV_DONTNEED)


class Source:
    """Reads an array as the blocks of its transpose by `axes`, in row-major order."""

    def __init__(self, array: Any) -> None:
        self._array = array
        self._shape = _shape_of(array) or ()
        #: What the array raised while its blocks were being sent.
        self.failure: Exception | None = None
        # netCDF4 scales what it reads, so a slice may have another dtype than the array has.
        is_scaled = hasattr(array, "set_auto_scale") or not isinstance(array.dtype, np.dtype)
        corner = tuple(slice(0, min(extent, 1)) for extent in self._shape)
        self._dtype = as_dtype(np.asarray(self._slice(corner)).dtype if is_scaled else array.dtype)
        self._chunks = _chunks_of(array, self._shape)
        self.axes = self._choose_axes()
        self.type = TensorType(self._dtype, tuple(self._shape[axis] for axis in self.axes))

    @property
    def is_one_block(self) -> bool:
        return self.type.nbytes <= _BLOCK_BYTES

    def whole(self) -> HostArray:
        return self._read(tuple(slice(0, extent) for extent in self._shape))

    def blocks(self) -> Iterator[HostArray]:
        """If the array raises, these end early, and `failure` is set."""
        shape, lead = self.type.shape, self.axes[0]
        layer = self._layer_bytes(lead)
        budget = _BLOCK_BYTES if math.prod(self._chunks) == 1 else _LARGEST_BLOCK_BYTES
        unit = [1] * len(shape)
        if layer <= budget:
            unit, budget = [self._chunks[lead], *shape[1:]], _BLOCK_BYTES
        for key in _keys(shape, _block_shape(shape, unit, budget // self._dtype.itemsize)):
            try:
                block = self._read(tuple(key[place] for place in np.argsort(self.axes)))
            except Exception as error:
                self.failure = error
                return
            yield block.transpose(self.axes)
            del block
            _release_pages(self._array)

    def _layer_bytes(self, axis: int) -> int:
        """The size of a slice that is one chunk thick along this axis, and whole along the rest."""
        others = math.prod(self._shape[:axis] + self._shape[axis + 1 :])
        return others * self._chunks[axis] * self._dtype.itemsize

    def _choose_axes(self) -> list[int]:
        """Where chunks are long along the first axis, going by rows would decode each often."""
        axes = _axes_as_they_lie(self._array, len(self._shape))
        if math.prod(self._chunks) == 1 or self._layer_bytes(0) <= _LARGEST_BLOCK_BYTES:
            return axes
        lead = min(axes, key=self._layer_bytes)
        return [lead, *(axis for axis in axes if axis != lead)]

    def _slice(self, key: Key) -> Any:
        return self._array[_plainest(key, self._shape)]

    def _read(self, key: Key) -> HostArray:
        part = self._slice(key)
        if np.ma.is_masked(part):
            raise InvalidArgumentError(
                "the array has masked elements, which would lose their mask; open it with xarray, "
                "which reads them as NaN, or call its set_auto_mask(False)"
            )
        block = np.asarray(part)
        wanted = TensorType(self._dtype, tuple(each.stop - each.start for each in key))
        if block.shape != wanted.shape or not np.can_cast(block.dtype, wanted.dtype):
            raise InvalidArgumentError(
                f"a slice of the {type(self._array).__name__} should be {wanted.dtype} "
                f"{wanted.shape}, and is {block.dtype} {block.shape}"
            )
        return block.astype(wanted.dtype, copy=False)


def _check_holds(target: Any, dtype: DType, shape: tuple[int, ...]) -> None:
    if not all(hasattr(target, name) for name in ("shape", "dtype", "__setitem__")):
        raise DTypeError(
            f"a target needs a shape, a dtype and assignment to slices, got {type(target).__name__}"
        )
    if _shape_of(target) != shape:
        raise InvalidArgumentError(f"the target has shape {target.shape}, and the array {shape}")
    # Floats may be rounded to narrower ones, but no integer may wrap.
    held = np.dtype(target.dtype)
    if not np.can_cast(dtype, held, "same_kind" if held.kind in "fc" else "safe"):
        raise DTypeError(f"a target of {held} cannot hold {dtype}; convert the array with astype")


def fill(target: Any, known: TensorType, fetch: Callable[[Key], HostArray]) -> None:
    """Assigns `fetch(key)` to each block of the target. The blocks are whole chunks."""
    dtype, shape = known
    _check_holds(target, dtype, shape)
    if 0 in shape:
        return
    axes = _axes_as_they_lie(target, len(shape))
    chunks = _chunks_of(target, shape)
    if math.prod(chunks) * dtype.itemsize > _LARGEST_BLOCK_BYTES:
        chunks = [1] * len(shape)
    extents, unit = [shape[axis] for axis in axes], [chunks[axis] for axis in axes]
    for turned in _keys(extents, _block_shape(extents, unit, _BLOCK_BYTES // dtype.itemsize)):
        key = tuple(turned[place] for place in np.argsort(axes))
        target[_plainest(key, shape)] = fetch(key).astype(target.dtype, copy=False)
        _release_pages(target)
