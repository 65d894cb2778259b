"""Empty and broadcast arrays cost a client nothing, however long their axes are."""

import contextlib

import pytest

import tensoryard as ty

VAST = 2**40
REQUIRED = {
    **{name: [0] for name in ["a_axes", "axes", "b_axes", "source", "starts"]},
    **{name: [VAST] for name in ["repetitions", "shifts", "stops"]},
    **dict.fromkeys(["count", "high", "n", "rows"], VAST),
    "destination": [-1],
    "device": "cpu",
    "k": 1,
    "shape": [VAST, 0],
}


@pytest.mark.parametrize(
    "shape",
    [(0, VAST), (VAST, 0), (VAST, 0, 0), (VAST,), (2**20, 2**20), (VAST, 1, 1), ()],
    ids=str,
)
def test_every_op_answers_or_refuses_promptly(session, raw, shape):
    for op in raw.ListOps().ops:
        is_integral = [
            name.startswith(("indices", "counts", "pointers", "seed")) for name in op.operands
        ]
        operands = [ty.full(shape, 0 if integral else 1.0) for integral in is_integral]
        settings = {each.name: REQUIRED[each.name] for each in op.attributes if each.required}
        with contextlib.suppress(ValueError, TypeError, IndexError, MemoryError):
            ty.call(op.name, *operands, **settings)
            session.sync(timeout=20)
    assert int(ty.sum(ty.arange(4))) == 6
