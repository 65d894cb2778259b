"""Indexing by masks waits for the daemon only as often as a count is needed."""

import numpy as np
import pytest

import tensoryard as ty
import tensoryard.numpy as tnp
from harness import assert_same, sample

HOST = sample(ty.float64, (30, 20, 4))
MASK_KINDS = {
    "NumPy's": np.asarray,
    "ours": tnp.asarray,
    "a view": lambda mask: tnp.asarray(mask[::-1].copy())[::-1],
}


def split(x, rows, columns):
    return [x[rows], x[rows, 1], x[:, 0, 0][rows], x[rows, ::2, None]]


def bounce(x, rows, columns):
    x[rows, 1] *= -1
    x[rows] += x[rows][::-1]
    return [x]


def clear(x, rows, columns):
    x[rows] = 1
    x[:, columns] = 2
    x[rows, :, 3] = 3
    x[1:, ::-1][:, columns, None, :2] = 4
    return [x]


def cross(x, rows, columns):
    return [x[rows][:, columns], x[:, columns][rows]]


@pytest.mark.parametrize("share", [0, 0.4, 1])
@pytest.mark.parametrize("kind", MASK_KINDS)
@pytest.mark.parametrize(("work", "counts"), [(split, 1), (bounce, 1), (clear, 0), (cross, 2)])
def test_a_mask_is_counted_at_most_once(session, round_trips, work, counts, kind, share):
    rng = np.random.default_rng(0)
    # The first turn also asks the daemon about each op.
    for _ in range(2):
        masks = [rng.random(extent) < share for extent in HOST.shape[:2]]
        operands = [tnp.asarray(HOST), *map(MASK_KINDS[kind], masks)]
        round_trips.clear()
        found = work(*operands)
        waits = len(round_trips)
        for ours, expected in zip(found, work(HOST.copy(), *masks), strict=True):
            assert_same(ours.numpy(), expected)
    assert waits == (0 if kind == "NumPy's" else counts)


@pytest.mark.parametrize("kind", ["ours", "a view"])
def test_a_mask_that_changes_is_counted_again(session, kind):
    x, mask = tnp.asarray(HOST), MASK_KINDS[kind](np.zeros(30, bool))
    for count in range(1, 4):
        mask[count] = True
        assert_same(x[mask].numpy(), HOST[1 : count + 1])
        assert_same(x[:, 0, 0][mask].numpy(), HOST[1 : count + 1, 0, 0])


def test_masks_that_do_not_fit_together_raise_before_the_write(session):
    x = tnp.asarray(HOST)
    with pytest.raises((IndexError, ValueError), match="broadcast"):
        x[tnp.arange(30) < 3, tnp.arange(20) < 2] = 0
    assert_same(x.numpy(), HOST)
