"""A file of many tensors goes in and out whole, as the libraries that made it would read it."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import tensoryard as ty
from harness import Daemon, assert_same, sample

METADATA = {"format": "pt", "note": 'é "quoted"\n'}
ARRAYS = {
    "h.0.bias": sample(ty.float16, 3),
    "h.0.weight": sample(ty.float32, (700, 800)),
    "layers/é": sample(ty.float64, ()),
    "mask": sample(ty.bool, (3, 3)),
    "none": np.empty((0, 2), np.float32),
    "steps": np.array([2**40 + 1]),
}


def assert_all_same(actual, expected=ARRAYS):
    assert sorted(actual) == sorted(expected)
    for key, array in expected.items():
        assert_same(actual[key], array)


def metadata_of(path):
    with safetensors.safe_open(path, "np") as file:
        return file.metadata()


def save_shards(folder):
    folder.mkdir()
    files = {key: f"part-{place % 2}.safetensors" for place, key in enumerate(ARRAYS)}
    for name in set(files.values()):
        part = {key: ARRAYS[key] for key in ARRAYS if files[key] == name}
        safetensors.numpy.save_file(part, folder / name, METADATA)
    index = folder / "model.safetensors.index.json"
    index.write_text(json.dumps({"metadata": {"total_size": 1}, "weight_map": files}))
    return index


@pytest.mark.parametrize("source", ["file", "pipe", "shards"])
def test_a_checkpoint_goes_in_and_comes_back(cli, session, source):
    safetensors.numpy.save_file(ARRAYS, "in.safetensors", METADATA)
    operand = {"file": "in.safetensors", "pipe": "-", "shards": save_shards(Path("in"))}[source]
    data = Path("in.safetensors").read_bytes() if source == "pipe" else b""
    cli("put", "model/", operand, "--attrs", '{"run": 7}', stdin=data)
    assert_all_same(session.load_all("model/"))
    assert session.list()[0].attrs == {"metadata": METADATA, "run": 7}

    session.store("model/h.0.bias", ARRAYS["h.0.bias"])
    cli("get", "model/", "-o", "out.safetensors")
    assert_all_same(safetensors.numpy.load_file("out.safetensors"))
    assert metadata_of("out.safetensors") == METADATA
    cli("get", "model/", "-o", "out.safetensors", "--no-metadata")
    assert metadata_of("out.safetensors") is None


def test_convert_between_npz_and_safetensors(cli):
    cli("convert", save_shards(Path("in")), "-o", "a.npz")
    with np.load("a.npz") as saved:
        assert_all_same(saved)
    cli("convert", "a.npz", "-o", "b.safetensors")
    assert_all_same(safetensors.numpy.load_file("b.safetensors"))
    assert metadata_of("b.safetensors") == METADATA
    piped = cli.run("convert", "b.safetensors", "-o", "-", "--format=npz").stdout
    assert_all_same(np.load(io.BytesIO(piped)))


def test_a_float_dtype_leaves_a_checkpoints_integers_alone(cli, session):
    np.savez_compressed("in.npz", w=np.asfortranarray([[1e6, 2], [3, 4]]), ids=ARRAYS["steps"])
    expected = {"w": np.float16([[65504, 2], [3, 4]]), "ids": ARRAYS["steps"]}
    result = cli.run("convert", "in.npz", "--dtype=float16", "--saturate", "-o", "a.safetensors")
    assert b"kept the dtype of its arrays of integers and bools (1)" in result.stderr
    assert_all_same(safetensors.numpy.load_file("a.safetensors"), expected)
    cli("-q", "put", "m/", "a.safetensors", "--dtype=float32")
    assert_all_same(session.load_all("m/"), {**expected, "w": np.float32(expected["w"])})


def test_convert_needs_room_for_only_one_array(cli):
    arrays = {f"w{i}": np.full(1 << 19, i, np.float64) for i in range(10)}
    np.savez("in.npz", **arrays)
    with Daemon("--memory-limit=16MiB", "--device=cpu") as small:
        through_small = type(cli)(small.tcp)
        through_small("convert", "in.npz", "-o", "out.safetensors")
        assert "memory" in through_small.error(1, "put", "m/", "in.npz")
        assert through_small("ls") == ""
    assert_all_same(safetensors.numpy.load_file("out.safetensors"), arrays)


def test_a_failure_changes_no_name_and_no_file(cli, session):
    session.store("model/steps", [5])
    whole = safetensors.numpy.save(ARRAYS)
    assert "'mask': bool (3, 3) takes 9 bytes" in cli.error(
        1, "put", "model/", "-", stdin=whole[:-1]
    )
    assert "version" in cli.error(1, "put", "model/", "-", "--if-version=0", stdin=whole)
    assert_all_same(session.load_all("model/"), {"steps": [5]})
    for name in ("out.npz", "out.safetensors.gz"):
        Path(name).write_text("old")
        assert "takes 9 bytes" in cli.error(1, "convert", "-", "-o", name, stdin=whole[:-1])
    assert [path.read_text() for path in Path().iterdir()] == ["old", "old"]


def test_other_changes_and_other_names(cli, session):
    session.store("log/old", [0])
    Path("rows.json").write_text('{"t": [1, 2], "x": [[0.5], [1.5]]}')
    said = cli.run("put", "log/", "rows.json").stderr
    assert b"kept the other names that start with 'log/' (1)" in said
    cli("append", "log/", "rows.json")
    expected = {"old": [0], "t": [1, 2] * 2, "x": [[0.5], [1.5]] * 2}
    assert_all_same(session.load_all("log/"), expected)
    # One array still goes under the name as it is typed.
    cli("put", "one/", "rows.json:t")
    assert_same(session.load("one/"), [1, 2])


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"mask": "absent.safetensors"}, "its shard 'absent.safetensors' is not a file beside it"),
        ({"mask": "../in/part-1.safetensors"}, "is outside its folder"),
        ({"mask": "part-0.safetensors"}, "it lists 'mask' in 'part-0.safetensors', which lacks it"),
        ({"mask": "model.safetensors.index.json"}, "it is not .safetensors"),
    ],
)
def test_an_index_that_does_not_match_its_shards(cli, files, words):
    index = save_shards(Path("in"))
    index.write_text(json.dumps({"weight_map": files}))
    assert words in cli.error(1, "put", "model/", index)
    assert "give 'in/model.safetensors.index.json'" in cli.error(1, "put", "model/", "in")


def test_arrays_that_share_bytes_are_refused(cli):
    entry = {"dtype": "U8", "shape": [2], "data_offsets": [0, 2]}
    header = json.dumps({"a": entry, "b": entry}).encode()
    data = len(header).to_bytes(8, "little") + header + bytes(4)
    assert "belong to another array too" in cli.error(1, "put", "m/", "-", stdin=data)


def test_the_limits_on_arrays_and_metadata(cli, session):
    many = {f"t{i}": np.float32([i]) for i in range(4097)}
    data = safetensors.numpy.save(many)
    assert "4097 arrays, and at most 4096" in cli.error(1, "put", "m/", "-", stdin=data)
    del many["t0"]
    cli("put", "m/", "-", stdin=safetensors.numpy.save(many, large := {"note": "x" * 60_000}))
    cli("get", "m/", "-o", "out.safetensors")
    assert_all_same(safetensors.numpy.load_file("out.safetensors"), many)
    assert metadata_of("out.safetensors") == large
    assert session.delete_all("m/") == 4096

    data = safetensors.numpy.save({"a": np.ones(1)}, {"note": "x" * 70_000})
    for command in (["put", "m/", "-"], ["convert", "-", "-o", "out.npz"]):
        assert "--no-metadata" in cli.error(1, *command, stdin=data)
        cli(*command, "--no-metadata", stdin=data)


def test_a_name_that_hides_its_prefix_is_pointed_out(cli):
    cli("put", "model/w", "[1]", "model/", "[2]")
    said = cli.run("get", "model/", "-o", "copy.npz").stderr
    assert b"'model/' is itself a name, so this leaves out the 1 that start with it" in said
