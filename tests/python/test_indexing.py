"""Reading and assigning by every kind of index, against NumPy."""

import numpy as np
import pytest
from hypothesis import assume, given, strategies as st

import tensoryard as ty
from harness import assert_same

X = np.arange(3 * 3 * 4 * 3).reshape(3, 3, 4, 3)
ITEMS = st.one_of(
    st.sampled_from([None, ..., True, False, np.eye(3, dtype=bool), np.array([[0], [-2]]), []]),
    st.integers(-3, 2),
    st.slices(4),
    st.lists(st.integers(-3, 2), min_size=1, max_size=2),
    st.lists(st.booleans(), min_size=3, max_size=3),
)
KEYS = st.lists(ITEMS, max_size=4).map(tuple)


def numpy_takes(key):
    try:
        return X[key] is not None
    except IndexError:
        return False


@given(KEYS)
def test_reading(session, key):
    assume(numpy_takes(key))
    assert_same(session.put(X)[key], X[key])


@given(KEYS, st.integers(0, 4))
def test_assigning(session, key, dropped):
    assume(numpy_takes(key))
    shape = X[key].shape[dropped:]
    values = -np.arange(np.prod(shape, dtype=int)).reshape(shape)
    expected, actual = X.copy(), session.put(X)
    before = actual[...]
    expected[key] = actual[key] = values
    assert_same(actual, expected)
    assert_same(before, X)


def test_resident_masks_and_indices(session):
    a = session.put(X)
    assert_same(a[a % 5 == 0], X[X % 5 == 0])
    assert_same(a[:, ty.argmax(a[0, :, 0, 0])], X[:, 2])
    a[a > 50] = 0.5
    assert_same(a, np.where(X > 50, 0, X))


def test_a_bad_index_fails_and_the_session_goes_on(session):
    a = session.put(X)
    with pytest.raises(IndexError, match="index 3 is out of range for an axis of length 3"):
        a[[0, 3]].numpy()
    with pytest.raises(IndexError, match=r"mask of shape \(2,\)"):
        a[[True, False]]
    with pytest.raises(ValueError, match="cannot put"):
        a[0] = np.zeros(7)
    assert_same(a, X)
