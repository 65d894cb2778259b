"""A write through indices changes an array in place, whatever view and axes it goes through."""

import numpy as np
import pytest

import tensoryard as ty
import tensoryard.numpy as tnp
from harness import Daemon, assert_same, sample

pytestmark = pytest.mark.sanitized

WRITES = [
    "a[:, [1, 9]] = 0; a[0] = 1",
    "a[[1, 9]] = a[[9, 1]]; a[:, [1, 9]] = a[:, [9, 1]]",
    "a[rare] = 1",
    "a[rare, 3] = 2",
    "a[:, rare] = 3",
    "a[i, :10] += 1",
    "a[i, None, -2::-7] = a[5, -2::-7] + 1",
    "a[i[:, None], i] = 4",
    "a[3:9, i] = a[0, i]",
    "a[5:5, i] = 0",
    "a[[[], []]] = 1",
    "a[rare] += 1; a[:, rare] *= 2",
]
THROUGH_VIEWS = [
    "a.T[i] = 5",
    "a[i] = a[2]",
    "a[:-4][i] = a[0] * 2",
    "a[::-1, ::-2][i, i] = i",
    "a[::-1].T[i[:, None], i] = i",
    "a.reshape(2, -1, 4)[1, ::-3][i, 1:] = 6",
    "a[:, 3][i] = i",
    "np.add.at(a[:, 1:9], i, 1.0)",
    "np.maximum.at(a.T, (i, 2), i)",
    "np.multiply.at(a[::-1, 0], i, 2)",
]
CASES = [(tnp, each) for each in WRITES + THROUGH_VIEWS] + [(ty, each) for each in WRITES]


def names_for(namespace, side):
    hosts = {
        "a": sample(ty.float64, (side, side)),
        "i": np.array([3, -9, 3, 11, 0]),
        "rare": np.arange(side) % 29 == 7,
    }
    return {"np": namespace, **{name: namespace.asarray(x) for name, x in hosts.items()}}


@pytest.mark.parametrize("served_by", ["daemon", "low_daemon", "gpu_daemon"])
def test_picked_writes_give_numpys_values(request, served_by):
    with ty.connect(request.getfixturevalue(served_by).unix):
        for namespace, write in CASES:
            ours, theirs = names_for(namespace, 40), names_for(np, 40)
            exec(write, ours)
            exec(write, theirs)
            assert_same(ours["a"], theirs["a"])


def test_picked_writes_work_in_a_program(session):
    # multiply.at asks how often the indices repeat, which a trace cannot.
    for namespace, write in (each for each in CASES if "multiply.at" not in each[1]):
        ours, theirs = names_for(namespace, 40), names_for(np, 40)
        ty.compile(lambda a, ours=ours, write=write: exec(write, {**ours, "a": a}))(ours["a"])
        exec(write, theirs)
        assert_same(ours["a"], theirs["a"])


def test_picked_writes_need_no_room_for_a_copy():
    # The array takes 30.5 MiB.
    with Daemon("--memory-limit=48MiB") as daemon, ty.connect(daemon.unix) as session:
        for namespace, write in CASES:
            names = names_for(namespace, 2000)
            exec(write, names)
            session.sync()
            names.clear()
            session.sync()
        assert session.stats()["memory"]["cpu"]["peak_bytes"] < 40 << 20


def test_a_write_through_a_view_checks_the_views_own_bounds(session):
    a = tnp.zeros((6, 4))
    with pytest.raises(ValueError, match="cannot put"):
        a[:3][[0, 1]] = tnp.ones(3)
    a[:3][tnp.asarray([4])] = 1
    with pytest.raises(IndexError, match="index 4 is out of range for an axis of length 3"):
        a.numpy()
