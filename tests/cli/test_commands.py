import io
import json
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest

import tensoryard as ty
from harness import CODECS, ROOT, assert_same, sample


def test_the_main_job_prints_numpys_singular_values(cli):
    digits = ROOT / "examples/digits.csv"
    printed = cli("--local", "svd", digits).split("s: float64 (64,)\n[")[1].split("]")[0]
    expected = np.linalg.svd(np.loadtxt(digits, delimiter=","), compute_uv=False)
    np.testing.assert_allclose(np.array(printed.split(), float), expected, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["dot", "[1,2,3]", "[4,5,6]"], "32\n"),
        (["dot", "[1+2j]", "[1j]"], "-2+1j\n"),
        (["dot", "[0.1]", "[3]"], "0.30000000000000004\n"),
        (
            ["gemv", "[[1,2],[3,4]]", "[1,1]", "[1,0]", "--alpha", "-2", "--beta=0.5", "--trans"],
            "float64 (2,)\n[-7.5   -12]\n",
        ),
        (
            ["concat", "[[1],[2]]", "[[30],[4]]", "--axis", "-1"],
            "int64 (2, 2)\n[[ 1  30]\n [ 2   4]]\n",
        ),
        (
            ["convert", "[0.1,1e9,nan]", "--dtype", "float16", "--saturate"],
            "float16 (3,)\n[  0.1  65504    nan]\n",
        ),
        (["convert", "[[],[]]"], "float64 (2, 0)\n[]\n"),
        (
            ["svd", "[[3,0],[0,-4]]", "--rank=1", "--seed=7", "--values-only"],
            "s: float64 (1,)\n[4]\n",
        ),
        (["svd", "[[3,0],[0,-4]]", "--values-only"], "s: float64 (2,)\n[4  3]\n"),
        (
            ["op", "reshape", "[true,false]", "--attr", "shape=[2,1,1]"],
            "bool (2, 1, 1)\n[[[ true]]\n\n [[false]]]\n",
        ),
        (["op", "add", "-3", "18446744073709551615"], "18446744073709551616\n"),
    ],
)
def test_results_print_readably(cli, arguments, expected):
    assert cli(*arguments) == expected


def test_a_large_result_is_abridged_and_only_its_edges_are_fetched(cli, session):
    session.store("big", np.arange(1_000_000).reshape(1000, 1000))
    before = session.stats()["bytes_sent"]
    lines = cli("get", "big").splitlines()
    assert session.stats()["bytes_sent"] - before == 36 * 8
    assert (len(lines), lines[4]) == (8, " ...")
    assert lines[-1] == " [999000  999001  999002  ...  999997  999998  999999]]"


def test_json_has_every_value(cli):
    assert cli.json("convert", "[[1+2j, nan], [-inf, 0.1]]") == {
        "result": {
            "dtype": "complex128",
            "shape": [2, 2],
            "values": [[[1, 2], ["NaN", 0]], [["-Infinity", 0], [0.1, 0]]],
        }
    }
    np.save("a.npy", a := sample(ty.float64, (50, 40)))
    assert cli.json("convert", "a.npy")["result"]["values"] == a.tolist()


def test_several_results_go_to_an_npz_or_under_a_name(cli):
    np.save("a.npy", a := sample(ty.float32, (9, 4)))
    assert cli("svd", "a.npy", "--full", "-o", "f.npz").splitlines()[0] == "f.npz:u: float32 (9, 9)"
    with np.load("f.npz") as f:
        np.testing.assert_allclose(f["u"][:, :4] * f["s"] @ f["vh"], a, atol=1e-5)
    cli("svd", "a.npy", "-o", "@f")
    assert [entry["name"] for entry in cli.json("ls")] == ["f/s", "f/u", "f/vh"]
    assert cli.json("get", "@f/s") == cli.json("convert", "f.npz:s")
    assert "3 results (u, s, vh)" in cli.error(2, "svd", "a.npy", "-o", "f.npy")


def test_put_ls_get_rm(cli):
    assert cli("put", 'a "b", ../c', "[[1.5, 2]]").startswith(
        '@a "b", ../c: float64 (1, 2), version'
    )
    assert cli("ls").splitlines()[1].startswith('a "b", ../c  float64  (1, 2)  16 B')
    assert cli.json("ls", "z") == []
    assert cli("gemv", '@a "b", ../c', "[2, 1]", "--device", "cpu") == "float64 (1,)\n[5]\n"
    assert "no tensor is stored as 'absent'" in cli.error(1, "rm", "absent", 'a "b", ../c')
    assert cli("ls") == ""


@pytest.mark.parametrize("codec", CODECS)
def test_compress_and_decompress_through_a_file(cli, session, codec):
    np.save("a.npy", a := sample(ty.float32, (100, 30)))
    settings = [f"--{key}={value}" for key, value in CODECS[codec].items()]
    assert "a ratio of" in cli("compress", "a.npy", "--codec", codec, *settings, "-o", "a.tyz")
    cli("decompress", "a.tyz", "-o", "back.npy")
    assert_same(np.load("back.npy"), ty.decompress(ty.compress(a, codec, **CODECS[codec])))
    Path("cut.tyz").write_bytes(Path("a.tyz").read_bytes()[:-1])
    assert "the blob is damaged" in cli.error(1, "decompress", "cut.tyz")


def test_compress_reports_the_true_error_and_compares_every_codec(cli, session):
    np.save("a.npy", a := sample(ty.float32, (100, 30)))
    error = ty.decompress(ty.compress(a, "int8")).numpy() - a
    largest, relative = np.abs(error).max(), np.linalg.norm(error) / np.linalg.norm(a)
    report = cli("compress", "a.npy", "--codec=int8", "-o", "a.tyz")
    assert report.endswith(f"largest error {largest:.3g}, relative error {relative:.3g}\n")

    trials = {
        t["codec"]: t for t in cli.json("compress", "a.npy", "--codec=all", "--tolerance=0.5")
    }
    assert trials.keys() == CODECS.keys()
    assert trials["int8"]["bytes"] == Path("a.tyz").stat().st_size
    assert trials["int8"]["relative_error"] == pytest.approx(relative)
    assert 0.01 < trials["zfp"]["largest_error"] <= 0.5
    assert all(t["compress_seconds"] > 0 for t in trials.values())
    refused = cli("compress", "[1, 2]", "--codec=all").splitlines()
    assert len(refused) == 1 + len(CODECS)
    assert "int64" in refused[-1]


def test_names_change_in_groups_and_a_mistyped_one_gets_a_suggestion(cli, session):
    version = cli.json("put", "weights", "[[1, 2]]", "sum", "[1.0]")[0]["version"]
    cli("append", "weights", "[[3, 4], [5, 6]]", "--keep-last=2", f"--if-version={version}")
    assert "is at version" in cli.error(1, "put", "weights", "1", f"--if-version={version}")
    cli("accumulate", "sum", "[4]", "--alpha", "-0.5")
    both = cli.json("get", "weights", "sum")
    assert [each["values"] for each in both.values()] == [[[3, 4], [5, 6]], [-1]]
    assert "after 0.1 s" in cli.error(1, "get", "sum", f"--after={version + 1}", "--timeout=0.1")
    for command in (["get", "sum", "wieghts"], ["svd", "@wieghts"], ["rm", "wieghts"]):
        assert "did you mean 'weights'?" in cli.error(1, *command)


def test_trace_and_check_finite(cli):
    cli("--trace", "trace.json", "dot", "[1]", "[2]")
    assert "dot" in {
        event["name"] for event in json.loads(Path("trace.json").read_text())["traceEvents"]
    }
    assert "dot: produced Inf" in cli.error(1, "--check-finite", "dot", "[1e200]", "[1e200]")


def test_every_command_has_examples_that_parse(cli):
    for command in subprocess.check_output(["tensoryard", "--complete", ""], text=True).split():
        examples = cli(command, "--help").partition("Examples:")[2].strip().splitlines()
        assert examples, command
        for example in examples:
            if "top" not in example:
                assert cli.run(*shlex.split(example)[1:]).returncode in (0, 1), example


def test_pipes(cli):
    blob = cli.run("compress", "-", "-o", "-", stdin=b"1,2\n3,4\n").stdout
    back = cli.run("decompress", "-", "-o", "-", stdin=blob).stdout
    assert np.load(io.BytesIO(back)).tolist() == [[1, 2], [3, 4]]


def test_ops_and_info(cli):
    assert "matmul(a, b) -> result" in cli("ops")
    assert "svd(a) -> u, s, vh" in cli("ops", "svd")
    (var,) = cli.json("ops", "var")
    assert (var["results"], var["family"]) == (["result"], "reduction")
    assert [each["name"] for each in var["attributes"] if each["neutral"]] == ["correction"]
    assert "full_matrices  bool  = false" in cli("ops", "svd")
    assert cli.json("ops", "concat")[0]["attributes"][0]["default"] == 0
    assert "of 1 GiB in use" in cli("info")
    assert cli.json("info")["devices"][-1]["limit_bytes"] == 1 << 30


@pytest.mark.parametrize(
    ("status", "arguments", "words"),
    [
        (2, [], "SUBCOMMANDS"),
        (2, ["dot", "[1]"], "Y is required"),
        (2, ["sdv", "a.csv"], "no command 'sdv'; did you mean 'svd'?"),
        (2, ["svd", "a.csv", "--rnak=2"], "no option '--rnak'; did you mean '--rank'?"),
        (2, ["svd", "a.csv", "b.csv"], "'b.csv' is one argument too many"),
        (2, ["op", "matmull", "[1]"], "did you mean 'matmul'?"),
        (2, ["svd", "a.csv", "--plot", "a.png"], "does not end in .svg"),
        (2, ["svd", "a.csv", "--shape", "2,2"], "--shape is for raw binary"),
        (2, ["compress", "[1]", "--codec", "all", "-o", "a.tyz"], "only compares"),
        (2, ["put", "x"], "each NAME needs a FILE"),
        (2, ["dot", "[1,", "[1]"], "expected a number at character 4, found the end"),
        (2, ["svd", "[[1,2],[3]]"], "character 8 has shape (1,)"),
        (2, ["svd", "[[1]]", "--rank", "1", "--full"], "excludes"),
        (2, ["svd", "[[1]]", "--seed", "1"], "--seed requires --rank"),
        (2, ["svd", "[[1]]", "--rank", "few"], "needs type int, got 'few'"),
        (1, ["svd", "[[1]]", "--rank", "2"], "must be from 0 to 1, got 2"),
        (2, ["concat", "[1]", "--axis", "last"], "axis needs type int, got 'last'"),
        (2, ["op", "levitate", "[1]"], "no op 'levitate'"),
        (2, ["op", "svd", "[[1]]", "--attr", "rank=1"], "no attribute 'rank'"),
        (2, ["convert", "[1]", "-o", "a.xls"], "cannot tell a format"),
        (2, ["dot", "-", "-"], "only one operand"),
        (2, ["--local", "put", "x", "[1]"], "would be lost"),
        (1, ["dot", "[1]", "[1,2]"], "dot: needs two vectors of one length"),
        (1, ["svd", "[[nan]]"], "svd: the matrix contains NaN"),
        (1, ["svd", "absent.csv"], "'absent.csv': cannot read it: No such file"),
        (1, ["svd", "."], "Is a directory"),
        (1, ["convert", "[1]", "--dtype", "float24"], "the dtypes are bool"),
        (1, ["convert", "[1]", "--device", "tpu"], "no device 'tpu'"),
        (1, ["convert", "[1]", "-o", "absent/a.npy"], "cannot write it"),
        (1, ["convert", "[1]", "-o", "absent/a.npz"], "cannot write it"),
    ],
)
def test_errors_name_their_cause(cli, status, arguments, words):
    assert words in cli.error(status, *arguments)


def test_no_server_says_how_to_start_one(tmp_path, monkeypatch):
    monkeypatch.setenv("TENSORYARD_SERVER", f"unix:{tmp_path}/absent")
    result = subprocess.run(["tensoryard", "ls"], capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert f"no server at unix:{tmp_path}/absent" in result.stderr
    assert "start one with tensoryard-server, or pass --local" in result.stderr
