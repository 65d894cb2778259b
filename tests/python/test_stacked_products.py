"""Products whose shapes choose the kernel: stacks, broadcast stacks, and very short rows."""

import numpy as np
import pytest

import tensoryard as ty
from harness import assert_same, epsilon, sample

pytestmark = pytest.mark.sanitized


@pytest.fixture
def session(anywhere):
    return anywhere


def whole_numbers(dtype, shape, seed):
    """They are so small that every sum is exact, in any order."""
    rng = np.random.default_rng(seed)
    values = rng.integers(-2, 3, shape)
    return (values + 1j * rng.integers(-2, 3, shape) if dtype.kind == "c" else values).astype(dtype)


def assert_equal_sums(actual, expected):
    """The sign of a zero sum is left open, since it differs between the kernels of BLAS."""
    np.testing.assert_array_equal(actual.numpy(), expected, strict=True)


def layouts(session, x):
    yield session.put(x)
    yield session.put(np.ascontiguousarray(x.mT)).mT
    yield session.put(np.repeat(x, 2, axis=-1))[..., ::2]
    if x.ndim > 2:
        axes = (*range(x.ndim - 3), x.ndim - 2, x.ndim - 3, x.ndim - 1)
        yield ty.permute_dims(session.put(np.ascontiguousarray(x.transpose(axes))), axes)


STACKS = [
    ((3, 4, 1, 40), (3, 1, 40, 130)),
    ((3, 1, 130, 40), (3, 4, 40, 1)),
    ((2, 3, 2, 5, 6), (2, 1, 1, 6, 7)),
    ((3, 2, 5, 6), (2, 3, 1, 6, 7)),
    ((1, 3, 5, 6), (4, 1, 6, 7)),
    ((33, 35), (2, 5, 35, 1)),
    ((2, 3, 1, 70), (2, 3, 70, 67)),
    ((9, 3, 70), (9, 70, 67)),
    ((1, 8, 70), (2, 70, 67)),
    ((9, 67, 70), (9, 70, 1)),
    ((9, 1, 600), (9, 600, 1)),
    ((5, 301, 3), (5, 3, 1)),
]


@pytest.mark.parametrize("dtype", [ty.int32, ty.float16, ty.float64, ty.complex64], ids=str)
@pytest.mark.parametrize(("left", "right"), STACKS, ids=str)
def test_stacks_in_any_layout(session, dtype, left, right):
    x, y = whole_numbers(dtype, left, 0), whole_numbers(dtype, right, 1)
    for a in layouts(session, x):
        for b in layouts(session, y):
            assert_equal_sums(a @ b, x @ y)
    batch = np.broadcast_shapes(left[:-2], right[:-2])
    a, b = (ty.broadcast_to(session.put(each), (*batch, *each.shape[-2:])) for each in (x, y))
    for product in (a @ b, session.put(x) @ b, a @ session.put(y)):
        assert_equal_sums(product, x @ y)


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize(
    ("rows", "depth", "columns"),
    [
        *((1003, depth, columns) for depth in (2, 3, 4) for columns in (2, 3, 4, 5)),
        *[(300_001, 3, 3), (3, 3, 100_003), (131, 1, 6149), (700, 96, 97), (259, 33, 1201)],
    ],
)
def test_short_sums_into_a_large_result(session, dtype, rows, depth, columns):
    x, y = whole_numbers(dtype, (rows, depth), 0), whole_numbers(dtype, (depth, columns), 1)
    for a in layouts(session, x):
        for b in layouts(session, y):
            assert_equal_sums(a @ b, x @ y)
    if rows < 1000:
        assert_equal_sums(a @ a.T, x @ x.T)
        stack = np.stack([y, -y, 2 * y])
        assert_equal_sums(session.put(np.stack([x] * 3)) @ stack, x @ stack)


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize("width", [2, 3, 4, 5])
@pytest.mark.parametrize("height", [1, 7, 16, 5003])
def test_very_short_rows_times_a_vector_from_either_side(session, dtype, width, height):
    x = whole_numbers(dtype, (height, width), 0)
    right, left = whole_numbers(dtype, width, 1), whole_numbers(dtype, height, 2)
    a = session.put(x)
    assert_equal_sums(a @ right, x @ right)
    assert_equal_sums(session.put(left) @ a, left @ x)
    x[-1, 0] = np.nan
    assert_same(ty.isnan(session.put(x) @ right), np.arange(height) == height - 1)
    assert_same(ty.isnan(session.put(left) @ session.put(x)), np.arange(width) == 0)


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize("width", [2, 3, 4])
def test_very_short_rows_give_several_vectors_their_own_bits(low_daemon, dtype, width):
    with ty.connect(low_daemon.unix) as session:
        tall = session.put(sample(dtype, (3001, width)), "cpu")
        for a in (tall, tall.T):
            vectors = session.put(sample(dtype, (2, a.shape[1]), seed=1), "cpu")
            alone = np.stack([(a @ vectors[i]).numpy() for i in range(2)])
            assert_same(vectors @ a.T, alone)
            exact = vectors.numpy().astype(np.longdouble) @ a.numpy().T
            assert np.abs(alone - exact).max() <= 30 * epsilon(dtype) * np.abs(exact).max()


@pytest.mark.parametrize("dtype", [ty.float32, ty.float64], ids=str)
@pytest.mark.parametrize("depth", [5, 700])
def test_results_with_fewer_rows_than_a_vector_has_lanes(session, dtype, depth):
    for rows, columns in [(2, 2), (3, 5), (4, 9), (7, 13), (15, 3), (50, 6), (6, 50)]:
        x, y = whole_numbers(dtype, (rows, depth), 0), whole_numbers(dtype, (depth, columns), 1)
        for a in (session.put(x), session.put(x.T.copy()).T):
            for b in (session.put(y), session.put(y.T.copy()).T):
                np.testing.assert_array_equal(a @ b, x @ y)
            np.testing.assert_array_equal(a @ a.T, x @ x.T)


@pytest.mark.parametrize("rows", [20_000, 100_000, 2_000_000])
@pytest.mark.parametrize("width", [2, 3, 12])
def test_long_sums_into_a_tiny_result_stay_accurate(daemon, rows, width):
    x = abs(sample(ty.float32, (rows, width)))
    exact = x.T.astype(np.float64) @ x
    with ty.connect(daemon.unix) as session:
        by_rows, by_columns = session.put(x), session.put(x.T.copy()).T
        for a, b in [(by_rows, by_rows), (by_columns, by_columns), (by_rows, by_columns)]:
            np.testing.assert_allclose(a.T @ b, exact, rtol=8 * epsilon(ty.float32))
