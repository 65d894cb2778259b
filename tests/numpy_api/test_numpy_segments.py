"""reduceat and insert, with many indices of every spacing."""

import numpy as np
import pytest

import tensoryard.numpy as tnp
from harness import assert_same, sample

pytestmark = pytest.mark.filterwarnings("error::tensoryard.numpy.FallbackWarning")

FUNCTIONS = ["add", "multiply", "maximum", "minimum", "fmax", "logical_and", "bitwise_xor", "gcd"]


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize(
    ("shape", "axis"), [((255,), 0), ((256,), 0), ((300_000,), 0), ((700, 3), 0), ((2, 900, 2), 1)]
)
def test_reduceat_over_segments_of_every_length(session, name, shape, axis):
    rng, length = np.random.default_rng(0), shape[axis]
    x = rng.integers(-3, 60, shape) | (name == "multiply")
    spread = np.unique((length * rng.random(200) ** 6).astype(int))
    with session:
        a = tnp.asarray(x)
        for starts in (
            spread,
            rng.permutation(spread)[:9],
            [1, 0],
            [3, 3, length - 1],
            [2, 9, 16],
            [4],
        ):
            for indices in (starts, tnp.asarray(starts)):
                found = getattr(tnp, name).reduceat(a, indices, axis)
                assert_same(found.numpy(), getattr(np, name).reduceat(x, starts, axis))


@pytest.mark.parametrize("name", ["bitwise_xor", "bitwise_and", "gcd", "fmin"])
@pytest.mark.parametrize("length", [1, 2, 7, 8, 9, 63, 65, 519, 40_001])
def test_reductions_that_have_no_op_of_their_own(session, name, length):
    x = 6 * np.random.default_rng(0).integers(1, 1 << 40, (length, 3))
    with session:
        for each, axis in ((x, 0), (x.T, 1), (x, None)):
            found = getattr(tnp, name).reduce(tnp.asarray(each), axis)
            assert_same(np.asarray(found), np.asarray(getattr(np, name).reduce(each, axis)))
        for each, axis in ((x, 0), (x.T, 1), (x[:, 1], 0)):
            found = getattr(tnp, name).accumulate(tnp.asarray(each), axis)
            assert_same(found.numpy(), getattr(np, name).accumulate(each, axis))


@pytest.mark.parametrize("axis", [0, 1])
def test_insert_keeps_the_order_of_repeated_and_unsorted_indices(session, axis):
    x, added = sample(np.dtype(float), (2, 50, 50))
    places = np.random.default_rng(0).integers(-50, 51, 50)
    with session:
        found = tnp.insert(tnp.asarray(x), places, added, axis)
        assert_same(found.numpy(), np.insert(x, places, added, axis))


@pytest.mark.parametrize("name", ["fmax", "fmin"])
@pytest.mark.parametrize("dtype", ["float16", "float64"])
def test_extremes_that_skip_nan_give_it_only_where_all_are_nan(session, name, dtype):
    x = np.random.default_rng(0).choice([np.nan, np.nan, np.inf, -np.inf, 1], (40, 3)).astype(dtype)
    starts = [0, 1, 3, 3, 4, 6, 30]
    with session:
        for fold in (lambda f, a: f.reduce(a, 1), lambda f, a: f.reduceat(a, starts)):
            found = fold(getattr(tnp, name), tnp.asarray(x)).numpy()
            np.testing.assert_array_equal(found, fold(getattr(np, name), x), strict=True)
