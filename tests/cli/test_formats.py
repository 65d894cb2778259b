from pathlib import Path

import numpy as np
import pytest

import tensoryard as ty
from harness import DTYPES, assert_same, sample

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


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b"1,2\n3,4", [[1, 2], [3, 4]]),
        (b'\xef\xbb\xbf# a,b\r\n\r\n 1 , "2"\r\n+3,4e0\r\n\r\n', [[1, 2], [3, 4]]),
        (b"1\n-2.5\nNaN\n-Infinity\n", [1, -2.5, np.nan, -np.inf]),
        (b"1,2,3\n", [[1, 2, 3]]),
        (b"1,2\r3,4\r", [[1, 2], [3, 4]]),
    ],
)
def test_csv_input(cli, text, expected):
    Path("in.csv").write_bytes(text)
    assert_same(through(cli, "in.csv"), np.array(expected, np.float64))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"a,b\n1,2\n", "line 1, column 1: 'a' is not a number; if this is a header"),
        (b"1,2\n3,\n", "line 2, column 2: a number is missing"),
        (b"1,2\n\n3,4,5\n", "line 3 has 3 columns"),
        (
            b"1,5;2,5\n",
            "line 1, column 2: '5;2' is not a number; columns must be separated by commas",
        ),
        (b"1 2\n", "separated by commas"),
        (b"1,2\n0x10,3\n", "line 2, column 1: '0x10'"),
        (b"1,\x1b[31m\n", r"'\x1b[31m'"),
        (b"1,2\r\n#DIV/0!,3\r\n", "line 2, column 1: '#DIV/0!' is not a number"),
        (b"# only this\n", "no numbers"),
        ("1,2\n".encode("utf-16"), "CSV in UTF-8"),
    ],
)
def test_csv_that_could_be_misread_is_refused(cli, text, words):
    assert words in cli.error(1, "convert", "-", stdin=text)


def test_a_refused_output_leaves_the_old_file_and_names_a_format_that_works(cli):
    Path("a.npy").write_text("old")
    assert "cannot hold bfloat16; use .csv" in cli.error(
        1, "convert", "[1]", "--dtype", "bfloat16", "-o", "a.npy"
    )
    assert "use .npy" in cli.error(1, "convert", "[[[1]]]", "-o", "a.csv")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("a.npy", "old")]
