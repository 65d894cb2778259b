"""The sweep, on small operands: it leaves no op out, and both sides do the same work."""

import numpy as np
import pytest

import tensoryard as ty
from harness import epsilon
from sweep import namespaces, operands
from sweep.rows import CASES

SCALE = 4096 / operands.ELEMENTS
# These draw other numbers, approximate, or are free to choose signs and order.
UNLIKE = ("uniform", "normal", "integers", "permutation", "low_rank", "linalg.qr", "linalg.eig")

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def run_ours(session, case):
    resident = {name: session.put(x) for name, x in case.operands(SCALE).items()}
    return eval(case.code, namespaces.names_for(ty), resident)


def test_every_op_has_a_row(session, raw):
    with session.profile() as profile:
        for case in CASES:
            run_ours(session, case)
    assert {op.name for op in raw.ListOps().ops} - profile.ops.keys() == set()


@pytest.mark.parametrize("kind", dict.fromkeys(case.kind for case in CASES))
@pytest.mark.parametrize("served_by", ["daemon", "gpu_daemon"])
def test_numpy_computes_the_same(request, served_by, kind):
    with ty.connect(request.getfixturevalue(served_by).unix) as session:
        compare_with_numpy(session, kind)


def compare_with_numpy(session, kind):
    names = namespaces.names_for(np)
    for case in (case for case in CASES if case.kind == kind):
        results = run_ours(session, case), eval(case.code, names, case.operands(SCALE))
        pairs = zip(*results, strict=True) if isinstance(results[1], tuple) else [results]
        for ours, theirs in pairs:
            assert ours.shape == np.shape(theirs), case.name
            if not case.expression.startswith(UNLIKE):
                bound = np.sqrt(epsilon(ours.dtype))
                np.testing.assert_allclose(ours, theirs, rtol=bound, atol=bound, err_msg=case.name)
