import contextlib

import numpy as np
import pytest

import tensoryard as ty
from harness import CODECS, DTYPES, Daemon, assert_same, eventually, sample
from raw_client import Code, RawClient, collect, declare, fails, inline, number_of, op, write

MATRIX = np.arange(6.0).reshape(2, 3)


def test_dot_of_plain_numbers_answers_in_plain_numbers(raw):
    (chunk,) = raw.Dot(x={"tensor": {"values": [1, 2, 3]}}, y={"tensor": {"values": [4, 5, 6]}})
    assert list(chunk.values) == [32]


def test_plain_numbers_take_a_dtype_and_a_shape(raw):
    x = {"tensor": {"dtype": number_of(ty.complex64), "shape": [1, 2], "values": [1, 2, 3, 4]}}
    (chunk,) = raw.Concat(parts=[x, x])
    assert (list(chunk.type.shape), list(chunk.values)) == ([2, 2], [1, 2, 3, 4] * 2)


def test_gemv(raw):
    a, x, y = inline(MATRIX), np.array([1.0, -1]), np.ones(3)
    assert_same(collect(raw.Gemv(a=a, x=inline(y)))["result"], MATRIX @ y)
    results = raw.Gemv(a=a, x=inline(x), y=inline(y), alpha=0, alpha_imag=2, beta=3, trans=True)
    np.testing.assert_array_equal(collect(results)["result"], 2j * x @ MATRIX + 3 * y)


@pytest.mark.sanitized
def test_svd(raw):
    thin = collect(raw.Svd(a=inline(MATRIX)))
    np.testing.assert_allclose(thin["u"] * thin["s"] @ thin["vh"], MATRIX, atol=1e-14)
    assert collect(raw.Svd(a=inline(MATRIX), full_matrices=True))["vh"].shape == (3, 3)
    assert list(collect(raw.Svd(a=inline(MATRIX), values_only=True))) == ["s"]


def test_svd_with_a_rank(raw):
    first = collect(raw.Svd(a=inline(MATRIX), rank=1, seed=5))
    assert (first["u"].shape, first["vh"].shape) == ((2, 1), (1, 3))
    np.testing.assert_allclose(first["s"], [np.linalg.norm(MATRIX, 2)])
    assert list(collect(raw.Svd(a=inline(MATRIX), rank=1, values_only=True))) == ["s"]
    with fails(Code.INVALID_ARGUMENT, "full_matrices"):
        list(raw.Svd(a=inline(MATRIX), rank=1, full_matrices=True))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_convert_and_concat(raw, dtype):
    converted = collect(raw.Convert(x=inline(MATRIX), dtype=number_of(dtype)))["result"]
    assert_same(converted, MATRIX.astype(dtype))
    joined = collect(raw.Concat(parts=[inline(converted)] * 2, axis=-1))["result"]
    assert_same(joined, np.concatenate([converted] * 2, axis=-1))


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.sanitized
def test_compress_and_decompress(raw, codec):
    x = sample(ty.float32, (30, 20))
    packed = collect(raw.Compress(x=inline(x), codec=codec, residual=True, **CODECS[codec]))
    decoded = collect(raw.Decompress(blob=inline(packed["blob"])))["result"]
    np.testing.assert_array_equal(packed["residual"], x - decoded)


def test_a_result_above_the_default_message_limit_arrives(raw, session):
    x = sample(ty.float32, (43, 3, 256, 256))
    session.store("x", x)
    assert_same(collect(raw.Concat(parts=[{"name": "x"}]))["result"], x)


def test_results_can_stay_resident(raw, session):
    stream = raw.open()
    stream.send(write(1, MATRIX))
    options = {"session": stream.point, "keep_as": [2, 3, 4], "store_as": "f"}
    chunks = list(raw.Svd(a={"handle": 1}, options=options))
    assert [(chunk.name, chunk.data) for chunk in chunks] == [("u", b""), ("s", b""), ("vh", b"")]
    assert session.list() == ["f/s", "f/u", "f/vh"]
    assert_same(stream.value(3), session.load("f/s"))


@pytest.mark.parametrize(
    ("operand", "code", "words"),
    [
        (inline(MATRIX), Code.INVALID_ARGUMENT, "got shapes (2, 3) and (2,)"),
        ({}, Code.INVALID_ARGUMENT, "operand 1 has no handle, name or tensor"),
        ({"name": "absent"}, Code.NOT_FOUND, "'absent'"),
        ({"name": "a\nb"}, Code.INVALID_ARGUMENT, r"'a\nb' contains a control character"),
        ({"handle": 5}, Code.INVALID_ARGUMENT, "handles need a session"),
        ({"tensor": {"dtype": 99, "data": b"1"}}, Code.INVALID_ARGUMENT, "99 is not"),
        (
            {"tensor": {"dtype": 14, "shape": [2], "data": b"1"}},
            Code.INVALID_ARGUMENT,
            "takes 8 bytes",
        ),
        ({"tensor": {"shape": [3], "values": [1]}}, Code.INVALID_ARGUMENT, "takes 3 values"),
        ({"tensor": {"values": [1], "data": b"1"}}, Code.INVALID_ARGUMENT, "both"),
        ({"tensor": {"shape": [-2]}}, Code.INVALID_ARGUMENT, "negative"),
        ({"tensor": {"shape": [1] * 33}}, Code.INVALID_ARGUMENT, "rank 33"),
        ({"tensor": {"shape": [2**40, 0, 2**40]}}, Code.INVALID_ARGUMENT, "overflows"),
    ],
)
@pytest.mark.sanitized
def test_a_bad_operand_is_named(raw, operand, code, words):
    with fails(code, words):
        list(raw.Dot(x=operand, y=inline([1.0, 2.0])))


def test_bad_options_are_named(raw):
    x = inline([1.0])
    with fails(Code.INVALID_ARGUMENT, "no device 'tpu'"):
        list(raw.Dot(x=x, y=x, options={"device": "tpu"}))
    with fails(Code.NOT_FOUND, "no session 'nope'"):
        list(raw.Dot(x=x, y=x, options={"session": {"id": "nope"}}))
    with fails(Code.INVALID_ARGUMENT, "(u, s, vh), and got handles for 1"):
        list(raw.Svd(a=inline(MATRIX), options={"session": raw.open().point, "keep_as": [1]}))
    with fails(Code.INVALID_ARGUMENT, "unknown dtype '77'"):
        list(raw.Convert(x=x, dtype=77))


def test_calls_cannot_pile_work_up_behind_a_blocked_session():
    with Daemon() as daemon, contextlib.closing(RawClient(daemon.unix)) as raw:
        stream = raw.open()
        stream.send(declare(1, [4]), op("add", [1, 1], [2]))
        x = inline(np.zeros(3 << 20, np.uint8))
        calls = [raw.Convert(x=x, options={"session": stream.point}) for _ in range(50)]
        eventually(lambda: raw.GetStats().bytes_received >= 128 << 20)
        with fails(Code.RESOURCE_EXHAUSTED, "queue is full"):
            list(raw.Convert(x=x, options={"session": stream.point}))
        for call in calls:
            call.cancel()
