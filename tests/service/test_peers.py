"""Copies from one daemon to another."""

import contextlib

import numpy as np
import pytest

import tensoryard as ty
from harness import Daemon, assert_same, eventually, sample, serve, used_bytes
from raw_client import Code, RawClient, fails
from tensoryard._dtypes import TensorType

MATRIX = sample(ty.float32, (1500, 700))


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """A source, and a daemon that may copy from its TCP address. Only the latter knows bob."""
    folder = tmp_path_factory.mktemp("peers")
    (folder / "source").write_text("ann token-of-ann\ncat token-of-cat\n")
    (folder / "target").write_text("ann token-of-ann\ncat token-of-cat\nbob token-of-bob\n")
    with (
        Daemon(f"--token-file={folder}/source") as source,
        Daemon(f"--token-file={folder}/target", f"--peer={source.tcp}") as target,
        ty.connect(source.tcp, "token-of-ann") as session,
    ):
        session.store({"matrix": session.put(MATRIX).T, "empty": np.ones((0, 3), np.int8)})
        yield source, target


def pull(daemon, peer, like, token="token-of-ann", timeout=30, **source):
    target = {"name": "copy", "type": TensorType(like.dtype, like.shape).to_wire()}
    with contextlib.closing(RawClient(daemon.unix, token)) as client:
        client._options["timeout"] = timeout
        client.Pull(target=target, peer=peer, source=source)


@pytest.mark.parametrize(
    ("name", "expected"), [("matrix", MATRIX.T), ("empty", np.ones((0, 3), np.int8))]
)
def test_a_listed_peer_is_copied_from(pair, name, expected):
    source, target = pair
    with ty.connect(target.tcp, "token-of-ann") as session:
        before = session.stats()["bytes_pulled"]
        pull(target, source.tcp, expected, name=name)
        assert session.stats()["bytes_pulled"] - before == expected.nbytes
        assert_same(session.load("copy"), expected)
        session.delete("copy")


def test_only_with_the_callers_own_rights_and_only_as_listed(pair):
    source, target = pair
    with fails(Code.NOT_FOUND, "matrix"):
        pull(target, source.tcp, MATRIX.T, "token-of-cat", name="matrix")
    with fails(Code.UNAUTHENTICATED, "copying from"):
        pull(target, source.tcp, MATRIX.T, "token-of-bob", name="matrix")
    with fails(Code.FAILED_PRECONDITION, "is not a --peer"):
        pull(target, source.unix, MATRIX.T, name="matrix")
    with fails(Code.FAILED_PRECONDITION, "is not a --peer"):
        pull(source, target.tcp, MATRIX.T, name="matrix")


def test_a_copy_that_fails_or_is_given_up_leaves_nothing(pair):
    source, target = pair
    with fails(Code.INVALID_ARGUMENT, "the source is float32"):
        pull(target, source.tcp, MATRIX, name="matrix")
    with fails(Code.INVALID_ARGUMENT, "only for Download"):
        pull(target, source.tcp, MATRIX.T, name="matrix", plain_numbers=True)
    with ty.connect(source.tcp, "token-of-ann") as session, fails(Code.DEADLINE_EXCEEDED, ""):
        never = {"id": session._connection.id, "after": 99}
        pull(target, source.tcp, MATRIX, timeout=0.3, session=never, handle=1)
    with ty.connect(target.tcp, "token-of-ann") as session:
        eventually(lambda: used_bytes(session) == 0)
        assert session.list() == []


def test_a_peer_that_is_down_is_named(tmp_path):
    absent = f"unix:{tmp_path}/absent"
    with Daemon(f"--peer={absent}") as daemon, fails(Code.UNAVAILABLE, "absent"):
        pull(daemon, absent, MATRIX, name="matrix")


def test_tokens_do_not_cross_a_network_in_the_clear():
    result = serve("--peer=0.0.0.0:7433")
    assert result.returncode == 2
    assert "needs --peer-ca" in result.stderr
