"""The client's own shapes and errors are the daemon's, and loops ask the daemon nothing new."""

import contextlib
import random

import numpy as np
import pytest

import tensoryard as ty
from harness import DTYPES, assert_same
from raw_client import RawClient
from tensoryard._dtypes import TensorType
from tensoryard._sessions._attributes import attributes
from tensoryard._sessions._plans import Planner
from tensoryard._sessions._shapes import FAMILIES

BOOL, INT, FLOAT, COMPLEX, STRING, INTS = range(1, 7)


@pytest.fixture(scope="module")
def ops(shared_daemon):
    with contextlib.closing(RawClient(shared_daemon.unix)) as client:
        return [op for op in client.ListOps().ops if op.family]


@pytest.fixture
def questions(session, monkeypatch):
    """The commands that have waited for a reply."""
    asked, request = [], session._pipeline.request
    monkeypatch.setattr(session._pipeline, "request", lambda c: asked.append(c) or request(c))
    return asked


def random_shape(rng, others):
    if others and rng.random() < 0.6:
        shape = list(rng.choice(others))
        shape = rng.choice([shape, shape, shape[1:], shape[::-1], shape[:1], shape[-1:]])
        return tuple(1 if rng.random() < 0.1 else extent for extent in shape)
    extents = [2, 2, 3, 3, 1, 0] if rng.random() < 0.3 else [2, 3]
    shape = [rng.choice(extents) for _ in range(rng.choice([0, 0, 1, 1, 2, 2, 3]))]
    if shape and rng.random() < 0.05:
        shape[rng.randrange(len(shape))] = 2**45
    return tuple(shape)


def random_attribute(rng, spec, shape, length):
    def number():
        return rng.choice([-1, 0, 0, 1, 1, 2, -2, 3, -4]) if rng.random() < 0.97 else 2**63 - 1

    if spec.name == "shape" and rng.random() < 0.7:
        return rng.choice([shape[::-1], (-1, *shape[1:]), (2, *shape), (-1,)])
    if spec.name == "high":
        return 7
    if spec.type == INTS and rng.random() < 0.3:
        return rng.sample(range(len(shape)), len(shape))
    return {
        BOOL: lambda: rng.random() < 0.5,
        INT: number,
        FLOAT: lambda: rng.choice([0.0, 1.0, 2.5, np.inf]),
        COMPLEX: lambda: rng.choice([0, 1, 1.0, 2, -3.0, 0.5, 0.25, 2j, 2.0**53, 2.0**54, np.nan]),
        STRING: lambda: "cpu" if spec.name == "device" else rng.choice(["float32", "int64"]),
        INTS: lambda: [number() for _ in range(length if rng.random() < 0.9 else 1)],
    }[spec.type]()


def random_call(rng, op, dtypes):
    count = len(op.operands) + rng.choice({".": [0, 1], "?": [-1, 0]}.get(op.operands[-1][-1], [0]))
    shapes = []
    for _ in range(count):
        shapes.append(random_shape(rng, shapes))
    types = [TensorType(dtypes[min(i, len(dtypes) - 1)], s) for i, s in enumerate(shapes)]
    for i, name in enumerate(op.operands):
        if name == "mask":
            types[i] = TensorType(ty.bool, rng.choice([shapes[i], shapes[0]]))
        if name.startswith(("indices", "seed")):
            is_scalar = op.family in ("slice", "assign_slice", "fill") and rng.random() < 0.9
            types[i:] = [TensorType(ty.int64, () if is_scalar else t.shape) for t in types[i:]]
    length = rng.randint(0, 2)
    given = [spec for spec in op.attributes if spec.required or rng.random() < 0.6]
    return types, attributes(**{s.name: random_attribute(rng, s, shapes[0], length) for s in given})


def similar_call(rng, op, types, settings):
    """With other extents, and perhaps other values for the same attributes."""
    renamed = {2: rng.randint(0, 5), 3: rng.randint(1, 5)}
    types = [TensorType(t.dtype, tuple(renamed.get(n, n) for n in t.shape)) for t in types]
    values = {name: value for name, _, value in settings}
    for spec in op.attributes:
        if spec.name in values and rng.random() < 0.3:
            values[spec.name] = random_attribute(rng, spec, types[0].shape, rng.randint(0, 2))
    return types, attributes(**values)


def outcome(planner, op, settings, types):
    try:
        _, results, _, deferrable = planner.plan(op, settings, types)
    except ty.Error as error:
        return type(error), str(error)
    return results, deferrable


def test_the_client_knows_every_family_and_no_other(ops):
    assert {op.family for op in ops} == FAMILIES.keys()


@pytest.mark.parametrize("family", FAMILIES)
def test_each_rule_agrees_with_the_daemon(session, questions, ops, family, at_length):
    rng, ours, unasked = random.Random(family), Planner(session._pipeline), 0
    members = [op for op in ops if op.family == family]
    for _ in range(at_length(20, 200)):
        op = rng.choice(members)
        dtypes = [rng.choice([ty.float32, ty.int8, rng.choice(DTYPES)]) for _ in range(2)]
        valid = None
        for _ in range(60):
            if valid and rng.random() < 0.5:
                types, settings = similar_call(rng, op, *valid)
            else:
                types, settings = random_call(rng, op, dtypes)
            before = len(questions)
            ours._answers.clear()
            worked_out = outcome(ours, op.name, settings, types)
            if isinstance(worked_out[0], list):
                valid = types, settings
            if len(questions) == before:
                unasked += 1
                asked = outcome(Planner(session._pipeline), op.name, settings, types)
                assert worked_out == asked, (op.name, settings, types)
    assert unasked >= 20


def test_plain_keys_give_what_numpy_does(session):
    rng = random.Random(0)
    host = np.arange(60.0).reshape(3, 4, 5)
    x = session.put(host)

    def item():
        ends = [rng.choice([None, *range(-7, 8), 2**70]) for _ in range(2)]
        stepped = slice(*ends, rng.choice([1, 2, -1, -3]))
        index = rng.choice([int, np.int64])(rng.randint(-5, 5))
        return rng.choice([index, index, slice(*ends), stepped, stepped, None, ...])

    for number in range(2000):
        key = tuple(item() for _ in range(rng.randint(0, 4)))
        try:
            expected = host[key]
        except IndexError:
            with pytest.raises(IndexError):
                x[key]
            with pytest.raises(IndexError):
                x[key] = 0.0
            continue
        assert x[key].shape == expected.shape
        assert_same(x[key], expected)
        host[key] = expected + number if number % 2 else float(number)
        x[key] = x[key] + number if number % 2 else float(number)
    assert_same(x, host)
    with pytest.raises(ValueError, match=r"cannot put float64 \(4,\) in a part of shape \(5,\)"):
        x[0, 0] = x[0, :, 0]


def test_a_loop_asks_once_for_each_op_whatever_its_indices_extents_and_scalars(session, questions):
    def loop(xp, a, v):
        total = v
        for i in range(300):
            total = total + a[i] * (0.5 + i) + xp.sum(a[:i], axis=0) + a[:i, 0] @ a[:i]
            a[i] = xp.reshape(xp.concat([a[: i + 1, :1], a[i:, :1]]), (-1,))[:8]
        return total

    a, v = np.random.default_rng(0).standard_normal((300, 8)), np.zeros(8)
    total = loop(ty, session.put(a), session.put(v))
    assert len(questions) == len(["add", "multiply", "sum", "matmul", "concat", "reshape"])
    np.testing.assert_allclose(total, loop(np, a, v))


def test_a_loop_over_a_shrinking_set_asks_only_for_its_sizes(session, questions):
    def step(xp, points, weights):
        order = xp.argsort(weights)
        gaps = xp.diff(xp.take_along_axis(weights, order, axis=0))
        is_kept = xp.isin(xp.searchsorted(xp.sort(weights), weights), order[:3]) == 0
        return points[is_kept] + xp.max(gaps), weights[is_kept]

    rng = np.random.default_rng(0)
    expected = rng.random((40, 2)), rng.random(40)
    found = [session.put(each) for each in expected]
    for number in range(10):
        questions.clear()
        found, expected = step(ty, *found), step(np, *expected)
        assert [each.shape for each in found] == [each.shape for each in expected]
        assert number == 0 or len(questions) == len(found)
    assert_same(found[0], expected[0])


def test_new_factors_ask_only_where_they_could_change_the_dtype(session, questions):
    x = session.put(np.arange(3))
    scaled = [ty.blas.scal(alpha, x) for alpha in (2, 3, 4.0, 0.5, 0.25, 1j, 2j)]
    assert len(questions) == 3
    assert [each.dtype.kind for each in scaled] == list("iiiffcc")
    assert_same(scaled[4], np.arange(3) * 0.25)


def test_scalars_and_medium_arrays_take_no_handle_or_no_round_trip(session, questions, monkeypatch):
    monkeypatch.setattr(session._connection, "transfers", None)
    host = np.arange(1 << 18, dtype=np.float32)
    x = session.put(host)
    y = ty.where(x > 2, 0.5, x * np.float32(3))
    assert y._value.handle == x._value.handle + 3
    assert_same(y[:4], np.float32([0, 3, 6, 0.5]))


def test_assigning_in_a_loop_never_copies_the_array(session):
    a = session.put(np.zeros((3000, 500)))
    for i in range(1, 3000):
        kept = a[i - 1, 0]
        a[i] = a[i - 1] + 1
        a[i, 1] = kept
    assert float(a[-1, 0]) == 2999
    session.sync()
    before = session.stats()["copies"]["host_to_host"]["bytes"]
    for i in range(3000):
        a[i] = a[0]
    session.sync()
    # Each row is copied twice: out of the array that it is a view of, and then into its place.
    assert session.stats()["copies"]["host_to_host"]["bytes"] - before <= 2 * a.nbytes


def test_a_scalar_array_indexes_as_an_integer_does(session):
    host = np.arange(24.0).reshape(2, 3, 4)
    x, i, j = session.put(host), session.put(-1), session.put(np.uint8(2))
    assert_same(x[i, :, j], host[-1, :, 2])
    assert_same(x[None, ..., j], host[None, ..., 2])
    x[:, j, 1:] = x[i, 0, :3]
    host[:, 2, 1:] = host[-1, 0, :3]
    assert_same(x, host)
    for wrong in (np.int64(2), np.uint64(2**64 - 1)):
        with pytest.raises(IndexError, match="out of range for an axis of length 2"):
            x[session.put(wrong)].numpy()
