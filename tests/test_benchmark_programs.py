"""The benchmark's programs, on small operands: every way of running one does the same work."""

import functools

import numpy as np
import pytest

import tensoryard as ty
from harness import assert_same, epsilon
from programs.sources import PROGRAMS, python_loop


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.run.__name__)
@pytest.mark.parametrize("served_by", ["daemon", "low_daemon"])
def test_compiled_has_the_bits_of_eager_and_numpy_agrees(request, served_by, program):
    operands = program.operands(16)
    with ty.connect(request.getfixturevalue(served_by).unix) as session:
        resident = [session.put(x) for x in operands]
        eager = program.run(ty, python_loop, *resident).numpy()
        assert_same(ty.compile(functools.partial(program.run, ty, ty.fori_loop))(*resident), eager)
    bound = np.sqrt(epsilon(eager.dtype))
    expected = program.run(np, python_loop, *operands)
    np.testing.assert_allclose(eager, expected, rtol=bound, atol=bound)
