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
