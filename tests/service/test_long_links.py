"""Flow-control windows that depend on the link's delay."""

import socket
import struct
import subprocess
import time

import numpy as np
import pytest

import tensoryard as ty
from delaying_proxy import DelayingProxy
from harness import Daemon, assert_same, run_python, sample, status_bytes
from tensoryard._transport import _channel

MIB = 1 << 20
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
INITIAL_WINDOW_SIZE = 4


@pytest.fixture
def far():
    with Daemon("--device=cpu") as daemon, DelayingProxy(daemon.tcp, delay=0.02) as proxy:
        yield daemon, proxy.address


def connect_socket(address):
    return socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), timeout=20)


def opening(window):
    return PREFACE + struct.pack(">xHBxIHI", 6, 4, 0, INITIAL_WINDOW_SIZE, window)


def daemons_window(connection):
    header = connection.recv(9, socket.MSG_WAITALL)
    settings = connection.makefile("rb").read(int.from_bytes(header[:3], "big"))
    return dict(struct.iter_unpack(">HI", settings))[INITIAL_WINDOW_SIZE]


@pytest.mark.sanitized
@pytest.mark.parametrize(
    ("sent", "window"),
    [
        (opening(_channel.NARROW_WINDOW), 4 * MIB),
        (opening(_channel._WIDE_WINDOW), _channel._WIDE_WINDOW),
        (opening(2**31 - 1), _channel._WIDE_WINDOW),
        (opening(_channel._WIDE_WINDOW)[:-1], 4 * MIB),
        (PREFACE, 4 * MIB),
        (b"", 4 * MIB),
    ],
    ids=["narrow", "wide", "widest", "cut", "preface", "silent"],
)
def test_the_daemon_answers_a_wide_window_in_kind(daemon, sent, window):
    with connect_socket(daemon.tcp) as connection:
        connection.sendall(sent)
        assert daemons_window(connection) == window


def test_a_long_link_gets_the_wide_window_once_it_is_worth_it(far):
    _, address = far
    x = sample(ty.float64, 4 * MIB)
    with ty.connect(address) as session:
        channel = session._connection.channel
        assert channel.for_transfer(MIB) is channel
        assert_same(session.put(x).numpy(), x)
        assert channel.for_transfer(MIB) is not channel


def test_a_second_connection_that_reaches_another_daemon_is_not_used(far):
    _, address = far
    x = sample(ty.float64, 4 * MIB)
    with ty.connect(address) as session:
        time.sleep(1)
        with Daemon("--device=cpu") as other:
            session._connection.channel.address = other.tcp
            assert_same(session.put(x).numpy(), x)


TRANSFER = """
import os, time
from harness import status_bytes
from tensoryard._transport import _wire
find_field = _wire.find_field
with ty.connect(os.environ["ADDRESS"]) as session:
    session.sync()
    before = status_bytes("self", "VmRSS")
    a = session.put(np.ones(1 << 29, np.uint8))
    a.numpy()
    _wire.find_field = lambda *arguments: time.sleep(0.004) or find_field(*arguments)
    a.numpy()
    print(status_bytes("self", "VmHWM") - before)
"""


def test_a_transfer_over_a_long_link_needs_at_most_64_mib_besides_its_array(far):
    daemon, address = far
    before = status_bytes(daemon.process.pid, "VmRSS")
    assert 500 * MIB < int(run_python(TRANSFER, ADDRESS=address)) <= (512 + 64) * MIB
    assert 500 * MIB < status_bytes(daemon.process.pid, "VmHWM") - before <= (512 + 64) * MIB


def test_the_cli_and_its_slow_reader_need_at_most_64_mib(far):
    daemon, address = far
    x = np.arange(64 * MIB)
    command = ["tensoryard", "--server", address]
    before = status_bytes(daemon.process.pid, "VmRSS")
    raw = ["--dtype=int64", f"--shape={len(x)}"]
    subprocess.run([*command, "put", "x", "-", *raw], input=x.data.cast("B"), check=True)
    assert status_bytes(daemon.process.pid, "VmHWM") - before <= (512 + 64) * MIB

    with subprocess.Popen([*command, "get", "x", "-o", "-"], stdout=subprocess.PIPE) as process:
        np.lib.format.read_magic(process.stdout)
        np.lib.format.read_array_header_1_0(process.stdout)
        for part in np.split(x, 256):
            peak = status_bytes(process.pid, "VmHWM") - status_bytes(process.pid, "RssFile")
            assert process.stdout.read(part.nbytes) == part.tobytes()
            time.sleep(0.004)
    assert process.returncode == 0
    assert peak <= 64 * MIB
