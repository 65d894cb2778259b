"""Sorting and searching, on every path that size decides."""

import numpy as np
import pytest

import tensoryard as ty
from harness import assert_same, sample

pytestmark = pytest.mark.sanitized


@pytest.fixture
def session(anywhere):
    return anywhere


@pytest.mark.parametrize("dtype", [ty.int16, ty.uint64, ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize("distinct", [1, 3, 10_000])
def test_ordering(session, dtype, distinct):
    rng = np.random.default_rng(0)
    x = rng.integers(0, distinct, (3, 9000)).astype(dtype)
    if dtype.kind == "f":
        x[:, ::50], x[:, 1::7] = np.nan, -0.0
    ordered = np.sort(x, stable=True)
    np.testing.assert_array_equal(ty.sort(x), ordered)
    np.testing.assert_array_equal(ty.sort(x, descending=True), ordered[:, ::-1])
    assert_same(ty.count_nonzero(ty.signbit(ty.sort(x[0]) * 1.0)), np.signbit(x[0] * 1.0).sum())
    assert_same(ty.argsort(x), np.argsort(x, stable=True))
    assert_same(ty.top_k(x, 5, largest=False).indices, np.argsort(x, stable=True)[:, :5])
    for side in ("left", "right"):
        assert_same(ty.searchsorted(ordered[0], x, side=side), np.searchsorted(ordered[0], x, side))
    for members in (x[0, :99], x[0, :99] * dtype.type(1000 if dtype.itemsize > 2 else 1)):
        assert_same(ty.isin(x, members), np.isin(x, members))
    for ours, theirs in zip(ty.unique_counts(x), np.unique_counts(x), strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("dtype", [ty.int32, ty.uint64, ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize(("length", "k"), [(32, 1), (100, 3), (692, 10), (5000, 9), (6401, 200)])
def test_the_first_few_of_each_line(session, dtype, length, k):
    rng = np.random.default_rng(0)
    if dtype.kind == "f":
        extremes = [np.nan, np.inf, -np.inf, 0.0, -0.0]
    else:
        extremes = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    shuffled = rng.permutation(length).astype(dtype)
    rare = shuffled.copy()
    rare[rng.integers(0, length, len(extremes))] = np.array(extremes, dtype)
    rising = np.arange(length, dtype=dtype)
    tied = rng.choice(np.array(extremes, dtype), length)
    constants = [np.full(length, each, dtype) for each in extremes]
    x = np.stack([shuffled, rare, rising, rising[::-1], rising // 7, tied, *constants])
    assert_same(ty.top_k(x, k, largest=False).indices, np.argsort(x, stable=True)[:, :k])
    falling = length - 1 - np.argsort(x[:, ::-1], stable=True)[:, ::-1]
    assert_same(ty.top_k(x, k).indices, falling[:, :k])


@pytest.mark.parametrize("dtype", [ty.int8, ty.uint32, ty.int64, ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize(
    ("lines", "length", "k"),
    [(8, 1, 1), (37, 2, 2), (16, 5, 1), (9001, 7, 7), (49, 16, 16), (33, 17, 16), (21, 512, 16)],
)
def test_the_first_few_of_many_short_lines(session, dtype, lines, length, k):
    rng = np.random.default_rng(0)
    if dtype.kind == "f":
        extremes = [np.nan, np.inf, -np.inf, 0.0, -0.0]
    else:
        extremes = [np.iinfo(dtype).min, np.iinfo(dtype).max]
    tied = rng.choice(np.array(extremes, dtype), (lines, length))
    x = np.where(
        rng.random((lines, length)) < rng.random((lines, 1)), tied, sample(dtype, tied.shape)
    )
    rising = np.argsort(x, stable=True)
    assert_same(ty.top_k(x, k, largest=False).indices, rising[:, :k])
    assert_same(ty.argsort(x.T, axis=0), rising.T)
    falling = length - 1 - np.argsort(x[:, ::-1], stable=True)[:, ::-1]
    assert_same(ty.top_k(x, k).indices, falling[:, :k])


SPREADS = {
    "even": lambda rng, n: np.arange(n) * 3.0,
    "bell": lambda rng, n: rng.normal(2000, 300, n),
    "skewed": lambda rng, n: 2.0 ** rng.uniform(0, 30, n),
    "repeats": lambda rng, n: rng.integers(1, 6, n) * 1.0,
    "constant": lambda rng, n: np.full(n, 7.0),
}


def assert_searches(known, wanted):
    for side in ("left", "right"):
        assert_same(ty.searchsorted(known, wanted, side=side), np.searchsorted(known, wanted, side))
    assert_same(ty.isin(wanted, known), np.isin(wanted, known))


@pytest.mark.parametrize("dtype", [ty.int32, ty.uint64, ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize("spread", SPREADS)
def test_many_searches_however_the_sorted_values_are_spread(session, dtype, spread):
    rng = np.random.default_rng(0)
    is_float = dtype.kind == "f"
    limits = np.finfo(dtype) if is_float else np.iinfo(dtype)
    ends = np.array([limits.min, limits.max, *[np.nan, np.inf, -np.inf, -0.0] * is_float], dtype)
    for length in (1, 2, 3, 50, 1500):
        known = np.sort(SPREADS[spread](rng, length).astype(dtype))
        beside = (
            [np.nextafter(known, way) for way in ends[:2]] if is_float else [known + 1, known - 1]
        )
        others = SPREADS[spread](rng, 2000).astype(dtype)
        wanted = rng.permutation(np.concatenate([known, *beside, others, ends]))
        assert_searches(known, wanted)
        assert_same(ty.histogram(wanted, known), np.histogram(wanted, known)[0])
    for widest in (ends[:1], ends[1:2], ends[:2], ends):
        assert_searches(np.sort(np.concatenate([known, widest])), wanted)


def test_many_searches_tell_apart_values_that_a_double_cannot(session):
    steps = np.random.default_rng(0).integers(0, 5000, 3000)
    for values in (2**62 + steps, steps * 5e-324):
        assert_searches(np.sort(values[:300]), values)


def test_a_sorter_has_an_index_for_each_value(session):
    x, wanted = sample(ty.float64, 9), sample(ty.float64, 20, 1)
    order = np.argsort(x)
    assert_same(ty.searchsorted(x, wanted, sorter=order), np.searchsorted(x, wanted, sorter=order))
    with pytest.raises(ty.InvalidArgumentError, match=r"needs the shape \(9,\), got \(8,\)"):
        ty.searchsorted(x, wanted, sorter=order[1:])


@pytest.mark.parametrize("dtype", [ty.int64, ty.uint64], ids=str)
@pytest.mark.parametrize("start", ["min", "max", "middle"])
def test_argsort_of_integers_however_far_apart(session, dtype, start):
    limits, rng = np.iinfo(dtype), np.random.default_rng(0)
    first = getattr(limits, start, (limits.min + limits.max) // 2)
    for bits in (3, 52, 53, 54, 55, 64):
        steps = [0, 1, 2**bits - 1, 2**bits, -1, -(2**bits), -(2**bits) - 1]
        near = [min(max(first + step, limits.min), limits.max) for step in steps]
        x = np.array([first, *(near[i] for i in rng.integers(0, len(near), 700))], dtype)
        assert_same(ty.argsort(x), np.argsort(x, stable=True))
        assert_same(ty.argsort(x, descending=True), np.argsort(~x, stable=True))


@pytest.mark.parametrize("length", [9, 700, 150_000])
def test_argsort_of_doubles_that_differ_only_in_their_last_bits(session, length):
    rng = np.random.default_rng(0)
    steps = rng.integers(0, 2 ** rng.integers(1, 30, length)) * 2.0**-52
    close = rng.choice([-1.0, 1.0, 3.0], length) * (1 + steps)
    close[::11], close[1::13], close[2::17] = 1e300, -0.0, 0.0
    for x in (close, np.sort(close), np.sort(close)[::-1], 1 + steps):
        assert_same(ty.argsort(x), np.argsort(x, stable=True))
        assert_same(ty.argsort(x, descending=True), np.argsort(-x, stable=True))
        most = ty.top_k(x, length // 2, largest=False)
        assert_same(most.indices, np.argsort(x, stable=True)[: length // 2])


@pytest.mark.parametrize("dtype", [ty.int32, ty.float32, ty.float64], ids=str)
def test_searching_for_a_series_that_rises_or_falls(session, dtype):
    known = np.sort(np.random.default_rng(0).integers(0, 900, 1000)).astype(dtype)
    series = np.concatenate([np.arange(-300, 1300), np.arange(1300, -300, -1), [5] * 600])
    series = series.astype(dtype)
    if dtype.kind == "f":
        known[-3:], series[[0, 700, 1023, 2000]] = np.nan, np.nan
    for side in ("left", "right"):
        assert_same(ty.searchsorted(known, series, side=side), np.searchsorted(known, series, side))
    assert_same(ty.isin(series, known * 1000 - 3), np.isin(series, known * 1000 - 3))


@pytest.mark.parametrize("dtype", [ty.uint8, ty.int32, ty.int64, ty.float64], ids=str)
@pytest.mark.parametrize("shape", [(3, 1100), (150_001,)], ids=str)
def test_ordering_of_few_labels_and_of_values_in_order(session, dtype, shape):
    labels = np.random.default_rng(0).integers(-9, 90, shape).astype(dtype)
    nearly = np.sort(labels)
    nearly[..., -1] = 3
    for x in (labels, np.sort(labels), nearly, np.zeros_like(labels)):
        a = session.put(x)
        assert_same(ty.sort(a), np.sort(x))
        assert_same(ty.argsort(a), np.argsort(x, stable=True))
        falling = np.argsort(-x.astype(float), stable=True)
        assert_same(ty.argsort(a, descending=True), falling)
        assert_same(ty.call("argsort", a, descending=True, count=500)[0], falling[..., :500])
