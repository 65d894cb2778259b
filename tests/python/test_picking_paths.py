"""Picking, masks and scattering, on every path that size decides."""

import numpy as np
import pytest

import tensoryard as ty
from harness import assert_same, sample

pytestmark = pytest.mark.sanitized


@pytest.fixture
def session(anywhere):
    return anywhere


@pytest.mark.parametrize("dtype", [ty.int8, ty.float32, ty.complex128], ids=str)
def test_picking_from_any_layout(session, dtype):
    rng = np.random.default_rng(0)
    whole = sample(dtype, (40, 30, 6))
    for view in (lambda x: x, lambda x: x[::-1, ::2, :3], lambda x: x.mT):
        x, a = view(whole), view(session.put(whole))
        for axis, extent in enumerate(x.shape):
            i = rng.integers(-extent, extent, 70)
            assert_same(ty.take(a, i, axis=axis), np.take(x, i, axis))
            i = rng.integers(
                0, extent, [7 if each == axis else n for each, n in enumerate(x.shape)]
            )
            assert_same(ty.take_along_axis(a, i, axis=axis), np.take_along_axis(x, i, axis))
        i, j = rng.integers(-40, 40, (50, 1)), rng.integers(0, 6, 9)
        assert_same(a[session.put(i), session.put(j)], x[i, j])
        for key in ((i[:, 0],), (i, j)):
            values, changed, expected = (
                sample(dtype, x[key].shape, 1),
                ty.asarray(a, copy=True),
                x.copy(),
            )
            changed[tuple(map(session.put, key))] = expected[key] = values
            assert_same(changed, expected)


@pytest.mark.parametrize("columns", [2, 3, 16, 17])
def test_each_short_row_has_indices_of_its_own(session, columns):
    x = sample(ty.int16, (7, 900, 5))
    i = np.random.default_rng(0).integers(-5, 5, (7, 900, columns))
    assert_same(ty.take_along_axis(session.put(x), i, axis=2), np.take_along_axis(x, i, 2))
    i[6, 800, 1] = 5
    with pytest.raises(IndexError, match="index 5 is out of range"):
        ty.take_along_axis(session.put(x), session.put(i), axis=2).numpy()


def test_the_last_write_to_a_column_wins_when_cores_share_the_rows(session):
    columns = np.random.default_rng(0).integers(0, 30, 70)
    values, expected = sample(ty.float32, (5, 4000, 70)), np.zeros((5, 4000, 40), np.float32)
    changed = session.put(expected)
    changed[..., session.put(columns)] = expected[..., columns] = values
    assert_same(changed, expected)


def test_the_first_bad_index_is_named(session):
    indices = np.zeros(300_000, np.int64)
    indices[[200_000, 290_000]] = -11, 77
    with pytest.raises(IndexError, match="index -11 is out of range for an axis of length 10"):
        ty.take(ty.arange(10), session.put(indices)).numpy()
    for written in (indices, indices[200_000:200_001]):
        with pytest.raises(IndexError, match="index -11 is out of range"):
            ty.call("scatter", ty.arange(10), ty.asarray(1), session.put(written))[0].numpy()


@pytest.mark.parametrize(
    "dtype", [ty.uint8, ty.float16, ty.int32, ty.float64, ty.complex128], ids=str
)
def test_a_mask_of_every_density_picks_from_elements_of_every_width(session, dtype):
    rng = np.random.default_rng(0)
    shares = np.repeat(rng.choice([0, 0.02, 0.3, 0.95, 1], 3000), 100)[:-7]
    mask, x = rng.random(len(shares)) < shares, sample(dtype, len(shares))
    # Any byte but zero is true.
    flags = session.put((mask * rng.integers(1, 256, len(mask), np.uint8)).view(bool))
    a = session.put(x)
    assert_same(a[flags], x[mask])
    assert_same(ty.nonzero(flags)[0], np.flatnonzero(mask))
    a[flags] = x[mask] = x[mask][::-1]
    assert_same(a, x)


@pytest.mark.parametrize("share", [0, 0.001, 0.5, 1])
def test_masks_and_counts(session, share):
    rng = np.random.default_rng(0)
    mask = rng.random((30, 7, 1501)) < share
    for ours, theirs in zip(ty.nonzero(mask), np.nonzero(mask), strict=True):
        assert_same(ours, theirs)
    counts = mask[0].ravel() * rng.integers(1, 40, mask[0].size)
    assert_same(
        ty.repeat(ty.arange(counts.size), session.put(counts)),
        np.repeat(np.arange(counts.size), counts),
    )


@pytest.mark.parametrize("most", [2, 9, 40])
def test_repeats_of_short_and_long_runs(session, most):
    counts = np.random.default_rng(most).integers(0, most, 20_000)
    x = np.arange(len(counts))
    assert_same(ty.repeat(session.put(x), session.put(counts)), np.repeat(x, counts))


@pytest.mark.parametrize("dtype", [ty.int8, ty.int64, ty.float32], ids=str)
@pytest.mark.parametrize(("count", "extent"), [(500, 7), (150_000, 300), (50_000, 40_000)])
def test_scattered_extremes_of_few_places_and_of_many(session, dtype, count, extent):
    values, y = sample(dtype, (count,)), sample(dtype, (extent,))
    indices = np.random.default_rng(0).integers(2 - extent, extent, count) | 1
    indices[indices >= extent] = 1
    if dtype == ty.float32:
        values[[3, -3]] = y[5] = np.nan
    for op, function in (("scatter_max", np.maximum), ("scatter_min", np.minimum)):
        expected = y.copy()
        with np.errstate(invalid="ignore"):
            function.at(expected, indices, values)
        np.testing.assert_array_equal(ty.call(op, session.put(values), indices, y)[0], expected)
    indices[[count // 3, -1]] = extent, extent + 1
    with pytest.raises(IndexError, match=f"index ({extent}|{extent + 1}) is out"):
        ty.call("scatter_max", session.put(values), indices, y)[0].numpy()


@pytest.mark.parametrize("dtype", [ty.uint8, ty.float32], ids=str)
def test_rows_of_every_few_bytes_are_picked_and_placed(session, dtype):
    rows = np.random.default_rng(0).permutation(60)[:40] - 30
    for columns in range(2, 36):
        x, values = sample(dtype, (60, columns)), sample(dtype, (40, columns), seed=1)
        a = session.put(x)
        assert_same(a[rows], x[rows])
        a[rows] = x[rows] = values
        assert_same(a, x)
