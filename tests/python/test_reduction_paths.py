"""Reductions, on every path that the shape and the layout decide."""

import numpy as np
import pytest

import tensoryard as ty
from harness import assert_same, epsilon, sample

pytestmark = pytest.mark.sanitized


@pytest.fixture(params=["daemon", "low_daemon"])
def session(request):
    with ty.connect(request.getfixturevalue(request.param).unix) as session:
        yield session


# Rows that are shorter than a line, than a turn and than a block, of a few blocks, and of many.
# Their number, or that of their blocks, is seldom a multiple of four.
SHAPES = [
    (203, 33),
    (99, 64),
    (43, 129),
    (23, 1000),
    (14, 1025),
    (9, 4100),
    (5, 9001),
    (2, 270_001),
]
DTYPES = [ty.int8, ty.int64, ty.float16, ty.float32, ty.float64, ty.complex64, ty.complex128]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_stored_and_computed_terms_give_the_same_right_totals(session, shape, dtype):
    whole = sample(dtype, (shape[0], shape[1] + 3))
    views = [
        (session.put(whole[:, 3:].copy()), whole[:, 3:]),
        (session.put(whole)[:, 3:], whole[:, 3:]),
        (session.put(whole.T.copy()), whole.T),
    ]
    for a, x in views:
        wide = x.astype(np.result_type(x, np.int64))
        for axis in (None, 0, 1):
            total = ty.sum(a, axis=axis).numpy()
            assert_same(ty.sum(ty.positive(a), axis=axis), total)
            slack = epsilon(dtype) * (abs(total) + 4 * np.sum(abs(wide), axis=axis))
            assert np.all(abs(total - np.sum(wide, axis=axis)) <= slack)
            for name in ("max", "min", "argmax", "argmin") if dtype.kind != "c" else ():
                expected = getattr(np, name)(x, axis=axis)
                np.testing.assert_array_equal(getattr(ty, name)(a, axis=axis), expected)
                np.testing.assert_array_equal(getattr(ty, name)(+a, axis=axis), expected)
            if dtype.kind != "i":
                norm = ty.linalg.vector_norm(a, axis=axis).numpy()
                assert_same(ty.linalg.vector_norm(+a, axis=axis), norm)
                expected = np.linalg.vector_norm(wide.astype(np.clongdouble), axis=axis)
                np.testing.assert_allclose(norm, expected.astype(float), rtol=8 * epsilon(dtype))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_sums_of_whole_floats_count_every_term_once(session, shape):
    x = np.round(sample(ty.float32, shape) * 100)
    for axis in (None, 0, 1):
        assert_same(ty.sum(session.put(x), axis=axis), np.float32(x.sum(axis=axis, dtype=float)))


@pytest.mark.parametrize("length", [70, 1000, 5000, 40_000])
@pytest.mark.parametrize("axis", [0, 1])
def test_products_that_leave_the_range_of_doubles_on_the_way(session, length, axis):
    x = 1 + sample(ty.float32, (9, length)) / 1000
    half = min(length, 1000) // 2
    for row, scale in enumerate([2.0**-100, 2.0**100, 2.0**-33, 2.0**-3]):
        x[row, :half] *= scale
        x[row, half : 2 * half] /= scale
    x[4, length // 3] = 0
    x[5, length // 3] = -np.inf
    fractions, exponents = np.frexp(x.astype(np.longdouble))
    expected = np.exp(
        np.log(abs(fractions[:4])).sum(axis=1) + exponents[:4].sum(axis=1) * np.log(2)
    )
    expected = np.concatenate([expected, [0, -np.inf], np.prod(x[6:], axis=1, dtype=float)])
    a = session.put(x if axis == 1 else x.T.copy())
    product = ty.prod(a, axis=axis).numpy()
    np.testing.assert_allclose(product, expected.astype(float), rtol=2 * epsilon(ty.float32))
    assert_same(ty.prod(+a, axis=axis), product)


NARROW = [ty.bool, ty.int8, ty.uint8, ty.int16, ty.uint16, ty.int32, ty.uint32]


@pytest.mark.parametrize("shape", [(700, 3), (9, 5, 7), *SHAPES], ids=str)
@pytest.mark.parametrize("dtype", NARROW, ids=str)
def test_sums_of_narrow_integers_hold_their_most_extreme_values(session, shape, dtype):
    limits = (False, True) if dtype == ty.bool else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for x in (sample(dtype, shape), *[np.full(shape, limit, dtype) for limit in limits]):
        a = session.put(x)
        for axis in (None, 0, 1):
            assert_same(ty.sum(a, axis=axis), np.sum(x, axis=axis))
            assert_same(ty.sum(a[:, 1:], axis=axis), np.sum(x[:, 1:], axis=axis))
            assert_same(ty.mean(a, axis=axis), np.mean(x, axis=axis))
            assert_same(ty.sum(a != 1, axis=axis), np.sum(x != 1, axis=axis))
            if dtype.itemsize <= 2:
                in_floats = ty.sum(ty.astype(a, ty.float32), axis=axis)
                assert_same(in_floats, np.float32(np.sum(x, axis=axis)))


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_any_byte_but_zero_counts_once_as_true(session, axis):
    x = sample(ty.uint8, (70, 300)) & 0x83
    assert_same(ty.sum(session.put(x.view(bool)), axis=axis), np.count_nonzero(x, axis=axis))


@pytest.mark.parametrize("length", [3, 32, 33, 64, 100, 1100])
@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
def test_extremes_meet_nan_ties_and_infinities_at_every_place(session, length, dtype):
    x = np.round(sample(dtype, (3, length, length)))
    x[0][np.tri(length, dtype=bool).T] = np.nan
    x[1][np.eye(length, dtype=bool)] = np.nan
    x[2, : length // 2], x[2, -1] = -np.inf, np.inf
    x = x.reshape(-1, length)
    for laid_out, axis in ((x, 1), (x.T.copy(), 0)):
        for name in ("max", "min", "argmax", "argmin"):
            found = getattr(ty, name)(session.put(laid_out), axis=axis)
            np.testing.assert_array_equal(found, getattr(np, name)(x, axis=1))


@pytest.mark.parametrize("rows", [3, 9, 300])
def test_columns_of_very_different_sizes_keep_their_norms_and_spreads(session, rows):
    scales = np.ones(200)
    scales[[5, 40, 41, 150, 199]] = 2.0**-700, 2.0**700, 0, 2.0**-451, 2.0**450
    plain = sample(ty.float64, (rows, 200))
    for laid_out, axis in ((plain * scales, 0), ((plain * scales).T.copy(), 1)):
        a = session.put(laid_out)
        norms = np.linalg.norm(plain, axis=0) * scales
        np.testing.assert_allclose(ty.linalg.vector_norm(a, axis=axis), norms, rtol=1e-14)
        np.testing.assert_allclose(ty.std(a, axis=axis), plain.std(axis=0) * scales, rtol=1e-14)


@pytest.mark.parametrize("window", [(1, 2), (3, 3), (1, 127), (2, 128), (20, 1)])
def test_reductions_over_sliding_windows(session, window):
    x = np.random.default_rng(0).integers(-9, 9, (40, 1300)).astype(np.float32)
    expected = np.lib.stride_tricks.sliding_window_view(x, window)
    (a,) = ty.call("strided", session.put(x), shape=expected.shape, strides=(1300, 1, 1300, 1))
    weights = np.arange(1, 1 + np.prod(window), dtype=np.float32).reshape(window)
    assert_same(ty.max(a, axis=(2, 3)), expected.max((2, 3)))
    assert_same(ty.argmin(a, axis=3), expected.argmin(3))
    np.testing.assert_array_equal(
        ty.sum(a * weights, axis=(2, 3)), (expected * weights).sum((2, 3))
    )
    assert_same(ty.reshape(a + 1, (-1,)), (expected + 1).ravel())


@pytest.mark.parametrize("shape", [(3000, 3), (700, 40), (600, 1100)], ids=str)
def test_any_and_all_read_on_until_the_last_column_is_decided(session, shape):
    early = np.random.default_rng(0).random(shape) < 0.5
    for column in (0, shape[1] // 2, -1):
        for rows in (slice(0), slice(-1, None), slice(290, 291)):
            x = early.copy()
            x[:, column] = False
            x[rows, column] = True
            a = session.put(x)
            assert_same(ty.any(a, axis=0), x.any(axis=0))
            assert_same(ty.all(~a, axis=0), ~x.any(axis=0))


@pytest.mark.parametrize(
    "shape", [(70, 90), (19, 2500), (1500, 33), (150, 1100), (17, 20_000), (67, 5, 75)], ids=str
)
@pytest.mark.parametrize("dtype", [ty.int8, ty.float32, ty.float64], ids=str)
def test_terms_that_lie_across_the_rows_give_the_totals_of_dense_ones(session, dtype, shape):
    x, y, z = sample(dtype, shape), sample(dtype, shape, 1), sample(ty.int16, shape, 2)
    a, dense, backwards = session.put(x), session.put(y), tuple(reversed(range(len(shape))))
    b = ty.permute_dims(session.put(y.T.copy()), backwards)
    c = ty.permute_dims(session.put(z[..., ::-1].T.copy()), backwards)[..., ::-1]
    for axis in (None, *backwards):
        assert_same(ty.sum(a * b, axis=axis), ty.sum(a * dense, axis=axis).numpy())
        assert_same(ty.max(a - b + c, axis=axis), np.max(x - y + z, axis=axis))
        assert_same(ty.argmin(b, axis=axis), np.argmin(y, axis=axis))
        assert_same(ty.any((a > b) & (c > 55), axis=axis), np.any((x > y) & (z > 55), axis=axis))
    for axis in backwards:
        assert_same(ty.cumulative_max(a - b, axis=axis), np.maximum.accumulate(x - y, axis))


@pytest.mark.parametrize(
    "shape", [(30_001, 3), (700, 128), (700, 129), (600, 257), (150, 1025), (3, 200, 700)], ids=str
)
def test_running_sums_of_short_lines_and_of_bands_of_columns(session, shape):
    # Whole numbers make the sums exact in any order.
    x = sample(ty.int8, shape).astype(np.float32)
    for axis in range(len(shape)):
        assert_same(ty.cumulative_sum(session.put(x), axis=axis), np.cumsum(x, axis))


@pytest.mark.parametrize("shape", [(7, 40), (600, 500)], ids=str)
def test_columns_with_a_few_huge_terms_or_nan(session, shape):
    rng = np.random.default_rng(0)
    x = rng.integers(-99, 99, shape).astype(float)
    # The first two overflow a plain sum, which the third brings back into range.
    x[[0, 1, -1], 3] = 1.5e308, 1.5e308, -1.5e308
    x[-2, 17], x[0, 18], x[4, -1] = np.nan, np.nan, np.inf
    assert_same(ty.sum(x, axis=0), np.sum(x / 4, axis=0) * 4)
    for name in ("max", "min", "nanmax", "nanmin"):
        assert_same(ty.call(name, x, axes=[0])[0], getattr(np, name)(x, axis=0))


@pytest.mark.parametrize("dtype", [ty.bool, ty.int16, ty.float16, ty.float64], ids=str)
@pytest.mark.parametrize(("op", "skipping"), [("nanmax", np.fmax), ("nanmin", np.fmin)])
def test_extremes_that_skip_nan_tell_infinity_from_nothing(anywhere, dtype, op, skipping):
    x = sample(dtype, (6, 300))
    if dtype.kind == "f":
        x[:, ::3], x[1:4] = np.nan, np.nan
        x[2, 5], x[3, 7] = -np.inf, np.inf
    for axes in ([0], [1], [0, 1]):
        found = ty.call(op, x, axes=axes)[0].numpy()
        np.testing.assert_array_equal(found, skipping.reduce(x, tuple(axes)), strict=True)


@pytest.mark.parametrize("columns", [2, 3, 4, 7, 8, 9, 21, 1100])
@pytest.mark.parametrize("dtype", [ty.float32, ty.float64, ty.complex64, ty.complex128], ids=str)
def test_a_column_has_the_running_totals_that_it_has_alone(session, dtype, columns):
    """Few columns take scalars and many take vectors, also where the totals leave the range."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0.5, 2, (2, 90, columns)) * rng.choice([-1, 1], (2, 90, columns))
    x = (x * (1 + 0.5j) if dtype.kind == "c" else x).astype(dtype)
    np.testing.assert_allclose(
        ty.cumulative_prod(x, axis=1), np.cumprod(x, 1, np.clongdouble), rtol=180 * epsilon(dtype)
    )
    large = np.finfo(dtype).max / 4
    x[0, 10:30], x[0, 40:60], x[1, 10:13], x[1, 13:16] = large, 1 / large, 3 * large, -3 * large
    x[1, 70, 0], x[1, 80, -1] = 0, np.inf
    lines = np.ascontiguousarray(x.mT)
    for scan in (ty.cumulative_sum, ty.cumulative_prod):
        np.testing.assert_array_equal(scan(x, axis=1), scan(lines, axis=2).numpy().mT)


@pytest.mark.parametrize("axis", [0, 1, 2, (0, 2)], ids=str)
def test_spreads_of_an_array_with_its_axes_in_another_order(session, axis):
    x = np.random.default_rng(0).normal(100, 1, (17, 50, 70)).astype(np.float32)
    for axes in ((2, 0, 1), (1, 2, 0), (2, 1, 0)):
        expected = np.var(x.transpose(axes), axis, np.float64)
        actual = ty.var(ty.permute_dims(session.put(x), axes), axis=axis)
        np.testing.assert_allclose(actual, expected, rtol=epsilon(ty.float32))


@pytest.mark.parametrize("channels", [31, 32, 100, 128, 129])
@pytest.mark.parametrize("dtype", [ty.uint8, ty.float32, ty.complex128], ids=str)
def test_pooling_with_the_channels_last(session, dtype, channels):
    x = np.random.default_rng(0).integers(0, 50, (3, 7, 2, 5, 2, channels)).astype(dtype)
    a = session.put(x)
    for axes in ((2, 4), (4,), (0,)):
        assert_same(ty.sum(a, axis=axes), x.sum(axes))
        if dtype.kind != "c":
            assert_same(ty.max(a, axis=axes), x.max(axes))
            assert_same(ty.argmin(a, axis=axes[0]), x.argmin(axes[0]))
