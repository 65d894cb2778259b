"""Softmax, selection, bins, correlation, interpolation and scans, beside NumPy and SciPy."""

import itertools
import math

import numpy as np
import pytest
import scipy.special
from numpy.lib.stride_tricks import sliding_window_view

import tensoryard as ty
from harness import DTYPES, INTEGERS, REAL_FLOATS, Daemon, assert_same, epsilon, sample

pytestmark = [pytest.mark.sanitized, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

ORDERED = [ty.bool, *INTEGERS, *REAL_FLOATS]
SPECIALS = [0.0, -0.0, np.nan, np.inf, -np.inf, 1.0]


@pytest.fixture
def session(anywhere):
    return anywhere


def layouts(session, x):
    """The same values in the daemon: dense, with the axes reversed, and with negative strides."""
    yield session.put(x)
    yield ty.permute_dims(session.put(x.T.copy()), tuple(reversed(range(x.ndim))))
    yield ty.flip(session.put(np.flip(x).copy()))


def awkward(dtype, shape, seed=0):
    """With ties, and where the dtype has them, both zeros, NaN and the infinities."""
    rng = np.random.default_rng(seed)
    x = sample(dtype, shape, seed)
    if dtype in REAL_FLOATS:
        chosen = rng.random(shape) < 0.2
        x[chosen] = rng.choice(SPECIALS, chosen.sum()).astype(dtype)
    return x


def comparable(x):
    """NumPy does not order the NaN of narrow floats."""
    x = np.asarray(x)
    return x.astype(np.float64) if x.dtype in REAL_FLOATS else x


@pytest.mark.parametrize("dtype", ORDERED, ids=str)
def test_erf_of_every_real_dtype(session, dtype):
    x = awkward(dtype, (40, 7))
    actual = ty.erf(x).numpy()
    assert actual.dtype == (dtype if dtype in REAL_FLOATS else ty.float64)
    expected = np.vectorize(math.erf)(x.astype(np.float64))
    np.testing.assert_allclose(comparable(actual), expected, rtol=4 * epsilon(actual.dtype))


@pytest.mark.parametrize("dtype", [ty.int8, ty.float16, ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2), ()], ids=str)
def test_softmax_and_logsumexp_along_any_axes(session, dtype, axis):
    x = sample(dtype, (5, 3, 67))
    wide = x.astype(np.float64)
    result_dtype = dtype if dtype in REAL_FLOATS else ty.float64
    # The difference from the largest value is rounded, and exp magnifies that.
    bounds = {"rtol": 16 * epsilon(result_dtype), "atol": np.finfo(result_dtype).smallest_subnormal}
    if dtype == ty.float16:
        bounds["rtol"] = epsilon(dtype)
    for array in layouts(session, x):
        shares = ty.softmax(array, axis).numpy()
        assert shares.dtype == result_dtype
        np.testing.assert_allclose(shares, scipy.special.softmax(wide, axis), **bounds)
        for keepdims in (False, True):
            total = ty.logsumexp(array, axis, keepdims).numpy()
            expected = scipy.special.logsumexp(wide, axis, keepdims=keepdims)
            assert (total.dtype, total.shape) == (result_dtype, expected.shape)
            scale = np.maximum(abs(expected), 1)
            assert np.all(abs(total - expected) <= bounds["rtol"] * scale)


@pytest.mark.parametrize("dtype", [ty.float16, ty.float32], ids=str)
def test_a_large_softmax_goes_by_bands_and_leaves_its_operand_alone(cpu_daemon, dtype):
    """Each of the first axis's two slices is cut into bands again, and the last band is short."""
    x = np.random.default_rng(0).normal(0, 2, (2, 1101, 2000)).astype(dtype)
    expected = scipy.special.softmax(x.astype(np.float64), -1)
    bounds = {
        "rtol": 16 * epsilon(ty.float32) + epsilon(dtype),
        "atol": np.finfo(dtype).smallest_subnormal,
    }
    with ty.connect(cpu_daemon.unix) as session:
        a = session.put(x)
        np.testing.assert_allclose(ty.softmax(a, -1), expected, **bounds)
        turned = ty.softmax(ty.permute_dims(a, (2, 0, 1))[:, ::-1], 0)
        np.testing.assert_allclose(turned, expected.transpose(2, 0, 1)[:, ::-1], **bounds)
        assert_same(a, x)


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
def test_softmax_and_logsumexp_of_special_values(session, dtype):
    largest = np.finfo(dtype).max
    values = [*SPECIALS, -40, 1000, largest, -largest]
    x = np.stack(np.meshgrid(values, values, values), axis=-1).astype(dtype)
    for name in ("softmax", "logsumexp"):
        expected = getattr(scipy.special, name)(x, -1)
        np.testing.assert_allclose(getattr(ty, name)(x, -1), expected, rtol=8 * epsilon(dtype))
    assert_same(ty.logsumexp(np.zeros((2, 0), dtype), 1), np.full(2, -np.inf, dtype))
    assert_same(ty.logsumexp(np.zeros((2, 0), dtype), 0), np.zeros(0, dtype))
    assert_same(ty.softmax(np.zeros((2, 0), dtype), 1), np.zeros((2, 0), dtype))
    assert_same(ty.logsumexp(np.array(3, dtype)), np.array(3, dtype))
    assert_same(ty.softmax(np.array(3, dtype)), np.array(1, dtype))


def assert_partitioned(actual, x, kth, axis=-1):
    actual = actual.numpy()
    assert (actual.dtype, actual.shape) == (x.dtype, x.shape)
    actual, x = (np.moveaxis(comparable(each), axis, -1) for each in (actual, x))
    # If sorting the stretches between the places sorts the whole line, it was partitioned.
    places = np.unique(np.array(kth, int) % x.shape[-1])
    stretches = np.split(actual, np.sort([*places, *(places + 1)]).astype(int), axis=-1)
    np.testing.assert_array_equal(np.concatenate([np.sort(s) for s in stretches], -1), np.sort(x))
    negative_zeros = [np.sum((each == 0) & np.signbit(each), -1) for each in (actual, x)]
    np.testing.assert_array_equal(*negative_zeros)


@pytest.mark.parametrize("dtype", ORDERED, ids=str)
def test_partition_of_every_ordered_dtype(session, dtype):
    for shape, axis in [((1,), 0), ((50, 3), 1), ((300, 4), 0), ((2, 3000), -1)]:
        x, n = awkward(dtype, shape), shape[axis]
        for kth in ([0], [-1], [n // 2, (n - 1) // 2], [n // 3, -n, n // 3], [], range(0, n, 40)):
            assert_partitioned(ty.partition(x, kth, axis), x, kth, axis)


@pytest.mark.parametrize("dtype", [ty.float32, ty.int64], ids=str)
def test_partition_of_long_lines_of_any_pattern(session, dtype):
    n = 20_011
    ramp = np.arange(n)
    for x in (sample(ty.float64, n) * 1e4, ramp, ramp[::-1], ramp % 2, ramp * 0, ramp == 7):
        for kth in ([n // 2], [1, n // 4, -2]):
            assert_partitioned(ty.partition(x.astype(dtype), kth), x.astype(dtype), kth)
    x = awkward(dtype, (9, 5, 70))
    for array in layouts(session, x):
        assert_partitioned(ty.partition(array, 30), x, [30])
    assert ty.partition(np.zeros((0, 3), dtype), 1).numpy().shape == (0, 3)


@pytest.mark.parametrize("dtype", [ty.float32, ty.uint64], ids=str)
def test_partition_of_a_line_that_the_cores_share(daemon, dtype):
    x, kth = awkward(dtype, (700_001,)), [5, 350_000, 350_001, -1]
    with ty.connect(daemon.unix):
        assert_partitioned(ty.partition(x, kth), x, kth)


@pytest.mark.parametrize("dtype", ORDERED, ids=str)
def test_running_extremes(session, dtype):
    for shape, axis in [((3000,), 0), ((40, 50), 1), ((3, 20, 1100), 1), ((0, 3), 0), ((3, 0), 0)]:
        x = sample(dtype, shape)
        if dtype in REAL_FLOATS and x.size:
            x.flat[[x.size // 3, x.size // 2, -9]] = [-np.inf, np.inf, np.nan]
        for array in layouts(session, x):
            for ours, ufunc in [(ty.cumulative_max, np.maximum), (ty.cumulative_min, np.minimum)]:
                actual = ours(array, axis)
                assert actual.dtype == dtype
                expected = ufunc.accumulate(comparable(x), axis)
                np.testing.assert_array_equal(comparable(actual), expected, strict=True)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_running_extremes_of_the_whole_range(session, dtype):
    limits = np.iinfo(dtype)
    x = np.random.default_rng(0).integers(limits.min, limits.max, 200, dtype, endpoint=True)
    assert_same(ty.cumulative_max(x), np.maximum.accumulate(x))
    assert_same(ty.cumulative_min(x), np.minimum.accumulate(x))


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_bincount_counts_indices_of_every_dtype(session, dtype):
    for shape, length in [((0,), 0), ((0,), 3), ((), 1), ((41, 50), 7), ((300,), 5000)]:
        x = np.random.default_rng(0).integers(0, min(max(length, 1), 127), shape).astype(dtype)
        for array in layouts(session, x):
            assert_same(
                ty.bincount(array, length=length), np.bincount(x.ravel().astype(int), None, length)
            )
        assert_same(ty.bincount(x), np.bincount(x.ravel().astype(int)))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_bins_add_up_weights_of_every_dtype(session, dtype):
    indices = np.random.default_rng(0).integers(0, 9, (30, 70))
    weights = sample(dtype, indices.shape)
    expected = np.zeros(10, complex if dtype.kind == "c" else float)
    np.add.at(expected, indices, weights.astype(expected.dtype))
    for array in layouts(session, weights):
        for totals in (
            ty.bincount(indices, array, length=10),
            ty.histogram(indices, np.arange(11), array),
        ):
            assert totals.dtype == expected.dtype
            np.testing.assert_allclose(totals, expected, rtol=1e-13, atol=1e-13)


def test_sums_do_not_depend_on_the_thread_count():
    x = sample(ty.float64, 600_000)
    indices = np.random.default_rng(1).integers(0, 50, x.size)

    def results(address):
        with ty.connect(address):
            totals = ty.bincount(indices, x, length=50), ty.histogram(x, np.arange(-3.0, 4), x)
            return [a.numpy() for a in (*totals, ty.correlate(x, x[:300]), ty.correlate(x, x[2:]))]

    with Daemon("--threads=1") as single, Daemon("--threads=5") as several:
        for one, other in zip(results(single.unix), results(several.unix), strict=True):
            assert_same(one, other)


EDGES = {
    "even": np.linspace(-1.3, 2.1, 38),
    "many": np.linspace(-3, 3, 5001),
    "one bin": np.array([-0.5, 0.5]),
    "uneven": np.geomspace(1e-3, 3, 50),
    "nearly even": np.array([0, 0.1, 0.21, 0.3, 0.39, 0.5]),
    "repeated": np.array([-1, -1, 0, 0, 0, 1, 1]),
    "all equal": np.ones(3),
    "infinite": np.array([-np.inf, -1, 0, np.inf]),
    "vast": np.array([-1e308, 0, 1e308]),
    "tiny": np.arange(5) * 5e-324,
}


@pytest.mark.parametrize("kind", EDGES)
@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
def test_histogram_is_exact_at_the_edges(session, kind, dtype):
    near = EDGES[kind].astype(dtype)
    beside = [np.nextafter(near, dtype.type(way)) for way in (-np.inf, np.inf)]
    x = np.concatenate([awkward(dtype, (3000,)), near, *beside])
    weights = np.arange(x.size, dtype=np.float64)
    for edges in (EDGES[kind], near):
        assert_same(ty.histogram(x, edges), np.histogram(x, edges)[0])
        assert_same(ty.histogram(x, edges, weights), np.histogram(x, edges, weights=weights)[0])


@pytest.mark.parametrize("dtype", ORDERED, ids=str)
def test_histogram_of_every_ordered_dtype(session, dtype):
    x = awkward(dtype, (7, 11, 13))
    for edges in (np.linspace(-30, 30, 41), np.array([0, 1, 2, 32]).astype(dtype)):
        for array in layouts(session, x):
            assert_same(
                ty.histogram(array, edges), np.histogram(comparable(x), comparable(edges))[0]
            )
    assert_same(ty.histogram(x[:0], np.arange(3)), np.zeros(2, np.int64))
    assert_same(ty.histogram(x, np.arange(1)), np.zeros(0, np.int64))


@pytest.mark.parametrize("dtype", [ty.int64, ty.uint64], ids=str)
def test_histogram_compares_large_integers_exactly(session, dtype):
    x = np.iinfo(dtype).max - np.arange(40, dtype=dtype)[::-1]
    assert_same(ty.histogram(x, x[9::10]), np.array([10, 10, 11]))


def assert_correlates(actual, x, kernel):
    dtype = ty.result_type(x.dtype, kernel.dtype)
    wide = np.int64 if dtype.kind in "biu" else np.complex128 if dtype.kind == "c" else np.float64
    windows = sliding_window_view(x.astype(wide), kernel.size, axis=-1)
    expected = windows @ kernel.astype(wide)
    if dtype.kind in "biu":
        return assert_same(actual, expected.astype(dtype))
    assert (actual.dtype, actual.shape) == (dtype, expected.shape)
    summing = (
        8 * min(epsilon(dtype), epsilon(ty.float32)) * (abs(windows) @ abs(kernel.astype(wide)))
    )
    # Every dtype's smallest normal number is at most 1.
    rounding = epsilon(dtype) * np.maximum(abs(expected), dtype.itemsize < 4)
    assert np.all(abs(actual.numpy().astype(wide) - expected) <= summing + rounding)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_correlate_of_every_dtype(session, dtype):
    x = sample(dtype, (2, 3, 90))
    for taps in (1, 4, 88):
        kernel = sample(dtype, taps, seed=1)
        for array in layouts(session, x):
            assert_correlates(ty.correlate(array, kernel), x, kernel)
    kernel = sample(ty.float32, 5)
    assert_correlates(ty.correlate(x, kernel), x, kernel)
    assert ty.correlate(x[:0], kernel).numpy().shape == (0, 3, 86)


@pytest.mark.parametrize("dtype", [ty.int64, ty.float32, ty.float64, ty.complex64], ids=str)
def test_correlate_of_every_kind_of_length(session, dtype):
    for taps in (2, 9, 257, 4200):
        kernel = sample(dtype, taps, seed=1)
        for outputs in (1, 3, 8, 17, 63, 64, 131, 600):
            x = sample(dtype, (2 if outputs < 10 else 1, taps + outputs - 1))
            assert_correlates(ty.correlate(x, kernel), x, kernel)


def test_correlate_keeps_nan_to_the_windows_that_hold_it(session):
    x = np.ones((2, 100))
    x[0, -1], x[1, 50] = np.nan, np.inf
    expected = [np.correlate(line, np.ones(3)) for line in x]
    np.testing.assert_array_equal(ty.correlate(x, np.ones(3)), expected)


@pytest.mark.parametrize("row", [(0,), (1,), (3,), (2, 5), (200,)], ids=str)
@pytest.mark.parametrize("dtype", [ty.int8, ty.int64, ty.float16, ty.float32], ids=str)
@pytest.mark.parametrize(
    ("op", "function"),
    [("scatter_add", np.add), ("scatter_max", np.maximum), ("scatter_min", np.minimum)],
)
def test_whole_rows_are_scattered(anywhere, op, function, dtype, row):
    indices = np.random.default_rng(0).integers(-41, 41, 700)
    # Small whole numbers make the sums exact in any order.
    values, y = ((sample(ty.int8, (count, *row)) // 8).astype(dtype) for count in (700, 41))
    expected, transposed = y.copy(), anywhere.put(y.T.copy())
    function.at(expected, indices, values)
    settings = {"from_end": True} if function is np.add else {}
    for given in (y, ty.permute_dims(transposed, range(y.ndim)[::-1])):
        assert_same(ty.call(op, values, indices, given, **settings)[0], expected)
    assert_same(ty.call(op, values[:0], indices[:0], y)[0], y)
    for bad in (41, -1 if function is np.add else -42):
        with pytest.raises(IndexError, match=f" {bad} "):
            ty.call(op, values[:2], np.array([0, bad]), y)[0].numpy()
    with pytest.raises(ValueError, match=r"needs values of shape .700"):
        ty.call(op, values[1:], indices, y)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_scatter_add_adds_once_for_each_repeat(session, dtype):
    indices = np.random.default_rng(0).integers(0, 40, 3000)
    # Whole numbers make the sums exact in any order, and the integers' sums wrap.
    values = sample(ty.int8, 3000) // (8 if dtype in REAL_FLOATS else 1)
    values, y = values.astype(dtype), sample(ty.int8, 41, seed=1).astype(dtype)
    expected = comparable(y).copy()
    np.add.at(expected, indices, comparable(values))
    assert_same(ty.call("scatter_add", values, indices, y)[0], expected.astype(dtype))


@pytest.mark.parametrize("dtype", [ty.int8, ty.int64], ids=str)
def test_scatter_add_counts_from_the_end_only_if_asked(session, dtype):
    values, y = np.arange(1.0, 5), np.zeros(200)
    for indices in ([0, 5, 5, 127], [-1, 5, -128, 72]):
        expected = y.copy()
        np.add.at(expected, indices, values)
        found = ty.call("scatter_add", values, np.array(indices, dtype), y, from_end=True)
        assert_same(found[0], expected)
    for index, from_end in ((-1, False), (-101, True), (100, True)):
        indices = np.array([0, 1, index, 2], dtype)
        with pytest.raises(IndexError, match=f" {index} "):
            ty.call("scatter_add", values, indices, y[:100], from_end=from_end)[0].numpy()


@pytest.mark.parametrize("count", [2, 3, 700])
@pytest.mark.parametrize("dtype", [ty.int16, ty.float16, ty.float64], ids=str)
def test_interp_is_numpys_at_between_and_beyond_the_knots(session, dtype, count):
    knots, values = np.sort(sample(dtype, count)), sample(dtype, count, 1)
    scattered = np.concatenate([knots, 2 * sample(dtype, 1200 - count, 2)]).reshape(30, 40)
    for x in (scattered, np.sort(scattered, axis=None), scattered[0, 0], scattered[:0]):
        for array in layouts(session, np.asarray(x)):
            assert_interpolates(ty.interp(array, knots, values), np.interp(x, knots, values))


def test_interp_meets_infinities_and_nan_as_numpy_does(session):
    x = np.array([*SPECIALS, -0.5, 0.5, 2, 3])
    for values in itertools.product(SPECIALS, repeat=2):
        for knots in ([0, 2], [0, np.inf], [-np.inf, 2], [1, 1]):
            assert_interpolates(ty.interp(x, knots, values), np.interp(x, knots, values))


def assert_interpolates(found, expected):
    """NumPy's build may fuse the multiplication with the addition."""
    np.testing.assert_allclose(found.numpy(), expected, rtol=0, atol=1e-13, strict=True)


X = np.arange(4.0)
REFUSED = [
    (lambda: ty.erf(X * 1j), TypeError, "not defined for complex128"),
    (lambda: ty.softmax(X * 1j), TypeError, "complex128 has no order"),
    (lambda: ty.logsumexp(X, (0, 0)), ValueError, "name an axis twice"),
    (lambda: ty.cumulative_max(X * 1j), TypeError, "complex128 has no order"),
    (lambda: ty.partition(X, [0, 4]), ValueError, "kth 4 is out of range for an axis of length 4"),
    (lambda: ty.partition(X, -5), ValueError, "kth -5 is out of range"),
    (lambda: ty.bincount(X, length=4), TypeError, "indices must be integers"),
    (lambda: ty.bincount([0], length=-1), ValueError, "must not be negative, got -1"),
    (lambda: ty.bincount([0], X), ValueError, "needs a weight for each"),
    (lambda: ty.bincount([0, 4], length=4), IndexError, "index 4 is not within 0 to 3"),
    (lambda: ty.bincount([0, 1, 2, -1], X), IndexError, "index -1 is not within 0 to 2"),
    (lambda: ty.bincount([-(2**63)], length=4), IndexError, "is not within 0 to 3"),
    (lambda: ty.bincount(np.uint64([2**64 - 1]), length=4), IndexError, "is not within 0 to 3"),
    (lambda: ty.bincount([0], length=0), IndexError, "index 0 is not within"),
    (lambda: ty.bincount([0], [1.0], length=0), IndexError, "index 0 is not within"),
    (lambda: ty.histogram(X, X[:0]), ValueError, "one edge or more"),
    (lambda: ty.histogram(X, [0, 2, 1]), ValueError, "edge 1 is 2 and the next is 1"),
    (lambda: ty.histogram(X, [0, np.nan]), ValueError, "edge 0 is 0 and the next is nan"),
    (lambda: ty.interp(X, X[:0], X[:0]), ValueError, "one knot or more"),
    (lambda: ty.interp(X, X, X[1:]), ValueError, "a value for each"),
    (lambda: ty.interp(X, X, X * 1j), TypeError, "needs real operands"),
    (lambda: ty.correlate(X[:2], X), ValueError, "longer than the last axis"),
    (lambda: ty.correlate(X, X[:0]), ValueError, "a vector and not empty"),
]


def test_bad_calls_name_their_cause(session):
    for call, error, message in REFUSED:
        with pytest.raises(error, match=message):
            call().numpy()
