"""One session's shortage of memory must not hold up the others."""

import contextlib

import numpy as np
import pytest

import tensoryard as ty
from harness import Daemon, eventually


@contextlib.contextmanager
def three_tenants(tmp_path, *flags):
    """The first is running a product that would take minutes."""
    tokens = tmp_path / "tokens"
    tokens.write_text("".join(f"{name} token-of-{name}-0123456789\n" for name in "abc"))
    flags = [f"--token-file={tokens}", "--device=cpu", "--threads=2", *flags]
    with Daemon(*flags) as daemon, contextlib.ExitStack() as stack:
        a, b, c = (
            stack.enter_context(ty.connect(daemon.tcp, f"token-of-{name}-0123456789"))
            for name in "abc"
        )
        endless = ty.linalg.matrix_power(a.put(np.eye(3000, dtype=np.int64)), 2**62)
        eventually(lambda: a.stats()["memory"]["cpu"]["used_bytes"] > 1.5 * endless.nbytes)
        yield a, b, c
        assert a.stats()["queued_commands"] > 0


def assert_computes(session):
    total = ty.sum(session.put(np.ones(1 << 20, np.float32)))
    session.sync(timeout=10)
    assert float(total) == 1 << 20


def test_a_tenant_over_its_quota_fails_without_waiting_for_others(tmp_path):
    with three_tenants(tmp_path, "--quota=b=16MiB") as (_, b, c):
        held = b.put(np.ones(10_000_000, np.int8))
        more = held + 1
        with pytest.raises(MemoryError, match="quota"):
            b.sync(timeout=10)
        del more
        assert_computes(c)


def test_a_step_that_waits_for_memory_lets_others_pass(tmp_path):
    with three_tenants(tmp_path, "--memory-limit=400MiB") as (_, b, c):
        waiting = ty.ones(300 << 20, dtype=ty.int8, device=b.devices[0]) + 1
        with pytest.raises(TimeoutError):
            b.sync(timeout=0.3)
        for _ in range(5):
            assert_computes(c)
        b.cancel()
        with pytest.raises(ty.CancelledError):
            waiting.numpy()
