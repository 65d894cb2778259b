"""Sparse matrices through the CLI, in files that SciPy writes and reads."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

import tensoryard as ty
from harness import sample

BANNER = "%%MatrixMarket matrix coordinate real general\n"


def scattered(shape=(12, 8), dtype=ty.float64):
    return scipy.sparse.csr_array(sample(dtype, shape) * (sample(ty.float64, shape, seed=1) > 0.5))


def assert_same_matrix(actual, expected):
    assert scipy.sparse.issparse(actual)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert (actual.tocsr() != expected.tocsr()).nnz == 0


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "dia", "bsr"])
@pytest.mark.parametrize("dtype", [ty.bool, ty.int16, ty.float32, ty.complex128], ids=str)
def test_each_of_scipys_formats_goes_in_and_comes_back(cli, session, form, dtype):
    m = scattered(dtype=dtype)
    scipy.sparse.save_npz("in.npz", m.tobsr((3, 2)) if form == "bsr" else m.asformat(form))
    assert cli("put", "a", "in.npz").startswith(f"@a: sparse {dtype} (12, 8) with ")
    assert_same_matrix(session.load("a").scipy(), m)
    cli("get", "a", "-o", "out.npz")
    assert_same_matrix(scipy.sparse.load_npz("out.npz"), m)
    cli("convert", "in.npz", "-o", "out.mtx")
    np.testing.assert_array_equal(scipy.io.mmread("out.mtx").toarray(), m.toarray())
    cli("convert", "in.npz", "-o", "dense.npy")
    np.testing.assert_array_equal(np.load("dense.npy"), m.toarray(), strict=True)


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
@pytest.mark.parametrize("dtype", [ty.int64, ty.complex128], ids=str)
def test_coordinate_files_go_in_and_come_back(cli, symmetry, dtype):
    a = scattered((8, 8), dtype)
    mirrored = {"symmetric": a + a.T, "skew-symmetric": a - a.T, "hermitian": a + a.conj().T}
    m = mirrored.get(symmetry, a[:, :1])
    scipy.io.mmwrite("in.mtx", m, symmetry=symmetry)
    cli("put", "--sparse", "a", "in.mtx")
    cli("get", "a", "-o", "out.mtx.gz")
    assert_same_matrix(scipy.io.mmread("out.mtx.gz"), m)
    cli("convert", "--sparse", "out.mtx.gz", "--dtype", "complex64", "-o", "out.npz", "--deflate")
    assert_same_matrix(scipy.sparse.load_npz("out.npz"), m.astype(np.complex64))


def test_a_matrix_too_large_to_be_dense(cli, session):
    side = 100_000
    diagonals = [np.ones(side - 1), 10 / np.arange(1, side + 1), np.full(side - 1, 2.0)]
    m = scipy.sparse.diags_array(diagonals, offsets=[-1, 0, 1])
    scipy.io.mmwrite("in.mtx", m)
    np.save("x.npy", x := sample(ty.float64, side))
    cli("gemv", "in.mtx", "x.npy", "x.npy", "--trans", "--alpha=2", "--beta=-1", "-o", "y.npy")
    np.testing.assert_allclose(np.load("y.npy"), 2 * m.T @ x - x, atol=1e-13)
    cli("put", "--sparse", "a", "in.mtx")
    [listed] = cli.json("ls")
    assert (listed["dtype"], listed["shape"], listed["nnz"]) == (
        "float64",
        [side] * 2,
        3 * side - 2,
    )
    assert "attrs" not in listed
    assert re.search(r"a +sparse float64 +\(100000, 100000\) +3\.815 MiB", cli("ls"))
    # The largest values belong to the first rows.
    values = cli.json("svd", "@a", "--rank", 2, "--values-only")["s"]["values"]
    np.testing.assert_allclose(values, np.linalg.svdvals(m.tocsr()[:99, :99].toarray())[:2])
    cli("get", "a", "-o", "out.npz")
    assert_same_matrix(scipy.sparse.load_npz("out.npz"), m)
    for command in [("svd", "in.mtx"), ("put", "b", "in.mtx")]:
        assert re.search("cannot take a sparse matrix.*74.51 GiB", cli.error(1, *command))


def test_a_shape_that_no_tensor_could_have(cli):
    Path("in.mtx").write_text(f"{BANNER}2 {2**55} 3\n2 {2**55} 1.5\n1 2 1\n2 {2**55} 2\n")
    cli("put", "--sparse", "a", "in.mtx")
    assert cli("get", "a", "-o", "-", "--format", "mtx") == (
        f"{BANNER}2 {2**55} 2\n1 2 1.0\n2 {2**55} 3.5\n"
    )
    Path("in.mtx").write_text(f"{BANNER}{2**40} 2 0\n")
    assert "memory limit" in cli.error(1, "put", "--sparse", "a", "in.mtx")


@pytest.mark.parametrize("centers", [False, True])
@pytest.mark.parametrize("shape", [(90, 50), (50, 90)])
def test_svd_and_its_shares_are_those_of_the_dense_matrix(cli, shape, centers):
    m = abs(scattered(shape))
    scipy.io.mmwrite("in.mtx", m)
    np.save("in.npy", m.toarray())
    dense = m.toarray() - centers * m.toarray().mean(0)
    flags = ["--rank", 3, *["--center"] * centers]
    cli("svd", "in.mtx", *flags, "-o", "factors.npz", "--plot", "sparse.svg")
    factors = np.load("factors.npz")
    assert list(factors) == ["u", "s", "vh"]
    np.testing.assert_allclose(factors["s"], np.linalg.svdvals(dense)[:3])
    np.testing.assert_allclose(dense @ factors["vh"].T, factors["u"] * factors["s"], atol=1e-9)
    cli("svd", "in.npy", *flags, "--plot", "dense.svg")
    assert Path("sparse.svg").read_text() == Path("dense.svg").read_text()


def test_svd_says_when_it_stopped_short(cli):
    line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(900, 900))
    scipy.sparse.save_npz("in.npz", line)
    result = cli.run("svd", "in.npz", "--rank", 1, "--iterations", 1)
    assert result.returncode == 0
    assert re.search(rb"a residual of 0\.0\d+; .* --iterations", result.stderr)


@pytest.mark.parametrize("order", "CF")
def test_a_dense_file_can_be_made_sparse(cli, session, order):
    m = scattered((700, 300))
    np.save("in.npy", m.toarray(order))
    cli("put", "--sparse", "a", "in.npy", "--dtype", "float32", "--attrs", '{"by": "me"}')
    assert_same_matrix(session.load("a").scipy(), m.astype(np.float32))
    assert (session.list()[0].nnz, cli.json("ls")[0]["attrs"]) == (m.nnz, {"by": "me"})


def test_a_stored_matrix_is_an_operand(cli, session):
    m = scipy.sparse.csr_array([[3.0, 0, 4], [0, 2, 0]])
    session.store("m/a", m)
    session.store("times", ty.compile(lambda a, x: a @ x).trace(ty.sparse.csr(m), np.ones(3)))
    scipy.io.mmwrite("in.mtx", m)
    for command, expected in [
        (("gemv", "@m/a", "[1,10,100]"), [403, 20]),
        (("op", "matmul", "@m/a", "[1,10,100]"), [403, 20]),
        (("op", "matmul", "[1,10]", "@m/a"), [3, 20, 4]),
        (("op", "sum", "@m/a", "--attr", "axes=0"), [3, 2, 4]),
        (("call", "times", "@m/a", "[1,10,100]"), [403, 20]),
        (("call", "times", "in.mtx", "[1,10,100]", "--sparse"), [403, 20]),
    ]:
        assert cli.json(*command)["result"]["values"] == expected
    assert {key: part["values"] for key, part in cli.json("get", "m/a").items()} == {
        "shape": [2, 3], "data": [3, 4, 2], "indices": [0, 2, 1], "indptr": [0, 2, 3],
    }  # fmt: skip

    cli("convert", "@m/a", "--dtype", "int8", "-o", "@m/b")
    assert b"as its packed bytes" in cli.run("get", "m/", "-o", "all.safetensors").stderr
    cli("put", "n/", "all.safetensors")
    assert_same_matrix(session.load("n/a").scipy(), m)
    assert_same_matrix(session.load("n/b").scipy(), m.astype(np.int8))


def test_what_cannot_take_one_says_so(cli, session):
    session.store({"a": scattered(), "bytes": np.zeros(3, np.uint8)})
    for command in [
        ("svd", "@a"),
        ("svd", "@a", "--center"),
        ("dot", "@a", "@a"),
        ("gemv", "[[1]]", "@a"),
        ("gemv", "@a", "@a"),
        ("compress", "@a", "--codec", "all"),
        ("op", "exp", "--sparse", "[[1]]"),
        ("get", "a", "--rows", "0:2"),
        ("get", "a", "-o", "a.csv"),
        ("append", "bytes", "@a"),
        ("append", "a", "@bytes"),
        ("remove-rows", "bytes", "--rows", "@a"),
    ]:
        assert "cannot take a sparse matrix" in cli.error(1, *command), command
    assert "holds no sparse matrix" in cli.error(1, "put", "--sparse", "b", "@bytes")


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"indices": [0, 3]}, "an entry at (1, 3), outside its shape (2, 3)"),
        ({"indices": [0.0, 1.0]}, "its array indices should be 2 integers"),
        ({"indptr": [0, 2, 1]}, "run from entry 2 to 1"),
        ({"indptr": [0, 1]}, "its array indptr should be 3 integers"),
        ({"shape": [-2, 3]}, "must each be from 0"),
        ({"shape": [2]}, "a sparse array of rank 1"),
        ({"format": "lil"}, "its sparse format 'lil' is not"),
        ({"format": "coo"}, "lacks the array row"),
        ({"format": "bsr", "data": np.ones((2, 0, 1))}, "blocks of 0 by 1"),
    ],
)
def test_a_damaged_archive_is_refused(cli, changes, words):
    whole = {"format": "csr", "shape": [2, 3], "indices": [0, 1], "indptr": [0, 1, 2]}
    np.savez("in.npz", **{**whole, "data": [1.0, 2.0], **changes})
    assert words in cli.error(1, "put", "a", "in.npz")
    cli("convert", "in.npz:shape")
