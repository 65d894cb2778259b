"""Compiled functions, loops and branches give what their ops give one by one."""

import gc
import inspect
from typing import NamedTuple

import numpy as np
import pytest

import tensoryard as ty
from harness import assert_same, sample, used_bytes

pytestmark = pytest.mark.sanitized


@pytest.fixture(params=["shared_daemon", "low_daemon", "gpu_daemon"])
def anywhere(request):
    with ty.connect(request.getfixturevalue(request.param).unix) as session:
        yield session


def counted(function):
    """The compiled function, and a list that grows each time it is traced."""
    traces = []
    return ty.compile(lambda *a, **k: traces.append(1) or function(*a, **k)), traces


def layer(x, w, scale):
    h = ty.tanh(x @ w * scale + 1)
    centred = h - ty.mean(h, axis=1, keepdims=True)
    return {"out": centred / ty.sqrt(ty.var(h, axis=1, keepdims=True) + 1e-5), "top": ty.argmax(h)}


@pytest.mark.parametrize("dtype", [ty.float16, ty.float32, ty.float64])
def test_a_function_gives_the_same_bits_and_is_traced_once_for_each_set_of_types(anywhere, dtype):
    compiled, traces = counted(layer)
    w = anywhere.put(sample(dtype, (20, 30)))
    for rows, scale in [(5, 0.1), (5, 0.3), (70, 0.1), (5, 0.7)]:
        x = anywhere.put(sample(dtype, (rows, 20), seed=rows))
        ours, eager = compiled(x, w, scale=scale), layer(x, w, scale)
        assert list(ours) == ["out", "top"]
        for name in eager:
            assert_same(ours[name], eager[name])
    assert len(traces) == 2


def test_a_call_is_one_command(session):
    compiled, x = ty.compile(layer), session.put(np.ones((3, 3)))
    kept = [compiled(x, x, 1.0)]
    session.sync()
    before = session._pipeline.last_sequence()
    kept.append(compiled(x, x, 2.0))
    assert session._pipeline.last_sequence() == before + 1


def test_a_number_is_an_operand_unless_python_needs_its_value(session):
    def shifted(x, i, count, step, mode):
        for _ in range(count):
            x = x + x[i] * (step / 2)
        return ty.sum(x) if mode == "sum" else x

    compiled, traces = counted(shifted)
    x = session.put(np.arange(4, dtype=np.float32))
    for arguments in [(0, 2, 0.1, "sum"), (1, 2, 0.2, "sum"), (-1, 2, 0.3, "sum")]:
        assert_same(compiled(x, *arguments), shifted(x, *arguments))
    assert len(traces) == 2
    for arguments in [(1, 3, 0.2, "sum"), (1, 3, 0.2, "all")]:
        assert_same(compiled(x, *arguments), shifted(x, *arguments))
    assert len(traces) == 4


@pytest.mark.parametrize(
    "function",
    [
        lambda x, n: x < n,
        lambda x, n: x / n,
        lambda x, n: n * 0.5 * x,
        lambda x, n: ty.where(x > 0, n * 0.1, ty.astype(x, ty.float32)),
        lambda x, n: ty.sqrt(n) * ty.astype(x, ty.float32),
        lambda x, n: ty.full((2,), n) + x[:2],
        lambda x, n: ty.arange(n),
        lambda x, n: ty.sum(ty.zeros((n, 2)), axis=n - 200),
        lambda x, n: x * np.sqrt(n),
        lambda x, n: ty.clip(x, 0, n),
        lambda x, n: x / n**9,
        lambda x, n: x / (n * 10**17),
        lambda x, n: x * 2**-n,
        lambda x, n: x * (-n * 1.0) ** 0.5,
        lambda x, n: x * ((n > 1) + (n > 2)),
        lambda x, n: x * len(f"{n}"),
        lambda x, n: ty.roll(x, n),
        lambda x, n: ty.random.normal(3, seed=n),
    ],
)
def test_a_traced_number_promotes_as_a_python_number_does(session, function):
    x = session.put(np.int8([-100, 0, 100]))
    assert_same(ty.compile(function)(x, 200), function(x, 200))


def test_assignments_to_an_operand_reach_the_caller(anywhere):
    def smooth(u):
        u[1:-1] = (u[:-2] + u[2:]) / 2
        u *= 0.5

    one, other = (anywhere.put(np.arange(9.0) ** 2) for _ in range(2))
    assert ty.compile(smooth)(one) is None
    smooth(other)
    assert_same(one, other)


def test_one_array_given_twice_is_one_array_in_the_function(session):
    def bump(a, b):
        a += 1
        return b * 2

    compiled, x, y = ty.compile(bump), session.put([1.0]), session.put([1.0])
    assert_same(compiled(x, x), [4.0])
    assert_same(compiled(x, y), [2.0])
    assert_same(x, [3.0])


def test_an_array_from_outside_is_read_at_each_call(session):
    w = session.put(np.ones(3))
    compiled, traces = counted(lambda x: x * w)
    assert_same(compiled(np.arange(3.0)), [0.0, 1, 2])
    w += 1
    assert_same(compiled(np.arange(3.0)), [0.0, 2, 4])
    assert len(traces) == 1


def test_conjugate_gradient_in_a_while_loop(anywhere):
    def step(state):
        x, r, p, rr, count = state
        q = a @ p
        alpha = rr / (p @ q)
        x, r = x + alpha * p, r - alpha * q
        new = r @ r
        return x, r, r + new / rr * p, new, count + 1

    root = sample(ty.float64, (40, 40))
    a, b = anywhere.put(root @ root.T + np.eye(40)), anywhere.put(np.ones(40))
    eager = first = (ty.zeros(40), b, b, b @ b, 0)
    while eager[3] > 1e-20:
        eager = step(eager)
    ours = ty.while_loop(lambda state: state[3] > 1e-20, step, first)
    assert int(ours[4]) == eager[4] > 10
    assert_same(ours[0], eager[0])
    np.testing.assert_allclose(ours[0], np.linalg.solve(a.numpy(), b.numpy()), atol=1e-9)


def test_a_loop_outside_any_session_block_finds_the_session_of_its_arrays(daemon):
    session = ty.connect(daemon.unix)
    a = session.put(np.ones((50, 3), np.float32))
    assert_same(ty.fori_loop(0, 50, lambda i, s: s + a[i] * i, 0), np.float32([1225] * 3))
    session.close()


def test_nested_loops_and_branches_index_and_assign(anywhere):
    def lower_sums(i, table):
        def entry(j, table):
            def fill(table):
                table[i, j] = table[i - 1, j] + table[i - 1, j - 1]
                return table

            return ty.cond(j <= i, fill, lambda table: table, table)

        return ty.fori_loop(1, 8, entry, table)

    first = np.zeros((8, 8), np.int32)
    first[:, 0] = 1
    given = anywhere.put(first)
    assert ty.fori_loop(1, 8, lower_sums, given).numpy()[-1].tolist() == [
        1,
        7,
        21,
        35,
        35,
        21,
        7,
        1,
    ]
    assert_same(given, first)


@pytest.mark.on_cpu
def test_a_loop_assigns_in_place_and_holds_no_more_than_its_state(daemon, session):
    def row(i, a):
        a[i, 1:] = a[i - 1, :-1] + 1
        return a

    a = session.put(np.zeros((2000, 1000)))
    before = session.stats()["copies"]["host_to_host"]["bytes"]
    filled = ty.fori_loop(1, 2000, row, a)
    assert float(filled[-1, -1]) == 999
    assert session.stats()["copies"]["host_to_host"]["bytes"] - before <= 2 * a.nbytes
    assert used_bytes(session) < 2.01 * a.nbytes


def test_a_finished_loop_holds_nothing_back_without_the_collector(session):
    gc.disable()
    try:
        a = session.put(np.zeros(100_000))
        for _ in range(3):
            a = ty.fori_loop(0, 2, lambda i, s: s + 1, a)
        session.sync()
        assert used_bytes(session) == a.nbytes
    finally:
        gc.enable()


def test_loops_that_never_run_and_bounds_that_are_arrays(session):
    x, n = session.put([1.0, 2.0]), session.put(np.int8(3))
    assert_same(ty.fori_loop(5, 5, lambda i, s: s * 2, x), x)
    assert_same(ty.while_loop(lambda s: False, lambda s: s * 2, x), x)
    assert_same(ty.fori_loop(-1, n, lambda i, s: s * 2, x), [16.0, 32.0])
    state = ty.fori_loop(0, 3, lambda i, s: {"b": s["a"], "a": s["b"]}, {"a": x, "b": -x})
    assert_same(state["a"], [-1.0, -2.0])


def test_only_the_chosen_branch_runs(anywhere):
    def solve_or_zero(a):
        return ty.cond(ty.linalg.det(a) != 0, lambda: ty.linalg.inv(a), lambda: 0)

    compiled = ty.compile(solve_or_zero)
    assert_same(compiled(anywhere.put(np.ones((2, 2)))), np.zeros((2, 2)))
    assert_same(compiled(anywhere.put(np.eye(2) * 2)), np.eye(2) / 2)
    assert_same(ty.cond(False, ty.sin, ty.negative, anywhere.put(1.0)), -1.0)


def test_shapes_that_depend_on_the_data_are_found_as_it_runs(session):
    compiled = ty.compile(lambda x: ty.sum(ty.unique_values(x)))
    assert [float(compiled(session.put(x))) for x in ([1.0, 1, 2], [3.0, 4, 5])] == [3, 12]
    assert_same(ty.compile(lambda x: x[x > 1])(session.put([1.0, 2, 3])), [2.0, 3])
    for function in (lambda x: len(ty.unique_values(x)), lambda x: ty.sum(x[x > 0][:2]) / 2):
        with pytest.raises(ty.TraceError, match="depend on its data"):
            ty.compile(function)(session.put([1.0]))


def test_a_loop_can_reduce_and_change_what_a_mask_picks(anywhere):
    def step(i, state):
        points, centre = state
        is_near = ty.sum(abs(points - centre), axis=1) < 3
        points[is_near] *= 0.9
        return points, ty.mean(points[is_near], axis=0) / 2 + ty.max(ty.unique_values(points)) / 99

    eager = anywhere.put(sample(ty.float64, (50, 2))), anywhere.put([0.5, 0.5])
    ours = ty.fori_loop(0, 4, step, eager)
    for i in range(4):
        eager = step(i, eager)
    assert_same(ours[0], eager[0])
    assert_same(ours[1], eager[1])


@pytest.mark.parametrize("stop", [0, 1, 4])
@pytest.mark.parametrize(
    ("body", "first"),
    [
        (lambda x, i, s: x + ty.sum(s), 1.0),
        (lambda x, i, s: s + ((i > 1) + (i > 2)), 0),
        (lambda x, i, s: s + ty.random.normal(3, seed=i), 0),
        (lambda x, i, s: (s[0] * ty.ones((), dtype=ty.float32), s[1] + x * s[0]), (0.1, 0.0)),
        (lambda x, i, s: (s[1], s[0] + x), (0, 0.5)),
    ],
)
def test_a_number_in_the_state_is_a_number_in_the_first_round(session, body, first, stop):
    def step(i, state):
        return body(x, i, state)

    x, eager = session.put([1.0, 2.0, 3.0]), first
    for i in range(stop):
        eager = step(i, eager)
    counted = ty.while_loop(lambda s: s[0] < stop, lambda s: (s[0] + 1, step(*s)), (0, first))
    for ours in (
        ty.fori_loop(0, stop, step, first),
        ty.fori_loop(0, session.put(stop), step, first),
        counted[1],
    ):
        last, wanted = (ours[-1], eager[-1]) if isinstance(first, tuple) else (ours, eager)
        np.testing.assert_array_equal(last, wanted)


def test_a_bool_and_a_number_whose_error_is_caught_are_fixed(session):
    def choose(x, flag, n):
        try:
            return x * int(n) if flag is True else x
        except TypeError:
            return -x

    compiled, x = ty.compile(choose), session.put(1.0)
    assert [float(compiled(x, flag, n)) for flag, n in [(True, 2), (False, 2), (True, 3)]] == [
        2,
        1,
        3,
    ]


def test_an_error_names_the_op_and_the_line_and_the_session_goes_on(anywhere):
    def pick(x, indices):
        return ty.take(x * 2, indices) + 1

    line = inspect.getsourcelines(pick)[1] + 1
    x = anywhere.put([1.0, 2.0])
    with pytest.raises(IndexError, match=rf"test_compiling.py:{line}: take: .*index 7"):
        ty.compile(pick)(x, anywhere.put([7])).numpy()
    with pytest.raises(IndexError, match=r"test_compiling.py:\d+: slice_at: index 2"):
        ty.fori_loop(0, 3, lambda i, s: s + x[i], 0.0).numpy()
    assert_same(ty.compile(pick)(x, anywhere.put([1])), [5.0])


def test_checks_and_profiles_see_each_op_of_a_program(session):
    compiled, x = ty.compile(lambda x: ty.exp(ty.log(x))), session.put([0.0])
    with session.profile() as profile:
        assert_same(compiled(x), [0.0])
    assert {"exp", "log"} <= set(str(profile).split())
    session.check_finite()
    with pytest.raises(ty.NotFiniteError, match=r"test_compiling.py:\d+: log"):
        compiled(x).numpy()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x if x[0] > 0 else -x,
        lambda x: float(x[0]),
        lambda x: np.asarray(x),
        lambda x: ty.fori_loop(0, 2, lambda i, s: s + ty.sum(x[:i]), 0.0),
    ],
)
def test_reading_a_value_in_a_trace_names_the_remedy(session, function):
    with pytest.raises(ty.TraceError, match=r"ty\.cond, ty\.while_loop"):
        ty.compile(function)(session.put([1.0, 2.0]))
    assert float(session.put(1.0) + 1) == 2


def test_what_a_program_cannot_hold_is_refused_at_the_call(session):
    x, leaked = session.put([1.0, 2.0]), []

    def assigns_outside(i, s):
        x[i] = 0.0
        return s

    with pytest.raises(ty.TraceError, match="in the loop's state"):
        ty.fori_loop(0, 2, assigns_outside, 0)
    assert_same(x, [1.0, 2.0])
    ty.compile(lambda x: leaked.append(x + 1))(x)
    with pytest.raises(ty.TraceError, match="has ended"):
        leaked[0] + 1
    with pytest.raises(ValueError, match=r"state/1 must keep its type.*\(2,\).*\(1,\)"):
        ty.fori_loop(0, 2, lambda i, s: (s[0], s[1][1:]), (x, x))
    with pytest.raises(TypeError, match="a tuple with 2 values was wanted"):
        ty.while_loop(lambda s: True, lambda s: s[0], (x, x))
    with pytest.raises(ValueError, match="a condition must have one element"):
        ty.while_loop(lambda s: s > 0, lambda s: s, x)
    with pytest.raises(TypeError, match=r"one branch gives float64 \(2,\), and the other bool"):
        ty.cond(x[0] > 0, lambda: x, lambda: x > 0)
    with pytest.raises(TypeError, match="bounds must be integers"):
        ty.fori_loop(0, 2.5, lambda i, s: s, x)
    with pytest.raises(ty.TraceError, match="put a new array in a list or dict"):
        ty.compile(lambda p: p.update(w=p["w"] - 1))({"w": x})
    with pytest.raises(ty.TraceError, match="attribute alpha becomes part of the program"):
        ty.fori_loop(0, 2, lambda i, s: ty.blas.scal(i, s), x)
    with pytest.raises(ty.TraceError, match=r"examples \(n\) are traced too"):
        ty.compile(lambda x, scale, n: scale * x[:n]).trace(x, 0.5, 1)
    with pytest.raises(TypeError, match=r"store its \.trace"):
        session.store("f", ty.compile(ty.sin))
    with pytest.raises(ValueError, match="do not broadcast"):
        ty.compile(lambda x: x + ty.ones(3))(x)


def test_the_limits_are_above_real_use(session):
    def nested(depth, x):
        return ty.fori_loop(0, 1, lambda i, s: nested(depth - 1, s), x) if depth else x + 1

    def long(x):
        for _ in range(100_000):
            x = -x
        return x

    x = session.put(1.0)
    assert float(nested(24, x)) == 2
    with pytest.raises(ValueError, match="at most 24 deep"):
        nested(25, x)
    assert float(ty.compile(long)(x)) == 1


def test_a_method_can_be_compiled_and_a_compiled_function_can_call_another(session):
    class Pair(NamedTuple):
        low: ty.Array
        high: ty.Array

    class Model:
        weight = session.put(2.0)

        @ty.compile
        def ends(self, x):
            return Pair(ty.min(x) * self.weight, ty.compile(ty.max)(x))

    pair = Model().ends(session.put([1.0, 5.0]))
    assert (float(pair.low), float(pair.high)) == (2, 5)
