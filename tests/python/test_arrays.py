"""Getting arrays in and out."""

import asyncio
import copy
import pickle

import numpy as np
import pytest

import tensoryard as ty
from harness import (
    DTYPES,
    Daemon,
    assert_same,
    eventually,
    run_python,
    sample,
    status_bytes,
    used_bytes,
)


@pytest.fixture(params=["tcp", "unix"])
def either(request, daemon):
    with ty.connect(getattr(daemon, request.param)) as session:
        yield session


def read_only(x):
    x = x.view()
    x.flags.writeable = False
    return x


LAYOUTS = {
    "dense": lambda x: x,
    "fortran": np.asfortranarray,
    "permuted": lambda x: x.transpose(1, 2, 0),
    "reversed": lambda x: x[::-1, ::2, ::-1],
    "broadcast": lambda x: np.broadcast_to(x[0, :, :1], x.shape),
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder()),
    "unaligned": lambda x: np.frombuffer(b"0" + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    "read-only": read_only,
}


@pytest.mark.parametrize(
    "shape", [(2, 3, 4), (3, 200, 101), (2, 1001, 1100)], ids=["inline", "streamed", "shared"]
)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_put_takes_any_layout(either, layout, shape):
    x = LAYOUTS[layout](np.arange(np.prod(shape), dtype=np.float64).reshape(shape))
    back = either.put(x).numpy()
    assert back.flags.writeable
    assert back.flags.aligned
    assert_same(back, x.astype(np.float64))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_goes_up_and_comes_back(either, dtype):
    for shape in [(), (0,), (2, 0), (5,), ((9 << 20) // dtype.itemsize // 1000, 1000)]:
        x = np.resize(sample(dtype, (997,)), shape)
        assert_same(either.put(x), x)
        assert_same(either.put(Foreign(either.put(x))), x)


def test_numpy_reads_and_writes_through_dlpack(session):
    x = sample(ty.complex64, (3, 4)).T
    assert_same(np.from_dlpack(ty.from_dlpack(Foreign(x))), x)


class Foreign:
    """Another library's tensor, which speaks only DLPack."""

    def __init__(self, array):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = array.__dlpack_device__


def test_an_array_may_be_reused_once_put_returns(either):
    for size in (10, 1 << 18, 1 << 22):
        x = np.ones(size, np.float32)
        array = either.put(x)
        x[:] = 2
        assert (array.numpy() == 1).all()


def test_a_large_transfer_raises_the_daemons_error(either):
    with pytest.raises(MemoryError, match="needs 2 GiB"):
        either.put(np.broadcast_to(np.uint8(1), (2**31,)))
    with pytest.raises(ty.linalg.LinAlgError):
        ty.linalg.svd(either.put(np.full((2000, 1), np.nan))).U.numpy()
    either.sync()


def test_put_refuses_what_it_cannot_hold(session):
    for value in (["a"], [None], np.ones(1, np.longdouble), np.array(["2026"], "M8[Y]")):
        with pytest.raises(ty.DTypeError, match="has no dtype"):
            session.put(value)
    with pytest.raises(ValueError, match="mask"):
        session.put(np.ma.array([1, 2], mask=[True, False]))
    with pytest.raises(ValueError, match="no device 'tpu'"):
        session.put(1, device="tpu")
    session.sync()


def test_python_scalars_and_numpy_arrays_are_operands(session):
    for dtype, scalar, expected in [
        (ty.int8, 1, ty.int8),
        (ty.int8, 1.5, ty.float64),
        (ty.bfloat16, 1.5, ty.bfloat16),
        (ty.float32, 1j, ty.complex64),
        (ty.float32, np.float64(1), ty.float64),
    ]:
        assert_same(
            scalar - session.put(np.array([2], dtype)), np.array([scalar - 2]).astype(expected)
        )
    product = np.eye(2) @ session.put([1.0, 2.0]) + np.ones(2)
    assert isinstance(product, ty.Array)
    assert product.numpy().tolist() == [2, 3]


def test_arrays_behave_as_python_objects(session):
    a = session.put([[1, 2], [3, 4]], device="cpu")
    assert (len(a), a.ndim, a.size, a.nbytes) == (2, 2, 4, 32)
    assert [int(x) for x in a.mT[0]] == [1, 3]
    assert (float(a[1, 0]), complex(a[0, 0]), bool(a[0, 0]), "abc"[a[0, 1]]) == (3.0, 1, True, "c")
    assert repr(a) == "Array([[1, 2],\n       [3, 4]], device='cpu')"
    assert {a.device, a[0].device, a.to_device("cpu").device} == {ty.Device(session, "cpu")}
    assert_same(np.asarray(copy.deepcopy(a), np.float32), np.array([[1, 2], [3, 4]], np.float32))
    with pytest.raises(ValueError, match="not a single value"):
        float(a)
    with pytest.raises(TypeError, match="belongs to its session"):
        pickle.dumps(a)
    assert_same(a == 2, [[False, True], [False, False]])
    assert a != "auto"


def test_a_collected_array_frees_its_memory_without_another_call(daemon, session):
    with ty.connect(daemon.tcp) as watcher:
        a = session.put(np.ones(1 << 20))
        view = a[:1]
        session.sync()
        del a
        assert view.item() == 1
        assert used_bytes(watcher) >= 8 << 20
        del view
        session.sync()
        b = session.put(np.ones(1 << 20))
        del b
        eventually(lambda: used_bytes(watcher) == 0)


def test_numpy_async_does_not_block_the_loop(session):
    async def main():
        small, large = np.arange(3), np.arange(1 << 20)
        slow = ty.linalg.svdvals(session.put(np.eye(1200) + 1))
        waiting = asyncio.create_task(slow.numpy_async())
        abandoned = asyncio.create_task(slow.numpy_async())
        await asyncio.sleep(0)
        assert not waiting.done()
        abandoned.cancel()
        blob = ty.compress(session.put(large))
        results = await asyncio.gather(
            waiting, session.put(small).numpy_async(), ty.decompress(blob).numpy_async()
        )
        assert results[0][0] == pytest.approx(1201)
        assert_same(results[1], small)
        assert_same(results[2], large)
        with pytest.raises(ty.linalg.LinAlgError):
            await ty.linalg.svdvals(session.put([[np.inf]])).numpy_async()

    asyncio.run(main())


MEASURE_PEAKS = """
import os
from harness import status_bytes
with ty.connect(os.environ["ADDRESS"]) as session:
    session.sync()
    before = status_bytes("self", "VmRSS")
    x = np.ones((8192, 8192), ">f8")[:, ::-1]
    a = session.put(x)
    del x
    for view in (a, a.T):
        view.numpy()
    print(status_bytes("self", "VmHWM") - before)
"""


READ_SLOWLY = """
import os, time
from harness import status_bytes
from tensoryard._transport import _wire
find_field = _wire.find_field
_wire.find_field = lambda *arguments: time.sleep(0.002) or find_field(*arguments)
with ty.connect(os.environ["ADDRESS"]) as session:
    a = ty.reshape(ty.broadcast_to(session.put(np.uint8(1)), (1 << 29,)), -1)
    session.sync()
    before = status_bytes("self", "VmRSS")
    a.numpy()
    print(status_bytes("self", "VmHWM") - before)
"""


def test_a_slow_reader_buffers_at_most_64_mib(daemon):
    assert 500 << 20 < int(run_python(READ_SLOWLY, ADDRESS=daemon.tcp)) <= (512 + 64) << 20


@pytest.mark.parametrize("transport", ["tcp", "unix"])
def test_a_transfer_needs_at_most_64_mib_besides_its_array(transport):
    with Daemon("--device=cpu") as daemon:
        before = status_bytes(daemon.process.pid, "VmRSS")
        client_peak = int(run_python(MEASURE_PEAKS, ADDRESS=getattr(daemon, transport)))
        daemon_peak = status_bytes(daemon.process.pid, "VmHWM") - before
    assert 500 << 20 < client_peak <= (512 + 64) << 20
    assert 500 << 20 < daemon_peak <= (512 + 64) << 20
