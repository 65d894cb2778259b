"""Sparse matrices as objects, against SciPy, on the CPU and on the simulated GPU."""

import struct

import numpy as np
import pytest
import scipy.sparse

import tensoryard as ty
from harness import DTYPES, ROOT, Daemon, assert_same, sample


@pytest.fixture(params=["low_daemon", "gpu_daemon"])
def anywhere(request):
    with ty.connect(request.getfixturevalue(request.param).unix) as session:
        yield session
        session.delete_all("sparse/")


def whole_numbers(shape, dtype=ty.float64, density=0.2, seed=0):
    """Small ones, so that every order of adding gives the same bits."""
    rng = np.random.default_rng(seed)
    values = rng.integers(-3, 4, shape) + 1j * rng.integers(-3, 4, shape)
    values = values if dtype.kind == "c" else values.real.astype(int)
    return (values * (rng.random(shape) < density)).astype(dtype)


def sparse(dense, index_dtype=np.int32):
    """In any dtype, which SciPy cannot do."""
    rows, columns = np.nonzero(dense)
    pointers = np.searchsorted(rows, np.arange(len(dense) + 1))
    parts = dense[rows, columns], columns.astype(index_dtype), pointers.astype(index_dtype)
    return ty.sparse.CSR(*map(ty.asarray, parts), dense.shape)


def assert_equal(actual, expected):
    """Unlike assert_same, this takes -0.0 for 0.0."""
    np.testing.assert_array_equal(np.asarray(actual), np.asarray(expected), strict=True)


@pytest.mark.parametrize("index_dtype", [np.int32, np.int64, np.uint16])
@pytest.mark.parametrize("shape", [(70, 9), (9, 300), (1, 1), (0, 4), (4, 0), (0, 0)])
def test_products_from_either_side(anywhere, shape, index_dtype):
    dense = whole_numbers(shape, density=0.9)
    a = sparse(dense, index_dtype)
    for ours, theirs in [(a, dense), (a.T, dense.T), (a.T.tocsr(), dense.T), (a.T.T, dense)]:
        assert ours.shape == theirs.shape
        for extra in [(), (0,), (1,), (2,), (3,), (4,), (5,)]:
            right = whole_numbers((theirs.shape[1], *extra), density=1)
            left = whole_numbers((*extra, theirs.shape[0]), density=1)
            assert_equal(ours @ right, theirs @ right)
            assert_equal(left @ ours, left @ theirs)
            assert_equal(anywhere.put(left) @ ours, left @ theirs)
            assert_equal(ty.matmul(ours, right), theirs @ right)
            assert_equal(ty.matmul(left, ours), left @ theirs)


@pytest.mark.parametrize("columns", [(), (2,)])
@pytest.mark.on_cpu
def test_runs_of_rows_of_each_length_take_and_check_each_entry(session, columns):
    pointers = np.cumsum([0, *np.arange(12).repeat(3)])
    count, x = pointers[-1], whole_numbers((50, *columns), density=1)
    values, indices = np.arange(count) % 5.0, np.arange(count) * 7 % 50

    def product(values, indices):
        return ty.call("csr_matmul", values, indices, pointers, x)[0].numpy()

    expected = scipy.sparse.csr_array((values, indices, pointers), (36, 50)) @ x
    assert_equal(product(values, indices), expected)
    for row in range(3, 36):
        with pytest.raises(IndexError, match=f"row {row}: index 50"):
            product(values, np.where(np.arange(count) == pointers[row + 1] - 1, 50, indices))
        with pytest.raises(ValueError, match=f"pointers {row} and {row + 1} are"):
            product(values[: pointers[row + 1] - 1], indices[: pointers[row + 1] - 1])


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_each_dtype_gives_what_the_dense_ops_do(anywhere, dtype):
    dense = whole_numbers((12, 7), dtype)
    if dtype.kind == "u":
        dense = dense % dtype.type(4)
    a, x, y = sparse(dense), dense[2] + dense[3], dense[:, 1]
    anywhere.store("sparse/a", a.T)
    for ours, theirs in [(a, dense), (anywhere.load("sparse/a").T, dense)]:
        assert (ours.dtype, ours.nnz) == (dtype, np.count_nonzero(dense))
        for op in [
            lambda m: ty.matmul(m, x),
            lambda m: ty.matmul(y, m),
            lambda m: ty.matmul(m, x, dtype=ty.complex128),
            lambda m: ty.gemv(m, x, y, alpha=0.5, beta=2),
            lambda m: ty.gemv(m, y, trans=True),
            lambda m: ty.sum(m),
            lambda m: ty.sum(m, axis=0),
            lambda m: ty.sum(m, axis=-1, keepdims=True),
            lambda m: ty.sum(m.T, axis=1, dtype=ty.complex64),
            lambda m: ty.sum(m, axis=(1, 0), keepdims=True),
        ]:
            assert_equal(op(ours), op(anywhere.put(theirs)))


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "dia", "lil", "bsr"])
def test_any_format_goes_in_and_comes_back(session, form):
    m = scipy.sparse.coo_array(whole_numbers((6, 8), ty.complex64)).asformat(form)
    a = ty.sparse.csr(m)
    for ours, theirs in [
        (a, m),
        (a.T, m.T),
        (ty.sparse.csr(a.T), m.T),
        (2 * a, 2 * m),
        (a.T * np.float32(3), 3 * m.T),
        (np.float32(3) * a, 3 * m),
        (session.put(np.float32(3)) * a, 3 * m),
        (-a / 2, -0.5 * m),
        (a.conj().astype(ty.complex128), m.conj().astype(complex)),
    ]:
        assert_equal(ours.scipy().toarray(), theirs.toarray())
    assert (a.scipy().format, a.T.scipy().format, a.T.tocsr().scipy().format) == (
        "csr",
        "csc",
        "csr",
    )


def test_repeated_unordered_and_unused_entries(anywhere):
    values, indices = ty.asarray([9.0, 1, 2, 4, 8, 9]), ty.asarray([-7, 2, 0, 2, 1, 99])
    a = ty.sparse.CSR(values, indices, ty.asarray([1, 4, 5]), (2, 3))
    dense = np.array([[2.0, 0, 5], [0, 8, 0]])
    assert_equal(a.T @ np.eye(2), dense.T)
    assert_equal(a.T.tocsr() @ np.eye(2), dense.T)
    assert_equal(a.T.tocsr().data, [2.0, 8, 1, 4, 0, 0])
    assert_equal(a.sum(), 15.0)


def test_sums_of_float32_lose_no_digits(session):
    a = ty.sparse.csr(scipy.sparse.csr_array(np.full((300_000, 1), 0.1, np.float32)))
    assert_equal(a.sum(axis=0), [np.float32(300_000 * float(np.float32(0.1)))])


def test_a_transposed_product_has_the_same_bits_on_any_number_of_threads():
    m = scipy.sparse.random_array((20_000, 300), density=0.1, format="csr", rng=0)
    y, products = sample(ty.float64, 20_000), []
    for threads in (1, 3):
        with Daemon(f"--threads={threads}") as daemon, ty.connect(daemon.unix):
            products.append((y @ ty.sparse.csr(m)).numpy())
    assert_same(*products)
    np.testing.assert_allclose(products[0], y @ m, atol=1e-11)


@pytest.mark.parametrize(
    ("indices", "pointers", "words"),
    [
        ([0, 3], [0, 1, 2], "row 1: index 3 is not within 0 to 2"),
        ([-1, 0], [0, 1, 2], "row 0: index -1 is not within 0 to 2"),
        ([0, 1], [0, 2, 1], "pointers 1 and 2 are 2 and 1"),
        ([0, 1], [0, 1, 3], "pointers 1 and 2 are 1 and 3"),
        ([0, 1], [-1, 1, 2], "pointers 0 and 1 are -1 and 1"),
    ],
)
def test_every_op_checks_the_structure(anywhere, indices, pointers, words):
    a = ty.sparse.CSR(ty.ones(2), ty.asarray(indices), ty.asarray(pointers), (2, 3))
    for op in [
        lambda: a @ np.ones(3),
        lambda: a @ np.ones((3, 2)),
        lambda: a.T @ np.ones(2),
        lambda: a.T @ np.ones((2, 0)),
        lambda: a.sum(axis=0),
        lambda: a.T.tocsr().data,
        lambda: ty.linalg.truncated_svd(a, 1).S,
    ]:
        with pytest.raises((IndexError, ValueError), match=words):
            op().numpy()


def test_an_op_that_cannot_take_one_says_so(session):
    m = scipy.sparse.eye_array(3)
    a, x = ty.sparse.csr(m), ty.ones((3, 3))
    session.store({"a": a, "x": x})
    for call in [
        lambda: ty.exp(a),
        lambda: ty.mean(a),
        lambda: ty.linalg.svd(a),
        lambda: ty.linalg.solve(a, x),
        lambda: ty.linalg.solve(x, a),
        lambda: ty.concat([a, a]),
        lambda: ty.reshape(a, -1),
        lambda: ty.quantize(a),
        lambda: a + a,
        lambda: x - a,
        lambda: a * x,
        lambda: a * a,
        lambda: a @ a,
        lambda: 1 / a,
        lambda: x > a,
        lambda: a[0],
        lambda: np.asarray(a),
        lambda: session.put(a),
        lambda: session.put(m),
        lambda: session.append("x", a),
        lambda: session.append("x", m),
        lambda: session.accumulate("x", a),
        lambda: session.assign("x", ..., a),
        lambda: session.append("a", np.zeros(12, np.uint8)),
        lambda: session.assign("a", 60, 1),
        lambda: session.remove_rows("a", [0]),
    ]:
        with pytest.raises(TypeError, match="cannot take a sparse matrix"):
            call()
    assert_equal(session.load("a") @ x, x)


def test_bad_arguments_are_named(session):
    a = ty.sparse.csr(scipy.sparse.eye_array(3, 4))
    parts = a.data, a.indices, a.indptr
    for call, words in [
        (lambda: a @ np.ones(3), r"cannot multiply shapes \(3, 4\) and \(3,\)"),
        (lambda: a.T @ np.ones((4, 2)), r"cannot multiply shapes \(4, 3\) and \(4, 2\)"),
        (lambda: a @ 2.0, "multiplies a vector or a matrix"),
        (lambda: ty.gemv(a, np.ones(3)), "needs a vector of length 4"),
        (lambda: ty.gemv(a, np.ones(4), np.ones(4), beta=1), r"y needs shape \(3,\)"),
        (lambda: a.sum(axis=2), "axis 2"),
        (lambda: ty.call("csr_matmul", *parts, np.ones(3), trans=True), "needs the attribute col"),
        (lambda: ty.call("csr_transpose", *parts, columns=2**63 - 1), "columns must be from 0"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()


def test_a_stored_matrix_is_loaded_and_listed_after_a_restart(tmp_path):
    m = scipy.sparse.random_array((9000, 700), density=0.02, format="csr", dtype=np.float32, rng=0)
    with Daemon(f"--data-dir={tmp_path}") as daemon, ty.connect(daemon.unix) as session:
        session.store({"m/old": ty.sparse.csr(m), "m/t": m.T}, attrs={"note": "é]}"})
        version = session.rename("m/old", "m/a")
    with Daemon(f"--data-dir={tmp_path}") as daemon, ty.connect(daemon.unix) as session:
        listed, transposed = session.list()
        assert (listed, listed.dtype, listed.shape, listed.nnz) == ("m/a", m.dtype, m.shape, m.nnz)
        assert (listed.attrs, transposed.shape) == ({"note": "é]}"}, m.T.shape)
        for a in session.load("m/a"), session.load(["m/a"])[0], session.load_all("m/")["a"]:
            assert (type(a), a.shape, a.version) == (ty.sparse.CSR, m.shape, version)
            assert (a.scipy() != m).nnz == 0
        assert (session.load("m/t").scipy() != m.T).nnz == 0
        session.store("m/a", np.ones(3))
        assert session.list()[0].nnz is None
        assert (a.scipy() != m).nnz == 0


def test_the_packed_format_is_as_documented_and_still_opens(anywhere):
    dense = np.array([[0, 1.5, 0], [-2, 0, 4]], np.float32)
    header = b"\x89TYCSR\r\n" + struct.pack("<IHHqqqq", 1, 14, 4, 2, 3, 3, 0)
    body = struct.pack("<4i3f3i", 0, 1, 3, 0, 1.5, -2, 4, 1, 0, 2)
    kept = np.load(ROOT / "tests/fixtures/sparse-v1.npy")
    assert kept.tobytes() == header + body
    a = sparse(dense)
    assert_same(ty.call("csr_pack", a.data, a.indices, a.indptr, columns=3)[0], kept)
    # A view may start anywhere.
    shifted = anywhere.put(np.concatenate([kept[:1], kept]))[1:]
    anywhere.store("sparse/a", shifted, attrs={"tensoryard.sparse": [2, 3, 3, 14, 4]})
    assert_equal(anywhere.load("sparse/a").scipy().toarray(), dense)
    parts = ty.call("csr_unpack", shifted, rows=2, columns=3, dtype="float32")
    assert_equal(ty.sparse.CSR(*parts, (2, 3)) @ np.eye(3, dtype=np.float32), dense)
    with pytest.raises(ValueError, match="not a packed sparse matrix"):
        ty.call("csr_unpack", kept[::-1], rows=2, columns=3, dtype="float32")[0].numpy()


def test_programs_take_capture_carry_and_return_sparse_matrices(anywhere):
    dense, x = whole_numbers((6, 6)), anywhere.put(whole_numbers((6,), density=1))
    a = sparse(dense)
    normal = ty.compile(lambda m, x, factor: (factor * m).T @ (m @ x) + m.sum(axis=0))
    for ours, theirs in [(a, dense), (a.T, dense.T), (sparse(dense[:4]), dense[:4])]:
        assert_equal(normal(ours, x, 2), 2 * theirs.T @ (theirs @ x.numpy()) + theirs.sum(0))
    assert_equal(ty.compile(lambda: x @ a)(), x.numpy() @ dense)
    assert_equal(ty.compile(lambda m: -m.T)(a).scipy().toarray(), -dense.T)
    looped, doubled = ty.fori_loop(0, 2, lambda i, s: (s[1] @ s[0], 2 * s[1]), (x, a))
    assert_equal(looped, 2 * dense @ dense @ x.numpy())
    assert_equal(doubled.scipy().toarray(), 4 * dense)
    chosen = ty.cond(x.sum() > 99, lambda m: m, lambda m: 3 * m, a)
    assert_equal(chosen.scipy().toarray(), 3 * dense)
    largest = ty.compile(lambda m: ty.linalg.truncated_svd(m, 2).S)
    np.testing.assert_allclose(largest(a), np.linalg.svdvals(dense)[:2])


def test_stored_programs_take_and_load_any_matrix_of_their_shape(anywhere):
    first, second = whole_numbers((6, 6)), whole_numbers((6, 6), density=0.7, seed=1)
    x = whole_numbers((6,), density=1)
    anywhere.store("sparse/a", sparse(first))
    by_name = ty.compile(lambda x: anywhere.load("sparse/a").T @ x)
    anywhere.store("sparse/by_name", by_name.trace(anywhere.put(x)))
    anywhere.store("sparse/times", ty.compile(lambda m, x: m.T @ x).trace(sparse(first), x))
    for dense in (first, second):
        anywhere.store("sparse/a", sparse(dense))
        assert_equal(by_name(anywhere.put(x)), dense.T @ x)
        assert_equal(anywhere.call("sparse/by_name", x), dense.T @ x)
        assert_equal(anywhere.call("sparse/times", sparse(dense), x), dense.T @ x)
        assert_equal(anywhere.call("sparse/times", sparse(dense).T, x), dense @ x)

    # These have as many bytes as a matrix that would do.
    for other in (first[:, :5], first.astype(np.int64)):
        anywhere.store("sparse/a", sparse(other))
        assert_equal(by_name(anywhere.put(x)), other.T @ x)
        for operands in [("sparse/by_name", x), ("sparse/times", sparse(other), x)]:
            with pytest.raises(ValueError, match=r"needs a sparse float64 \(6, 6\)"):
                anywhere.call(*operands).numpy()


def test_memory_follows_the_stored_entries():
    side = 100_000
    m = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    with Daemon("--memory-limit=64MiB") as daemon, ty.connect(daemon.unix) as session:
        session.store("a", m)
        a = session.load("a")
        assert float(ty.sum((2 * a).T @ (a @ ty.ones(side)))) == 4
        assert float(a.sum(axis=0)[0]) == 1
        assert session.stats()["memory"]["cpu"]["peak_bytes"] < 3 * a.nbytes
        assert 3.9 < float(ty.linalg.truncated_svd(a, 2, iterations=0).S[0]) <= 4

        wide = scipy.sparse.csr_array(([1.0, 2.0], [5, 2**40 - 1], [0, 2]), (1, 2**40))
        session.store("wide", wide)
        assert_equal(session.load("wide").sum(axis=1), [3.0])


def test_a_stored_program_gives_a_transpose_by_its_own_rows(session):
    m = np.float32([[1, 2, 0], [0, 3, 4]])
    a = ty.sparse.csr(scipy.sparse.csr_array(m))
    session.store("transposing", ty.compile(lambda a: a.T).trace(a))
    assert (
        ty.sparse.CSR(*session.call("transposing", a), (3, 2)).scipy().toarray().tolist()
        == m.T.tolist()
    )
    session.delete("transposing")
