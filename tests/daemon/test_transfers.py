import contextlib
import os
import queue
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensoryard as ty
from harness import Daemon, assert_same, eventually, sample, used_bytes
from raw_client import Code, RawClient, assert_error, collect, declare, fails, op, type_of


@pytest.fixture(scope="module")
def shared_daemon():
    with Daemon("--memory-limit=1GiB", "--stall-timeout=3") as daemon:
        yield daemon


def target(stream, handle=1):
    return {"target": {"session": stream.point, "handle": handle}}


@contextlib.contextmanager
def unfinished(method, *requests):
    """An upload call whose client sends these and then goes quiet."""
    pending = queue.SimpleQueue()
    for request in requests:
        pending.put(request)
    try:
        yield lambda: method(iter(pending.get, None))
    finally:
        pending.put(None)


@pytest.mark.parametrize("name_length", [1, 2, 3, 5, 200])
@pytest.mark.sanitized
def test_bytes_may_be_cut_anywhere_behind_any_header(raw, name_length):
    x, name = sample(ty.complex128, (4, 5)), "n" * name_length
    data = x.tobytes()
    first = {"target": {"name": name, "type": type_of(x)}, "data": data[:3]}
    stored = raw.Upload([first, {}, {"data": data[3:101]}, {"data": data[101:]}]).stored
    assert (stored.name, list(stored.type.shape)) == (name, [4, 5])
    assert_same(collect(raw.Download(name=name))[name], x)


def test_an_op_waits_for_its_upload(raw):
    stream = raw.open()
    stream.send(declare(1, [3]), op("add", [1, 1], [2]))
    download = raw.Download(session=stream.point, handle=2, plain_numbers=True)
    raw.Upload([{**target(stream), "data": b"\1\2\3"}])
    assert [list(chunk.values) for chunk in download] == [[2, 4, 6]]


@pytest.mark.parametrize(("data", "words"), [(b"12", "too short"), (b"1234", "too long")])
@pytest.mark.sanitized
def test_an_upload_of_the_wrong_length_fails_its_handle_and_keeps_a_name(raw, session, data, words):
    stream = raw.open()
    stream.send(declare(1, [3]))
    with fails(Code.INVALID_ARGUMENT, words):
        raw.Upload([{**target(stream), "data": data}])
    assert_error(stream.read(1), Code.INVALID_ARGUMENT, words)

    session.store("kept", [7])
    with fails(Code.INVALID_ARGUMENT, words):
        raw.Upload(
            [{"target": {"name": "kept", "type": type_of(np.zeros(3, np.uint8))}, "data": data}]
        )
    assert session.load("kept").item() == 7


def test_an_upload_over_the_limit_is_refused_before_its_bytes(raw):
    stream = raw.open()
    stream.send(declare(1, [2**31]))
    with (
        unfinished(raw.Upload, target(stream)) as call,
        fails(Code.RESOURCE_EXHAUSTED, "needs 2 GiB on cpu"),
    ):
        call()
    assert_error(stream.read(1), Code.RESOURCE_EXHAUSTED, "memory limit is 1 GiB")


def test_an_upload_needs_a_declared_target(raw):
    with fails(Code.INVALID_ARGUMENT, "must have a target"):
        raw.Upload([{"data": b"1"}])
    with fails(Code.NOT_FOUND, "awaits no upload"):
        raw.Upload([target(raw.open())])
    with fails(Code.INVALID_ARGUMENT, "needs a name, or a handle"):
        list(raw.Download(handle=1))


def test_uploads_that_stall_or_never_begin_fail_and_free_their_memory(raw, session):
    stream = raw.open()
    stream.send(declare(1, [1 << 20]), declare(2, [1 << 20]))
    with (
        unfinished(raw.Upload, {**target(stream), "data": b"1"}) as call,
        fails(Code.DEADLINE_EXCEEDED, "stalled"),
    ):
        call()
    assert_error(stream.read(1), Code.DEADLINE_EXCEEDED, "stalled")
    assert_error(stream.read(2), Code.DEADLINE_EXCEEDED, "never came")
    eventually(lambda: used_bytes(session) == 0)


def test_a_download_that_nobody_reads_lets_go_of_its_tensor(raw, session):
    session.store("big", np.zeros(200 << 20, np.uint8))
    download = raw.Download(name="big")
    next(download)
    session.delete("big")
    assert used_bytes(session) >= 200 << 20
    eventually(lambda: used_bytes(session) == 0)
    download.cancel()


@contextlib.contextmanager
def window(method, **fields):
    """Starts a shared transfer. Gives the call's future, the socket and the window's file."""
    mailbox = {"name": os.urandom(16), "proof": os.urandom(16)}
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener,
        ThreadPoolExecutor() as pool,
    ):
        listener.bind(f"\0tensoryard-window-{mailbox['name'].hex()}")
        listener.listen()
        call = pool.submit(method, mailbox=mailbox, **fields)
        with listener.accept()[0] as link:
            greeting, descriptors, _, _ = socket.recv_fds(link, 64, 1)
            assert greeting == mailbox["proof"] + struct.pack("<II", 1 << 20, 4)
            with os.fdopen(descriptors[0], "r+b", buffering=0) as memory:
                yield call, link, memory


def test_a_window_shows_only_its_own_transfer_and_cannot_be_resized(raw, daemon):
    with ty.connect(daemon.unix) as other:
        other.put(np.ones(20 << 20, np.uint8)).numpy()
        other.store("x", np.array([1, 2, 3], np.uint8))
    with window(raw.DownloadShared, source={"name": "x"}) as (call, link, memory):
        assert link.recv(4) == struct.pack("<I", 3)
        assert memory.readall() == b"\1\2\3".ljust(4 << 20, b"\0")
        for size in (0, 1 << 30):
            with pytest.raises(PermissionError):
                memory.truncate(size)
        os.pwrite(memory.fileno(), b"bad", 0)
        link.send(b"\0")
        assert list(call.result().type.shape) == [3]
    assert collect(raw.Download(name="x"))["x"].tolist() == [1, 2, 3]


def test_writing_to_a_window_after_an_upload_changes_no_tensor(raw):
    stream = raw.open()
    stream.send(declare(1, [3]))
    with window(raw.UploadShared, **target(stream)) as (call, link, memory):
        memory.write(b"\1\2\3")
        link.send(struct.pack("<I", 3))
        link.shutdown(socket.SHUT_WR)
        call.result()
        os.pwrite(memory.fileno(), b"bad", 0)
    assert stream.value(1).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("lengths", "code", "words"),
    [
        ([1 << 30], Code.INVALID_ARGUMENT, "a slot holds 1 to 1048576 bytes"),
        ([0], Code.INVALID_ARGUMENT, "got 0"),
        ([2, 2], Code.INVALID_ARGUMENT, "too long"),
        ([2], Code.DEADLINE_EXCEEDED, "stalled"),
    ],
)
@pytest.mark.sanitized
def test_a_misused_window_fails_its_own_upload(raw, lengths, code, words):
    stream = raw.open()
    stream.send(declare(1, [3]))
    with window(raw.UploadShared, **target(stream)) as (call, link, _):
        for length in lengths:
            link.send(struct.pack("<I", length))
        with fails(code, words):
            call.result()
    assert_error(stream.read(1), code, words)


def test_where_a_window_cannot_work_the_stream_still_does(raw, daemon):
    stream = raw.open()
    stream.send(declare(1, [3]))
    request = {**target(stream), "mailbox": {"name": os.urandom(16), "proof": os.urandom(16)}}
    with fails(Code.INVALID_ARGUMENT, "take 16 bytes each"):
        raw.UploadShared(**target(stream), mailbox={"name": b"short"})
    with fails(Code.FAILED_PRECONDITION, "mailbox"):
        raw.UploadShared(**request)
    with (
        contextlib.closing(RawClient(daemon.tcp)) as remote,
        fails(Code.FAILED_PRECONDITION, "Unix socket"),
    ):
        remote.UploadShared(**request)
    raw.Upload([{**target(stream), "data": b"abc"}])


@pytest.mark.parametrize("transport", ["tcp", "unix"])
@pytest.mark.parametrize("download", [False, True])
def test_a_tensor_dropped_straight_after_a_transfer_leaves_its_memory_free(transport, download):
    all_the_memory = np.ones(1 << 17)
    with Daemon("--memory-limit=1MiB") as daemon, ty.connect(getattr(daemon, transport)) as session:
        for _ in range(500):
            tensor = session.put(all_the_memory)
            if download:
                tensor.numpy()
            del tensor
            assert session.put(np.ones(8)).numpy().sum() == 8


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["tcp", "unix"])
def test_three_gibibytes_go_up_and_come_back(transport):
    x = np.arange(3 << 28, dtype=np.uint32)
    with Daemon("--memory-limit=4GiB") as daemon, ty.connect(getattr(daemon, transport)) as session:
        assert np.array_equal(session.put(x).numpy(), x)


@pytest.mark.slow
def test_a_float32_dot_of_half_a_billion_ones_is_exact():
    with ty.local(memory_limit="3GiB") as session:
        ones = ty.reshape(ty.broadcast_to(session.put(np.float32(1)), (2**29,)), (-1,))
        assert float(ty.dot(ones, ones)) == 2**29


def test_an_interrupted_download_leaves_no_connection_behind(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with Daemon() as daemon:
        descriptors = f"/proc/{daemon.process.pid}/fd"
        before = len(os.listdir(descriptors))
        with ty.connect(daemon.tcp) as session:
            large = session.put(np.ones(1 << 22))
            monkeypatch.setattr("tensoryard._transport._wire.find_field", interrupt)
            with pytest.raises(KeyboardInterrupt):
                large.numpy()
        eventually(lambda: len(os.listdir(descriptors)) <= before)
