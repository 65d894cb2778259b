import contextlib
import json
import lzma
import pickle
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import scipy.io
import scipy.sparse

import tensoryard as ty
from harness import DTYPES, Daemon, assert_same, sample, status_bytes

NUMPY_DTYPES = [dtype for dtype in DTYPES if dtype.isbuiltin == 1]


def through(cli, source, *flags):
    cli("convert", source, *flags, "-o", "out.npy")
    return np.load("out.npy")


@pytest.mark.parametrize("dtype", NUMPY_DTYPES, ids=str)
def test_npy_in_any_order_round_trips(cli, dtype):
    x = sample(dtype, (2, 3, 4))
    for saved in (
        x,
        np.asfortranarray(x).astype(dtype.newbyteorder(), order="F"),
        x[0, 0, 0],
        x[:0],
    ):
        np.save("in.npy", saved)
        assert_same(through(cli, "in.npy"), saved.astype(dtype))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_npy_version(cli, version):
    with open("in.npy", "wb") as file:
        np.lib.format.write_array(file, np.eye(2), version)
    assert_same(through(cli, "in.npy"), np.eye(2))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(cli, save):
    save("one.npz", np.arange(5000))
    save("two.npz", a=[1], b=np.eye(2))
    assert_same(through(cli, "one.npz"), np.arange(5000))
    assert_same(through(cli, "two.npz:b"), np.eye(2))
    assert "pick one of 'a', 'b'" in cli.error(1, "convert", "two.npz")
    assert "has no array 'c'" in cli.error(1, "convert", "two.npz:c")
    damaged = bytearray(Path("one.npz").read_bytes())
    damaged[3000] ^= 1
    Path("one.npz").write_bytes(damaged)
    assert "damaged" in cli.error(1, "convert", "one.npz")


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.array([{}], object), "pickled"),
        (np.zeros(1, [("a", "f4")]), "records"),
        (np.array(["a"]), "'<U1' is not a number type"),
    ],
)
def test_npy_that_holds_no_numbers_is_refused(cli, array, words):
    np.save("in.npy", array)
    assert words in cli.error(1, "convert", "in.npy")


def test_a_cut_or_lying_npy_is_refused(cli):
    np.save("in.npy", np.ones(4))
    whole = Path("in.npy").read_bytes()
    lying = whole.replace(b"(4,), }" + b" " * 18, b"(4611686018427387904,), }")
    for data, words in [
        (whole[:-1], "takes 32 bytes"),
        (whole[:30], "inside its header"),
        (b"", "not a .npy"),
        (lying, "overflows"),
    ]:
        Path("in.npy").write_bytes(data)
        assert words in cli.error(1, "convert", "in.npy")


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_csv_output_loses_no_digit(cli, session, dtype):
    bits = np.random.default_rng(0).integers(
        0, 2 if dtype == ty.bool else 256, 600 * dtype.itemsize, np.uint8
    )
    x = bits.view(dtype).reshape(-1, 3)
    session.store("x", x)
    cli("get", "x", "-o", "x.csv")
    cli("convert", "x.csv", "--dtype", dtype.name, "-o", "@back")
    wide = dtype if dtype.kind in "biuc" else np.float64
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(session.load("back").numpy().astype(wide), x.astype(wide))


@pytest.mark.parametrize("flags", [[], ["--deflate"]])
def test_numpy_reads_our_npz(cli, session, flags):
    arrays = {"a/b": np.zeros((700, 500)), "é": sample(ty.int8, 3), "none": np.empty((0, 2))}
    session.store(arrays)
    cli("get", *arrays, "-o", "out.npz", *flags)
    with np.load("out.npz") as saved:
        assert list(saved) == list(arrays)
        for name, array in arrays.items():
            assert_same(saved[name], array)
    assert (Path("out.npz").stat().st_size < 100_000) == bool(flags)


def test_safetensors_both_ways(cli, session):
    arrays = {str(dtype): sample(dtype, (3, 5)) for dtype in DTYPES if dtype != ty.complex128}
    arrays["a:b.weight"] = np.asarray(np.float32(2))
    safetensors.numpy.save_file(arrays, "in.safetensors", metadata={"format": "np"})
    cli("put", *[word for name in arrays for word in (name, f"in.safetensors:{name}")])
    cli("get", *arrays, "-o", "out.safetensors")
    theirs, ours = (
        dict(safetensors.deserialize(Path(f"{f}.safetensors").read_bytes())) for f in ("in", "out")
    )
    assert ours == theirs
    for name, array in arrays.items():
        assert_same(session.load(name), array)
    assert "did you mean 'float32'?" in cli.error(1, "convert", "in.safetensors:flaot32")
    Path("cut.safetensors").write_bytes(Path("in.safetensors").read_bytes()[:-1])
    assert "takes 15 bytes, and it has 14" in cli.error(1, "convert", "cut.safetensors:bool")


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.coo_array])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
@pytest.mark.parametrize("dtype", [ty.int64, ty.float64, ty.complex128], ids=str)
def test_matrix_market_from_scipy(cli, layout, symmetry, dtype):
    a = sample(dtype, (6, 6)) * sample(ty.bool, (6, 6), seed=1)
    mirrored = {"symmetric": a + a.T, "skew-symmetric": a - a.T, "hermitian": a + a.conj().T}
    a = mirrored.get(symmetry, a[:, :4])
    scipy.io.mmwrite("in.mtx", layout(a), comment="two\nlines", symmetry=symmetry)
    read = through(cli, "in.mtx")
    assert read.dtype == dtype
    np.testing.assert_array_equal(read, a)


@pytest.mark.parametrize("dtype", [ty.int8, ty.uint64, ty.float32, ty.complex128], ids=str)
def test_scipy_reads_our_matrix_market(cli, dtype):
    np.save("in.npy", a := sample(dtype, (300, 200)))
    cli("convert", "in.npy", "-o", "out.mtx")
    np.testing.assert_array_equal(scipy.io.mmread("out.mtx"), a)


BANNER = b"%%MatrixMarket matrix coordinate real general\n"


def test_a_sparse_matrix_is_sent_in_pieces_and_repeats_add_up(cli):
    Path("in.mtx").write_bytes(BANNER + b"900 700 3\n900 700 1.5\n1 2 1D1\n900 700 2\n")
    expected = np.zeros((900, 700))
    expected[0, 1], expected[-1, -1] = 10, 3.5
    assert_same(through(cli, "in.mtx"), expected)
    Path("in.mtx").write_bytes(BANNER.replace(b"real", b"pattern") + b"2 2 1\n2 1\n")
    assert through(cli, "in.mtx").tolist() == [[0, 0], [1, 0]]


def test_a_banner_with_one_percent_sign(cli):
    Path("in.mtx").write_bytes(text := BANNER[1:] + b"2 3 1\n2 1 5\n")
    assert_same(through(cli, "in.mtx"), scipy.io.mmread("in.mtx").toarray())
    assert cli.json("convert", "-", stdin=text)["result"]["values"] == [[0, 0, 0], [5, 0, 0]]


def test_matrix_market_integers_that_need_uint64(cli):
    start = f"%%MatrixMarket matrix array integer general\n1 2\n{2**64 - 1}\n"
    Path("in.mtx").write_text(start + "3\n")
    for flags in ([], ["--dtype=uint64"]):
        assert_same(through(cli, "in.mtx", *flags), np.array([[2**64 - 1, 3]], np.uint64))
    Path("in.mtx").write_text(start + "-3\n")
    assert "line 4: with '-3', it has negative entries" in cli.error(1, "convert", "in.mtx")


@pytest.mark.parametrize("extension", ["mtx", "csv"])
def test_one_row_or_column_is_a_vector_or_a_matrix_as_the_op_needs(cli, extension):
    column, row = f"column.{extension}", f"row.{extension}"
    cli("convert", "[[3.0], [4.0]]", "-o", column)
    cli("convert", "[[3.0, 4.0]]", "-o", row)
    factors = cli.json("svd", column)
    assert (factors["s"]["values"], factors["u"]["shape"]) == (pytest.approx([5]), [2, 1])
    for vector in (column, row):
        assert cli.json("gemv", "[[1, 0], [1, 1]]", vector)["result"]["values"] == [3, 7]
    assert cli.json("gemv", column, "[2]")["result"]["values"] == [6, 8]
    assert cli.json("dot", row, column)["result"]["values"] == 25
    assert cli.json("op", "lstsq", column, "[6, 8]")["x"]["values"] == pytest.approx([2])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BANNER + b"2 2 1\n0 1 5\n", "line 3: row '0' and column '1' are not within 1 to 2"),
        (BANNER + b"2 2 2\n1 1 5\n", "it ends after 1 of its 2 entries"),
        (BANNER + b"2 2 1\n1 1 5\n2 2 5\n", "line 4: it should have only 1 entries"),
        (BANNER + b"2 2 1\n1 1 1,500\n", "line 3: '1,500' is not a float64"),
        (BANNER + b"1000000 1000000 0\n", "memory limit"),
        (b"[[1, 2], [3]]", "the item at [1] is not an array of 2"),
        (b"[[1, null]]", "the item at [0][1] is null; pass --gaps"),
        (b'[{"a": 1}]', "orient='values'"),
        (b"[1,\n2 3]", "line 2"),
        (b"[" * 100_000 + b"]" * 100_000, "nest deeper"),
        (pickle.dumps(np.eye(2)), "pickled"),
        (lzma.compress(b"1,2"), "xzcat"),
        (b'{"a": [1], "a": [2]}', "it has the key 'a' twice"),
        (b"1,2\n3,\x004\n", "line 2 has a zero byte"),
        (bytes(100), "pass --dtype and --shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_names_its_cause(cli, text, words):
    assert words in cli.error(1, "convert", "-", stdin=text)


def test_json_both_ways(cli):
    a = np.array([[[1.5, np.nan], [-np.inf, 1e300]]] * 3)
    Path("python.json").write_text(json.dumps(a.tolist()))
    assert_same(through(cli, "python.json"), a)
    cli("convert", "python.json", "-o", "ours.json")
    assert_same(
        np.array(json.loads(Path("ours.json").read_text(), parse_constant=pytest.fail), float), a
    )
    assert_same(through(cli, "ours.json"), a)
    pd.DataFrame([[1, 2], [3, 2**60]]).to_json("split.json", orient="split")
    assert_same(through(cli, "split.json:data"), [[1, 2], [3, 2**60]])


def test_pythons_nan_and_infinity_anywhere_in_json(cli):
    values = [1, np.nan, -np.inf, np.inf]
    Path("in.json").write_text(json.dumps({'NaN \\" NaN': values}))
    assert_same(through(cli, 'in.json:NaN \\" NaN'), values)
    Path("in.json").write_text(json.dumps([*values, None, "n/a"]))
    assert_same(through(cli, "in.json", "--gaps=7"), [*values, 7, 7])
    assert "the item at [4] is null" in cli.error(1, "convert", "in.json")


@pytest.mark.parametrize("dtype", [ty.bool, ty.uint64, ty.float16, ty.complex64], ids=str)
def test_what_json_prints_reads_back(cli, dtype):
    np.save("in.npy", a := sample(dtype, (3, 2)))
    Path("printed.json").write_text(cli("--json", "convert", "in.npy"))
    assert_same(through(cli, "printed.json"), a)


def test_raw_binary(cli):
    a, x = sample(ty.float32, (40, 3)), sample(ty.float32, 3)
    a.tofile("a.bin")
    x.tofile("x.dat")
    assert_same(through(cli, "a.bin", "--dtype=float32", "--shape=-1,3"), a)
    assert_same(
        through(cli, "a.bin", "--raw-dtype=float32", "--dtype=float64"), a.ravel().astype(float)
    )
    product = cli.json("gemv", "a.bin", "x.dat", "--dtype=float32", "--shape=40x3", "--shape=3")
    np.testing.assert_allclose(product["result"]["values"], a @ x, atol=1e-6)
    piped = cli.run(
        "convert",
        "-",
        "--dtype=float32",
        "--shape=-1,3",
        "-o",
        "-",
        "--format=bin",
        stdin=a.tobytes(),
    )
    assert piped.stdout == a.tobytes()
    assert "needs --dtype" in cli.error(1, "svd", "a.bin")
    assert "takes 400 bytes, and it has 480" in cli.error(
        1, "svd", "a.bin", "--dtype=int8", "--shape=20,20"
    )
    assert "not a multiple of the 28" in cli.error(
        1, "svd", "a.bin", "--dtype=float32", "--shape=-1,7"
    )


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.safetensors", "a.mtx", "a.json", "a.tsv"])
def test_every_format_comes_through_a_pipe(cli, name):
    np.save("in.npy", a := sample(ty.float64, (200, 100)))
    cli("convert", "in.npy", "-o", name)
    cli("convert", "-", "-o", "out.npy", stdin=Path(name).read_bytes())
    assert_same(np.load("out.npy"), a)


@pytest.mark.parametrize("change", [lambda data: data[:-1], lambda data: data + b"0"])
def test_a_pipe_of_the_wrong_length_stores_nothing(cli, session, change):
    np.save("in.npy", np.ones(1 << 20))
    assert "takes 8388608 bytes" in cli.error(
        1, "put", "x", "-", stdin=change(Path("in.npy").read_bytes())
    )
    assert session.list() == []


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("transport", ["tcp", "unix"])
def test_binary_files_stream(tmp_path, monkeypatch, transport, at_length):
    monkeypatch.chdir(tmp_path)
    rows = at_length(300, 10240)
    a = np.lib.format.open_memmap(
        "in.npy", "w+", ">f8", (rows, 1 << 17), fortran_order=transport == "unix"
    )
    a[-1, -1] = 7
    with Daemon("--device=cpu") as daemon:
        for command in [
            "put x in.npy",
            *(
                ["get x -o out.npz", "rm x", "put x out.npz"]
                if transport == "tcp"
                else ["get x -o out.safetensors", "rm x", "put x out.safetensors"]
            ),
        ]:
            process = subprocess.Popen(
                ["tensoryard", "--server", getattr(daemon, transport), *command.split()]
            )
            peak = 0
            while process.poll() is None:
                with contextlib.suppress(StopIteration, OSError):
                    peak = status_bytes(process.pid, "VmHWM")
                time.sleep(0.005)
            print(f"{command}: {peak >> 20} MiB")
            assert process.returncode == 0
            assert 0 < peak < 200 << 20
        with ty.connect(daemon.tcp) as session:
            assert session.load("x")[-1, -2:].numpy().tolist() == [0, 7]
    for file in tmp_path.iterdir():
        file.unlink()


def test_a_refused_output_leaves_the_old_file_and_names_a_format_that_works(cli):
    Path("a.npy").write_text("old")
    assert "cannot hold bfloat16 (1,); use .safetensors" in cli.error(
        1, "convert", "[1]", "--dtype", "bfloat16", "-o", "a.npy"
    )
    assert "use .npy" in cli.error(1, "convert", "[[[1]]]", "-o", "a.csv")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("a.npy", "old")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"dtype": "int8", "values": [1, 300]}', "int8, which does not hold 300"),
        ('{"dtype": "uint64", "values": [-1]}', "does not hold -1"),
        ('{"dtype": "int32", "values": [1.5, 2]}', "does not hold 1.5"),
        ('{"dtype": "int8", "shape": [3], "values": [1, 2]}', "its shape is (3,)"),
        ('{"dtype": "int8", "shape": [1, 2], "values": [[1], [2]]}', "have the shape (2, 1)"),
        ('{"dtype": "int8", "shape": [-1], "values": [1]}', "not an array of whole numbers"),
        ("% ours\n%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 7\n", "banner"),
        ("%% MatrixMarket matrix coordinate real general\n2 2 1\n1 1 7\n", "banner"),
    ],
)
def test_text_that_contradicts_its_own_description_is_refused(cli, text, words):
    assert words in cli.error(1, "convert", "-", stdin=text.encode())


@pytest.mark.parametrize("shape", [(2, 2), (0, 3), (1,)])
def test_flat_json_values_take_the_stated_shape(cli, shape):
    a = np.arange(np.prod(shape), dtype=np.int16).reshape(shape)
    text = f'{{"dtype": "int16", "shape": {list(shape)}, "values": {a.ravel().tolist()}}}'
    cli("convert", "-", "-o", "a.npy", stdin=text.encode())
    assert np.load("a.npy").shape == shape
    assert np.load("a.npy").tolist() == a.tolist()
