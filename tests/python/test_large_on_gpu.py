"""Arrays of over 2**31 elements on a real GPU, whose kernels then need 64-bit indices."""

import numpy as np
import pytest

import tensoryard as ty
from harness import Daemon, assert_same, with_real_gpu

pytestmark = pytest.mark.slow

PERIOD = 251
ROWS, COLUMNS = 10_007, 1024 * PERIOD
COUNT = ROWS * COLUMNS
LINE = (np.arange(COLUMNS) % PERIOD).astype(np.uint8)


@pytest.fixture(scope="module")
def x():
    """Each row is LINE, except that the last element is 255."""
    with Daemon(env=with_real_gpu()) as daemon, ty.connect(daemon.unix) as session:
        if session.stats()["memory"].get("cuda:0", {"limit_bytes": 0})["limit_bytes"] < 36 << 30:
            pytest.skip("needs a GPU with 40 GiB")
        x = ty.tile(session.put(LINE), (ROWS, 1))
        x[-1, -1] = 255
        yield x


def test_elementwise_ops_and_assignments(x):
    last = np.append(LINE[:-1], np.uint8(255))
    # The first round is interpreted, and the second is compiled.
    for _ in range(2):
        assert_same((x * 3 + 1)[-1], last * 3 + 1)
        assert_same((x[::-1, 1:] ^ x[:, :-1])[0], last[1:] ^ LINE[:-1])
        y = x + 0
        y[1:, ::2] = x[:-1, 1::2] // 2
        assert_same(y[-1, ::2], LINE[1::2] // 2)


def test_reductions_and_running_totals(x):
    total = int(LINE.sum()) * ROWS + 255 - int(LINE[-1])
    assert int(ty.sum(x)) == total
    assert int(ty.argmax(x)) == COUNT - 1
    assert int(ty.sum(x[:, 1:] > 250)) == 1
    assert_same(ty.min(x, axis=0), LINE)
    assert_same(ty.max(x, axis=1)[-2:], np.array([250, 255], np.uint8))
    assert int(ty.cumulative_sum(ty.reshape(x, (-1,)), dtype=ty.uint32)[-1]) == total % 2**32


def test_copies_picks_and_masks(x):
    flat = ty.reshape(x, (-1,))
    assert int(ty.blas.copy(x.T)[-1, -1]) == int(ty.flip(flat).copy()[0]) == 255
    assert flat[np.array([-1, 2**31 + 5])].tolist() == [255, (2**31 + 5) % PERIOD]
    assert ty.nonzero(flat == 255)[0].tolist() == [COUNT - 1]
    assert int(ty.sum(flat[flat > 0] == 255)) == 1
    assert ty.take(x, np.arange(ROWS)[::-1], axis=0)[0, -1].item() == 255
