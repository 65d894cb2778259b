import numpy as np
import pytest
import scipy.sparse

import tensoryard as ty
from harness import assert_same


def test_parts_of_a_name_are_fetched_assigned_and_removed(cli, session):
    expected = np.arange(40, dtype=np.float32).reshape(8, 5)
    session.store({"x": expected, "ids": np.arange(8)})
    np.save("mask.npy", np.arange(8) % 3 == 0)
    for option, text, index in [
        ("--rows", "-2:", np.s_[-2:]),
        ("--rows", "-1", -1),
        ("--rows", "::-3", np.s_[::-3]),
        ("--rows", "[5, 0]", [5, 0]),
        ("--rows", "mask.npy", np.s_[::3]),
        ("--index", ":, 1::2", np.s_[:, 1::2]),
    ]:
        cli("get", "x", option, text, "-o", "part.npy")
        assert_same(np.load("part.npy"), expected[index])
        cli("assign", "x", "part.npy", option, text)
    assert cli("assign", "x", "[9, 8]", "--index", "2,:2").startswith("@x: float32 (8, 5), version")
    cli("assign", "x", "0.5", "--rows", "[7]", "--dtype", "float32")
    cli("remove-rows", "x", "ids", "--rows", "3:5")
    expected[2, :2], expected[7] = [9, 8], 0.5
    assert_same(session.load("x"), np.delete(expected, [3, 4], axis=0))
    assert session.load("ids").numpy().tolist() == [0, 1, 2, 5, 6, 7]


def test_attrs_and_ttl_are_listed_and_follow_a_rename(cli):
    cli("put", "draft", "[1]", "--attrs", '{"units":\n"m/s"}', "--ttl", 7200)
    assert cli("rename", "draft", "wind").startswith("@wind: int64 (1,)")
    (listed,) = cli.json("ls")
    assert (listed["name"], listed["attrs"]) == ("wind", {"units": "m/s"})
    assert 0 < listed["expires_at_unix_ms"] - listed["stored_at_unix_ms"] <= 7200_000
    header, line = cli("ls").splitlines()
    assert header.split()[-2:] == ["TTL", "ATTRS"]
    assert line.endswith('{"units": "m/s"}')


def test_a_prefix_is_fetched_and_deleted_whole(cli, session):
    session.store({"model/w": np.eye(2), "model/layer/b": [1], "models": 0})
    cli("get", "model/", "-o", "model.npz")
    with np.load("model.npz") as saved:
        assert sorted(saved) == ["layer/b", "w"]
        assert_same(saved["w"], np.eye(2))
    cli("rm", "--prefix", "model/")
    assert session.list() == ["models"]


@pytest.mark.parametrize(
    ("status", "arguments", "words"),
    [
        (2, ["assign", "x", "1"], "needs --index or --rows"),
        (2, ["assign", "x", "1", "--index", "1:2:0"], "takes integers and slices"),
        (2, ["remove-rows", "x"], "needs --rows"),
        (2, ["remove-rows", "x", "--rows", "0,1"], "a list in brackets"),
        (2, ["rm"], "needs a NAME or --prefix"),
        (2, ["rm", "--prefix", ""], "would delete every name"),
        (1, ["rm", "--prefix", "y"], "no name starts with 'y'"),
        (1, ["get", "y/"], "no name starts with 'y/'"),
        (1, ["get", "x", "--rows", "2"], "index 2 is out of range"),
        (1, ["put", "x", "1", "--attrs", "units=m"], "must be a JSON object, got 'units=m'"),
        (1, ["rename", "xx", "y"], "no tensor is stored as 'xx'"),
    ],
)
def test_wrong_use_names_its_cause_and_changes_nothing(cli, session, status, arguments, words):
    version = session.store("x", [1, 2])
    assert words in cli.error(status, *arguments)
    assert [(name, name.version) for name in session.list()] == [("x", version)]


def test_a_quantized_name_keeps_its_mark_or_is_said_to_go_as_bytes(cli, session):
    w = session.put(np.random.default_rng(0).normal(size=(4, 100)))
    session.store({"q": ty.quantize(w), "q60": ty.quantize(w, group=60)})
    cli("put", "copy", "@q", "--attrs", '{"a": 1}')
    cli("append", "copy", "@q")
    assert "group=60" in cli.error(1, "append", "copy", "@q60")
    assert "only whole quantized rows" in cli.error(1, "assign", "copy", "0", "--rows", "1")
    assert "cannot be added" in cli.error(1, "accumulate", "total", "@q")
    assert_same(session.load("copy")[4:], ty.quantize(w)[:])
    assert session.list("copy")[0].attrs == {"a": 1}
    result = cli.run("op", "dequantize", "@q60", "--attr", "columns=100")
    assert b"group=60, columns=100), and goes as its bytes" in result.stderr


def test_no_program_reads_a_packed_matrix_as_something_else(cli, session):
    w = np.float32([[1, 0, 2], [0, 3, 0]])
    matrices = {"sparse": scipy.sparse.csr_array(w), "quantized": ty.quantize(session.put(w))}
    for kind, matrix in matrices.items():
        plain = np.zeros((1,) if kind == "sparse" else (1, 1, 24), np.uint8)
        session.store("m", plain)
        session.store("of_operand", ty.compile(ty.sum).trace(session.put(plain)))
        session.store("of_name", ty.compile(lambda: session.load("m").sum()).trace())
        session.store("m", matrix)
        words = f"as a plain tensor, and it is a {kind} matrix"
        assert words in cli.error(1, "call", "of_operand", "@m")
        assert words in cli.error(1, "call", "of_name")
        with pytest.raises(TypeError, match=words):
            session.call("of_operand", session.load("m"))
    session.store("rows", ty.compile(lambda q: q[:]).trace(ty.quantize(session.put(w), group=2)))
    assert "group=3" in cli.error(1, "call", "rows", "@m")
