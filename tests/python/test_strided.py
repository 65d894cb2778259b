"""The ops strided and assign_strided at their limits. Random programs test their usual work."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import tensoryard as ty
from harness import assert_same, sample

LAYOUTS = [
    {"shape": [5, 7], "strides": [2, 3], "offset": 1},
    {"shape": [4, 9], "strides": [-10, 1], "offset": 47},
    {"shape": [20, 30], "strides": [1, 1], "offset": 3},
    {"shape": [3, 6], "strides": [0, 11], "offset": 0},
    {"shape": [1, 2], "strides": [2**63 - 1, 59], "offset": 0},
    {"shape": [], "strides": [], "offset": 59},
]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_elements_are_numbered_in_row_major_order_wherever_they_lie(session, layout):
    host = sample(ty.int64, (6, 10))
    session.store("x", host)
    steps = [8 * s * (n > 1) for n, s in zip(layout["shape"], layout["strides"], strict=True)]
    for x in [
        session.put(host),
        session.put(host.T.copy()).T,
        session.put(host[::-1].repeat(2, 1))[::-1, ::2],
        session.load("x"),
        ty.reshape(session.load("x"), (10, 6)).T,
        ty.broadcast_to(session.put(host[0]), (6, 10)),
    ]:
        expected = as_strided(x.numpy().ravel()[layout["offset"] :], layout["shape"], steps)
        [view] = ty.call("strided", x, **layout)
        assert_same(view, expected)
        assert_same(ty.sum(view), expected.sum())


@pytest.mark.parametrize(
    ("shape", "strides", "offset"),
    [
        ([61], [1], 0), ([2], [-1], 0), ([], [], 60), ([], [], -1), ([3], [2**62], 0),
        ([2], [-(2**63)], 5), ([2, 2], [2**63 - 1] * 2, 0), ([2**40], [2**40], 0),
    ],
)  # fmt: skip
def test_a_layout_that_reaches_outside_is_refused(session, shape, strides, offset):
    x = ty.ones((6, 10))
    for op, operands in [("strided", [x]), ("assign_strided", [x, 0.0])]:
        with pytest.raises(IndexError, match="reaches outside the 60 elements"):
            ty.call(op, *operands, shape=shape, strides=strides, offset=offset)


def test_an_assignment_may_name_no_element_twice(session):
    for strides in ([0, 1], [1, 1], [2, -1]):
        with pytest.raises(ValueError, match="may name an element twice"):
            ty.call("assign_strided", ty.ones(60), 0.0, shape=[3, 3], strides=strides, offset=9)
    with pytest.raises(ValueError, match="needs as many strides"):
        ty.call("strided", ty.ones(60), shape=[3, 3], strides=[1])


def test_an_empty_layout_may_lie_anywhere(session):
    layout = {"shape": [0, 4], "strides": [2**62, -(2**62)], "offset": -7}
    assert ty.call("strided", ty.ones(3), **layout)[0].numpy().shape == (0, 4)
    assert_same(ty.call("assign_strided", ty.ones(3), 2.0, **layout)[0], np.ones(3))
