"""Quantized matrices: the format, the error bound, products, names and programs."""

import itertools

import numpy as np
import pytest

import tensoryard as ty
from harness import REAL_FLOATS, Daemon, assert_same, epsilon, sample

# Widths on both sides of a run of codes and of a group, and rows on both sides of a tile.
SHAPES = [(1, 1), (3, 7), (4, 16), (5, 64), (9, 65), (7, 200), (34, 384), (2, 5000)]
GROUPS = [1, 10, 32, 64, 100, 4096]
LARGEST = float(np.finfo(np.float32).max)

each_width = pytest.mark.parametrize("bits", [8, 4])


def error_bound(w, bits, group):
    """What docs/quantized.md allows each element."""
    w = w.astype(np.float64)
    starts = np.arange(0, w.shape[1], group)
    low, high = np.minimum.reduceat(w, starts, 1), np.maximum.reduceat(w, starts, 1)
    bound = (high - low) / (2 * (2**bits - 1)) + 2.0**-22 * np.maximum(-low, high) + 2.0**-140
    return np.repeat(bound, group, 1)[:, : w.shape[1]]


def decoded(q):
    """Reads the blocks as docs/quantized.md describes them."""
    blocks, (rows, columns) = q.blocks.numpy(), q.shape
    scale, offset = np.moveaxis(blocks[..., :8].copy().view("<f4").astype(np.float64), -1, 0)
    codes = blocks[..., 8:]
    if q.bits == 4:
        runs = codes.reshape(*codes.shape[:2], -1, 8)
        codes = np.concatenate([runs & 15, runs >> 4], -1).reshape(*codes.shape[:2], -1)
    values = codes[..., : min(q.group, columns)] * scale[..., None] + offset[..., None]
    return values.reshape(rows, -1)[:, :columns].astype(np.float32)


def assert_within_bound(w, bits, group):
    q = ty.quantize(w, bits, group)
    restored = ty.dequantize(q).numpy()
    assert q.shape == w.shape
    assert_same(restored, decoded(q))
    assert np.all(np.abs(restored - w.astype(np.float64)) <= error_bound(w, bits, group))


def assert_product(actual, a, b, dtype=ty.float32):
    a, b, actual = a.astype(np.float64), b.astype(np.float64), actual.numpy()
    assert (actual.dtype, actual.shape) == (dtype, (a @ b).shape)
    assert np.all(np.abs(actual - a @ b) <= 8 * epsilon(dtype) * (np.abs(a) @ np.abs(b)))


@each_width
def test_each_value_is_within_half_a_step(anywhere, bits):
    for shape, group in itertools.product(SHAPES, GROUPS):
        assert_within_bound(sample(ty.float32, shape), bits, group)
    for dtype in [*REAL_FLOATS, ty.int64, ty.uint8, ty.bool]:
        assert_within_bound(sample(dtype, (5, 70)), bits, 32)


@each_width
def test_the_bound_holds_over_the_whole_range(anywhere, bits):
    unit = np.random.default_rng(0).uniform(-1, 1, (4, 100))
    unit[:, :2] = -1, 1
    for scale in [LARGEST, 1e30, 1e-30, 1e-37, 1e-40, 3e-43, 1e-44]:
        assert_within_bound(np.float32(unit * scale), bits, 64)
    assert_within_bound(np.float32(1e6 + unit), bits, 64)
    assert_within_bound(1 + unit * 1e-9, bits, 64)


@each_width
def test_a_constant_group_is_exact(anywhere, bits):
    w = np.repeat(np.float32([[0, 0.1, -LARGEST], [1e-45, LARGEST, -7]]), 32, 1)[:, :90]
    assert_same(ty.dequantize(ty.quantize(w, bits, 32)), w)


@each_width
def test_products_are_those_of_the_dequantized_matrix(anywhere, bits):
    for shape, group in itertools.product(SHAPES, GROUPS):
        q = ty.quantize(sample(ty.float32, shape), bits, group)
        w, x = decoded(q), sample(ty.float32, (7, shape[1]), seed=1)
        assert_product(q @ x[0], w, x[0])
        assert_product(x @ q.T, x, w.T)


@each_width
def test_products_take_any_real_dtype_shape_and_layout(anywhere, bits):
    q = ty.quantize(anywhere.put(sample(ty.float32, (100, 9))).T, bits, 32)
    w = decoded(q)
    for dtype in [*REAL_FLOATS, ty.int8, ty.int64, ty.bool]:
        x = sample(dtype, (2, 3, 100), seed=1)
        wide = ty.float64 if dtype in (ty.float64, ty.int64) else ty.float32
        assert_product(anywhere.put(x) @ q.T, x, w.T, wide)
    x = sample(ty.float32, (2, 100, 70), seed=2)
    resident = anywhere.put(x)
    assert_product(q @ resident, w, x)
    assert_product(q @ resident[1], w, x[1])
    assert_product(q @ resident[0, ::-1, 3], w, x[0, ::-1, 3])
    assert_product(resident[0, :, 0] @ q.T, x[0, :, 0], w.T)


def test_a_long_sum_keeps_its_accuracy(anywhere):
    q = ty.quantize(np.full((1, 1_000_000), 0.1, np.float32))
    np.testing.assert_allclose(q @ np.ones(1_000_000, np.float32), [100_000], rtol=4e-6)


@each_width
def test_a_result_has_the_same_bits_in_any_batch_and_on_any_number_of_threads(bits):
    w, x = sample(ty.float32, (301, 4500)), sample(ty.float32, (70, 4500), seed=1)
    results = []
    for threads in (1, 3):
        with Daemon(f"--threads={threads}") as daemon, ty.connect(daemon.unix):
            q = ty.quantize(w, bits)
            results.append((x @ q.T).numpy())
            for count in range(1, 6):
                assert_same(x[-count:] @ q.T, results[0][-count:])
    assert_same(*results)


@each_width
def test_both_devices_give_the_same_blocks(gpu_daemon, bits):
    w = sample(ty.float32, (9, 200))
    w[0], w[1, ::2], w[1, 1::2] = -0.0, 0.0, -0.0
    with ty.connect(gpu_daemon.unix) as session:
        on_gpu, on_host = (ty.quantize(session.put(w, where), bits) for where in ("cuda", "cpu"))
        assert on_gpu.device.name == "cuda:0"
        assert_same(on_gpu.blocks, on_host.blocks)
        assert_same(ty.dequantize(on_host.to_device("cuda")), ty.dequantize(on_host))


def test_nan_and_inf_in_a_vector_reach_only_its_own_results(anywhere):
    q = ty.quantize(1 + np.abs(sample(ty.float32, (3, 70))))
    x = np.ones((3, 70), np.float32)
    x[0, 69], x[1, 0] = np.inf, np.nan
    np.testing.assert_allclose(x @ q.T, [[np.inf] * 3, [np.nan] * 3, decoded(q).sum(1)], rtol=1e-6)


@each_width
def test_rows_are_picked_as_an_arrays_are(anywhere, bits):
    q = ty.quantize(sample(ty.float32, (6, 70)), bits)
    w = decoded(q)
    for rows in [2, -1, slice(1, 5), slice(None, None, -2), [], [4, 0, 4], np.eye(2, dtype=int)]:
        assert_same(q[rows], w[rows])
    assert_same(q[w[:, 0] > 0], w[w[:, 0] > 0])
    assert_same(q[anywhere.put([5, 1])], w[[5, 1]])
    assert_same(ty.dequantize(q.T), w.T)
    assert (len(q), len(list(q)), q.T.shape, q.nbytes) == (6, 6, (70, 6), 12 * (8 + 8 * bits))
    with pytest.raises(IndexError):
        q[6].numpy()
    with pytest.raises(IndexError, match="rows alone"):
        q[0, 1]


@pytest.mark.parametrize("shape", [(0, 70), (3, 0), (0, 0), (3, 70)])
def test_empty_shapes(anywhere, shape):
    w = np.zeros(shape, np.float32)
    q = ty.quantize(w)
    assert_same(ty.dequantize(q), w)
    for x in (np.ones((*leading, shape[1]), np.float32) for leading in [(), (0,), (2,)]):
        assert_same(x @ q.T, x @ w.T)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e300])
def test_a_value_that_float32_cannot_hold_is_refused(anywhere, value):
    w = np.ones((3, 70))
    w[2, 69] = value
    with pytest.raises(ValueError, match="quantize: needs values that are finite in float32"):
        ty.dequantize(ty.quantize(w)).numpy()


def test_bad_arguments_are_named(session):
    w = session.put(np.ones((3, 70), np.float32))
    q = ty.quantize(w)
    for call, error, words in [
        (lambda: ty.quantize(w, bits=3), ValueError, "bits must be 8 or 4, got 3"),
        (lambda: ty.quantize(w, bits=8.5), TypeError, "are integers"),
        (lambda: ty.quantize(w, group=0), ValueError, "group must be from 1 to 65536, got 0"),
        (lambda: ty.quantize(w, group=2**62), ValueError, "group must be from"),
        (lambda: ty.quantize(w[0]), ValueError, "needs a matrix"),
        (lambda: ty.quantize(w * 1j), TypeError, "needs real numbers"),
        (lambda: ty.dequantize(w), TypeError, "needs what quantize gives"),
        (lambda: q @ np.ones(69), ValueError, "3 by 70 multiplies vectors of 70"),
        (lambda: q @ w, ValueError, "70 columns, and x has 3 rows"),
        (lambda: q @ 2.0, ValueError, "multiplies vectors of 70"),
        (lambda: q @ np.ones(70, complex), TypeError, "multiplies real numbers"),
        (lambda: q.T @ np.ones(3), ValueError, "quantize its transpose"),
        (lambda: w.T @ q, ValueError, "quantize its transpose"),
        (lambda: np.asarray(q), TypeError, "is not an array"),
        (lambda: w + q, TypeError, "unsupported operand"),
        (lambda: ty.call("dequantize", w, columns=70), TypeError, "uint8 blocks"),
        (lambda: ty.call("dequantize", q.blocks, columns=200), ValueError, "4 blocks of 72 bytes"),
        (lambda: ty.call("dequantize", q.blocks, columns=2**63 - 1), ValueError, "columns must"),
        (lambda: ty.call("quantized_matmul", q.blocks[0], w, columns=70), ValueError, "one matrix"),
        (lambda: session.store("q", q.T), ValueError, "store q"),
        (lambda: session.accumulate("q", q), TypeError, "is not an array"),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_any_bytes_are_safe_to_read_at_any_alignment(anywhere):
    q = ty.quantize(sample(ty.float32, (5, 64)))
    shifted = ty.concat([ty.zeros(1, dtype=ty.uint8), ty.reshape(q.blocks, -1)])[1:]
    x = ty.ones(64, dtype=ty.float32)
    [product] = ty.call("quantized_matmul", ty.reshape(shifted, q.blocks.shape), x, columns=64)
    assert_same(product, q @ x)
    [product] = ty.call("quantized_matmul", ty.full_like(q.blocks, 255), x, columns=64)
    assert np.isnan(product.numpy()).all()


@each_width
def test_a_stored_matrix_is_loaded_and_listed_after_a_restart(tmp_path, bits):
    w, x = sample(ty.float32, (900, 200)), sample(ty.float32, 200, seed=1)
    with Daemon(f"--data-dir={tmp_path}") as daemon, ty.connect(daemon.unix) as session:
        q = ty.quantize(w, bits, 32)
        values, product, blocks = decoded(q), (q @ x).numpy(), q.blocks.numpy()
        session.store({"m/old": q, "m/plain": q.blocks}, attrs={"note": "é]}"})
        version = session.rename("m/old", "m/q")
    with Daemon(f"--data-dir={tmp_path}") as daemon, ty.connect(daemon.unix) as session:
        plain, listed = session.list()
        assert (listed, listed.shape, listed.attrs) == ("m/q", w.shape, {"note": "é]}"})
        assert (listed.quantization, plain.quantization) == ((bits, 32, 200), None)
        for q in session.load("m/q"), session.load(["m/q"])[0], session.load_all("m/")["q"]:
            assert (q.bits, q.group, q.shape, q.version) == (bits, 32, w.shape, version)
            assert_same(q[[899, 3]], values[[899, 3]])
            assert_same(q @ x, product)
        assert_same(session.load("m/plain"), blocks)
        session.store("m/q", blocks)
        assert isinstance(session.load("m/q"), ty.Array)


@pytest.mark.parametrize("mark", ["yes", [], [8, 64], [8, 64, 10**70], [8.5, 64, 64], [[8]]])
def test_attrs_that_only_resemble_the_mark_are_the_users(session, mark):
    attrs = {"tensoryard.quantized": mark}
    session.store("x", np.zeros((1, 1, 72), np.uint8), attrs=attrs)
    assert isinstance(session.load("x"), ty.Array)
    assert session.list()[0].attrs == attrs


def test_rows_are_appended_and_removed(session):
    w = sample(ty.float32, (9, 70))
    session.append("index", ty.quantize(w[:2]))
    session.append("index", ty.quantize(w[2:5]), attrs={"model": "a"})
    session.append("index", ty.quantize(w[5:]))
    session.remove_rows("index", [0])
    assert_same(ty.dequantize(session.load("index")), ty.quantize(w)[1:])
    assert session.list()[0].attrs == {"model": "a"}
    with pytest.raises(ValueError, match=r"columns=70.*columns=69"):
        session.append("index", ty.quantize(w[:, :69]))


def test_rows_are_assigned_and_no_other_change_spoils_the_matrix(session):
    w = sample(ty.float32, (9, 70))
    session.store("rows", ty.quantize(w, group=128), attrs={"model": "a"})
    for rows in (2, np.s_[4:6], [8, 0], np.s_[7, ...]):
        w[rows] *= 3
        session.assign("rows", rows, ty.quantize(np.atleast_2d(w[rows]), group=70))
    blocks = session.load("rows").blocks
    for change in (
        lambda: session.assign("rows", 0, 1),
        lambda: session.assign("rows", 0, w[0]),
        lambda: session.assign("rows", np.s_[0, 0], blocks[0]),
        lambda: session.assign("rows", np.s_[..., 0], blocks[0]),
        lambda: session.append("rows", w),
        lambda: session.accumulate("rows", blocks),
    ):
        with pytest.raises(TypeError, match="only whole quantized rows"):
            change()
    with pytest.raises(ValueError, match=r"group=70.*group=69"):
        session.assign("rows", 0, ty.quantize(w[:1], group=69))
    assert_same(ty.dequantize(session.load("rows")), ty.quantize(w, group=70)[:])
    assert session.list("rows")[0].attrs == {"model": "a"}
    session.store("rows", blocks)
    with pytest.raises(ValueError, match="holds a plain tensor"):
        session.append("rows", ty.quantize(w, group=70))
    session.delete("rows")


def test_a_program_refuses_a_matrix_whose_bytes_only_look_the_same(session):
    w = session.put(sample(ty.float32, (10, 100)))
    x, q = w[0], ty.quantize(w)
    session.store("alike/q", q)
    search = ty.compile(lambda x: session.load("alike/q") @ x)
    session.store("alike/search", search.trace(x))
    session.store("alike/multiply", ty.compile(lambda x, q: q @ x).trace(x, q))
    assert_same(search(x), q @ x)
    for other in (ty.quantize(w, group=60), ty.quantize(w[:, :70])):
        assert other.blocks.shape == q.blocks.shape
        session.store("alike/q", other)
        for call in (
            lambda: search(x),
            lambda: session.call("alike/search", x),
            lambda other=other: session.call("alike/multiply", x, other),
        ):
            with pytest.raises(TypeError, match=r"group=64, columns=100\), and it is a quantized"):
                call().numpy()
    assert_same(session.call("alike/multiply", x, q.blocks), q @ x)
    with pytest.raises(ValueError, match="transpose it inside"):
        session.call("alike/multiply", x, q.T)
    with pytest.raises(ValueError, match="transpose it inside"):
        ty.compile(lambda x, q: x @ q).trace(x, q.T)
    session.delete_all("alike/")


def test_programs_take_capture_load_and_return_quantized_matrices(anywhere):
    w, x = (anywhere.put(sample(ty.float32, shape)) for shape in [(70, 70), (2, 70)])
    multiply = ty.compile(lambda x, q: x @ q.T)
    for bits in (8, 4):
        q = ty.compile(ty.quantize)(w, bits)
        assert_same(q.blocks, ty.quantize(w, bits).blocks)
        assert_same(multiply(x, q), x @ q.T)
    assert_same(ty.compile(lambda: q[1])(), q[1])
    looped, _ = ty.fori_loop(0, 2, lambda i, s: (s[1] @ s[0] + s[1][i], s[1]), (x[0], q))
    assert_same(looped, q @ (q @ x[0] + q[0]) + q[1])

    anywhere.store({"t/q": q, "t/multiply": multiply.trace(x, q)})
    assert_same(anywhere.call("t/multiply", x, q), x @ q.T)
    search = ty.compile(lambda query: anywhere.load("t/q") @ query)
    mean = ty.compile(lambda: ty.sum(anywhere.load("t/q")[:]) / len(anywhere.load("t/q")))
    anywhere.store("t/search", search.trace(x[0]))
    for _ in range(2):
        held = anywhere.load("t/q")
        assert_same(search(x[0]), held @ x[0])
        assert_same(anywhere.call("t/search", x[0]), held @ x[0])
        assert_same(mean(), ty.sum(held[:]) / len(held))
        anywhere.append("t/q", ty.quantize(x, 4))
    anywhere.delete_all("t/")
