"""The items of an iteration are arrays, whose values come in blocks and only if they are read."""

import numpy as np
import pytest

import tensoryard as ty
from harness import assert_same, sample, used_bytes


@pytest.mark.parametrize("order", [iter, reversed, list])
def test_elements_are_read_in_blocks(session, round_trips, order):
    x = sample(ty.float64, (20_000,))
    a = session.put(x)
    assert [float(each) for each in order(a)] == list(order(x))
    assert len(round_trips) <= 4


def test_rows_and_their_elements_are_read_in_blocks(session, round_trips):
    x = sample(ty.int32, (300, 40))
    assert_same([row.numpy() for row in session.put(x)], x)
    assert [[int(each) for each in row] for row in session.put(x)] == x.tolist()
    assert [str(row) for row in list(session.put(x))] == [str(row) for row in x]
    assert len(round_trips) <= 6


@pytest.mark.parametrize("shape", [(0,), (1,), (3, 0), (2, 1), (3, 20_000), (3, 40_000), (5, 2, 3)])
def test_items_of_any_size_are_right(session, shape):
    x = sample(ty.float64, shape)
    items = list(session.put(x))
    assert len(items) == len(x)
    for item, expected in zip(items, x, strict=True):
        assert type(item) is ty.Array
        assert_same(item, expected)
        assert_same(item + 0, expected)


def test_a_loop_that_reads_no_values_downloads_nothing(session):
    a = ty.ones((500, 4))
    before = session.stats()["bytes_sent"]
    total = sum(row * 2 for row in a)
    assert session.stats()["bytes_sent"] == before
    assert total.tolist() == [1000] * 4


def test_a_loop_that_jumps_about_fetches_small_blocks(session):
    a = ty.arange(20_000)
    items = list(a)
    picks = np.random.default_rng(0).integers(0, len(items), 50)
    before = session.stats()["bytes_sent"]
    assert [int(items[i]) for i in picks] == picks.tolist()
    assert session.stats()["bytes_sent"] - before <= 50 * 4096


def test_a_loop_sees_assignments_and_earlier_items_do_not(session):
    a, items = ty.ones(5), []
    for i, item in enumerate(a):
        items.append(item)
        a[i:] = float(item) * 2
    assert [float(each) for each in items] == [1, 2, 4, 8, 16]


def test_an_item_and_what_is_read_from_it_may_be_changed(session):
    first, second = ty.zeros((2, 3))
    first.numpy()[:] = 9
    assert first.tolist() == [0, 0, 0]
    first += 1
    assert (first.tolist(), second.tolist()) == ([1, 1, 1], [0, 0, 0])


@pytest.mark.on_cpu
def test_an_element_does_not_hold_a_long_vector(session):
    items = iter(session.put(np.arange(1 << 17)))
    first, second = next(items), next(items)
    del items
    session.sync()
    assert used_bytes(session) < 1 << 16
    assert (int(first), int(second)) == (0, 1)


def test_reading_an_item_raises_what_reading_any_array_would(daemon):
    with ty.connect(daemon.tcp) as session:
        failed = next(iter(ty.linalg.inv(ty.zeros((2, 2)))))
        with pytest.raises(ty.linalg.LinAlgError):
            failed.numpy()
        session.sync()
        with pytest.raises(TypeError, match="no length"):
            iter(ty.ones(()))
        first, second = ty.ones(2)
        assert float(first) == 1
    with pytest.raises(ty.DisconnectedError):
        float(second)


def test_a_trace_iterates_over_its_operands_and_over_arrays_outside_it(session):
    weights = ty.asarray([1.0, 10.0])
    weighted = ty.compile(lambda a: sum(w * row for w, row in zip(weights, a, strict=True)))
    assert weighted(ty.eye(2)).tolist() == [1, 10]


def test_membership_looks_at_every_element(session):
    a = session.put(np.arange(6).reshape(2, 3))
    assert (4 in a, 6 in a, None in a, 2 in a[0]) == (True, False, False, True)
