"""Masks, scattered extremes, rolling, bits and exact products, on every path and device."""

import numpy as np
import pytest

import tensoryard as ty
from harness import DTYPES, INTEGERS, REAL_FLOATS, assert_same, sample

pytestmark = pytest.mark.sanitized

WIDTHS = [ty.uint8, ty.float16, ty.int32, ty.float64, ty.complex128]


def masks(shape):
    rng = np.random.default_rng(3)
    yield from (rng.random(shape) < share for share in (0, 0.02, 0.5, 0.99, 1))
    yield (np.arange(np.prod(shape)) // 150 % 3 > 0).reshape(shape)


@pytest.mark.parametrize("dtype", WIDTHS, ids=str)
def test_a_mask_reads_and_writes_in_row_major_order(anywhere, dtype):
    for shape in [(0, 3), (1,), (64,), (37, 29), (5, 6, 7)]:
        host = sample(dtype, shape)
        flipped = ty.permute_dims(anywhere.put(host.T), range(host.ndim)[::-1])
        for mask in masks(shape):
            values = sample(dtype, int(mask.sum()), seed=1)
            for x in (anywhere.put(host), flipped):
                assert_same(x[mask], host[mask])
                for given in (values, sample(dtype, 1, seed=2), np.arange(len(values)) % 100):
                    changed, expected = ty.asarray(x, copy=True), host.copy()
                    changed[mask] = expected[mask] = given
                    assert_same(changed, expected)
                assert_same(x, host)


def test_a_mask_may_be_its_own_target_or_lie_in_a_name(anywhere):
    host = sample(ty.int8, 300) > 0
    flags = anywhere.put(host)
    flags[flags] = np.arange(host.sum()) % 2 == 0
    host[host.copy()] = np.arange(host.sum()) % 2 == 0
    assert_same(flags, host)
    anywhere.store({"masked/x": np.arange(300), "masked/mask": host})
    assert_same(anywhere.load("masked/x")[anywhere.load("masked/mask")], np.flatnonzero(host))
    anywhere.delete_all("masked/")


def test_too_few_values_for_a_mask_are_refused(anywhere):
    x, mask = anywhere.put(np.arange(5)), np.arange(5) > 1
    with pytest.raises(ValueError, match="2 values where 3 flags"):
        x[mask] = [7, 8]
    with pytest.raises(
        ValueError, match=r"place: cannot put int64 \(2,\) in a part of shape \(3,\)"
    ):
        ty.call("place", x, mask, np.array([7, 8]))[0].numpy()
    assert_same(x, np.arange(5))


@pytest.mark.parametrize("dtype", [ty.bool, *INTEGERS, *REAL_FLOATS], ids=str)
def test_scattered_extremes_are_those_of_ufunc_at(anywhere, dtype):
    indices = np.random.default_rng(0).integers(-60, 60, 200).astype(np.int32)
    values, y = sample(dtype, 200), sample(dtype, 70, seed=1)
    wide = np.float64 if dtype in REAL_FLOATS else dtype
    if dtype in REAL_FLOATS:
        values[::23] = y[::9] = np.nan
    for op, function in (("scatter_max", np.maximum), ("scatter_min", np.minimum)):
        expected = y.astype(wide)
        with np.errstate(invalid="ignore"):
            function.at(expected, indices, values.astype(wide))
        actual = ty.call(op, values, indices, y)[0].numpy()
        assert actual.dtype == dtype
        np.testing.assert_array_equal(actual.astype(wide), expected)
        untouched = ty.call(op, values[:0], indices[:0], y)[0].numpy()
        np.testing.assert_array_equal(untouched.astype(wide), y.astype(wide))


@pytest.mark.parametrize("index", [4, -5, 1 << 62])
def test_a_scattered_extreme_checks_its_index(anywhere, index):
    with pytest.raises(IndexError, match=f"index {index} is out of range"):
        ty.call("scatter_max", np.ones(2), np.array([0, index]), np.zeros(4))[0].numpy()


@pytest.mark.parametrize("dtype", WIDTHS, ids=str)
def test_reinterpreting_keeps_the_bytes(anywhere, dtype):
    host = sample(dtype, (5, 33))
    x = anywhere.put(host)
    lines = np.s_[0, :32], np.s_[1, 1:], np.s_[3, 13:29]
    for key in (np.s_[:, :32], np.s_[::-1, 1:], np.s_[:, 1::2], np.s_[:0, :16], *lines):
        for other in DTYPES:
            expected = host[key].copy().view(np.uint8)
            expected = expected != 0 if other == ty.bool else expected.view(other)
            assert_same(ty.call("reinterpret", x[key], dtype=other)[0], expected)


@pytest.mark.parametrize("shape", [(), (3,), (4, 3)])
def test_reinterpreting_needs_whole_elements(session, shape):
    with pytest.raises(ValueError, match="whole number of float64"):
        ty.call("reinterpret", np.zeros(shape, np.float32), dtype=ty.float64)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_bits_are_counted_in_the_magnitude(anywhere, dtype):
    limits = np.iinfo(dtype)
    x = np.random.default_rng(0).integers(limits.min, limits.max, 300, dtype)
    x[:3] = limits.min, limits.max, 0
    expected = np.array([each.bit_count() for each in x.tolist()], dtype)
    assert_same(ty.call("bitwise_count", x)[0], expected)


@pytest.mark.parametrize(
    ("shifts", "axes"),
    [(5, None), (0, None), ((1, -2), (0, -1)), ((2, 1, -7), (1, 1, 2)), (1, tuple(range(6)))],
)
def test_rolling_on_any_axes(anywhere, shifts, axes):
    host = sample(ty.int16, (2, 3, 4, 2, 3, 5))
    x = anywhere.put(host)
    assert_same(ty.roll(x, shifts, axis=axes), np.roll(host, shifts, axes))
    assert_same(ty.roll(x[::-1, 1:], shifts, axis=axes), np.roll(host[::-1, 1:], shifts, axes))


# With a depth of 64, the largest sums lie on both sides of what float32 and float64 hold exactly.
@pytest.mark.parametrize("most", [1, 511, 513, 11_863_283, 11_863_285, 1 << 40])
def test_products_of_integers_are_exact(anywhere, most):
    a, b = np.full((2, 50, 64), most), np.full((64, 49), -most)
    a[:, ::2, 0] -= 1
    b[1::3, 5] += 1
    for left, right in ((a, b), (a[0], -b), (a[0].astype(np.uint64), (-b).astype(np.uint64))):
        assert_same(ty.matmul(left, right), left @ right)


@pytest.mark.parametrize("dtype", [ty.bool, ty.int8, ty.uint8, ty.uint32], ids=str)
def test_products_of_narrow_integers_wrap(anywhere, dtype):
    a = np.random.default_rng(0).integers(-128, 128, (60, 70))
    a = a > 105 if dtype == ty.bool else a.astype(dtype)
    assert_same(ty.matmul(a, a.T), a @ a.T)


def test_filling_most_of_a_shared_array_leaves_its_source(anywhere):
    host = sample(ty.float32, (80, 90))
    for source in (anywhere.put(host), ty.broadcast_to(anywhere.put(host[0]), host.shape)):
        before, x = source.numpy(), ty.asarray(source, copy=True)
        expected = before.copy()
        x[1:-2, 3:] = expected[1:-2, 3:] = sample(ty.int16, (77, 87))
        assert_same(x, expected)
        assert_same(source, before)


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
def test_quotients_near_the_last_whole_float_are_numpys(anywhere, dtype):
    rng = np.random.default_rng(0)
    b = rng.uniform(-2, 2, 3000).astype(dtype)
    a = (b * rng.uniform(-4, 4, 3000) * 2.0 ** (np.finfo(dtype).nmant - 1)).astype(dtype)
    # A smaller quotient takes a vector loop, which is exact where NumPy may not be.
    is_large = abs(a / b) > 2.0 ** (np.finfo(dtype).nmant - 1)
    assert_same(ty.floor_divide(a[is_large], b[is_large]), a[is_large] // b[is_large])
