import contextlib
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, strategies as st

from harness import Daemon, assert_same, eventually, used_bytes
from raw_client import Code, RawClient, Stream, assert_error, declare, fails, op, type_of, write

X = np.array([1, 2], np.int32)
SYNC = {"sync": {}}


def test_dependent_ops_need_no_round_trip(raw):
    stream = raw.open()
    stream.send(
        write(1, X),
        op("add", [1, 1], [2]),
        op("dot", [2, 1], [3]),
        {"release": {"handles": [1, 2, 99]}},
    )
    assert stream.value(3) == 10
    assert_error(stream.read(2), Code.NOT_FOUND, "handle 2 is unknown")


def test_a_rule_is_answered_ahead_of_queued_work(raw):
    stream = raw.open()
    stream.send(declare(1, [4]), op("add", [1, 1], [2]))
    question = {
        "name": "compress",
        "operands": [type_of(X)],
        "attributes": {"residual": {"bool_value": True}},
    }
    blob, residual = stream.ask({"infer": question}).inference.results
    assert (blob.name, blob.HasField("type")) == ("blob", False)
    assert (residual.name, list(residual.type.shape)) == ("residual", [2])


@pytest.mark.parametrize(
    ("command", "code", "words"),
    [
        (op("add", [1, 7], [2]), Code.NOT_FOUND, "handle 7 is unknown"),
        (op("add", [2, 2], [2]), Code.NOT_FOUND, "handle 2 is unknown"),
        (op("levitate", [1], [2]), Code.UNIMPLEMENTED, "no op 'levitate'"),
        (op("add", [1], [2]), Code.INVALID_ARGUMENT, "(a, b), got 1"),
        (op("add", [1, 1], [2, 9]), Code.INVALID_ARGUMENT, "handles for 2"),
        (
            op("concat", [1], [2], axes={"int_value": 0}),
            Code.INVALID_ARGUMENT,
            "unknown attribute 'axes'",
        ),
        (
            op("concat", [1], [2], axis={"float_value": 0.5}),
            Code.INVALID_ARGUMENT,
            "needs type int",
        ),
        (op("concat", [1], [2], axis={}), Code.INVALID_ARGUMENT, "has no value"),
        (op("reshape", [1], [2]), Code.INVALID_ARGUMENT, "needs the attribute shape"),
        (declare(2, [2**62, 4]), Code.INVALID_ARGUMENT, "overflows"),
        ({"load": {"name": "absent", "handle": 2}}, Code.NOT_FOUND, "'absent'"),
    ],
)
def test_a_bad_command_fails_its_results_and_their_dependents_only(raw, command, code, words):
    stream = raw.open()
    stream.send(write(1, X), command, op("add", [2, 1], [3]), op("add", [1, 1], [4]))
    assert_error(stream.read(3), code, words)
    assert_same(stream.value(4), 2 * X)


def test_a_handle_in_use_is_refused_and_keeps_its_value(raw):
    stream = raw.open()
    assert_error(stream.ask(write(1, X), write(1, -X)), Code.ALREADY_EXISTS, "handle 1")
    assert_error(stream.ask(SYNC), Code.ALREADY_EXISTS, "handle 1")
    assert_error(stream.ask({}), Code.UNIMPLEMENTED, "empty")
    assert_same(stream.value(1), X)


@pytest.mark.sanitized
def test_a_new_stream_resumes_and_repeats_are_dropped(raw):
    old = raw.open()
    commands = [write(1, X), op("add", [1, 1], [2]), {"release": {"handles": [1]}}, write(1, -X)]
    old.ask(*commands[:3], SYNC)
    new = Stream(raw, old.session)
    assert new.sent == 4
    with fails(Code.ABORTED, "taken over"):
        list(old.call)
    new.send(*commands[:3], SYNC, commands[3], first_sequence=1)
    assert not new.ask(SYNC).HasField("error")
    assert_same(new.value(1), -X)
    assert_same(new.value(2), 2 * X)


def test_a_gap_or_an_oversized_batch_ends_the_stream_but_not_the_session(raw):
    stream = raw.open()
    stream.ask(write(1, X), SYNC)
    stream.send(SYNC, first_sequence=9)
    with fails(Code.FAILED_PRECONDITION, "command 3 has not arrived"):
        list(stream.call)
    stream = Stream(raw, stream.session)
    with fails(Code.INVALID_ARGUMENT, "at most 4096 commands"):
        stream.ask(*[SYNC] * 4097)
    assert_same(Stream(raw, stream.session).value(1), X)


def test_the_stream_ends_after_its_last_reply(raw):
    commands = [
        write(1, X),
        {"read": {"handle": 1, "max_bytes": 8}},
        {"read": {"handle": 1, "max_bytes": 7}},
    ]
    responses = raw.Run([{"session": raw.open().session, "commands": commands}])
    replies = [reply for response in responses for reply in response.replies]
    assert [reply.WhichOneof("outcome") for reply in replies] == ["tensor", "type"]


def test_many_replies_stay_under_the_message_limit(raw):
    stream = raw.open()
    stream.send(
        write(1, np.zeros(1 << 20, np.uint8)), *[{"read": {"handle": 1, "max_bytes": 1 << 30}}] * 12
    )
    assert [len(stream.reply(2 + i).tensor.data) for i in range(12)] == [1 << 20] * 12


def test_a_held_session_outlives_its_lease_and_the_stall_timeout():
    with (
        Daemon("--stall-timeout=0.2") as daemon,
        contextlib.closing(RawClient(daemon.unix)) as raw,
        ThreadPoolExecutor(1) as pool,
    ):
        with fails(Code.INVALID_ARGUMENT, "must name a session"):
            raw.HoldSession()
        stream = raw.open(lease_seconds=1)
        holding = pool.submit(raw.HoldSession, session=stream.session)
        stream.ask(write(1, X), SYNC)
        stream.call.cancel()
        time.sleep(2.5)
        assert_same(Stream(raw, stream.session).value(1), X)
        raw.CloseSession(session=stream.session)
        with fails(Code.CANCELLED, "the session was closed"):
            holding.result()


def test_a_session_outlives_its_stream_by_its_lease(raw, session):
    stream = raw.open(lease_seconds=3)
    stream.ask(write(1, X), SYNC)
    stream.call.cancel()
    stream = Stream(raw, stream.session)
    assert_same(stream.value(1), X)
    stream.call.cancel()
    eventually(lambda: used_bytes(session) == 0)
    with fails(Code.NOT_FOUND, "lease ran out"):
        Stream(raw, stream.session)


@pytest.mark.sanitized
def test_closing_ends_the_stream_and_calls_that_wait(raw):
    stream = raw.open()
    stream.send(declare(1, [4]))
    downloads = [raw.Download(session=stream.point, handle=1)]
    stream.ask({"infer": {"name": "svd", "operands": [{}]}})
    raw.CloseSession(session=stream.session)
    with fails(Code.CANCELLED, "closed"):
        list(stream.call)
    with pytest.raises(Exception, match="closed"):
        list(downloads[0])


def test_the_version_is_negotiated(raw):
    opened = raw.OpenSession(min_version=1, max_version=9, lease_seconds=10**6)
    raw.CloseSession(session=opened.session)
    assert (opened.version, opened.lease_seconds) == (2, 3600)
    opened = raw.OpenSession()
    raw.CloseSession(session=opened.session)
    assert opened.version == 1
    with fails(Code.FAILED_PRECONDITION, "version 3 or later"):
        raw.OpenSession(min_version=3, max_version=9)


extents = st.sampled_from([-(2**63), -2, -1, 0, 1, 2, 3, 6, 2**31, 2**55, 2**63 - 1])
values_by_type = {
    1: st.fixed_dictionaries({"bool_value": st.booleans()}),
    2: st.fixed_dictionaries({"int_value": extents}),
    3: st.fixed_dictionaries({"float_value": st.floats()}),
    4: st.fixed_dictionaries(
        {"complex_value": st.fixed_dictionaries({"real": st.floats(), "imag": st.floats()})}
    ),
    5: st.fixed_dictionaries(
        {
            "string_value": st.sampled_from(
                ["", "cpu", "bool", "int8", "bfloat16", "complex64", "zfp", "bitmap", "lz4"]
            )
        }
    ),
    6: st.fixed_dictionaries(
        {"int_list_value": st.fixed_dictionaries({"values": st.lists(extents, max_size=3)})}
    ),
}
SEEDS = [np.float32(2), X, np.ones((2, 3)), np.ones((3, 0, 2), np.complex64), np.ones((1, 1), bool)]


@given(data=st.data())
@pytest.mark.sanitized
def test_no_program_of_ops_harms_the_daemon(raw, data):
    ops = {info.name: info for info in raw.ListOps().ops}
    stream = raw.open()
    stream.send(*(write(handle, seed) for handle, seed in enumerate(SEEDS)))
    good = list(range(len(SEEDS)))
    for first in range(10, 90, 10):
        info = ops[data.draw(st.sampled_from(sorted(ops)))]
        chosen = [a for a in info.attributes if a.required or data.draw(st.booleans())]
        attributes = {a.name: data.draw(values_by_type[a.type]) for a in chosen}
        operands = [data.draw(st.sampled_from(good)) for _ in info.operands]
        question = {"name": info.name, "attributes": attributes, "operands": [{}] * len(operands)}
        results = range(first, first + len(stream.ask({"infer": question}).inference.results))
        reply = stream.ask(op(info.name, operands, results, **attributes), SYNC)
        assert reply.error.code in [
            c.value[0]
            for c in (Code.OK, Code.INVALID_ARGUMENT, Code.OUT_OF_RANGE, Code.RESOURCE_EXHAUSTED)
        ]
        if not reply.HasField("error"):
            assert not any(stream.read(handle).HasField("error") for handle in results)
            good.extend(results)
    raw.CloseSession(session=stream.session)
