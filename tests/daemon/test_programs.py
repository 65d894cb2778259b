"""Stored programs, the Call RPC, programs that never end, and programs that are wrong."""

import contextlib
import struct
import time

import numpy as np
import pytest

import tensoryard as ty
from harness import ROOT, Daemon, assert_same, eventually, sample
from raw_client import Code, assert_error, collect, fails, inline, tensor, write
from tensoryard._transport import _wire

pytestmark = pytest.mark.sanitized

HEADER = b"\x89TYPRG\r\n" + struct.pack("<I", 1)


def store_search(session, rows=50):
    def search(query):
        return ty.top_k(session.load("embeddings") @ query, 2)

    embeddings = sample(ty.float32, (rows, 4))
    session.store("embeddings", embeddings)
    session.store("search", ty.compile(search).trace(embeddings[0]))
    return embeddings


def forever(x):
    return ty.while_loop(lambda s: s == s, lambda s: s + 1, x)


def numbers(chunks):
    return {chunk.name: list(chunk.values) for chunk in chunks}


def test_a_stored_program_reads_its_names_at_each_call(daemon, session):
    embeddings = store_search(session)
    query = np.float32([1, 2, 3, 4])
    with ty.connect(daemon.unix) as other:
        values, indices = other.call("search", query)
        assert indices.numpy().tolist() == np.argsort(-embeddings @ query)[:2].tolist()
        assert values.shape == (2,)
        session.append("embeddings", 100 * query[None])
        found = other.call("search", [1, 2, 3, 4])
        assert (int(found.indices[0]), float(found["values"][0])) == (50, 3000)
        session.delete("embeddings")
        with pytest.raises(KeyError, match="embeddings"):
            other.call("search", query)
        other.sync()


def test_a_compiled_function_follows_a_name_that_grows(session):
    session.store("rows", np.ones((2, 3)))
    by_rule = ty.compile(lambda x: session.load("rows") @ x)
    by_length = ty.compile(lambda x: x * len(session.load("rows")))
    for count in (2, 3):
        assert_same(by_rule(np.ones(3)), [3.0] * count)
        assert_same(by_length(np.ones(3)), [float(count)] * 3)
        session.append("rows", np.ones((1, 3)))


def test_other_extents_are_taken_unless_the_trace_read_them(session):
    example = np.ones(3, np.float32)
    weights = session.put(np.float32([2]))
    session.store("scaled", ty.compile(lambda x, by: x * by * weights).trace(example, 0.5))
    session.store("mean", ty.compile(lambda x: ty.sum(x) / x.shape[0]).trace(example))
    assert_same(session.call("scaled", np.arange(2.0), 3), np.float32([0, 6]))
    assert float(session.call("mean", example * 4)) == 4
    for error, words, operands in [
        (ValueError, r"operand 'x' as float32 \(3,\), and depends on that shape", [np.ones(4)]),
        (ValueError, "depends on that rank", [np.ones((3, 1))]),
        (TypeError, "got complex128", [np.ones(3, complex)]),
        (ValueError, r"takes 1 operands \('x'\), got 2", [example, example]),
    ]:
        with pytest.raises(error, match=words):
            session.call("mean", *operands)
    session.sync()


def test_an_integer_takes_plain_numbers_that_it_holds(raw, session):
    def pick(table):
        return {"index": table["values"][table["at"]], "count": table["at"] + 1}

    session.store("pick", ty.compile(pick).trace({"values": np.ones(2), "at": 0}))
    found = session.call("pick", {"values": [5, 6, 7], "at": 2.0})
    assert (float(found.index), int(found.count)) == (7, 3)
    values = {"tensor": {"values": [5, 6]}}
    assert numbers(raw.Call(program="pick", operands=[values, {"tensor": {"values": [1]}}]))[
        "index"
    ] == [6]
    with fails(Code.INVALID_ARGUMENT, "'table/at' as int64, which does not hold the values"):
        list(raw.Call(program="pick", operands=[values, {"tensor": {"values": [0.5]}}]))


def test_storing_again_makes_a_new_version_with_other_results(session):
    version = session.store("f", ty.compile(ty.negative).trace(np.ones(1)))
    assert_same(session.call("f", [2.0]), [-2.0])
    session.store("f", ty.compile(lambda x: (x, x + 1, 7)).trace(np.ones(1)), if_version=version)
    assert [each.numpy().tolist() for each in session.call("f", [2.0])] == [[2], [3], 7]


def test_a_program_outlives_its_daemon(tmp_path):
    with Daemon(f"--data-dir={tmp_path}") as daemon, ty.connect(daemon.unix) as session:
        embeddings = store_search(session)
        daemon.kill()
    with Daemon(f"--data-dir={tmp_path}") as daemon, ty.connect(daemon.unix) as session:
        best = session.call("search", embeddings[7]).indices[0]
        assert int(best) == np.argmax(embeddings @ embeddings[7])


def test_a_program_of_format_1_still_runs(session):
    """It has a constant, a loaded name, both loops and a branch."""
    session.store("collatz", np.load(ROOT / "tests/fixtures/program-v1.npy"))
    session.store("starts", np.array([6, 7, 27]))
    result = session.call("collatz", 3)
    assert (result.steps.numpy().tolist(), int(result.total)) == ([8, 16, 111], 135)


def test_call_runs_any_op_and_answers_in_plain_numbers(raw):
    a = {"tensor": {"shape": [2, 2], "values": [2, 0, 0, 4]}}
    solved = raw.Call(op="solve", operands=[a, {"tensor": {"values": [2, 2]}}])
    assert numbers(solved) == {"result": [1, 0.5]}
    top = raw.Call(op="top_k", operands=[inline([1.0, 5, 3])], attributes={"k": {"int_value": 1}})
    assert {name: x.tolist() for name, x in collect(top).items()} == {"values": [5], "indices": [1]}


def test_call_runs_a_stored_program_and_can_keep_or_store_its_results(raw, session):
    embeddings = store_search(session)
    expected = np.argsort(-embeddings[:, 0])[:2].tolist()
    request = {"program": "search", "operands": [{"tensor": {"values": [1, 0, 0, 0]}}]}
    assert numbers(raw.Call(**request))["indices"] == expected
    list(raw.Call(**request, options={"store_as": "found"}))
    assert session.load("found/indices").numpy().tolist() == expected
    stream = raw.open()
    list(raw.Call(**request, options={"session": stream.point, "keep_as": [1, 2]}))
    assert stream.value(2).tolist() == expected
    with fails(Code.INVALID_ARGUMENT, "gives 2 results, and got handles for 1"):
        list(raw.Call(**request, options={"session": stream.point, "keep_as": [3]}))


@pytest.mark.parametrize(
    ("request_fields", "code", "words"),
    [
        ({}, Code.INVALID_ARGUMENT, "needs an op or a program"),
        ({"op": "nothing"}, Code.UNIMPLEMENTED, "no op 'nothing'"),
        ({"op": "sum", "attributes": {"axes": {}}}, Code.INVALID_ARGUMENT, "has no value"),
        ({"program": "absent"}, Code.NOT_FOUND, "absent"),
        ({"program": "embeddings"}, Code.INVALID_ARGUMENT, "not a program"),
        ({"program": "search"}, Code.INVALID_ARGUMENT, "takes 1 operands ('query'), got 0"),
        ({"program": "search", "operands": [inline([1.0])]}, Code.INVALID_ARGUMENT, ": matmul: "),
    ],
)
def test_a_bad_call_is_named(raw, session, request_fields, code, words):
    store_search(session)
    with fails(code, words):
        list(raw.Call(**request_fields))


def test_list_ops_names_each_ops_results(raw):
    ops = {op.name: op for op in raw.ListOps().ops}
    assert (ops["svd"].results, ops["add"].results) == (["u", "s", "vh"], ["result"])
    assert (ops["svd"].family, ops["add"].family) == ("", "elementwise")
    assert [each.name for each in ops["var"].attributes if each.neutral] == ["correction"]


def test_an_endless_loop_can_be_cancelled_and_ends_with_its_session(daemon, session):
    for endless in (forever, lambda x: ty.while_loop(lambda s: True, lambda s: s, x)):
        result = endless(session.put(0))
        with pytest.raises(ty.DeadlineError):
            session.sync(timeout=0.1)
        session.cancel()
        with pytest.raises(ty.CancelledError):
            result.numpy()
    # The fixture checks that nothing of it is left.
    with ty.connect(daemon.unix) as other:
        forever(other.put(0))
        eventually(lambda: other.stats()["queued_commands"] == 1)


@pytest.mark.parametrize("has_session", [False, True])
def test_an_endless_call_ends_with_its_deadline(raw, session, has_session):
    session.store("forever", ty.compile(forever).trace(0))
    stream = raw.open()
    raw._options["timeout"] = 0.3
    options = {"session": stream.point} if has_session else {}
    with fails(Code.DEADLINE_EXCEEDED, ""):
        list(raw.Call(program="forever", operands=[inline(0)], options=options))
    raw._options["timeout"] = 60
    assert not stream.ask({"sync": {}}).HasField("error")
    ops_run = [-1]
    eventually(lambda: ops_run.append(session.stats()["ops_run"]) or ops_run[-1] == ops_run[-2])


def test_endless_loops_on_every_core_starve_nobody():
    with Daemon("--threads=1") as daemon, contextlib.ExitStack() as stack:
        sessions = [stack.enter_context(ty.connect(daemon.unix)) for _ in range(9)]
        for each in sessions[1:]:
            forever(each.put(0))
        eventually(lambda: sessions[0].stats()["queued_commands"] == 8)
        time.sleep(0.1)
        assert float(ty.sum(ty.ones(10**7, device=sessions[0].devices[0]))) == 10**7
        assert int(ty.fori_loop(0, 10**4, lambda i, s: s + i, sessions[0].put(0))) == 49995000


def test_a_program_counts_against_the_memory_limit_and_fails_when_it_runs_short():
    with Daemon("--memory-limit=64MiB") as daemon, ty.connect(daemon.unix) as session:
        x = ty.arange(5_000_000.0)
        with pytest.raises(MemoryError, match=r"test_programs.py:\d+: sort: needs"):
            ty.fori_loop(0, 3, lambda i, s: s + ty.sort(x)[i], 0.0).numpy()
        assert float(ty.fori_loop(0, 3, lambda i, s: s + ty.sum(x * i), 0.0)) == 3 * float(
            ty.sum(x)
        )
        many = [
            {"results": [i], "constant": {"tensor": tensor(np.int8(1))}} for i in range(200_000)
        ]
        with pytest.raises(MemoryError):
            run_written(session, {"statements": many, "results": [0]}, inputs=[])


def run_written(session, body, inputs=({},), header=HEADER, **fields):
    fields = {"inputs": inputs, "body": body, "result_names": ["result"], **fields}
    session.store("written", np.frombuffer(header + _wire.encode("Program", **fields), np.uint8))
    return session.call("written", *[np.int64(2)] * len(inputs))


def block(parameters, statements, results):
    return {"parameters": parameters, "statements": statements, "results": results}


def negate(operand, result, **more):
    return {"op": {"name": "negative"}, "operands": [operand], "results": [result], **more}


def loop(body, operands=(0, 0, 0)):
    return {"counted_loop": {"body": body}, "operands": operands, "results": [9]}


def nested(depth):
    inner = [{"branch": {"if_true": nested(depth - 1)}, "operands": [0]}] if depth else []
    return block([], inner, [])


SINE = {"op": {"name": "sin"}, "operands": [2], "results": [3]}
DISTINCT = {**SINE, "op": {"name": "unique_values"}}


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        ([negate(5, 9)], "slot 5 is read where it is not defined"),
        ([negate(9, 9)], "slot 9 is read where"),
        ([negate(0, 0)], "slot 0 is defined twice"),
        ([negate(0, 9, source=1)], "has no source 1"),
        ([{"results": [9]}], "a statement is empty"),
        ([{"op": {"name": "negative"}, "operands": [0], "results": [8, 9]}], "gives the results"),
        ([{"constant": {"tensor": {"dtype": 5, "data": b"1"}}, "results": [9]}], "takes 8 bytes"),
        ([loop(block([1, 2], [], [2])), negate(2, 3)], "slot 2 is read where"),
        ([loop(block([1], [], [1]))], "must take 2 values and give 1, but takes 1"),
        ([loop(block([1, 2], [], [2]), operands=[0])], "cannot have 1 operands and 1 results"),
        ([loop(block([1, 2], [SINE], [3]))], r"state changes its type: value 0 is int64 \(\)"),
        ([negate(0, 5), loop(block([1, 2], [DISTINCT], [3]), [5, 0, 0])], r"then int64 \(1,\)"),
        (nested(25)["statements"], "nested at most 24 deep"),
        ([{}] * 250_001, "at most 250000 statements"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_wrong_program_is_refused(session, statements, words):
    with pytest.raises(ValueError, match=words):
        run_written(session, block([0], statements, [9])).numpy()


def test_damaged_newer_and_explosive_programs_are_refused(session):
    body = block([0], [negate(0, 9)], [9])
    assert int(run_written(session, body)) == -2
    for header, words in [
        (b"", "not a program"),
        (HEADER[:8] + struct.pack("<I", 2), "has format 2, and this daemon reads 1"),
        (HEADER + b"\xff", "damaged"),
        (HEADER + b"\x0a\x00" * 20_000_000, "once it is parsed"),
    ]:
        with pytest.raises(ValueError, match=words):
            run_written(session, body, header=header)
    wrong = {"op": {"name": "negative"}, "operands": [0, 0], "results": [9], "source": 1}
    with pytest.raises(ValueError, match=r"^a\\nb: negative: "):
        run_written(session, block([0], [wrong], [9]), sources=["a\nb"])


@pytest.mark.parametrize(
    ("scalar", "words"),
    [
        ({"position": 2, "dtype": 15, "data": bytes(8)}, "no place for a scalar at position 2"),
        ({"position": 1, "dtype": 15, "data": bytes(4)}, "takes 8 bytes, got 4"),
        ({"position": 1, "dtype": 99, "data": bytes(8)}, "99 is not the number of a dtype"),
    ],
)
def test_a_bad_scalar_fails_its_op(raw, scalar, words):
    stream = raw.open()
    stream.send(
        write(1, [1.0]),
        {"op": {"name": "add", "operands": [1], "results": [2], "scalars": [scalar]}},
    )
    assert_error(stream.read(2), Code.INVALID_ARGUMENT, words)
