"""Arrays of h5py, Zarr and anything else that takes slices, to the daemon and back by blocks."""

import h5py
import numpy as np
import pandas as pd
import pytest
import zarr

import tensoryard as ty
from harness import assert_same, run_python, sample
from tensoryard._arrays import _slicing
from tensoryard._transport import _transfers

SHAPE = (50, 12, 30)
A = sample(ty.float32, SHAPE)


@pytest.fixture(params=["tcp", "unix"])
def session(request, daemon, monkeypatch):
    """Its blocks are so small that A takes many, through the stream or through shared memory."""
    monkeypatch.setattr(_slicing, "_BLOCK_BYTES", 4 << 10)
    monkeypatch.setattr(_slicing, "_LARGEST_BLOCK_BYTES", 16 << 10)
    monkeypatch.setattr(_transfers, "_SMALLEST_SHARED", 1)
    with ty.connect(getattr(daemon, request.param)) as session:
        yield session


class Counted:
    """Has nothing but a shape, a dtype and slices, and counts how often each chunk is touched."""

    def __init__(self, values, chunks):
        self.values, self.shape, self.dtype = values, values.shape, values.dtype
        self.chunks = chunks
        self.touches = np.zeros(-(-np.array(self.shape) // chunks), int)
        self.largest = 0

    def _count(self, key):
        pairs = zip(np.index_exp[key], self.chunks, strict=False)
        self.touches[tuple(slice(s.start // n, -(-s.stop // n)) for s, n in pairs)] += 1
        self.largest = max(self.largest, self.values[key].nbytes)

    def __getitem__(self, key):
        self._count(key)
        return self.values[key]

    def __setitem__(self, key, values):
        self._count(key)
        self.values[key] = values


@pytest.mark.parametrize("chunks", [(1, 1, 1), (7, 5, 30), (50, 2, 2), (50, 12, 1), (25, 6, 15)])
def test_blocks_are_bounded_and_hold_whole_chunks(session, chunks):
    source, target = Counted(A, chunks), Counted(np.zeros_like(A), chunks)
    session.put(source).read_into(target)
    assert_same(target.values, A)
    assert max(source.largest, target.largest) <= 16 << 10
    assert (target.touches == 1).all()
    # No layer of the last chunks fits a block, so those have to be read in parts.
    assert (source.touches == 1).all() or chunks == (25, 6, 15)


@pytest.mark.parametrize("values", [A, A.astype(">f8"), A > 0, A.reshape(1, -1), A[0, 0, 0], A[:0]])
def test_h5py(session, tmp_path, values):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("in", data=values, compression="gzip" if values.size > 1 else None)
        # h5py holds its lock during this call, so no other thread could read the dataset.
        file.visititems(lambda name, dataset: session.store(name, dataset) and None)
        stored = session.load("in")
        assert_same(stored, values.astype(values.dtype.newbyteorder("=")))
        stored.read_into(file.create_dataset("out", values.shape, values.dtype))
        np.testing.assert_array_equal(file["out"][()], values)


@pytest.mark.parametrize(
    "layout", [{"chunks": (50, 3, 7)}, {"chunks": (4, 4, 5), "shards": (8, 12, 10)}]
)
def test_zarr(session, tmp_path, layout):
    source = zarr.create_array(tmp_path / "in", data=A, **layout)
    session.store("a", source)
    session.append("a", source)
    target = zarr.create_array(tmp_path / "out", shape=(100, 12, 30), dtype="f8", **layout)
    session.load("a").read_into(target)
    assert_same(target[...], np.concatenate([A, A], dtype=float))


@pytest.mark.parametrize("order", "CF")
def test_memory_maps(session, tmp_path, order):
    mapped = np.memmap(tmp_path / "a", A.dtype, "w+", shape=SHAPE, order=order)
    session.put(A).read_into(mapped)
    assert (tmp_path / "a").read_bytes() == A.tobytes(order)
    view = np.s_[::-1, 1:, ::2]
    assert_same(session.put(mapped[view].transpose(1, 2, 0)), A[view].transpose(1, 2, 0))
    private = np.memmap(tmp_path / "a", A.dtype, "c", shape=SHAPE, order=order)
    private += 1
    assert_same(session.put(private), A + 1)
    assert_same(private, A + 1)


@pytest.mark.parametrize("error", [OSError("a bad sector"), ConnectionError("the bucket is gone")])
def test_a_source_that_fails_raises_its_own_error_and_changes_nothing(session, error):
    class Failing(Counted):
        def __getitem__(self, key):
            if key.start >= 30:
                raise error
            return self.values[key]

    session.store("a", [1])
    with pytest.raises(type(error)) as raised:
        session.store("a", Failing(A, (1, 1, 1)))
    assert raised.value is error
    session.sync()
    assert_same(session.load("a"), [1])


def test_a_source_too_large_for_the_daemon_is_not_read(session):
    vast = Counted(np.broadcast_to(1.0, (1 << 20, 1 << 12)), (1 << 10, 1 << 12))
    with pytest.raises(ty.OutOfMemoryError):
        session.put(vast)
    assert vast.touches.sum() < 100


def test_slices_that_are_scaled_or_masked_as_netcdf4s_are(session):
    class Variable(Counted):
        set_auto_scale = None

        def __getitem__(self, key):
            return np.ma.masked_equal(self.values[key], -1) * 0.5

    packed = np.arange(5000, dtype=np.int16)
    assert_same(session.put(Variable(packed, (1,))), packed * 0.5)
    packed[-1] = -1
    with pytest.raises(ty.InvalidArgumentError, match="masked elements"):
        session.put(Variable(packed, (1,)))


def test_arrays_that_refuse_dlpack_or_slice_by_label(session):
    class ArrowBools:
        def __dlpack_device__(self):
            raise TypeError("Bit-packed boolean data type not supported by DLPack.")

        __dlpack__ = __dlpack_device__

        def __array__(self, dtype=None, copy=None):
            return np.array([True, False])

    assert_same(session.put(ArrowBools()), [True, False])
    assert_same(session.put(pd.Series(A.ravel(), A.ravel())), A.ravel())
    assert_same(session.put(pd.array([1, None])), [1, np.nan])


def test_a_target_that_cannot_hold_the_values_is_left_alone(session):
    for target, error in [
        (np.zeros(3, np.int8), ty.DTypeError),
        (np.zeros((1, 3)), ty.InvalidArgumentError),
        ([0, 0, 0], ty.DTypeError),
    ]:
        with pytest.raises(error):
            session.put([1, 2, 300]).read_into(target)
        assert not np.any(target)


def test_the_clients_memory_stays_bounded(daemon, tmp_path):
    grown = run_python(f"""
import os, h5py
from harness import status_bytes
session, shape = ty.connect({daemon.tcp!r}), (40, 1 << 20)
dataset = h5py.File("{tmp_path}/a.h5", "w").create_dataset("a", shape, "f8", fillvalue=3)
mapped = np.memmap("{tmp_path}/a", "f8", "w+", shape=shape)
os.unlink(mapped.filename)
before = status_bytes(os.getpid(), "VmHWM")
session.put(dataset).read_into(mapped)
assert session.put(mapped).mean() == 3
print(status_bytes(os.getpid(), "VmHWM") - before)
""")
    assert int(grown) < 160 << 20, "the array takes 320 MiB"
