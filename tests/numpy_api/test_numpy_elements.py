"""Python loops that read and write single elements."""

import numpy as np
import pytest

import tensoryard as ty
import tensoryard.numpy as tnp
from harness import sample

pytestmark = pytest.mark.filterwarnings("error::tensoryard.numpy.FallbackWarning")


def test_a_loop_over_elements_does_not_wait_for_each(session, round_trips):
    def longest_rising_run(np, values):
        lengths = np.ones(len(values), int)
        for i in range(1, len(values)):
            if values[i] > values[i - 1]:
                lengths[i] = max(lengths[i], lengths[i - 1] + 1)
        return lengths

    host = sample(ty.float64, 20_000)
    lengths = longest_rising_run(tnp, tnp.asarray(host))
    assert len(round_trips) < 100
    np.testing.assert_array_equal(lengths.numpy(), longest_rising_run(np, host))


def test_a_loop_whose_array_keeps_changing_hardly_waits(session, round_trips):
    a = tnp.ones(2000)
    for i in range(1, 2000):
        a[i] = a[i - 1] + a[:i].mean() / 100
    assert len(round_trips) < 20
    host = np.ones(2000)
    for i in range(1, 2000):
        host[i] = host[i - 1] + host[:i].mean() / 100
    np.testing.assert_allclose(a.numpy(), host, rtol=1e-12)


def test_elements_that_were_read_follow_later_writes(session):
    a = tnp.arange(10.0)
    assert [float(x) for x in a] == list(range(10))
    a[::2] *= -1
    a[3] = a[:2].sum()
    a[5] = 0.5
    assert [float(x) for x in a] == a.tolist() == [0, 1, -2, 1, -4, 0.5, -6, 7, -8, 9]


def test_a_sieve_does_not_wait_for_each_number(session, round_trips):
    is_prime = tnp.ones(1_000_000, bool)
    is_prime[:2] = False
    for i in range(2, 1000):
        if is_prime[i]:
            is_prime[i * i :: i] = False
    assert len(round_trips) < 30
    assert is_prime.sum() == 78_498


def test_a_loop_that_branches_waits_about_twice_for_each_new_array(session, round_trips):
    a, odd = tnp.arange(20), 0
    for _ in range(50):
        a += 1
        odd += sum(bool(a[i] % 2) for i in range(20))
    assert odd == 500
    assert len(round_trips) < 110


def test_a_loop_that_waits_for_other_reasons_gets_few_more_waits(session, round_trips):
    x = tnp.ones(2)
    for step in range(201):
        # In the first step, the client also asks for the types of results.
        if step == 1:
            round_trips.clear()
        assert x.sum() > 0
        x += tnp.stack([x[1], x[0]]) / 100
    assert len(round_trips) < 210


@pytest.mark.parametrize("seed", range(4))
def test_reads_see_every_kind_of_write(session, seed):
    rng = np.random.default_rng(seed)
    host = np.zeros((150, 170), np.int32)
    ours = tnp.asarray(host)

    def any_index(extent):
        ends = rng.integers(extent, size=2).tolist()
        step = int(rng.choice([1, 2, 3, 7])) * (1 if ends[0] < ends[1] else -1)
        return [ends[0], slice(*ends, step), slice(None), ends][
            rng.choice(4, p=[0.4, 0.45, 0.1, 0.05])
        ]

    views = [lambda a: a, lambda a: a.T, lambda a: a.ravel(), lambda a: a[::-2, 5:]]
    for value in range(1, 150):
        view = views[rng.integers(len(views))]
        key = tuple(map(any_index, view(host).shape))
        before = host.copy()
        view(host)[key] = value
        view(ours)[key] = value if value % 2 else tnp.full(3, value).max()
        changed = np.argwhere(host != before)
        spots = [*changed[:3], *changed[-3:], *rng.permutation(changed)[:10]]
        for i, j in [*spots, *rng.integers(host.shape, size=(30, 2))]:
            assert int(ours[i, j]) == host[i, j], (key, i, j)
    np.testing.assert_array_equal(ours.numpy(), host)
