"""Chains of ops take one pass and no temporaries. The memory limit shows it."""

import contextlib

import numpy as np
import pytest

import tensoryard as ty
from harness import Daemon, assert_same, sample

MIB = 1 << 20


@pytest.fixture(scope="module")
def tight_daemon():
    """It has room for 64 MiB, and 1% more."""
    with Daemon(f"--memory-limit={int(64.64 * MIB)}") as daemon:
        yield daemon


@pytest.fixture
def tight(tight_daemon):
    with ty.connect(tight_daemon.unix) as session:
        yield session


PROGRAMS = """
xp.linalg.vector_norm(x); xp.linalg.vector_norm(x, axis=0); xp.linalg.vector_norm(x, axis=1, ord=3)
xp.var(x); xp.std(x, axis=0); xp.var(x, axis=1); xp.argmax(x); xp.argmin(x.T, axis=1)
xp.vecdot(x, x)
xp.sum(x[:, 1:]); xp.count_nonzero(x > 0.5); xp.mean(abs(x - x[0]), axis=0); xp.any(xp.exp(x) > 3)
"""


@pytest.mark.parametrize("program", PROGRAMS.strip().replace("\n", "; ").split("; "))
@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
def test_a_reduction_takes_a_hundredth_of_its_operand_at_most(tight, program, dtype):
    x = ty.random.uniform((4096, 16384 // dtype.itemsize), seed=0, dtype=dtype)
    expected = eval(program, {"xp": np, "x": x.numpy().astype(np.float64)})
    np.testing.assert_allclose(eval(program, {"xp": ty, "x": x}), expected, rtol=1e-6)


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize("shape", [(100_003,), (300, 131), (9000, 3)], ids=str)
def test_a_multiple_is_rounded_before_it_is_added(session, dtype, shape):
    def steps(x, y, alpha):
        multiple = alpha * x
        return [
            y + alpha * x, x * alpha + y, y - alpha * x, alpha * x - y, x + alpha * x,
            y[0] + alpha / 3 * x, y[..., :1] - alpha * x, y + y[..., :1] * x,
            (y + multiple) / multiple,
            (alpha * y + alpha * x) * 3 + x[::-1] * 0.1, (y.T + 0.3 * x.T).T,
        ]  # fmt: skip

    operands = sample(dtype, shape), sample(dtype, shape, 1), dtype.type(0.7)
    for ours, theirs in zip(ty.compile(steps)(*operands), steps(*operands), strict=True):
        assert_same(ours, theirs)


def test_all_pairs_by_broadcasting_need_no_cube(tight):
    x, y = sample(ty.float32, (700, 128)), sample(ty.float32, (600, 128), 1)
    a, b = tight.put(x), tight.put(y)
    expected = np.stack([((row - y.astype(float)) ** 2).sum(-1) for row in x])
    for _ in range(2):  # The first round also asks the daemon about each op.
        np.testing.assert_allclose(ty.sum((a[:, None] - b) ** 2, axis=-1), expected, rtol=1e-6)


@pytest.mark.parametrize("shape", [(1, 5000), (5000, 1), (1, 1)], ids=str)
def test_gemv_does_not_copy_a_broadcast_matrix(tight, shape):
    line, x = sample(ty.float64, shape), sample(ty.float64, 5000, 1)
    a = ty.broadcast_to(tight.put(line), (5000, 5000))
    np.testing.assert_allclose(a @ x, np.broadcast_to(line, a.shape) @ x, atol=1e-11)


def test_a_stacked_product_does_not_copy_vectors_that_repeat(tight):
    x, y = (sample(ty.float32, (300, 512), seed) for seed in range(2))
    a, b = ty.broadcast_arrays(tight.put(x)[:, None, None], tight.put(y)[None, :, None])
    np.testing.assert_allclose((a @ b.mT)[..., 0, 0], x @ y.T, atol=1e-3)
    rows, w = ty.broadcast_to(tight.put(x[0]), (30_000, 2, 1, 512)), tight.put(y[:4].T.copy())
    for matrices in (w, ty.broadcast_to(w, (30_000, 1, 512, 4))):
        np.testing.assert_allclose((rows @ matrices)[-1, -1, 0], y[:4] @ x[0], atol=1e-3)


def test_an_update_that_runs_short_of_memory_is_never_applied_twice(tmp_path):
    def zeros(session, shape, dtype):
        return ty.broadcast_to(session.put(np.zeros(1, dtype)), shape) + 0

    width = 2 * MIB // 8
    with (
        Daemon("--memory-limit=64MiB", f"--data-dir={tmp_path}", "--device=cpu") as daemon,
        ty.connect(daemon.unix) as session,
        ty.connect(daemon.unix) as rival,
    ):
        session.store("ones", np.ones((24, width)))
        ones = session.load("ones")
        # The first time that an op is used, the client waits for the daemon, and so nothing fuses.
        for _ in range(3):
            a = zeros(session, (25, width), np.float64)
            session.sync()
            # The rival keeps 2 MiB, and its op holds 9 MiB more until it ends.
            kept, held = (zeros(rival, (mib * MIB // 4,), np.float32) for mib in (2, 9))
            total = ty.sum(ty.sin(rival.put(np.ones((200, 1), np.float32)) + held))
            del held
            with contextlib.suppress(TimeoutError):
                rival.sync(timeout=0.02)
            # The update may be refused, but must not be wrong.
            with contextlib.suppress(MemoryError):
                a[1:] += ones
                assert a[:, 0].tolist() == [0] + [1] * 24
            with contextlib.suppress(MemoryError):
                rival.sync()
            del a, kept, total


def test_a_chain_writes_straight_into_an_assignment(tight):
    x, target = (ty.random.uniform((2048, 4096), seed=i, dtype=ty.float32) for i in range(2))
    values, expected = x.numpy(), target.numpy().copy()
    target[1:, :-1] = (x[1:, 1:] + x[:-1, 1:]) * 0.5
    expected[1:, :-1] = (values[1:, 1:] + values[:-1, 1:]) * 0.5
    assert_same(target, expected)


@pytest.mark.sanitized
@pytest.mark.parametrize("shape", [(9000,), (150, 170), (40, 41, 42)])
def test_a_stencil_keeps_the_border_and_reads_the_old_values(session, shape):
    host = np.random.default_rng(0).standard_normal(shape)
    inside, before = (slice(1, -2),) * len(shape), (slice(0, -3),) * len(shape)
    by_rows, by_columns = session.put(host), session.put(np.asfortranarray(host))
    for x in (by_rows, by_columns, host):
        x[inside] = x[inside] * 2 + x[before]
        x[inside] += x[before]
    np.testing.assert_array_equal(by_rows, host)
    np.testing.assert_array_equal(by_columns, host)


def test_an_assignment_reads_its_own_target_as_it_was(session):
    x = sample(ty.float64, 100_000)
    a = session.put(x)
    for _ in range(3):
        a[1:] = a[:-1] * 2 + a[1:]
        x[1:] = x[:-1] * 2 + x[1:]
    assert_same(a, x)


UPDATES = [
    "a[1:] += 2 * a[1:]",
    "a[:, 3:-3:2] = xp.where(a[:, 3:-3:2] > 0, a[:, 3:-3:2], -1)",
    "a[::-1] = a * 3",
    "a[:100] += a[100:200]",
    "a[:100] += a[99:199]",
    "a[:, :150] -= a[:, 150:]",
    "a[5:, 5:] -= a[5:, 5:6] * a[5:6, 5:]",
    "a[...] = a - a[7, 7]",
    "a[...] = a + a.T",
    "a[20:] = xp.astype(a[20:], xp.float32) * 2",
]


@pytest.mark.sanitized
@pytest.mark.parametrize("daemon_name", ["daemon", "low_daemon", "gpu_daemon"])
@pytest.mark.parametrize("update", UPDATES)
def test_an_update_of_a_part_reads_the_old_values(request, daemon_name, update):
    x = np.round(sample(ty.float64, (300, 300)) * 3)
    with ty.connect(request.getfixturevalue(daemon_name).unix) as session:
        a = session.put(x) * 1
        for is_shared in (False, False, True):
            kept = (ty.asarray(a, copy=True), x.copy()) if is_shared else None
            exec(update, {"a": a, "xp": ty})
            exec(update, {"a": x, "xp": np})
            assert_same(a, x)
        assert_same(*kept)


def test_an_update_of_a_part_needs_no_temporary(tight):
    # The first time that an op is used, the client waits for the daemon, and so nothing fuses.
    for side in (8, 2890):
        a = tight.put(np.ones((side, side)))
        a[1:, 1:] -= 3 * a[1:, 1:2] * a[1:2, 1:]
        a[: side // 2] += a[side // 2 :]
        assert a[[0, 1, -1], -1].tolist() == [-1, -4, -2]


@pytest.mark.sanitized
def test_comparisons_across_signs_fit_in_a_pass(session):
    x, y = sample(ty.int64, 16_384), sample(ty.uint64, 16_384, 1)
    a, u = session.put(x), session.put(y)
    for _ in range(2):
        assert_same(a * (a < u) + a < u, x * (x < y) + x < y)


def test_eig_takes_its_workspace_from_the_budget(tight):
    with pytest.raises(MemoryError, match="eigh: "):
        ty.linalg.eigh(ty.eye(1500)).eigenvalues.numpy()
    assert_same(ty.linalg.eigvalsh(ty.eye(1500)), np.ones(1500))
